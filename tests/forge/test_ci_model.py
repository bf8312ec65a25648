"""The model of a commit's CI, and people's brakes, on any forge."""

import pytest

from orchestrator.forge.pulls.ci import CiCheck, CiRun, Demands, Snapshot, judge
from orchestrator.forge.pulls.discussion import brake
from orchestrator.forge.pulls.values import Post

ALL = Demands()


def run(number, state, trigger="pull_request", name="CI", **more):
    return CiRun(number, name, f".github/workflows/{name}.yml", trigger, state, **more)


def requiring(*names, **more):
    return Demands([(name, None) for name in names], **more)


@pytest.mark.parametrize("demands", [ALL, requiring("all")])
@pytest.mark.parametrize("old", ["failed", "passed"])
def test_a_superseded_runs_job_does_not_count_while_its_namesake_has_not_started(demands, old):
    checks = CiCheck("test", "skipped", 1), CiCheck("all", old, 1), CiCheck("test", "running", 2)
    verdict = judge(Snapshot(checks, (run(1, old), run(2, "running"))), demands, {"all": 1})
    assert verdict.failed == ()
    assert verdict.unfinished


def test_a_required_check_that_was_skipped_does_not_hide_the_failure_of_a_job_that_it_needs():
    snapshot = Snapshot((CiCheck("test", "failed", 1), CiCheck("all", "skipped", 1)), (run(1, "failed"),))
    assert [check.name for check in judge(snapshot, requiring("all"), {}).failed] == ["test"]


@pytest.mark.parametrize("required", [["all"], []], ids=["required", "nothing required"])
def test_an_ignored_job_binds_only_where_its_failure_may_have_kept_another_from_running(required):
    def failed(jobs, *ignored):
        verdict = judge(commit_with(f"pull_request {jobs}"), requiring(*required, ignored=ignored), {})
        return [check.name for check in verdict.failed]

    assert failed("test=failed all=skipped", "test") == ["test"]
    assert failed("test=failed all=passed", "test") == []
    assert failed("test=failed all=passed deploy=skipped", "test", "deploy") == []


def test_a_red_job_is_awaited_in_a_later_run_that_so_far_shows_only_an_ignored_one():
    snapshot = commit_with("pull_request build=passed test=failed", "pull_request build=running")
    assert judge(snapshot, Demands(ignored=["build"]), {}).running == ("CI",)


def test_a_workflow_that_never_started_counts_only_for_a_required_check_that_is_overdue():
    broken = Snapshot((CiCheck("CI", "failed", 1, is_whole_run=True),), (run(1, "failed"),))
    assert judge(broken, requiring("test"), {}, past_grace=True).failed == broken.checks
    assert judge(broken, requiring("test"), {}).failed == ()
    beside_it = Snapshot((*broken.checks, CiCheck("test", "passed")), broken.runs)
    assert judge(beside_it, requiring("test"), {}, past_grace=True).failed == ()


def test_a_check_that_was_seen_must_be_seen_to_pass():
    seen = judge(Snapshot((CiCheck("test", "failed"),)), ALL, {}).seen
    empty = judge(Snapshot(), ALL, seen)
    assert empty.missing == ("test",)
    assert judge(Snapshot((CiCheck("lint", "passed"),)), ALL, empty.seen).missing == ("test",)
    assert judge(Snapshot((CiCheck("test", "passed"),)), ALL, seen).unfinished == []


@pytest.mark.parametrize("demands", [ALL, requiring("test")])
def test_a_run_that_has_not_started_is_waited_for_beside_the_pushs_green_one(demands):
    snapshot = Snapshot((CiCheck("test", "passed", 1),), (run(1, "passed", "push"), run(2, "running")))
    assert judge(snapshot, demands, {}).running == ("CI",)


def test_a_run_that_ended_with_no_job_is_red_until_a_second_attempt_has_some():
    jobless = Snapshot((CiCheck("CI", "failed", 1, is_whole_run=True),), (run(1, "failed"),))
    first = judge(jobless, ALL, {})
    assert first.failed
    second = judge(Snapshot((CiCheck("test", "passed", 1),), (run(1, "passed"),)), ALL, first.seen)
    assert second.unfinished == []
    assert judge(jobless, ALL, second.seen).missing == ("test",)


@pytest.mark.parametrize("cancelled", [False, True])
def test_a_run_that_failed_is_red_though_each_job_that_it_shows_has_passed(cancelled):
    """As when it ends before a job with `needs` could be made."""
    seen = judge(commit_with("pull_request build=running"), ALL, {}).seen
    snapshot = Snapshot((CiCheck("build", "passed", 1),), (run(1, "failed", cancelled=cancelled),))
    assert [check.name for check in judge(snapshot, ALL, seen).failed] == ["CI"]
    assert not judge(snapshot, requiring("build"), seen).failed
    again = Snapshot((*snapshot.checks, CiCheck("build", "passed", 2)), (*snapshot.runs, run(2, "passed")))
    assert not judge(again, ALL, seen).failed


def commit_with(*runs):
    """Each run is its trigger and its jobs, as in `push test=passed all=skipped`. A later one has a greater id."""
    checks, made = [], []
    for number, text in enumerate(runs, 1):
        trigger, *jobs = text.split()
        states = dict(job.split("=") for job in jobs)
        for name, state in states.items():
            checks.append(CiCheck(name, state.replace("cancelled", "failed"), number, cancelled=state == "cancelled"))
        order = ["running", "cancelled", "failed", "passed", "skipped"]
        state = min(states.values(), key=order.index, default="running")
        name, _, trigger = trigger.rpartition(":")
        made.append(
            run(number, state.replace("cancelled", "failed"), trigger, name or "CI", cancelled=state == "cancelled")
        )
    return Snapshot(tuple(checks), tuple(made))


