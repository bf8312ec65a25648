"""`clean` frees what landed leaves left, and nothing that a later run or report needs."""

from orchestrator.commands.report import load_report
from orchestrator.core.loading import load_project
from orchestrator.engine.journal import Journal
from tests.support.big_reports import land_leaves, size_kb
from tests.support.world import wait_until


def kept_results(world):
    with Journal(world.state, write=False) as journal:
        return journal.db.value("SELECT count(*) FROM facts WHERE key GLOB 'result:*'")


def verdicts(world):
    report = load_report(load_project(folder=world.repo), 1, diffs=False)
    return [(run.result.name, run.result.passed) for run in report.gates[2]], report.traces[2]


def test_clean_frees_the_bulk_and_keeps_costs_and_evidence(world):
    land_leaves(world, 1, 5000)
    status, shown, size = world.status(), verdicts(world), size_kb(world.state)
    assert "would remove" in world.run("clean", "--dry-run").stdout
    assert size_kb(world.state) >= size > 2000
    world.run("clean")
    assert size_kb(world.state) < 250
    assert world.status() == status
    assert verdicts(world) == shown
    assert "`clean` has removed its transcripts" in world.run("logs", 1, 2).stdout
    assert "nothing to remove" in world.run("clean").stdout


def test_a_run_under_way_and_an_unlanded_leaf_keep_what_they_count_on(world):
    land_leaves(world, 1, 3)
    world.issue(1, "The epic")
    world.leaf(3, "b.txt")
    world.script(role="review", leaf=3, wait_for="go")
    wave = world.start("wave", 1)
    wait_until(lambda: world.calls(leaf=3, role="review"))
    assert "(a run is under way)" in world.run("clean").stdout
    wave.terminate()
    world.finish(wave, code=130)
    world.run("clean")
    assert kept_results(world) == 2  # Of the base of #3, and of its own tree.
    assert "== implement" in world.run("logs", 1, 3).stdout
    world.release("go")
    world.wave()
    assert len(world.calls(leaf=3, role="implement")) == 1
