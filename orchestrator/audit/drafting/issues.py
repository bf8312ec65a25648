"""The issues that `draft` files. The goal and a model's words are quoted, so they give no edge or file."""

from collections.abc import Mapping

from orchestrator.audit.drafting.records import Goal, Shown
from orchestrator.audit.records import Cause, Task
from orchestrator.audit.views.issues import quoted
from orchestrator.core.errors import FailedClosed
from orchestrator.core.issues import Draft, Issue
from orchestrator.views.posts import title


def prefix(goal: Goal) -> str:
    return f"draft:{goal.id}:"


def epic(shown: Shown) -> Draft:
    parts = ["### The goal", quoted(shown.goal.text, 12_000), "### The approach", quoted(shown.cause.detail)]
    return Draft(f"{prefix(shown.goal)}epic", title(shown.goal.title), "\n\n".join(parts))


def leaves(shown: Shown) -> list[Draft]:
    """The last says that it is the last, so the forge alone shows whether all were filed."""
    drafts = []
    for place, task in enumerate(shown.cause.tasks, 1):
        parts = ["### The task", quoted(task.detail, 24_000)]
        parts += ["### The goal, of which other leaves do the rest", quoted(shown.goal.text, 12_000)]
        parts += ["### Acceptance criteria", "- The task is done, and meets the criteria that it states."]
        keys = [f"{prefix(shown.goal)}leaf:{place}"]
        if place == len(shown.cause.tasks):
            keys.append(f"{prefix(shown.goal)}last")
        body = "\n\n".join(parts)
        drafts.append(Draft(task.key, title(task.title), body, files=task.files, size=task.size, also=tuple(keys)))
    return drafts


def read_back(goal: Goal, commit: str, filed: Mapping[str, Issue]) -> Shown:
    """A draft that was filed under another state folder."""
    number = goal.issue or filed.get(f"{prefix(goal)}epic", Issue(0, "")).number
    if f"{prefix(goal)}last" not in filed or not number:
        known = ", ".join(f"#{n}" for n in sorted({issue.number for issue in filed.values()}))
        hint = "File the rest from where it was drafted, or finish the epic by hand."
        raise FailedClosed(f"only {known} of this goal's draft were filed, and this state folder lacks the rest", hint)
    own = sorted((issue for key, issue in filed.items() if ":leaf:" in key), key=lambda issue: issue.number)
    numbers = tuple(issue.number for issue in own)
    tasks = []
    for issue in own:
        needs = tuple(
            str(n) for n in issue.blocked_by if n in numbers and n < issue.number and n not in issue.only_after
        )
        tasks.append(Task(str(issue.number), issue.title, "", issue.files, issue.size or "small", (), needs))
    return Shown(goal, commit, Cause(goal.title, "", (), tuple(tasks)), number, numbers)
