import pytest

from orchestrator.core.errors import UsageError
from orchestrator.core.loading import load_project
from tests.support.repos import make_repo


@pytest.fixture
def load(tmp_path):
    repo = make_repo(tmp_path / "repo", {"src/a": ""})

    def load(text):
        (repo / "orchestrator.toml").write_bytes(text.encode())
        return load_project(folder=repo / "src")

    return load


def test_harmless_variations_read_the_same(load):
    plain = load('[leaves.4]\nblocked_by = [12]\nfiles = ["a"]\n[workspace]\nsetup = ["make"]\n')
    varied = '\ufeff[leaves."#4"]\r\nblocked_by = "#12"\r\nfiles = "a"\r\n[workspace]\r\nsetup = "make"\r\n'
    assert load(varied) == plain and plain.settings.leaves[4].blocked_by == (12,)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[limits]\nbudget_ust = 1", "`limits.budget_ust`; the nearest known is `budget_usd`"),
        ("[agents.reviewer]", "the nearest known is `review`"),
        ('sandbox = "of"', "the nearest known is `off`"),
        ('[gates]\nslow = { run = "x", wen = "landing" }', "`gates.slow.wen`"),
        ("[limits]\nbudget_usd = -1", "limits.budget_usd"),
        ("[limits]\nbudget_usd = nan", "finite"),
        ('[gates]\ntest = " "', "gates"),
    ],
)
def test_a_mistake_is_named(load, text, said):
    with pytest.raises(UsageError) as caught:
        load(text)
    assert said in caught.value.message and "orchestrator.toml" in caught.value.message


def test_a_role_inherits_only_on_the_same_back_end(load):
    text = '[agents.default]\nbackend = "openai"\nbase_url = "u"\n[agents.fix]\nmodel = "m"\n'
    settings = load(text + '[agents.skeptic]\nbackend = "codex"').settings
    assert (settings.agent("fix").base_url, settings.agent("skeptic").base_url) == ("u", None)


def test_relative_paths_start_at_the_root_and_state_is_outside_it_by_default(load):
    project = load('state_dir = "state"')
    assert project.state_dir == project.root / "state" and not load("").state_dir.is_relative_to(project.root)


def test_another_file_can_be_named_before_or_after_the_command_or_in_the_environment(world):
    world.leaf(2, "a.txt")
    other = (world.repo / "orchestrator.toml").rename(world.folder / "other.toml")
    world.run("--config", other, "wave", 1, "--no-merge")
    assert "ready" in world.run("status", 1, "--config", other).stdout
    assert "ready" in world.run("status", 1, env={"ORCHESTRATOR_CONFIG": str(other)}).stdout
    assert "missing.toml" in world.run("status", 1, "--config", "missing.toml", code=2).stderr
