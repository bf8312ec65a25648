"""Which changes make a calibration a new run."""

import pytest

from orchestrator.calibration.identity import current_run
from orchestrator.calibration.records import Run, save_run
from tests.support.bench import Bench
from tests.support.repos import write

# What release 40dba0c gives for the default settings.
RELEASED = "44af67cd"
WORKFLOW = 'skeptics = ["Doubt it"]\n[lenses]\ncorrectness = "Is it right?"\n'


@pytest.fixture
def bench(isolated, tmp_path):
    bench = Bench(tmp_path)
    save_run(bench.project, Run(RELEASED, "", ()))
    return bench


def test_a_releases_run_is_found_though_our_prompts_have_changed(bench):
    assert current_run(bench.project).id == RELEASED


@pytest.mark.parametrize("file", ["prompts/fix.md", "workflows/leaf.toml"])
def test_each_wording_of_the_users_own_is_a_new_run(bench, file):
    ids = {RELEASED}
    for text in (WORKFLOW, WORKFLOW.replace("right", "wrong")):
        write(bench.root, {f".orchestrator/{file}": text})
        ids.add(current_run(bench.project).id)
    assert len(ids) == 3


def test_another_model_is_a_new_run(bench):
    ids = {RELEASED}
    for model in ("small", "large"):
        bench.configure(agents={"fix": {"model": model}})
        ids.add(current_run(bench.project).id)
    assert len(ids) == 3
