import pytest

from orchestrator.core.errors import UsageError
from orchestrator.core.loading import read_toml
from orchestrator.core.settings import Settings
from orchestrator.core.shell import is_chained


@pytest.mark.parametrize("command", ["a && b", "a;b", "a || true", "a | tee log", "a\nb", "a & b", "bash -ec 'a && b'"])
def test_several_commands_are_a_chain(command):
    assert is_chained(command)


@pytest.mark.parametrize("command", ["a 2>&1", "a &>log", "a -k 'x|y'", 'a --t="x;y"', "a \\\n b\n", "sh -c 'a'"])
def test_one_command_is_no_chain(command):
    assert not is_chained(command)


@pytest.mark.parametrize(
    ("gate", "said"),
    [
        ('run = "a && b", junit = "r.xml", known_failures = "tolerate"', "chained command"),
        ('run = "a", known_failures = "tolerate"', "needs `junit`"),
        ('run = "a", junit = "../r.xml"', "inside the worktree"),
    ],
)
def test_a_gate_whose_report_could_not_explain_it_is_refused(tmp_path, gate, said):
    (tmp_path / "s.toml").write_text(f"[gates]\ntest = {{ {gate} }}\n")
    with pytest.raises(UsageError, match=said):
        read_toml(tmp_path / "s.toml", Settings)
