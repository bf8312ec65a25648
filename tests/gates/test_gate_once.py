"""One run of one gate on any commit, which is no verdict."""

import asyncio
import sys

import pytest

from orchestrator.engine.journal import Journal, Place
from orchestrator.steps.gate_steps import GateSteps
from orchestrator.steps.worker import Worker

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest --junitxml=report.xml"


@pytest.fixture
def once(bench):
    def once(gates, timeout_s=None):
        bench.configure(gates=gates)
        with Journal(bench.state, write=True) as journal:
            steps = GateSteps(bench.project, bench.git, journal, Worker(bench.project, bench.git))
            result = asyncio.run(steps.gate_once(Place("epic-1", 2, "implement", "try"), bench.head, "test", timeout_s))
            assert not steps.is_green(bench.git.tree(bench.head), landing=False)
        return result

    return once


def test_it_sees_the_build_and_a_file_that_cannot_load_hides_no_other(bench, once):
    bench.commit({"test_a.py": "import gone\n", "test_b.py": "def test_built():\n    open('out')\n"})
    result = once({"lint": "false", "build": "touch out", "test": {"run": PYTEST, "junit": "report.xml"}})
    assert {test.id: test.outcome for test in result.tests} == {"test_a": "error", "test_b::test_built": "passed"}


@pytest.mark.parametrize("status", [0, 1])
def test_it_runs_once_however_often_it_is_asked_for(once, tmp_path, status):
    gates = {"test": f"echo run >> {tmp_path}/runs; exit {status}"}
    assert [once(gates).exit_code, once(gates).exit_code] == [status, status]
    assert (tmp_path / "runs").read_text() == "run\n"


def test_a_hang_ends_at_its_own_limit_with_no_report(once):
    result = once({"test": {"run": "sleep 600", "junit": "report.xml"}}, timeout_s=0.2)
    assert (result.exit_code, result.tests) == (None, None)
