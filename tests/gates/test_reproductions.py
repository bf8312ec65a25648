"""A reproduction is a model's code: it may only add files, inside its copy, within a size and a time."""

import asyncio
import sys

import msgspec
import pytest

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import Project, Settings
from orchestrator.core.stored.findings import AddedFile, Reproduction
from orchestrator.gates import reproductions
from orchestrator.git.repository import Git
from orchestrator.workspace.worktrees import Worktrees
from tests.support.repos import git, make_repo

FAILS = "echo wrong total; exit 1"


@pytest.fixture
def outcome(tmp_path):
    root = make_repo(tmp_path / "repo", {"a.txt": "a\n"})
    (root / "outside").symlink_to(tmp_path)
    git(root, "add", "outside")
    git(root, "commit", "-m", "A link")

    def run(command, path="new/show.sh", content="", symptom="wrong total", sandbox="off"):
        settings = msgspec.convert({"sandbox": sandbox, "limits": {"gate_timeout_s": 5}}, Settings)
        project = Project(root, settings, root / "orchestrator.toml", tmp_path / "state")
        reproduction = Reproduction((AddedFile(path, content),), command, symptom)
        job = reproductions.ReproductionJob("job", git(root, "rev-parse", "HEAD"), reproduction, again=False)
        return asyncio.run(reproductions.run_trial(Worktrees(project, Git(root)), job)).outcome

    return run


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("sh new/show.sh", "shown"),
        ("echo wrong total", "passed"),
        ("exit 1", "void"),
        ("echo wrong total; sleep 60", "void"),
    ],
)
def test_it_counts_only_if_it_fails_in_time_and_prints_its_symptom(outcome, command, expected):
    assert outcome(command, content=FAILS) == expected


@pytest.mark.parametrize(("total", "expected"), [("sum([1])", "shown"), ("misspelt([1])", "void")])
def test_a_symptom_that_a_traceback_only_quotes_from_its_source_is_not_printed(outcome, total, expected):
    script = f"assert {total} == 2, 'wrong total'\n"
    assert outcome(f"{sys.executable} -IS show.py", "show.py", script) == expected


@pytest.mark.parametrize("path", ["a.txt", "../escaped", "outside/escaped", ".git/hooks/escaped", "a.txt/below", ""])
def test_it_may_only_add_files_inside_the_copy(outcome, tmp_path, path):
    assert outcome(FAILS, path) == "void"
    assert list(tmp_path.rglob("escaped")) == []


def test_one_that_is_too_large_or_has_no_symptom_is_not_run(outcome):
    assert outcome(FAILS, content="x" * reproductions.MOST_CHARS) == "void"
    assert outcome(FAILS, symptom=" ") == "void"


def test_with_no_sandbox_it_runs_only_if_the_user_turned_that_off(outcome, monkeypatch, tmp_path):
    monkeypatch.setattr("orchestrator.sandbox.availability._probe", lambda _: ("", "none is installed"))
    with pytest.raises(UsageError, match="no sandbox works"):
        outcome(f"touch {tmp_path}/ran; {FAILS}", sandbox="auto")
    assert not (tmp_path / "ran").exists()
