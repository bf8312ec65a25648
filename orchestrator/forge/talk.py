"""What trusted people, and we, have posted on a leaf. It is optional: without it, a forge has no commands."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from orchestrator.core.issues import Brief, Comment, Issue, is_our_post, marks


@dataclass(frozen=True)
class Posted:
    on: int
    """The issue or the pull request, where `Forge.comment` can reply."""
    comment: Comment
    """With the id that `Forge.brief` gives it."""
    edited: bool = False


@runtime_checkable
class Talks(Protocol):
    def pulls_of(self, leaves: Collection[int]) -> dict[int, list[int]]:
        """The numbers of our pull requests for each of these leaves, those of reverts too."""

    def talks(self, pulls_by_leaf: Mapping[int, Collection[int]]) -> dict[int, list[Posted]]:
        """By leaf and oldest first, the posts on its issue and on these pull requests, reviews and threads included.

        Ours are among them. Those of people who may not instruct an agent are not.
        """


def brief_of(issue: Issue, trusted: Sequence[Comment], taken: str = "") -> Brief:
    comments = tuple(comment for comment in trusted if not is_our_post(comment.body))
    return Brief(issue, comments, taken, tuple(comment.body for comment in trusted if marks(comment.body)))
