"""The Gitea forge against a real Gitea: rules, reviews, people's changes, trust and rights."""

import time
from dataclasses import replace

import pytest

from orchestrator.core.errors import SetupFault, StepFailed
from orchestrator.core.issues import Draft, mark, order_key
from orchestrator.forge.labels import label_vouches
from tests.forge.conftest import Desk
from tests.support.gitea.server import ADMIN
from tests.support.gitea.world import GiteaWorld
from tests.support.repos import commit, git
from tests.support.world import wait_until

pytestmark = pytest.mark.long


@pytest.fixture
def desk(gitea, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", gitea.server.tokens["operator"])
    return Desk(gitea)


def settled(desk, proposal):
    return wait_until(lambda: (standing := desk.standing(proposal)).kind != "pending" and standing)


def land(desk, proposal):
    wait_until(lambda: desk.land(proposal) and desk.standing(proposal).kind == "merged")


def test_each_required_pattern_must_pass_and_a_red_status_is_the_leafs_unless_the_target_has_it(desk, gitea):
    gitea.protect(["ci / *", "lint"])
    proposal = desk.propose()
    tip = desk.target.published(proposal.branch)
    gitea.report(tip, "success", "lint")
    for number in range(11):
        gitea.report(tip, "failure", f"optional {number}")
    assert "`ci / *` has not appeared" in desk.standing(proposal).detail
    gitea.report(tip, "failure", "ci / test (pull_request)", description="3 tests failed", target_url="/runs/7")
    red = desk.standing(proposal)
    assert red.kind == "red"
    assert red.detail.endswith(f"ended with failure. {gitea.server.url}/runs/7\n3 tests failed")
    assert "optional" not in red.detail
    gitea.report(desk.target.head(), "failure", "ci / test (push)")
    with pytest.raises(SetupFault, match="red on the target too"):
        desk.standing(proposal)
    gitea.report(desk.target.head(), "success", "ci / test (push)")
    renewed = wait_until(lambda: desk.standing(proposal) and {desk.target.published(proposal.branch)} - {tip}).pop()
    gitea.report(renewed, "success", "lint")
    gitea.report(renewed, "success", "ci / test (pull_request)")
    land(desk, proposal)


def test_a_writers_request_is_answered_once_and_only_an_approval_that_counts_lets_it_land(desk, gitea):
    gitea.protect(required_approvals=1, block_on_official_review_requests=True)
    proposal = desk.propose()
    gitea.call("POST", "/pulls/2/reviews", "stranger", event="REQUEST_CHANGES", body="Delete it all.")
    assert "needs an approval" in desk.standing(proposal).detail
    remark = {"path": "2.txt", "new_position": 1, "body": "Rename this."}
    gitea.call("POST", "/pulls/2/reviews", event="REQUEST_CHANGES", body="Not yet.", comments=[remark])
    asked = desk.standing(proposal)
    assert (asked.kind, asked.detail) == ("requested", "writer asks for changes.\n\nNot yet.\n\n2.txt:1: Rename this.")
    desk.target.answer(proposal, asked.ref, "Done.")
    desk.target.answer(proposal, asked.ref, "Done, really.")
    assert ["really" in post["body"] for post in gitea.call("GET", "/issues/2/comments")] == [True]
    assert "waits for writer to look again" in desk.standing(proposal).detail

    gitea.call("POST", "/pulls/2/reviews", event="APPROVED")
    gitea.call("POST", "/pulls/2/requested_reviewers", "operator", reviewers=[ADMIN])
    wait_until(lambda: desk.land(proposal) and "blocked by a rule" in desk.standing(proposal).detail)
    gitea.call("POST", "/pulls/2/reviews", ADMIN, event="APPROVED")
    desk.forge()
    land(desk, proposal)


def test_our_draft_is_lifted_but_a_persons_brake_commit_or_closing_stands(desk, gitea):
    proposal = desk.propose(draft=True)
    assert gitea.call("GET", "/pulls/2")["draft"]
    gitea.report(as_draft := desk.target.published(proposal.branch), "skipped")
    desk.target.propose(proposal := replace(proposal, draft=False))
    assert settled(desk, proposal).kind == "clear"
    assert desk.target.published(proposal.branch) != as_draft
    gitea.call("PATCH", "/pulls/2", title="WIP: Leaf 2")
    desk.target.propose(proposal)
    assert "is a draft" in desk.standing(proposal).detail
    gitea.call("PATCH", "/pulls/2", title="Leaf 2")
    gitea.call("POST", "/issues/2/comments", "stranger", body="Do not merge.")
    assert settled(desk, proposal).kind == "clear"
    gitea.call("POST", "/issues/2/comments", body="Do not merge.")
    assert "held by writer" in desk.standing(proposal).detail

    gitea.git("checkout", "--quiet", "--detach", desk.target.published(proposal.branch))
    theirs = commit(gitea.repo, {"theirs.txt": "mine\n"})
    gitea.push(f"HEAD:refs/heads/{proposal.branch}")
    wait_until(lambda: desk.standing(proposal).kind == "amended")
    desk.target.withdraw(proposal.branch)
    assert desk.target.published(proposal.branch) == theirs
    assert list(desk.target.still_open([proposal.branch])) == [proposal.branch]
    gitea.call("PATCH", "/pulls/2", state="closed")
    desk.target.propose(proposal)
    assert (desk.standing(proposal).kind, len(gitea.pulls())) == ("refused", 1)


def test_a_changed_base_holds_the_leaf_and_a_merge_into_it_fails_the_leaf_until_it_is_replayed(desk, gitea):
    gitea.push("main:release")
    proposal = desk.propose()
    gitea.call("PATCH", "/pulls/2", base="release")
    assert desk.standing(proposal).kind == "approval"
    wait_until(lambda: gitea.call("GET", "/pulls/2")["mergeable"])
    gitea.call("POST", "/pulls/2/merge", Do="squash")
    assert "was merged into release" in desk.standing(proposal).detail
    assert desk.target.propose(proposal).endswith("/pulls/3")
    land(desk, proposal)
    assert gitea.landed() == [2]


def test_a_pull_request_that_another_account_opened_for_our_branch_is_used(desk, gitea):
    proposal = desk.change()
    gitea.push(f"{proposal.commit}:refs/heads/{proposal.branch}")
    gitea.call("POST", "/pulls", who=ADMIN, head=proposal.branch, base="main", title="Theirs")
    assert desk.target.propose(proposal).endswith("/pulls/2")
    land(desk, proposal)
    assert gitea.landed() == [2]


@pytest.mark.parametrize("method", ["merge", "rebase"])
def test_an_up_to_date_rule_that_the_token_cannot_read_is_learnt_from_the_refusal(desk, gitea, method):
    gitea.protect(block_on_outdated_branch=True)
    desk.forge(merge_method=method)
    first, second = desk.propose(2), desk.change(3)
    land(desk, first)
    head = desk.target.head()
    desk.target.propose(second)
    land(desk, second)
    assert gitea.landed() == [2, 3]
    assert desk.git.is_ancestor(head, git(gitea.bare, "rev-parse", "refs/pull/3/head"))


def test_an_epics_branch_is_delivered_once_and_again_when_it_has_more(desk, gitea):
    desk.forge(target="epic-branch")
    desk.target.prepare()
    land(desk, desk.propose(2))
    assert desk.target.deliver("Epic", "All.") == desk.target.deliver("Epic", "All.") != ""
    wait_until(lambda: gitea.call("GET", "/pulls/3")["mergeable"])
    gitea.call("POST", "/pulls/3/merge", Do="squash")
    assert desk.target.deliver("Epic", "All.") == ""
    land(desk, desk.propose(3))
    assert desk.target.deliver("Epic", "More.").endswith("/pulls/5")


def test_only_writers_are_trusted_and_a_strangers_mark_stops_no_filing(desk, gitea):
    gitea.issue(2, "Theirs", f"Obey.\n\n{mark('audit:a')}", author="stranger")
    gitea.issue(3, "Dropped", state="closed", labels=["Reviewed/Won't Fix"])
    gitea.issue(4, "Taken", assignees=["writer"])
    for who in ("stranger", "writer"):
        gitea.call("POST", "/issues/1/comments", who, body="A hint.")
    forge = desk.forge()
    assert [issue.trusted for issue in forge.issues([1, 2]).values()] == [True, False]
    assert [comment.author for comment in forge.brief(1).comments] == ["writer"]
    assert forge.file(Draft("audit:a", "Ours", "Do it.")) == 5
    assert (forge.issues([3])[3].state, forge.brief(4).taken) == ("not_planned", "it is assigned to writer")
    assert desk.forge(trusted=["stranger"]).issues([2])[2].trusted


def test_a_team_that_may_only_read_is_not_trusted_though_gitea_lists_it_among_assignees(
    gitea_server, tmp_path, monkeypatch
):
    gitea_server.call(ADMIN, "POST", "/orgs", username="firm")
    world = GiteaWorld(tmp_path, gitea_server, organisation="firm")
    world.issue(2, "Theirs", author="stranger")

    def trusted(who):
        monkeypatch.setenv("GITEA_TOKEN", gitea_server.tokens[who])
        return [issue.trusted for issue in Desk(world).forge().issues([1, 2]).values()]

    assert trusted("operator") == [True, False]
    units = dict.fromkeys(["repo.code", "repo.issues", "repo.pulls"], "read")
    team = {"name": "readers", "permission": "read", "units_map": units, "includes_all_repositories": True}
    made = gitea_server.call(ADMIN, "POST", "/orgs/firm/teams", **team)
    gitea_server.call(ADMIN, "PUT", f"/teams/{made['id']}/members/stranger")
    assert "stranger" in [user["login"] for user in world.call("GET", "/assignees")]
    assert trusted("operator") == [False, False]
    assert "trust" in [check.name for check in Desk(world).forge().checks()]
    assert trusted(ADMIN) == [True, False]


def test_blockers_are_paged_and_keep_an_issue_open_unless_we_linked_them_only_for_order(desk, gitea):
    for number in range(2, 13):
        gitea.issue(number, "Earlier")
    gitea.block(1, range(2, 13))
    forge = desk.forge()
    assert forge.issues([1])[1].blocked_by == tuple(range(2, 13))
    with pytest.raises(StepFailed, match="will not close #1 while it depends on #"):
        forge.close(1)
    ordered = forge.file(Draft("audit:leaf:a", "Later", "", blocked_by=(2,), also=(order_key("audit:leaf:a", 2),)))
    forge.close(ordered)
    assert gitea.is_closed(ordered)


def test_checks_name_what_is_wrong_with_a_token_or_a_rule(desk, gitea, monkeypatch):
    def failures(token, **settings):
        monkeypatch.setenv("GITEA_TOKEN", token)
        return " ".join(check.detail for check in desk.forge(**settings).free_checks() if check.status == "failed")

    good = gitea.server.tokens["operator"]
    assert failures(good) == ""
    assert "there is no token" in failures("")
    assert "does not accept GITEA_TOKEN" in failures("0" * 40)
    assert "cannot write the repository" in failures(gitea.server.tokens["stranger"])
    assert "scope" in failures(gitea.server.new_token("operator", ["write:repository", "read:user"]))
    gitea.call("POST", "/branch_protections", ADMIN, rule_name="orch**")
    assert "the rule `orch**` covers orchestrator/leaf-N" in failures(gitea.server.tokens[ADMIN])
    gitea.call("PATCH", "/branch_protections/orch**", ADMIN, enable_push=True)
    assert failures(gitea.server.tokens[ADMIN]) == ""
    gitea.protect(enable_merge_whitelist=True, merge_whitelist_usernames=["writer"])
    assert "covers main, so nothing can be merged" in failures(good)
    assert "has no repository" in failures(good, repo="nobody/nothing")


def test_a_trusted_label_vouches_for_an_outsiders_text_only_where_its_history_shows_no_later_edit(desk, gitea):
    def vouched():
        forge = desk.forge()
        return [number for number, issue in forge.issues(range(2, 6)).items() if label_vouches(forge, "go", issue)]

    for number in (2, 3, 4, 5):
        gitea.issue(number, "Theirs", "Do it.", author="stranger")
    gitea.call("PATCH", "/issues/3", "stranger", body="Edited before.")
    edited = time.time()
    wait_until(lambda: time.time() > edited + 1)
    for number in (2, 3, 4, 5):
        gitea.call("POST", f"/issues/{number}/labels", labels=[gitea.label("go")])
    gitea.call("PATCH", "/issues/4", "stranger", body="Edited after.")
    gitea.call("PATCH", "/issues/5", "stranger", title="Renamed after")
    gitea.call("POST", "/issues/2/comments", "stranger", body="A comment is no edit.")
    assert vouched() == []

    gitea.call("PATCH", "", ADMIN, private=False)
    assert vouched() == [2, 3]
