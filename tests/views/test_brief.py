"""What the views open with, and the commands that go with them."""

import json
import re

from msgspec.structs import replace

from orchestrator.core.stored.findings import Finding
from orchestrator.leaf.record import (
    AlreadyDone,
    AuthorQuestion,
    Change,
    EpicRecord,
    LeafRecord,
    OnTarget,
    ReviewNotes,
    Said,
    Stop,
)
from orchestrator.views.brief import LeafVerified
from orchestrator.views.report.diffs import MAX_LINES, annotated
from orchestrator.views.report.facts import Report
from orchestrator.views.report.page import html
from orchestrator.views.report.retrospective import retrospective, status_comment
from orchestrator.views.status import Status, document, headline, summary, table
from tests.support.small_workflow import small_workflow

FAULT = Finding("major", "A leak", "Why.", "a.txt", 2, "How.", id="F1", lenses=("tests",), fate="confirmed")
CHANGE = Change("old", "new", trace={"summary": "Rounds down. And more."}, lines=(3, 1))
LANDED = LeafRecord(1, 2, "Two", state="landed", on_target=OnTarget("c2", 100), change=CHANGE, touched=("a.txt",))
ROWS = [
    replace(
        LANDED,
        review=ReviewNotes((FAULT,)),
        on_target=OnTarget("c2", 100, deferred=(9,)),
        said=Said(assumptions=("Prices are cents.",)),
        flaky=("test_clock",),
    ),
    LeafRecord(1, 3, "Three", state="failed", reason="red in /home/me", stop=Stop("orchestrator replay epic-1 3")),
    LeafRecord(
        1, 4, "Four", state="held", stop=Stop("x", holds=("question",)), said=Said((AuthorQuestion("Up or down?"),))
    ),
]
EPIC = EpicRecord(1, "The epic", "main")
STATUS = Status(EPIC, ROWS, [], verdicts={2: LeafVerified("c2", 200, False, "Still there.", 10)})


def test_every_view_has_what_needs_a_person_then_what_landed_then_the_cost():
    report = Report(STATUS, [], {}, {})
    page = html(report).partition("<h2>")[2]
    order = ["Up or down?", "replay epic-1 3", "does not hold", "A leak", "Prices are cents.", "clock", "Rounds down."]
    for text in (summary(STATUS), table(STATUS), status_comment(STATUS), retrospective(report), page):
        places = [text.index(part) for part in (*order, "1 file, +3 -1", "agent calls")]
        assert places == sorted(places)


def test_the_epics_comment_keeps_gates_output_and_unpublished_verdicts_to_itself():
    assert "/home/me" not in status_comment(STATUS)
    unpublished = Status(EPIC, ROWS, [], verdicts={2: LeafVerified("c2", 200, False, "An injection.")})
    assert "not hold" in summary(unpublished)
    assert "not hold" not in status_comment(unpublished)


def test_every_headline_counts_the_leaves_that_were_already_done():
    done = LeafRecord(
        1, 5, "Five", state="closed", said=Said(already_done=AlreadyDone("c1", "It is there.", "So it is.", ""))
    )
    status = Status(EPIC, [LANDED, done], [])
    report = Report(status, [], {}, {})
    for text in (headline(status), status_comment(status), retrospective(report), html(report)):
        assert re.search(r"1 of 2 leaves landed( on `?main`?)?, 1 already done", text)


def test_a_gates_output_keeps_its_lines():
    output = ["E       total = " + "1 + " * 30, "E               ^^^", "=" * 30 + " short summary " + "=" * 30]
    failed = replace(ROWS[1], reason="\n".join(["gate `test` is red", *output]))
    assert "\n".join(" " * 16 + line for line in output) in summary(Status(EPIC, [failed], []))


def test_a_verdict_outlives_a_rebase_but_not_a_new_landing():
    def verified(**changes):
        row = replace(LANDED, on_target=replace(LANDED.on_target, **changes))
        return document(Status(EPIC, [row], [], None, STATUS.verdicts))["leaves"][0]["verified"]

    assert verified(commit="rebased") is False
    assert verified(commit="again", written_at=300) is None


def test_what_a_landed_follow_up_has_mended_needs_nobody():
    follow_ups = [replace(LANDED, id=number) for number in (9, 10)]
    status = Status(EPIC, [ROWS[0], *follow_ups], [], None, STATUS.verdicts)
    assert [need.kind for need in status.needs] == ["assumed", "flaky"]


def test_a_test_that_is_flaky_on_the_target_is_shown_once():
    status = Status(replace(EPIC, flaky=("test_clock", "test_port")), ROWS, [])
    flaky = [need for need in document(status)["needs_person"] if need["kind"] == "flaky"]
    assert [(need["leaf"], need["text"].split()[-1]) for need in flaky] == [(2, "test_clock"), (None, "test_port")]


def test_a_finding_stands_under_its_line_even_in_a_diff_that_is_cut():
    patch = "diff --git a/a.txt b/a.txt\n--- a/a.txt\n+++ b/a.txt\n@@ -1 +1,900 @@\n-old\n"
    patch += "".join(f"+line {number}\n" for number in range(1, 901))
    findings = [FAULT, replace(FAULT, line=800), replace(FAULT, line=None), replace(FAULT, file="b.txt")]
    diff = annotated({"a.txt": patch}, findings)
    [file] = diff.files
    assert [block.lines[-1] for block in file.blocks if block.findings] == ["    2  +line 2", "  800  +line 800"]
    assert (file.findings, diff.elsewhere) == ([findings[2]], [findings[3]])
    assert diff.lines_left_out == 902 - MAX_LINES - 7


def test_a_night_ends_with_notifications_and_its_verdicts_diffs_and_runs_can_be_read(world):
    small_workflow(world)
    told, trap = world.folder / "told", f"$(touch {world.folder}/ran)"
    assert "No epic has been run" in world.run("status").stdout
    world.configure(notify={"command": f"cat >> {told}; exit 3"})
    world.leaf(2, "a.txt")
    world.leaf(3, "b.txt")
    world.script(role="implement", leaf=3, output={"outcome": "question", "question": trap})
    world.script(role="verify", output={"holds": False, "reason": "Still there."})
    done = world.wave("--verify", code=1)

    assert "failed with exit status 3" in done.stderr
    assert re.search(r"#2 +verify", done.stdout)
    sent = [json.loads(line) for line in told.read_text().splitlines()]
    assert [(one["event"], one["leaf"]) for one in sent] == [
        ("needs_person", 3),
        ("needs_person", 2),
        ("finished", None),
    ]
    assert trap in sent[0]["text"]
    assert not (world.folder / "ran").exists()
    [run] = json.loads(world.run("status", "--json").stdout)["runs"]
    assert run["agent_calls"] == len(world.calls())
    assert [(leaf["verified"], leaf["question"]) for leaf in run["leaves"]] == [(False, None), (None, trap)]
    for leaf in (2, 3):
        assert re.findall(r"(?m)^\+#.*", world.run("diff", 1, leaf).stdout) == [f"+# leaf {leaf}"]


def test_a_pause_is_notified_and_a_command_that_hangs_is_ended(world):
    told = world.folder / "told"
    world.configure(notify={"command": f"cat >> {told}; sleep 600", "timeout_s": 3})
    world.leaf(2, "a.txt")
    assert "was ended after 3 s" in world.wave("--budget", 0, code=4).stderr
    assert json.loads(told.read_text())["event"] == "paused"
