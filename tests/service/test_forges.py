"""`serve` on the hosted forges: whose label counts, and a whole conversation with one process."""

import json
import threading
import time

import pytest

from orchestrator.core.loading import load_project
from orchestrator.engine.journal import Journal
from orchestrator.forge.select import open_forge
from orchestrator.git.repository import Git
from orchestrator.service.intake import Intake
from tests.support.gitea.server import ADMIN
from tests.support.github.faults import LOST_502
from tests.support.small_workflow import small_workflow
from tests.support.time_travel import Calendar
from tests.support.world import wait_until

LABEL = ["orchestrator"]


def test_on_github_only_a_trusted_persons_label_counts_and_it_covers_no_later_edit(github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", github.credentials["GITHUB_TOKEN"])
    for number in (2, 3, 4, 5):
        github.issue(number, "Title", "Body", labels=["Orchestrator"], author="stranger")
    posts = github.hub.posts
    posts[3].labelled_by = posts[4].labelled_by = "colleague"
    posts[4].edited_at = time.time() + 5
    posts[5].labelled_by = "triage[bot]"

    found = open_forge(load_project(folder=github.repo), Git(github.repo)).labellings(range(1, 7), "orchestrator")

    assert {number: each.trusted for number, each in found.items()} == {2: False, 3: True, 4: True, 5: False}
    assert (found[3].text, found[4].text) == (("Title", "Body"), None)


def test_an_outsider_cannot_have_other_issues_worked_on_by_listing_them_after_the_label(github):
    github.configure(limits={"daily_budget_usd": 10})
    github.issue(2, "Nobody asked for this", "Do it.", files=["a.txt"])
    github.issue(3, "Title", "## Tasks\n\n- [ ] #2", labels=LABEL, author="stranger")
    post = github.hub.posts[3]
    post.labelled_by, post.edited_at = "colleague", time.time() + 5

    github.run("serve", "--once", code=2)
    assert github.calls() == []
    assert "no label vouches for that list" in post.comments[-1].body

    post.labelled_at = time.time() + 10
    github.run("serve", "--once")
    assert {call["leaf"] for call in github.calls(role="implement")} == {2}


def test_an_outage_of_the_forge_is_told_once_and_a_label_from_meanwhile_is_not_lost(github):
    notices, outage = github.folder / "notices", threading.Event()
    github.configure(forge={"poll_s": 0.1}, limits={"daily_budget_usd": 10}, notify={"command": f"cat >> {notices}"})
    # The feed still answers, so the label's news is read and then cannot be followed up.
    github.server.faults.append(lambda request: LOST_502 if outage.is_set() and request.name == "query" else None)
    service = github.start("serve")
    wait_until(lambda: any(request.unchanged for request in github.server.requests))

    outage.set()
    github.issue(2, "Small", "Do it.", files=["a.txt"], labels=LABEL)
    wait_until(lambda: "as told before" in service.log.with_suffix(".out").read_text())
    outage.clear()

    wait_until(github.calls)
    assert [json.loads(line)["event"] for line in notices.read_text().splitlines()] == ["paused"]


@pytest.mark.long
def test_a_revert_by_hand_of_a_finished_runs_leaf_reopens_its_issue(github):
    calendar = Calendar(github.folder)
    github.configure(forge={"poll_s": 0.1}, limits={"daily_budget_usd": 10})
    github.issue(2, "Small", "Do it.", files=["a.txt"], labels=LABEL)
    github.issue(3, "Other", "Do it.", files=["b.txt"], labels=LABEL)
    before = {path: github.read(path) + "\n" for path in ("a.txt", "b.txt")}
    github.run("serve", "--once")
    paid = len(github.calls())

    github.hub.push("main", {"a.txt": before["a.txt"]})
    github.run("serve", "--once", code=1)
    assert not github.is_closed(2)
    assert github.is_closed(3)

    asked = len(github.server.requests)
    github.start("serve", program=calendar.program)
    wait_until(lambda: sum(request.unchanged for request in github.server.requests[asked:]) > 5)
    github.hub.push("main", {"b.txt": before["b.txt"]})
    calendar.move(600)
    wait_until(lambda: not github.is_closed(3))
    assert len(github.calls()) == paid


@pytest.mark.long
@pytest.mark.parametrize("is_kept", [False, True])
def test_a_force_push_opens_a_finished_run_once_if_it_took_the_change_out(github, is_kept):
    github.configure(limits={"daily_budget_usd": 10})
    github.issue(2, "Small", "Do it.", files=["a.txt"], labels=LABEL)
    start = github.hub.bare.tip("main")
    github.run("serve", "--once")
    paid, landed = len(github.calls()), github.read("a.txt") + "\n"

    github.hub.move("main", start)
    if is_kept:
        github.hub.push("main", {"a.txt": landed}, "All in one")
    said = [github.run("serve", "--once", code=None).stdout for _ in range(2)]
    assert ["was undone" in text for text in said] == [not is_kept, False]
    assert (json.loads(github.run("status", 2, "--json").stdout)["leaves"][0]["state"] == "landed") == is_kept
    assert len(github.calls()) == paid


@pytest.mark.long
def test_on_github_the_end_of_ci_opens_a_run_that_waits_for_a_person(github):
    github.configure(forge={"poll_s": 0.3}, limits={"daily_budget_usd": 10})
    github.hub.protect(approvals=1)
    github.hub.job("test", lambda commit, attempt: "failure", takes=10**6)
    github.issue(2, "Small", "Do it.", files=["a.txt"], labels=LABEL)
    github.script(role="fix", wait_for="the end")
    github.start("serve")
    wait_until(lambda: github.pull(2))
    wait_until(lambda: stays_parked(github, 2))

    github.hub.jobs[0].takes = 0

    # The run's own next look is two minutes away.
    wait_until(lambda: github.hub.runs[github.pull(2).tip][-1].attempt > 1 or github.calls(role="fix"), seconds=60)


def stays_parked(world, number):
    with Journal(world.state, write=False) as journal:
        for _ in range(60):
            if journal.lock(f"epic-{number}").holder() is not None:
                return False
            time.sleep(0.1)
    return True


@pytest.mark.long
def test_on_gitea_the_sign_of_a_pull_requests_ci_changes_when_it_ends(gitea, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", gitea.server.tokens["operator"])
    gitea.configure(limits={"daily_budget_usd": 10})
    gitea.protect(required_approvals=1)
    gitea.issue(2, "Small", "Do it.", files=["a.txt"], labels=LABEL)
    gitea.run("serve", "--once", code=1)
    [pull], intake = gitea.pulls(), Intake(load_project(folder=gitea.repo))

    def news_after(state, name):
        gitea.report(pull["head"]["sha"], state, name)
        return bool(intake.ci_news([pull["number"]]))

    reports = [("pending", "a"), ("pending", "b"), ("success", "a"), ("success", "b"), ("failure", "c")]
    assert [news_after(*report) for report in reports] == [True, False, False, True, True]


@pytest.mark.long
def test_on_github_a_trusted_label_vouches_for_an_outsiders_text_as_it_then_was(github):
    github.configure(limits={"daily_budget_usd": 10})
    for number in (2, 3, 4):
        github.issue(number, "Title", "Body", files=[f"f{number}.txt"], labels=LABEL, author="stranger")
    posts = github.hub.posts
    posts[3].labelled_by = posts[4].labelled_by = "colleague"
    posts[4].edited_at = time.time() + 5

    github.run("serve", "--once", code=1)
    assert {call["leaf"] for call in github.calls()} == {3}

    posts[4].labelled_at = time.time() + 10
    github.run("serve", "--once")
    assert github.landed() == [3, 4]


@pytest.mark.long
def test_on_gitea_a_label_an_answer_and_an_approval_land_an_issue_while_one_serve_runs(gitea):
    gitea.configure(limits={"daily_budget_usd": 10})
    gitea.protect(required_approvals=1)
    gitea.script(role="implement", times=1, output={"outcome": "question", "question": "Up or down?"})
    # This one is labelled by someone who then loses the right to write.
    gitea.call("PUT", "/collaborators/stranger", who=ADMIN, permission="write")
    gitea.issue(2, "Not for it", "Do it.", files=["b.txt"], labels=LABEL, author="stranger")
    gitea.call("PUT", "/collaborators/stranger", who=ADMIN, permission="read")
    gitea.issue(3, "Round prices", "Do it.", files=["a.txt"])
    service = gitea.start("serve")

    def overview():
        assert service.poll() is None
        time.sleep(0.3)
        return json.loads(gitea.run("status", "--json").stdout)

    def is_parked_for(kind):
        runs = overview()["runs"]
        return runs and not runs[0]["runner"] and [need["kind"] for need in runs[0]["needs_person"]] == [kind]

    wait_until(lambda: overview()["serve"]["ignored"] == [2])
    gitea.call("POST", "/issues/3/labels", labels=[gitea.label("orchestrator")])
    wait_until(lambda: is_parked_for("question"))
    gitea.call("POST", "/issues/3/comments", body="Down.")
    wait_until(lambda: is_parked_for("approval"))
    [pull] = gitea.pulls()
    gitea.call("POST", f"/pulls/{pull['number']}/reviews", event="APPROVED")
    wait_until(lambda: time.sleep(0.3) or gitea.is_closed(3), seconds=90)

    assert gitea.landed() == [3]
    assert "Down." in gitea.calls(role="implement")[-1]["prompt"]
    assert gitea.calls(leaf=2) == []
    service.terminate()
    gitea.finish(service, code=130)


@pytest.mark.long
def test_a_spent_day_keeps_no_reviewed_leaf_from_landing(github):
    small_workflow(github)
    github.configure(limits={"daily_budget_usd": 0.02}, forge={"check_grace_s": 5})
    github.leaf(2, "a.txt")
    github.leaf(3, "b.txt", blocked_by=[2])

    assert "daily budget" in github.wave(code=4).text

    assert github.landed() == [2]
    assert not github.calls(leaf=3)
