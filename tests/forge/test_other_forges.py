"""Addresses, names and settings that GitHub does not have."""

import tomllib

import pytest

from orchestrator.commands.init import settings_text
from orchestrator.core.environment import agent_env, command_env
from orchestrator.core.errors import UsageError
from orchestrator.core.loading import load_project
from orchestrator.planning.epic import parse_epic
from orchestrator.planning.references import parse


@pytest.mark.parametrize(
    ("address", "repo", "meant"),
    [
        ("https://git.example.com:3000/acme/widgets/pulls/7", "acme/widgets", 7),
        ("https://example.com/git/Acme/widgets/issues/7", "acme/widgets", 7),
        ("https://example.com/firm/team/widgets/-/issues/7", "firm/team/widgets", 7),
        ("https://example.com/firm/other/widgets/-/issues/7", "firm/team/widgets", "firm/other/widgets#7"),
        ("https://example.com/not-acme/widgets/issues/7", "acme/widgets", "not-acme/widgets#7"),
        ("https://example.com/acme/widgets/blob/main/issues/7", "acme/widgets", None),
    ],
)
def test_an_address_names_an_issue_on_any_forge(address, repo, meant):
    assert parse(address, repo) == meant


def test_an_epic_is_named_in_a_nested_repository_or_on_a_site_in_a_folder():
    assert parse_epic("firm/team/widgets#7", "firm/team/widgets") == 7
    assert parse_epic("https://example.com/git/acme/widgets/issues/7", "acme/widgets") == 7


def test_only_a_forge_of_ones_own_takes_options_and_a_nested_name(world):
    world.configure(forge={"kind": "my_forge:Forge", "repo": "firm/team/widgets", "options": {"board": 4}})
    assert load_project(folder=world.repo).settings.forge.options == {"board": 4}
    world.configure(forge={"kind": "gitea"})
    with pytest.raises(UsageError, match="only for a forge of your own"):
        load_project(folder=world.repo)
    world.configure(forge={"options": None})
    with pytest.raises(UsageError, match="must be `owner/name`"):
        load_project(folder=world.repo)


@pytest.mark.parametrize(
    ("remote", "api_url"),
    [
        ("https://me:secret@gitea.example.com:3000/git/acme/widgets.git", "https://gitea.example.com:3000/git/api/v1"),
        ("git@gitea-work:acme/widgets.git", None),
    ],
)
def test_init_sets_up_gitea_but_takes_no_ssh_host_for_its_address(world, remote, api_url):
    world.git("remote", "add", "origin", remote)
    forge = tomllib.loads(settings_text(world.repo, unattended=False))["forge"]
    assert (forge["kind"], forge["repo"], forge.get("api_url")) == ("gitea", "acme/widgets", api_url)


def test_a_worker_that_opens_no_forge_withholds_giteas_token_too(world, monkeypatch):
    monkeypatch.setattr("orchestrator.core.environment._forge_variables", set())
    monkeypatch.setenv("GITEA_TOKEN", "dummy-token")
    world.configure(forge={"kind": "gitea"}, workspace={"pass_env": ["GITEA_TOKEN"]})
    project = load_project(folder=world.repo)
    assert "GITEA_TOKEN" not in agent_env(project, world.repo) | command_env(project, world.repo)
