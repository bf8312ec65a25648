"""When two failures are the same."""

import pytest

from orchestrator.core.signatures import command_signature


@pytest.mark.parametrize(
    ("status", "first", "second"),
    [
        (1, "no licence (0.31s)", "no licence (12.02s)"),
        (1, "12:00:01 pid 4711 cannot lock", "12:03:59 pid 48151 cannot lock"),
        (1, "/state/worktrees/gates-1/x: denied", "/state/worktrees/gates-2/x: denied"),
        (1, "request 9f86d081 failed\nin 20 ms", "in 7 ms\nrequest 0a1b2c3d failed"),
        (127, "checking a.sh\nsh: 1: lint: not found", "checking b.sh\nsh: 1: lint: not found"),
    ],
)
def test_what_differs_between_runs_does_not_count(status, first, second):
    assert command_signature("gate", status, first) == command_signature("gate", status, second) != ""


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("f2.txt:1: too long", "f3.txt:1: too long"),
        ("assert 3 == 4", "assert 5 == 4"),
        ("/tmp/s/worktrees/gates-1/a.py: too long", "/tmp/s/worktrees/gates-1/b.py: too long"),
    ],
)
def test_two_faults_of_one_kind_are_not_the_same(first, second):
    assert command_signature("gate", 1, first) != command_signature("gate", 1, second)


@pytest.mark.parametrize(("status", "output"), [(1, ""), (127, "\n"), (None, "collected 5 tests")])
def test_a_bare_exit_status_or_a_hang_is_like_no_other(status, output):
    assert command_signature("gate", status, output) == ""
