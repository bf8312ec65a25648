from orchestrator.forge.remote import flat
from tests.support.github import LOST_502, STORED_502


def test_a_landed_branch_is_deleted_though_two_pushes_in_a_row_are_lost(desk, hub, server):
    leaf = desk.propose()
    desk.settled(leaf)
    desk.land(leaf)
    lost = [LOST_502, LOST_502]
    server.faults.append(lambda request: lost.pop() if lost and request.name == "git/push" else None)
    desk.target.withdraw(leaf.branch)
    assert not lost
    assert hub.bare.branches() == ["main"]


def test_a_deletion_whose_answer_is_lost_leaves_no_ref_of_the_branch_behind(desk, hub, server):
    leaf = desk.propose()
    desk.settled(leaf)
    desk.land(leaf)
    server.fail("git/push", STORED_502)
    desk.target.withdraw(leaf.branch)
    assert hub.bare.branches() == ["main"]
    assert [ref for ref in desk.git.refs("refs/orchestrator/") if flat(leaf.branch) in ref] == []
