import sys
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.arguments import Budget
from orchestrator.core.errors import UsageError

_SCRIPTED = """\
A sample shop with eight real bugs, and an epic to mend them. The agents'
answers are scripted: no model is called. Git, gates, journal and bus are real.
Watch for a retried overload (#2), a shared file (#2, #3), a refuted finding
(#4), a dependency and a fixed finding (#5), a large leaf (#6), a deferred
finding (#7) and a scout (#8).
"""
_CLOSING = """
Look around:
  cd {repo}
  git log --stat {target}
  orchestrator status epic-{epic}
  orchestrator logs epic-{epic} {leaf} --no-prompts
  and open {report}

On your own repository:
  orchestrator init && orchestrator doctor
  orchestrator plan epic-N
  orchestrator wave epic-N --budget 50"""


def command(
    backend: Annotated[str | None, typer.Option(metavar="B", help="Use a real model, which costs money.")] = None,
    model: Annotated[str | None, typer.Option(metavar="M", help="The model, with --backend.")] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="Its server, with --backend.")] = None,
    budget: Budget = None,
    folder: Annotated[Path | None, typer.Option("--dir", help="A new folder for it. Default: a temporary one.")] = None,
) -> None:
    """Land an epic on a bundled sample, with no key and no network."""
    import tempfile

    from orchestrator.cli.running import conclude, follow
    from orchestrator.flows.report import gather
    from orchestrator.flows.sample import lay_out
    from orchestrator.flows.wave import wave
    from orchestrator.views.report.page import html

    agent = {key: value for key, value in {"backend": backend, "model": model, "base_url": base_url}.items() if value}
    if agent and not backend:
        raise UsageError("--model and --base-url need --backend", "Such as: --backend anthropic")
    folder = (folder or Path(tempfile.mkdtemp(prefix="orchestrator-demo-"))).resolve()
    project = lay_out(folder, agent, pace_s=1.2 if sys.stdout.isatty() else 0)
    print(f"A sample shop with eight real bugs, to be mended on {backend}.\n" if agent else _SCRIPTED, flush=True)
    outcome = follow(project, lambda listener: wave(project, 1, listener, budget_usd=budget))
    report = gather(project, outcome.epic)
    (folder / "report.html").write_text(html(report), "utf-8", "replace")
    places = {"repo": project.root, "target": report.status.epic.target, "report": folder / "report.html"}
    print(_CLOSING.format(epic=outcome.epic, leaf=report.status.leaves[0].id, **places))
    conclude(outcome)
