"""Who reads which diff: each lens in a call of its own, or one reviewer who has the concerns of them all."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from orchestrator.review.diff_parts import DiffPart, diff_parts
from orchestrator.steps.inquiry import Inquiry

WHOLE_CHANGE = "This is the whole change."
_SINCE = (
    "The change has been reviewed up to commit {since}, and this is what was edited since. Judge these edits: "
    "what they get wrong, and what they break or undo in the rest of the change."
)


@dataclass(frozen=True)
class Scope:
    """What one review answers for: the diff between two commits."""

    name: str
    """Starts the names of its steps."""
    old: str
    new: str
    subject: str = WHOLE_CHANGE
    """What the lenses are told of the diff."""
    only: Collection[str] = ()
    """The files to read, if not all."""
    since: str = ""
    """For a later review: the commit up to which the change has been read under every lens."""
    one_call: bool | None = None
    """By default the size of the diff decides."""

    @property
    def lens_steps(self) -> str:
        return f"{self.name}/review"

    @property
    def combined_step(self) -> str:
        return f"{self.name}/review-combined"


async def planned(inquiry: Inquiry, scope: Scope) -> Scope:
    """With `one_call` decided. One reviewer is shown only what is unread."""
    unread = scope
    if scope.since and scope.since != scope.old:
        unread = replace(scope, old=scope.since, subject=_SINCE.format(since=scope.since))
    if await _takes_one_call(inquiry, unread):
        return replace(unread, one_call=True)
    return replace(scope, one_call=False)


async def _takes_one_call(inquiry: Inquiry, scope: Scope) -> bool:
    """A review goes on as it was begun, by a release or under other settings."""
    if scope.one_call is not None:
        return scope.one_call
    if inquiry.has_begun(scope.lens_steps, scope.new):
        return False
    if inquiry.has_begun(scope.combined_step, scope.new):
        return True
    limit = inquiry.settings.review.one_call_below
    if scope.since:
        limit = max(limit, inquiry.workflow.small_change_lines)
    # A user's own prompt may pick its words by `lens`, and would then lose the other concerns.
    if not limit or not inquiry.steps.prompts.uses("review", "lenses"):
        return False
    parts = await diff_parts(inquiry, scope.old, scope.new, scope.only)
    return len(parts) <= 1 and sum(map(_changed_lines, parts)) < limit


def _changed_lines(part: DiffPart) -> int:
    count, in_hunk = 0, False
    for line in part.text.split("\n"):
        if line.startswith(("@@", "diff --git ")):
            in_hunk = line.startswith("@@")
        elif in_hunk and line.startswith(("+", "-")):
            count += 1
    return count
