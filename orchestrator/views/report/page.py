"""The HTML pages. Each is one file that fetches nothing, and every value in it is escaped."""

import base64
import hashlib
import time
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from orchestrator.core.secrets.redaction import printable, redact
from orchestrator.engine.spending import total
from orchestrator.views import brief, evidence
from orchestrator.views.posts import TRACE
from orchestrator.views.report import drawing
from orchestrator.views.report.diffs import annotated
from orchestrator.views.report.facts import Report
from orchestrator.views.service import ServiceStatus, service_lines
from orchestrator.views.status import Status, duration, money, next_command, tally

# A served page swaps in its own newer self, and keeps open what was open.
_REFRESH = """
setInterval(async () => {
  const fresh = new DOMParser().parseFromString(await (await fetch("/")).text(), "text/html").querySelector("main");
  for (const open of document.querySelectorAll("details[open]"))
    fresh.querySelector("#" + open.id)?.setAttribute("open", "");
  if (fresh.innerHTML !== document.querySelector("main").innerHTML) document.querySelector("main").replaceWith(fresh);
}, 2000);
"""


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters |= {"money": money, "duration": duration, "count": "{:,}".format}
    return templates


def render(template: str, *, live: bool = False, **values: Any) -> str:
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
    if live:
        digest = base64.b64encode(hashlib.sha256(_REFRESH.encode()).digest()).decode()
        policy += f"; connect-src 'self'; script-src 'sha256-{digest}'"
    return redact(_templates().get_template(template).render(values, policy=policy, script=Markup(_REFRESH * live)))


def overview_html(runs: list[Status], service: ServiceStatus, *, live: bool = False) -> str:
    lines = service_lines(service, time.time())
    return render("overview.html", live=live, runs=runs[::-1], service=lines, tally=tally, total=total)


def html(report: Report, *, live: bool = False) -> str:
    pictures = {"graph": drawing.graph(report.status.leaves), "timeline": drawing.timeline(report.events)}
    extras = {"drawing": drawing, "trace_labels": TRACE, "next": next_command(report.status)}
    extras |= {"brief": brief, "evidence": evidence, "annotated": annotated, "tally": tally}
    return render("epic.html", live=live, report=report, **pictures, **extras)