@pytest.mark.parametrize("demands", [ALL, requiring("test")], ids=["nothing required", "required"])
@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        (["pull_request test=running", "pull_request test=skipped"], "waits"),
        (["pull_request test=failed", "pull_request test=skipped"], "red"),
        (["pull_request test=failed", "pull_request paths=passed test=skipped"], "red"),
        (["pull_request test=failed", "pull_request greet=passed"], "red"),
        (["pull_request test=failed", "pull_request test=cancelled"], "red"),
        (["pull_request test=cancelled", "pull_request test=skipped"], "red"),
        (["pull_request", "pull_request test=skipped"], "waits"),
        (["pull_request test=failed", "pull_request"], "waits"),
        (["pull_request test=failed", "pull_request test=passed"], "green"),
        (["pull_request test=skipped", "pull_request test=passed"], "green"),
        (["pull_request test=passed", "pull_request test=skipped"], "green"),
        (["pull_request test=passed", "pull_request test=cancelled"], "green"),
        (["pull_request test=passed", "pull_request build=failed test=skipped"], "red"),
        (["pull_request build=failed test=skipped", "pull_request build=skipped test=skipped"], "red"),
        (["pull_request build=failed test=skipped", "pull_request paths=passed test=skipped"], "red"),
        (["pull_request build=failed test=skipped", "pull_request build=passed test=skipped"], "green"),
        (["push test=cancelled", "pull_request test=passed"], "green"),
        (["pull_request test=passed", "push test=cancelled"], "green"),
        (["push test=cancelled all=failed", "pull_request test=passed all=passed"], "green"),
        (["push test=cancelled", "pull_request"], "waits"),
        (["push test=cancelled", "pull_request test=skipped"], "red"),
        (["push build=cancelled test=skipped", "pull_request build=passed test=skipped"], "red"),
        (["pull_request build=passed test=skipped", "push build=cancelled test=skipped"], "red"),
        (["pull_request build=cancelled test=skipped", "pull_request build=passed test=skipped"], "red"),
        (["push build=cancelled test=skipped", "pull_request build=passed test=passed"], "green"),
        (["pull_request build=passed test=passed", "push build=cancelled test=skipped"], "green"),
        (["push test=cancelled", "other:pull_request test=passed"], "red"),
        (["push test=failed", "pull_request test=passed"], "red"),
        (["push test=passed", "schedule test=failed"], "green"),
    ],
)
def test_a_result_gives_way_only_to_a_run_that_really_ran_the_job(demands, runs, expected):
    seen = judge(commit_with(runs[0]), demands, {}).seen
    verdict = judge(commit_with(*runs), demands, seen)
    assert ("red" if verdict.failed else "waits" if verdict.unfinished else "green") == expected


def test_of_two_cancelled_twins_one_alone_is_run_again():
    twins = commit_with("push test=cancelled", "pull_request test=cancelled")
    assert [check.run for check in judge(twins, ALL, {}).failed] == [2]


@pytest.mark.parametrize(
    ("on_target", "states"),
    [
        ("push test=failed", {"failed"}),
        ("merge_group test=failed", {"failed"}),
        ("nightly:push test=failed", set()),
        ("schedule test=failed", set()),
        ("workflow_dispatch test=failed", set()),
        ("push test=cancelled", set()),
    ],
)
def test_only_a_twin_on_the_target_speaks_of_a_red_check(on_target, states):
    ours = commit_with("pull_request test=failed")
    assert ours.states_on(commit_with(on_target), ours.checks[0]) == states


def test_a_skipped_required_check_is_not_conclusive():
    assert not judge(Snapshot((CiCheck("test", "skipped"),)), requiring("test"), {}).conclusive
    assert judge(Snapshot((CiCheck("test", "passed"),)), requiring("test"), {}).conclusive


def test_required_workflows_and_scanners_bind_beside_required_checks():
    checks = [CiCheck(name, "failed") for name in ("CodeQL / python", "optional")] + [CiCheck("audit", "failed", 1)]
    demands = requiring("test", workflows=[".github/workflows/policy.yml"], tools=["codeql"])
    verdict = judge(Snapshot(tuple(checks), (run(1, "failed", name="policy"),)), demands, {})
    assert [check.name for check in verdict.failed] == ["CodeQL / python", "audit"]


@pytest.mark.parametrize("ignored", ["Vercel*", "Vercel [shop]", "CI"])
def test_an_ignored_check_or_workflow_is_neither_red_nor_awaited(ignored):
    for state in ("failed", "running"):
        snapshot = Snapshot((CiCheck("Vercel [shop]", state, 1),), (run(1, state),))
        verdict = judge(snapshot, Demands(ignored=[ignored]), {})
        assert (verdict.failed, verdict.unfinished) == ((), [])


@pytest.mark.parametrize("words", ["DO NOT MERGE", "do-not-merge/hold", "[WIP]", "Don\u2019t merge", "status: wip"])
def test_a_brake_in_a_title_or_label_holds(words):
    assert brake(f"{words} Round prices", "Round prices", [], [])
    assert brake("Round prices", "Round prices", ["bug", words], [])


def test_the_issues_own_words_are_no_brake():
    assert not brake("Do not merge adjacent cells", "Do not merge adjacent cells", ["wiping"], [])
    assert brake("WIP: Do not merge adjacent cells", "Do not merge adjacent cells", [], [])


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("**Do not merge** before Monday", True),
        (":warning: Please don't merge", True),
        ("> do not merge\n\nWhy?", False),
        ("We do not merge on Fridays", False),
    ],
)
def test_a_comment_holds_only_if_it_opens_with_the_words(text, holds):
    assert bool(brake("Title", "Title", [], [Post(1, "colleague", text, True)])) == holds
