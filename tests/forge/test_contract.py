"""What `forge/protocol.py` promises, on the local forge, GitHub's stand-in and a real Gitea."""

import pytest

from orchestrator.core.issues import Draft
from orchestrator.forge.filed import issues_with_keys
from orchestrator.forge.protocol import LandingNotes
from tests.forge.conftest import Desk
from tests.support.github import TOKEN
from tests.support.world import wait_until


@pytest.fixture(params=["world", "github", pytest.param("gitea", marks=pytest.mark.long)])
def desk(request, monkeypatch):
    world = request.getfixturevalue(request.param)
    if request.param == "gitea":
        monkeypatch.setenv("GITEA_TOKEN", world.server.tokens["operator"])
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    return Desk(world)


def land(desk, proposal):
    def is_in():
        return desk.land(proposal) == desk.git.tree(desk.target.head())

    wait_until(is_in)


def test_issues_are_read_with_their_blockers_and_closed_and_reopened_any_number_of_times(desk):
    desk.world.issue(2, "Done", state="closed")
    desk.world.issue(3, "Größe", "Do it.", blocked_by=[2], labels=["bug"])
    forge = desk.forge()
    found = forge.issues([2, 3, 99])
    assert {number: issue.state for number, issue in found.items()} == {2: "closed", 3: "open"}
    assert (found[3].title, found[3].body.strip(), found[3].blocked_by) == ("Größe", "Do it.", (2,))
    assert found[3].is_bug and found[3].trusted
    assert forge.completed(["other/project#1"]) == set()
    for change, state in [(forge.close, "closed"), (forge.reopen, "open")]:
        change(3)
        change(3)
        assert forge.brief(3).issue.state == state


def test_a_key_is_filed_once_even_after_a_restart_with_its_links(desk):
    desk.world.issue(2, "First")
    draft = Draft("audit:leaf:a", "Second", "Ask @someone.", parent=1, blocked_by=(2,), also=("audit:also",))
    number = desk.forge().file(draft)
    assert desk.forge().file(draft) == number
    filed = desk.forge().filed("audit:")
    assert {key: issue.number for key, issue in filed.items()} == {"audit:leaf:a": number, "audit:also": number}
    assert filed["audit:also"].blocked_by == (2,)
    epic = desk.forge().issues([1])[1]
    assert [filed["audit:also"].parent == 1, epic.body.count(f"#{number}") == 1].count(True) == 1
    assert desk.forge().filed("other:") == {}
    issues = issues_with_keys(desk.forge(), [2, number])
    assert issues[2].keys == ()
    assert issues[number].keys == ("audit:leaf:a", "audit:also")


def test_a_filed_issue_carries_its_labels_and_its_size(desk):
    numbers = [desk.forge().file(Draft(key, "Title", "Text", size="large", labels=("audit",))) for key in "ab"]
    for issue in desk.forge().issues(numbers).values():
        assert "audit" in issue.labels
        assert issue.size == "large" or "size:L" in issue.labels


def test_our_own_comments_instruct_no_agent(desk):
    desk.forge().comment(1, "status", "One.")
    desk.forge().comment(1, "status", "Two.")
    assert desk.forge().brief(1).comments == ()


def test_only_the_gated_tree_lands_and_only_on_the_head_that_it_was_gated_on(desk):
    desk.world.issue(2, "Two")
    desk.world.issue(3, "Three")
    target = desk.target
    target.prepare()
    old = target.head()
    first, second = desk.propose(2), desk.propose(3)
    assert target.propose(first) == target.propose(first)
    land(desk, first)
    head = target.head()
    wait_until(lambda: desk.standing(second).kind == "clear")

    target.land(second, old, desk.git.commit(desk.git.tree(second.commit), [old], second.message))
    assert target.head() == head

    land(desk, second)
    landed = target.head()
    assert {"2.txt", "3.txt"} <= set(desk.git.files(landed))
    assert "Orchestrator-Leaf: #3" in desk.world.git("log", "-1", "--format=%B", landed)
    target.withdraw(second.branch)
    target.withdraw(second.branch)
    assert target.published(second.branch) is None
    forge = desk.forge()
    assert isinstance(forge, LandingNotes)
    forge.note_landing(3, landed)
    assert forge.noted_landings([1, 3]) == {3: landed}
