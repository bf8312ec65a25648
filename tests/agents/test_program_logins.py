"""A cloud's, a helper's or a proxy's credentials reach the real Claude Code and Codex, and never their commands."""

import json
from pathlib import Path

import pytest

from orchestrator.agents.programs.logins import claude_login, codex_login
from orchestrator.core.environment import command_env
from orchestrator.core.errors import SetupFault
from tests.agents.rig import DONE
from tests.support.environment import clean_environment
from tests.support.models.agents import KEY, PROGRAMS, agent_settings
from tests.support.repos import commit, write

CLOUDS = {"AWS_SECRET_ACCESS_KEY": "dummy-aws-secret", "GOOGLE_APPLICATION_CREDENTIALS": "/dummy/account.json"}


@pytest.fixture
def home(rig, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HOME", clean_environment(tmp_path_factory.mktemp("user"))["HOME"])
    return Path.home()


@pytest.mark.long
@pytest.mark.parametrize("backend", PROGRAMS)
@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_a_proxys_password_reaches_the_proxy_and_no_command(rig, backend, sandbox, monkeypatch):
    proxy = rig.server.url.replace("://", "://someone:dummy-word@")
    for name, value in {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": ""}.items():
        monkeypatch.setenv(name, value)
    # 127.0.0.1, where our tools are served, is reached directly.
    url = agent_settings(backend, rig.server.url)["base_url"].replace("127.0.0.1", "localhost")
    rig.on(backend, {"base_url": url}, sandbox=sandbox).ask(rig.shell("env"), DONE)

    assert rig.requests[0].headers["proxy-authorization"] == "Basic c29tZW9uZTpkdW1teS13b3Jk"
    [environment] = rig.requests[-1].results
    assert "PATH=" in environment
    assert "dummy-word" not in environment
    assert KEY not in environment
    assert "HTTPS_PROXY" not in command_env(rig.project, rig.root)


@pytest.mark.long
def test_the_users_key_helper_logs_in_and_is_not_looked_for_in_the_worktree(rig, home):
    commit(rig.root, {"key.sh": "echo from-the-repository"})
    write(home, {"key.sh": f"echo {KEY}", ".claude/settings.json": '\ufeff{"apiKeyHelper": "sh ./key.sh"}'})
    rig.on("claude-code", {"api_key_env": None}).ask(DONE)
    assert rig.requests[0].key == KEY


@pytest.mark.long
def test_codex_uses_the_provider_that_the_user_has_chosen(rig, home, monkeypatch):
    monkeypatch.setenv("GATEWAY_TOKEN", KEY)
    config = f"""model_provider = "gateway"
        [model_providers.gateway]
        name = "Gateway"
        base_url = "{rig.server.url}/v1"
        env_key = "GATEWAY_TOKEN"
        http_headers = {{ x-team = "dummy-team-word" }}"""
    write(home, {".codex/config.toml": config})
    rig.on("codex", {"api_key_env": None, "base_url": None}).ask(rig.shell("env"), DONE)

    assert rig.requests[0].headers["x-team"] == "dummy-team-word"
    [environment] = rig.requests[-1].results
    assert "PATH=" in environment
    assert KEY not in environment
    assert "dummy-team-word" not in environment


@pytest.mark.long
@pytest.mark.parametrize("backend", PROGRAMS)
def test_a_request_to_bedrock_is_signed_with_the_users_key(rig, home, backend, monkeypatch):
    """The server knows no such login, so the request is all that this shows."""
    url = rig.server.url
    aws = {"ACCESS_KEY_ID": "dummy-id", "SECRET_ACCESS_KEY": "dummy-secret", "REGION": "us-east-1"}
    for name, value in (aws | {"EC2_METADATA_DISABLED": "true", "ENDPOINT_URL": url}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    claude = {"env": {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BEDROCK_BASE_URL": url}}
    codex = f'model_provider = "amazon-bedrock"\n[model_providers.amazon-bedrock]\nbase_url = "{url}/v1"'
    write(home, {".claude/settings.json": json.dumps(claude), ".codex/config.toml": codex})

    with pytest.raises(SetupFault, match="not authenticated"):
        rig.on(backend, {"api_key_env": None, "base_url": None}).ask(DONE)
    assert rig.server.logins[-1].startswith("AWS4-HMAC-SHA256 Credential=dummy-id/")


@pytest.mark.parametrize(
    ("switch", "needed"),
    [
        ("CLAUDE_CODE_USE_BEDROCK", "AWS_SECRET_ACCESS_KEY"),
        ("CLAUDE_CODE_USE_VERTEX", "GOOGLE_APPLICATION_CREDENTIALS"),
    ],
)
def test_claude_code_gets_the_credentials_of_its_own_cloud_only(home, switch, needed):
    assert claude_login(CLOUDS).variables == {}
    assert claude_login(CLOUDS | {switch: "1"}).variables.keys() == {switch, needed}

    write(home, {".claude/settings.json": json.dumps({"env": {switch: "1", "OTHER": "1"}})})
    assert claude_login(CLOUDS).variables.keys() == {switch, needed}


def test_codex_gets_the_credentials_of_bedrock_only_if_it_is_on_bedrock(home):
    assert codex_login(CLOUDS, own_provider=True).variables == {}
    write(home, {".codex/config.toml": 'model_provider = "amazon-bedrock"'})
    assert codex_login(CLOUDS, own_provider=True).variables.keys() == {"AWS_SECRET_ACCESS_KEY"}
    assert codex_login(CLOUDS, own_provider=False).variables == {}


def test_settings_that_cannot_be_read_are_named(home):
    write(home, {".claude/settings.json": "{broken"})
    with pytest.raises(SetupFault, match=r"settings\.json"):
        claude_login({})
