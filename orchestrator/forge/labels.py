"""Who put a label on an issue. It is optional: without it, `serve` takes up no labelled issue."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from orchestrator.core.issues import Issue
from orchestrator.forge.backlog import is_named


@dataclass(frozen=True)
class Labelling:
    by: str
    """Who last put it on. Empty if the forge does not say."""
    trusted: bool
    """Whether that person may instruct an agent."""
    is_open: bool
    text: tuple[str, str] | None = None
    """The issue's title and body, if they are known to have read so when it was labelled."""


@runtime_checkable
class Labels(Protocol):
    def open_issues(self, label: str | None, milestone: str | None) -> list[int]:
        """As in `Backlog`."""

    def labellings(self, numbers: Collection[int], label: str) -> dict[int, Labelling]:
        """For those of these issues, open or closed, that have this label now, in any case of letters."""


def label_vouches(forge: object, label: str, issue: Issue) -> bool:
    """Whether a trusted person put the label on this very text. Blocking."""
    if not isinstance(forge, Labels) or not is_named(label, *issue.labels):
        return False
    labelling = forge.labellings([issue.number], label).get(issue.number)
    return bool(labelling and labelling.trusted and labelling.text == (issue.title, issue.body))
