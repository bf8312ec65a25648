"""Issues' times of update and their events. Tests edit records directly, so both come from comparing them.

As awkward as GitHub may be: a link moves no issue in the list, and a deletion leaves no event.
"""

import itertools

from tests.support.github.records import Pull

_EVENT_IDS = itertools.count(9_000_000_000)


class Activity:
    def __init__(self, hub):
        self._hub, self._clock = hub, itertools.count(1)
        self._texts, self._links, self._open = {}, {}, {}
        self.updated = {}
        """By number: a count that rises with each edit or comment."""
        self.events = []
        """Each an id, a number and a kind, oldest first."""

    def catch_up(self):
        posts = self._hub.posts
        self.events = [event for event in self.events if event[1] in posts]
        for number, post in list(posts.items()):
            is_open = post.state == "open"
            comments = [comment.body for comment in post.comments]
            text = (post.title, post.body, post.state, getattr(post, "state_reason", None), [*post.labels], comments)
            if isinstance(post, Pull):
                text += (post.tip, [review.state for review in post.reviews])
            if text != self._texts.get(number):
                self._texts[number], self.updated[number] = text, next(self._clock)
            if is_open != self._open.get(number, True):
                self._note(number, "reopened" if is_open else "closed")
            self._open[number] = is_open
            if not isinstance(post, Pull):
                self._compare_links(post)

    def _compare_links(self, issue):
        parent, blockers = self._links.get(issue.number, (None, []))
        self._links[issue.number] = issue.parent, list(issue.blocked_by)
        if parent != issue.parent:
            self._note(parent, "sub_issue_removed")
            self._note(issue.parent, "sub_issue_added")
            self._note(issue.number, "parent_issue_added" if issue.parent else "parent_issue_removed")
        if blockers != issue.blocked_by:
            grew = len(issue.blocked_by) >= len(blockers)
            self._note(issue.number, "blocked_by_added" if grew else "blocked_by_removed")

    def _note(self, number, kind):
        if number in self._hub.posts:
            self.events.append((next(_EVENT_IDS), number, kind))
