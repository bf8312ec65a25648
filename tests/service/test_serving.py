"""`serve` from outside, on the local forge."""

import json
import re

import pytest

from tests.support import person, quota
from tests.support.repos import commit
from tests.support.time_travel import Calendar
from tests.support.world import wait_until

LABEL = ["orchestrator"]


def test_it_refuses_to_start_with_no_budget(served):
    served.configure(limits={"daily_budget_usd": None})
    served.single(2)

    assert "daily_budget_usd" in served.run("serve", "--once", code=2).stderr
    assert served.calls() == []


def test_a_small_issue_passes_an_epic_and_an_issue_in_both_is_worked_on_once(served):
    served.configure(limits={"lanes": 2})
    served.issue(1, "The epic", labels=LABEL)
    for leaf in (2, 3, 4):
        served.leaf(leaf, f"f{leaf}.txt")
    served.leaf(5, "f5.txt", labels=LABEL)
    served.single(9, labels=["Orchestrator"])
    served.single(10, labels=["bug"])

    log = served.run("serve", "--once").stdout

    authors = served.calls(role="implement")
    assert sorted(call["leaf"] for call in authors) == [2, 3, 4, 5, 9]
    assert authors[-1]["leaf"] != 9
    assert all(re.match(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ \S", line) for line in log.splitlines())
    assert sorted(notice["epic"] for notice in served.told("finished")) == [1, 9]
    assert sorted(served.landed()) == [2, 3, 4, 5]
    served.run("serve", "--once")
    assert len(served.told("finished")) == 2


def test_an_issue_that_failed_in_one_epic_is_not_paid_for_in_another(served):
    served.leaf(2, "a.txt")
    served.script(role="implement", shell="true")
    served.wave(code=1)
    paid = len(served.calls())
    served.issue(7, "Another epic", "- [ ] #2", labels=LABEL)

    served.run("serve", "--once", code=1)

    assert len(served.calls()) == paid
    assert "worked on in epic-1" in served.run("status", 7).stdout


def test_taking_the_label_off_stops_the_work_and_putting_it_back_pays_for_no_step_twice(served):
    served.single(2)
    served.script(role="review", wait_for="reviews")
    service = served.start("serve")
    wait_until(lambda: len(served.calls(role="review")) == 5)
    assert "already serves" in served.run("serve", code=3).stderr
    assert "already being run" in served.run("wave", 2, code=3).stderr

    served.single(2, labels=[])
    wait_until(lambda: served.overview()["serve"]["stopped"] == [2])
    wait_until(lambda: served.overview()["runs"][0]["runner"] is None)
    assert served.overview()["serve"]["process"] == service.pid
    service.terminate()
    served.finish(service, code=130)
    served.release("reviews")
    served.run("serve", "--once")
    assert not served.is_closed(2)

    served.single(2)
    served.run("serve", "--once")
    assert served.is_closed(2)
    assert len(served.calls(role="implement")) == 1


def test_a_red_base_is_told_once_and_broken_settings_leave_the_old_in_force(served):
    commit(served.repo, {"a.txt": "BROKEN\n"})
    served.single(2)
    served.single(3)
    service = served.start("serve")
    wait_until(lambda: served.log(service).count("as told before") >= 3)
    (served.repo / "orchestrator.toml").write_text("half [written")
    wait_until(lambda: len(served.told("paused")) == 2)
    assert served.calls() == []

    served.git("add", "a.txt")
    (served.repo / "a.txt").write_text("a\n")
    served.git("commit", "-m", "Mend", "a.txt")
    wait_until(lambda: served.is_closed(2) and served.is_closed(3))
    served.configure(serve={"label": "robot"})
    served.single(4, labels=["robot"])
    wait_until(lambda: served.is_closed(4))

    assert ["is red" in notice["text"] for notice in served.told("paused")] == [True, False]
    wait_until(lambda: served.overview()["serve"]["paused"] == [])


def test_an_epic_that_cannot_be_read_says_why_on_its_issue_and_holds_back_no_other(served):
    served.issue(1, "The epic", labels=LABEL)
    served.leaf(2, "a.txt", blocked_by=[3])
    served.leaf(3, "b.txt", blocked_by=[2])
    served.single(4)

    served.run("serve", "--once", code=2)

    [comment] = served.issues.glob("1.comments/*")
    assert "cycle" in comment.read_text()
    assert served.is_closed(4)
    assert len(served.told("paused")) == 1


def test_it_carries_on_the_next_day_and_hears_a_revert_of_finished_work(served):
    calendar = Calendar(served.folder)
    served.configure(limits={"daily_budget_usd": 4})
    served.script(usage={"input_tokens": 1, "cost_usd": 1})
    served.single(2)
    service = served.start("serve", program=calendar.program)
    wait_until(lambda: served.told("paused"))
    assert len(served.calls()) == 4

    calendar.move(86400)
    wait_until(lambda: served.told("finished"))
    assert len(served.calls()) == 6
    assert len(served.told("paused")) == 1

    (served.issues / "2.comments").mkdir(exist_ok=True)
    (served.issues / "2.comments" / "later.md").write_text("/orchestrator revert\n")
    wait_until(lambda: " reverted " in served.log(service))


def test_a_command_on_a_finished_epic_gets_its_reply(served):
    served.issue(5, "An epic", labels=["orchestrator"])
    served.leaf(6, "a.txt", parent=5)
    served.start("serve")
    wait_until(lambda: served.told("finished"))

    person.comment(served, 5, "/orchestrator remember Money is never a float")

    [reply] = wait_until(lambda: list(served.issues.glob("5.comments/command*.md")))
    assert "Remembered" in reply.read_text()


def test_it_sleeps_until_the_time_that_the_vendor_gave(served):
    calendar = Calendar(served.folder)
    served.configure(agents={"default": {"backend": quota.BACKEND}})
    (served.agent / "spent").write_text("You've hit your limit · resets 9am (UTC)")
    served.single(2)
    service = served.start("serve", program=calendar.program, env=quota.ENV)
    [notice] = wait_until(lambda: served.told("paused"))
    assert "T09:00:00Z" in notice["text"]

    (served.agent / "spent").unlink()
    calendar.move(2.5 * 3600)
    served.single(3)
    wait_until(lambda: "epic-3" in served.log(service))
    assert "Queued: #3" in wait_until(lambda: re.search("Queued.*", served.run("status").stdout))[0]
    assert served.calls() == []
    calendar.move(3600)
    wait_until(lambda: served.is_closed(2) and served.is_closed(3))


@pytest.mark.parametrize(
    ("said", "when"),
    [
        ({"retry_after_s": 5 * 3600}, "Next try: ....-..-..T11:0"),
        ({"message": "Limit reached, resets 9am (UTC)", "retry_after_s": "soon"}, "T09:00:00Z"),
        ({"retry_after_s": 1e300}, "Next try: ....-..-..T06:0"),
    ],
)
def test_a_command_agent_says_that_its_quota_is_spent_and_no_leaf_fails(served, said, when):
    served.single(2)
    served.script(raw=json.dumps({"quota_spent": said}), exit=1, shell="true")

    served.run("serve", "--once", program=Calendar(served.folder).program, code=4)

    [notice] = served.told("paused")
    assert "out of quota" in notice["text"]
    assert re.search(when, notice["text"])
    assert len(served.calls()) == 1


def test_the_fallback_takes_over_and_the_brief_says_which_model_did_what(served):
    program = served.settings["agents"]["default"]["command"]
    spare = {"backend": "command", "command": program, "model": "spare"}
    served.configure(agents={"review": {"backend": quota.BACKEND, "command": program}, "fallback": spare})
    served.configure(agents={"default": {"model": "usual"}})
    (served.agent / "spent").write_text("insufficient_quota")
    served.leaf(2, "a.txt")

    brief = " ".join(served.wave(env=quota.ENV).stdout.split())

    assert "implement by usual, review by spare (fallback)" in brief
    assert served.rows()[2]["models"] == {"implement": ["usual"], "review": ["spare (fallback)"]}


@pytest.mark.long
def test_the_audit_runs_once_a_day_and_is_told(served):
    calendar = Calendar(served.folder)
    commit(served.repo, {"app.py": "x = 1\n"})
    served.configure(serve={"audit_at": "07:30"})

    def audits_after(hours):
        calendar.move(hours * 3600)
        served.run("serve", "--once", program=calendar.program)
        return len(served.told("finished"))

    assert [audits_after(hours) for hours in (0, 2, 1, 24)] == [0, 1, 1, 2]


def test_a_paused_audit_by_hand_is_told(served):
    commit(served.repo, {"app.py": "x = 1\n"})
    served.run("audit", "--budget", 0, code=4)

    [notice] = served.told("paused")
    assert "has reached its budget" in notice["text"]


def test_the_report_of_all_runs_shows_the_service_and_keeps_text_as_text(served):
    served.issue(2, "<script>alert(1)</script>", "Do it.", files=["a.txt"], labels=LABEL)
    served.script(role="implement", output={"outcome": "question", "question": "Up or down?"})
    served.run("serve", "--once", code=1)
    served.run("serve", "--once", code=1)

    served.run("report", "--out", page := served.folder / "all.html")

    for shown in ("serve: not running", "cost $0.01 of $100.00", "Up or down?", "&lt;script&gt;"):
        assert shown in page.read_text()
    assert len(served.told("needs_person")) == 1
