"""One poll of the forge: what has changed, and which of that has the label. Blocking."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from orchestrator.branch_review.requests import ReviewRequests
from orchestrator.core.comments import without_reply
from orchestrator.core.settings import Project
from orchestrator.forge.changes import Changes, feed_of
from orchestrator.forge.ci_signs import CiSigns
from orchestrator.forge.labels import Labelling, Labels
from orchestrator.forge.select import open_forge
from orchestrator.forge.talk import Talks
from orchestrator.git.repository import Git

# An editor may empty a file while it saves it, and a forge may show a label before it shows who put it on.
_SECOND_LOOK_S = 0.3
# A forge without a feed has all its work looked at again at each poll.
_LEAST_GAP_WITHOUT_FEED_S = 300.0


@dataclass(frozen=True)
class News:
    changed: frozenset[int] | None
    """None if anything may have."""
    labels: dict[int, Labelling | None]
    """For each issue that was looked at. None if it lacks the label."""
    cursor: object


class Intake:
    def __init__(self, project: Project) -> None:
        git = Git(project.root)
        self.forge = open_forge(project, git)
        self.review_requests = ReviewRequests(project, git, self.forge)
        self._label = project.settings.serve.label
        self._feed = feed_of(self.forge)
        self._cursor: object = None
        self._signs: dict[int, object] = {}
        self.gap_s = project.settings.forge.poll_s
        self.warnings: list[str] = []
        if not self._feed:
            self.gap_s = max(self.gap_s, _LEAST_GAP_WITHOUT_FEED_S)
            self.warnings.append(f"the forge has no `changes`, so all work is looked at every {self.gap_s:g} s")
        if not isinstance(self.forge, Labels):
            self.warnings.append("the forge has no `labellings`, so only unfinished runs are carried on")

    def poll(self, taken: Collection[int]) -> News:
        """`taken` are the issues whose label we count on. The same news comes again until `move_past` is called."""
        changes = self._feed.changes(self._cursor) if self._feed else Changes(None, None)
        forge = self.forge
        if not isinstance(forge, Labels):
            return News(changes.numbers, {}, changes.cursor)
        numbers = changes.numbers
        if numbers is None:
            numbers = frozenset({*forge.open_issues(self._label, None), *taken})
        numbers -= changes.unreadable.keys()
        found = forge.labellings(numbers, self._label) if numbers else {}
        lost = numbers.intersection(taken) - found.keys()
        if in_doubt := lost | {number for number, labelling in found.items() if not labelling.by}:
            time.sleep(_SECOND_LOOK_S)
            found |= forge.labellings(in_doubt, self._label)
        return News(changes.numbers, {number: found.get(number) for number in sorted(numbers)}, changes.cursor)

    def move_past(self, news: News) -> None:
        self._cursor = news.cursor

    def ci_news(self, pulls: Collection[int]) -> frozenset[int]:
        """Those of these pull requests whose CI stands otherwise than at the last call, or is read the first time."""
        if not isinstance(self.forge, CiSigns):
            return frozenset()
        signs, before = self.forge.ci_signs(pulls), self._signs
        self._signs = {number: sign for number, sign in before.items() if number in pulls} | signs
        return frozenset(number for number, sign in signs.items() if before.get(number) != sign)

    def commanded(self, pulls_by_leaf: Mapping[int, Collection[int]]) -> set[int]:
        """Those of these leaves on which a command in a comment has no reply."""
        if not pulls_by_leaf or not isinstance(self.forge, Talks):
            return set()
        found = set()
        for leaf, talk in self.forge.talks(pulls_by_leaf).items():
            comments = [posted.comment for posted in talk]
            if without_reply(comments, (comment.body for comment in comments)):
                found.add(leaf)
        return found
