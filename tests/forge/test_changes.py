"""What has changed since the last look, on the local forge, GitHub's stand-in and a real Gitea."""

import pytest

from orchestrator.core.issues import Draft
from tests.forge.conftest import Desk
from tests.forge.test_contract import desk  # noqa: F401
from tests.support.gitea.server import ADMIN
from tests.support.world import wait_until


def at_rest(forge):
    """A cursor with no news behind it. A forge may tell of a change more than once."""
    cursor = forge.changes(None).cursor

    def is_quiet():
        nonlocal cursor
        changes = forge.changes(cursor)
        cursor = changes.cursor
        return changes.numbers == frozenset()

    wait_until(is_quiet, seconds=20)
    return cursor


def test_each_kind_of_change_names_its_issue_and_no_other(desk):  # noqa: F811
    desk.world.issue(2, "Untouched")
    desk.world.issue(3, "Changing")
    forge = desk.forge()
    assert forge.changes(None).numbers is None
    acts = [
        lambda: forge.comment(3, "note", "Hello."),
        lambda: forge.comment(3, "note", "Edited."),
        lambda: forge.edit_body(3, lambda body: f"{body}\nMore."),
        lambda: forge.close(3),
        lambda: forge.reopen(3),
    ]
    for act in acts:
        cursor = at_rest(forge)
        act()
        assert forge.changes(cursor).numbers == {3}
    cursor = at_rest(forge)
    filed = forge.file(Draft("new", "New", "Do it.", parent=1))
    assert forge.changes(cursor).numbers == {1, filed}


def test_github_tells_of_a_link_and_a_deletion_beyond_its_first_page_and_rest_costs_no_rate_limit(github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", github.credentials["GITHUB_TOKEN"])
    github.server.page_size = 3
    for number in range(2, 9):
        github.issue(number, "An issue")
    forge = Desk(github).forge()
    cursor = at_rest(forge)
    before = len(github.server.requests)
    assert forge.changes(cursor).numbers == frozenset()
    assert [request.unchanged for request in github.server.requests[before:]] == [True] * 3
    github.hub.posts[2].blocked_by.append(8)
    linked = forge.changes(cursor)
    assert linked.numbers == {2}
    del github.hub.posts[3]
    assert forge.changes(linked.cursor).numbers is None


@pytest.mark.long
def test_gitea_tells_of_a_link_and_a_deletion(gitea, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", gitea.server.tokens["operator"])
    gitea.issue(2, "Blocker")
    gitea.issue(3, "Blocked")
    forge = Desk(gitea).forge()
    cursor = at_rest(forge)
    gitea.block(3, [2])
    assert 3 in forge.changes(cursor).numbers
    cursor = at_rest(forge)
    gitea.call("DELETE", "/issues/2", who=ADMIN)
    assert forge.changes(cursor).numbers is None
