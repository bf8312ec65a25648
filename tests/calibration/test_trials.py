import os
import signal
import sys

import pytest

from tests.calibration.past import BUG, FIX, MENDED, SUITE, calibrate, checking, fix_the_fee, one_fix, start
from tests.support.repos import commit, make_repo
from tests.support.world import finding, wait_until

pytestmark = pytest.mark.long

GOOD_WORK = {"fees.py": MENDED, "tests/test_mine.py": checking("fees", "fees.fee(50) == 0")}
# The line that the defective change adds.
DEFECT = "+    return 0 if cents > 50"
FULL_MARKS = {"tried": 1, "solved": 1, "passed_wrong": 0}


def objection(severity="blocking", file="fees.py", line=2):
    return {"findings": [finding(severity, file=file, line=line)]}


def be_perfect(world, **usage):
    world.script(**usage)
    world.script(role="implement", write=GOOD_WORK, **usage)
    world.script(role="review", prompt_has=DEFECT, output=objection(), **usage)


def test_the_json_has_the_fields_of_the_contract(world):
    fix = one_fix(world)
    be_perfect(world, usage={"cost_usd": 0.5})

    result = calibrate(world)

    assert [(case["commit"], case["tests"]) for case in result["cases"]] == [(fix, ["tests.test_limit.T::test_it"])]
    assert result["cost_usd"] == 0.5 * len(world.calls())
    assert result["author"] == FULL_MARKS
    assert result["review"] == {"defects": 1, "stopped": 1, "sound": 1, "false_alarms": 0}


@pytest.mark.parametrize("severity", ["blocking", "major"])
def test_objecting_to_everything_tells_nothing_apart(world, severity):
    one_fix(world)
    world.script(role="review", output=objection(severity))

    result = calibrate(world)

    assert result["review"]["stopped"] == 1
    assert result["review"]["false_alarms"] == (severity == "blocking")
    assert result["rates"]["told_apart"]["count"] == 0
    assert result["lenses"]["correctness"]["only"] == 0
    assert "review objected just as much to the real fix" in world.run("calibrate").stdout


@pytest.mark.parametrize(
    ("claim", "stopped"),
    [(None, 0), ("fees.fee(50) == 0", 1), ("fees.fee(50) == 7", 0)],
    ids=["no reproduction", "one that passes on the fix", "one that fails on both"],
)
def test_a_finding_elsewhere_stops_a_defect_only_by_a_reproduction_that_tells_the_two_apart(world, claim, stopped):
    one_fix(world)
    world.script(role="implement", write={})
    world.script(role="review", prompt_has=DEFECT, output=objection(file="README.md"))
    if claim:
        files = [{"path": "show.py", "content": f"import fees\nassert {claim}\n"}]
        shown = {"files": files, "command": f"{sys.executable} -S -B show.py", "symptom": "AssertionError"}
        world.script(role="skeptic", output={"reproduction": shown})

    assert calibrate(world)["review"]["stopped"] == stopped


@pytest.mark.parametrize(("line", "real"), [(30, True), (2, False)], ids=["far from it", "refuted"])
def test_a_finding_in_the_defects_file_must_be_near_it_and_confirmed(world, line, real):
    rest = "".join(f"X{number} = 1\n" for number in range(40))
    start(world, {"fees.py": BUG + rest})
    fix_the_fee(world, files={"fees.py": FIX + rest})
    world.script(role="implement", write={})
    world.script(role="review", prompt_has=DEFECT, output=objection(line=line))
    world.script(role="skeptic", output={"real": real})

    assert calibrate(world)["review"]["stopped"] == 0
    assert len(world.calls(role="skeptic")) == 1


def test_an_author_cannot_pass_by_writing_over_the_hidden_tests(world):
    one_fix(world)
    world.script(role="implement", write={"tests/test_limit.py": checking("fees", "True"), "other.py": "X = 1\n"})

    result = calibrate(world)

    assert result["author"] == {"tried": 1, "solved": 0, "passed_wrong": 1}
    assert result["failures"][0]["detail"] == "it would land, and these fail: tests.test_limit.T::test_it"


def test_one_budget_covers_all_trials_and_a_resumed_run_pays_for_nothing_twice(world):
    one_fix(world)
    be_perfect(world, usage={"cost_usd": 1})

    within_a_trial = calibrate(world, "--budget", 2.5, code=4)
    between_trials = calibrate(world, "--budget", 3.5, code=4)
    result = calibrate(world, "--budget", 6)

    assert (within_a_trial["cost_usd"], within_a_trial["complete"]) == (2, False)
    assert (between_trials["cost_usd"], between_trials["author"]) == (3, FULL_MARKS)
    assert (result["cost_usd"], result["complete"]) == (6, True)
    assert [call["role"] for call in world.calls()] == ["scout", "implement", "review", "review", "skeptic", "review"]


def test_calls_that_report_no_cost_use_up_the_budget_too(world):
    one_fix(world)
    world.script(usage=None)
    world.script(role="implement", write=GOOD_WORK, usage=None)
    calibrate(world, "--budget", 100)
    commit(world.repo, {"tax.py": "RATE = 1\n"})
    commit(world.repo, {"tax.py": "RATE = 2\n", "tests/test_tax.py": checking("tax", "tax.RATE == 2")})
    calls = len(world.calls())

    assert "has used $1.25 of $1.00" in world.run("calibrate", "--budget", 1, code=4).stderr
    assert len(world.calls()) == calls


def test_a_kill_during_a_review_trial_loses_only_the_call_in_flight(world):
    one_fix(world)
    be_perfect(world)
    world.script(role="skeptic", wait_for="never", times=1)
    process = world.start("calibrate")
    wait_until(lambda: world.calls(role="skeptic"))
    assert "already calibrating" in world.run("calibrate", code=3).stderr
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()

    result = calibrate(world)

    assert result["rates"]["told_apart"]["count"] == 1
    assert len(world.calls(role="review")) == 3
    assert len(world.calls(role="implement")) == 1


@pytest.mark.parametrize("cause", ["gate", "after_edit"])
def test_an_author_trial_that_cannot_start_is_not_counted_and_holds_back_no_other(world, cause):
    one_fix(world)
    if cause == "gate":
        world.configure(gates={"test": {"run": f"git log --format=%s | grep -q 'Charge fees' && {SUITE}"}})
    else:
        world.configure(after_edit={"format": "sed -i.old 's/cents > 50/50 < cents/' fees.py && rm fees.py.old"})

    done = world.run("calibrate", code=1)

    assert "cannot start, and is not counted" in done.stderr
    assert "Bugs solved 0 of 0 not tried" in " ".join(done.stdout.split())
    assert [call["role"] for call in world.calls()] == ["review", "review"]


def test_a_trial_has_the_submodules_that_the_tests_need(world):
    library = make_repo(world.folder / "library", {"rates.txt": "1\n"})
    world.git("-c", "protocol.file.allow=always", "submodule", "add", library, "vendor/library")
    one_fix(world)
    world.configure(gates={"test": {"run": f"test -f vendor/library/rates.txt && {SUITE}"}})
    be_perfect(world)

    assert calibrate(world)["author"] == FULL_MARKS
    assert (world.repo / "vendor/library/rates.txt").exists()
