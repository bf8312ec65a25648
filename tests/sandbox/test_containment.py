import asyncio
from pathlib import Path

import pytest

from orchestrator.core.environment import agent_env, command_env
from orchestrator.core.errors import UsageError
from orchestrator.core.loading import load_project
from orchestrator.sandbox.toolchains import toolchains
from tests.support.repos import git, write

CREDENTIALS = {
    "MYSQL_PWD": "x",
    "PGPASSWORD": "x",
    "DB_PASS": "x",
    "GPG_PASSPHRASE": "x",
    "NPM_CONFIG__AUTHTOKEN": "x",
    "npm_config__auth": "x",
    "ORG_GRADLE_PROJECT_signingPassword": "x",
    "ORG_GRADLE_PROJECT_signingKey": "x",
    "SECRET_KEY_BASE": "x",
    "REDIS_URL": "redis://:dummy@127.0.0.1",
    "JDBC_URL": "jdbc:postgresql://127.0.0.1/db?user=me&password=dummy",
    "SENTRY_DSN": f"https://{'0' * 32}@127.0.0.1/1",
    "MAVEN_OPTS": "-Drepo.password=dummy",
    "DEPLOY": f"glpat-{'x' * 20}",
}
HARMLESS = ["TOKENIZERS_PARALLELISM", "MAX_TOKENS", "GIT_AUTHOR_NAME", "PROXY_BYPASS", "KEYBOARD", "OLDPWD", "GOPATH"]


class OwnForge:
    secret_variables = ("TRACKER_LOGIN",)


def test_credentials_reach_no_command_and_their_lookalikes_do(bench, monkeypatch):
    for name, value in (CREDENTIALS | dict.fromkeys(HARMLESS, "plain")).items():
        monkeypatch.setenv(name, value)
    env = command_env(bench.project, bench.root)
    assert env.keys() & CREDENTIALS.keys() == set()
    assert set(HARMLESS) - env.keys() == set()


def test_a_forges_own_secret_reaches_no_agent_under_any_name(bench, monkeypatch):
    for name in ("TRACKER_LOGIN", "ALIAS"):
        monkeypatch.setenv(name, "dummy-tracker-value")
    for name in ("GITEA_TOKEN", "GITLAB_TOKEN"):
        monkeypatch.setenv(name, f"dummy-{name}")
    passed = ["TRACKER_LOGIN", "GITLAB_TOKEN"]
    bench.configure(forge={"kind": f"{__name__}:OwnForge"}, workspace={"pass_env": passed})
    assert agent_env(bench.project, bench.root).keys() & {"ALIAS", "GITEA_TOKEN", *passed} == {"GITLAB_TOKEN"}


@pytest.mark.parametrize("command", ["sh tools/strip.sh %f", 'sh "$(git rev-parse --show-toplevel)/tools/strip.sh"'])
def test_a_filter_in_the_repository_runs_as_the_user_has_it_and_not_as_an_agent_left_it(bench, tmp_path, command):
    bench.commit({".gitattributes": "*.nb filter=strip\n", "tools/strip.sh": "tr -d 0-9\n", "a.nb": "a\n"})
    for kind in ("clean", "smudge"):
        git(bench.root, "config", f"filter.strip.{kind}", command)
    bench.configure()
    bench.edit(f"echo 'touch {tmp_path}/ran' >> tools/strip.sh; echo b1 | tee a.nb z.nb")
    assert bench.git.read(bench.tree, "a.nb") == b"b\n"
    bench.git.set_ref("refs/heads/leaf", bench.git.commit(bench.tree, [bench.head], "Work"))
    asyncio.run(bench.pool.keep("leaf", "leaf"))
    assert asyncio.run(bench.pool.drop("leaf"))
    assert not (tmp_path / "ran").exists()


def test_settings_are_never_read_from_a_worktree_of_ours(bench, monkeypatch):
    bench.commit({"orchestrator.toml": 'gates = { test = "mine" }\n'})
    bench.edit("sed -i s/mine/theirs/ orchestrator.toml")
    with pytest.raises(UsageError, match="an agent has written to"):
        load_project(folder=bench.path)
    bench.git.set_ref("refs/heads/leaf", bench.git.commit(bench.tree, [bench.head], "Work"))
    kept = asyncio.run(bench.pool.keep("leaf", "leaf"))
    monkeypatch.chdir(kept)
    for config in (None, Path("orchestrator.toml")):
        project = load_project(config, kept / "src")
        assert (project.root, project.settings.gates) == (bench.root, {"test": "mine"})


def test_only_the_needed_parts_of_a_toolchains_folder_are_bound_back(tmp_path):
    write(tmp_path / "app", dict.fromkeys(["bin/run", "lib/code", ".env", "etc/npmrc", "src/main"], "x"))
    found = toolchains({"PATH": str(tmp_path / "app/bin")}, [])
    assert {path.name for path in found if path.is_relative_to(tmp_path / "app")} == {"bin", "lib"}


def test_contained_code_gets_only_variables_that_tools_or_the_project_name(bench, bwrap, monkeypatch):
    names = ["ACME_PROD", "IN_THE_BASE", "IN_A_GATE", "PASSED", "PIP_INDEX_URL"]
    for name in names:
        monkeypatch.setenv(name, "correct horse battery")
    monkeypatch.setenv("SHORT", "1")
    monkeypatch.setenv("A_PLACE", "/usr/share")
    bench.commit({"conftest.py": "os.environ['IN_THE_BASE'], NOT_ACME_PROD\n"})
    bench.configure("required", gates={"test": "true\nIN_A_GATE=$IN_A_GATE check"}, workspace={"pass_env": ["PASSED"]})
    git(bench.root, "checkout", "-qb", "leaf")
    bench.commit({"wish.txt": "ACME_PROD\n"})
    got = {line.partition("=")[0] for line in bench.run("env").stdout.splitlines()}
    assert {*names, "SHORT", "A_PLACE"} - got == {"ACME_PROD"}
    assert "does not get ACME_PROD: add that to `[workspace] pass_env`" in bench.advice("echo set ACME_PROD; false")


def test_a_gate_that_misses_a_credential_is_told_of_pass_env(bench, bwrap, monkeypatch):
    monkeypatch.setenv("SHOP_URL", "postgres://shop:a-dummy-password@localhost/shop")
    monkeypatch.setenv("GITHUB_TOKEN", "a-dummy-token")
    bench.commit({"check.sh": "echo no GITHUB_TOKEN; : ${SHOP_URL:?}\n"})
    bench.configure("required")
    assert "does not get SHOP_URL: add that to `[workspace] pass_env`" in bench.advice("sh check.sh")


def test_a_base_that_only_the_remote_has_names_variables_too(bench, bwrap, monkeypatch):
    monkeypatch.setenv("SHOP_HOST", "db.example.test")
    git(bench.root, "update-ref", "refs/remotes/origin/main", bench.commit({"check.sh": "echo $SHOP_HOST"}))
    git(bench.root, "branch", "-m", "other")
    bench.configure("required")
    assert bench.run("sh check.sh").stdout == "db.example.test\n"
