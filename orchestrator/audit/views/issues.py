"""The issues that `audit` and `verify` file. A model's words are inert and quoted, so they give no edge or file."""

import re
import textwrap
from collections.abc import Collection, Sequence

from orchestrator.audit.records import AuditFinding, AuditRun, Cause, Task, VerifiedLeaf, VerifyCheck
from orchestrator.core.issues import Draft
from orchestrator.core.secrets.redaction import one_line
from orchestrator.forge.text import fit, inert
from orchestrator.views.posts import title

# What a body's many quotations share, and what one of its few may take. The rest is left for files and marks.
_SHARED_CHARS, _OWN_CHARS = 24_000, 6_000
_LABEL = "audit"
_FINDING = re.compile(
    r"^### Finding (?P<id>F\w+)\n\n> (?P<priority>P\d): (?P<title>.*)\n>\n> At `(?P<file>.*):(?P<line>\d+)`\n"
    r"(?P<rest>(?:>.*\n?)*)",
    re.MULTILINE,
)


def quoted(text: str, limit: int = _OWN_CHARS) -> str:
    lines = inert(text).strip("\n").split("\n")
    block = "\n".join(f"> {line}".rstrip() for line in lines)
    return block if len(block) <= limit else block[:limit].rstrip() + " …"


def finding_text(finding: AuditFinding, limit: int = _OWN_CHARS) -> str:
    """`findings_in` reads this back, since `verify` may run where no journal knows the audit."""
    code = textwrap.indent(textwrap.dedent(finding.quote), "    ")
    said = [code, finding.detail.strip(), f"Suggestion: {finding.suggestion}" if finding.suggestion else ""]
    head = f"{finding.priority}: {fit(finding.title, 120)}\n\nAt `{finding.place}`"
    return "\n".join([quoted(head), ">", *(f"{quoted(part, limit // 3)}\n>" for part in said if part)])[:-2]


def findings_in(body: str) -> list[AuditFinding]:
    found = []
    for match in _FINDING.finditer(body.replace("\r\n", "\n").replace("\u200b", "")):
        rest = re.sub(r"(?m)^> ?", "", match["rest"]).lstrip("\n")
        code = re.match(r"(?:(?:    .*)?\n)*", rest + "\n")
        assert code
        detail, _, suggestion = f"\n\n{rest[code.end() :]}".partition("\n\nSuggestion: ")
        head = match["id"], match["priority"], match["title"]
        place = match["file"], int(match["line"])
        found.append(AuditFinding(*head, detail.strip(), *place, textwrap.dedent(code[0]).strip(), suggestion.strip()))
    return found


def audited_commit(body: str) -> str | None:
    """The commit at which a leaf's findings have their places."""
    found = re.search(r"(?m)^From the audit of commit ([0-9a-f]+)\.", body)
    return found[1] if found else None


def epic(key: str, run: AuditRun, causes: Sequence[Cause]) -> Draft:
    parts = [f"An audit of commit {run.commit} found these root causes behind findings that skeptics confirmed."]
    for number, cause in enumerate(causes, 1):
        parts += [f"### Cause {number}", quoted(f"{cause.title}\n\n{cause.detail}", _SHARED_CHARS // len(causes))]
    parts.append("A leaf that you close as not planned is left alone, and its findings are not filed again.")
    name = causes[0].title if len(causes) == 1 else f"{len(causes)} root causes"
    return Draft(key, title(f"Audit of {run.date}: {name}"), "\n\n".join(parts), labels=(_LABEL,))


def leaf(run: AuditRun, cause: Cause, task: Task, findings: Sequence[AuditFinding]) -> Draft:
    parts = [f"From the audit of commit {run.commit}.", "### The task", quoted(task.detail)]
    parts += ["### The root cause", quoted(f"{cause.title}\n\n{cause.detail}", _OWN_CHARS // 2)]
    for finding in findings:
        parts += [f"### Finding {finding.id}", finding_text(finding, min(_SHARED_CHARS // len(findings), _OWN_CHARS))]
    criteria = ["- The task is done, and meets the criteria that it states."]
    criteria += ["- Each finding above is gone, and a test shows it where one can."] if findings else []
    parts += ["### Acceptance criteria", "\n".join(criteria)]
    gravest = sorted(f"priority:{finding.priority}" for finding in findings)[:1]
    body = "\n\n".join(parts)
    return Draft(task.key, title(task.title), body, files=task.files, size=task.size, labels=(_LABEL, *gravest))


def follow_up(
    done: VerifiedLeaf, parent: int, commit: str, files: Sequence[str], secret: Collection[str]
) -> Draft | None:
    """One issue for all that does not hold of a leaf. None if only the `secret` specialists have anything to say."""

    def told(check: VerifyCheck) -> list[str]:
        return [f"{name}: {check.reasons[name]}" for name in check.doubters if name not in secret]

    if not (failed := [check for check in done.checks if check.verdict == "fails" and told(check)]):
        return None
    parts = [f"The work for #{done.id} does not hold at commit {commit}. A skeptic confirmed each doubt below."]
    for check in failed:
        heading = f"### About finding {check.finding}" if check.finding else "### About the leaf as a whole"
        parts += [heading, quoted("\n\n".join([one_line(check.title), *told(check)]), _SHARED_CHARS // len(failed))]
    key = f"deferred:verify:{done.id}:{(done.commit or 'closed')[:12]}"
    return Draft(key, title(f"Follow-up: {done.title}"), "\n\n".join(parts), parent, files=tuple(files))
