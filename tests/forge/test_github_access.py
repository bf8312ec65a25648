"""Tokens, sites, and what `doctor` is told, on the stand-in."""

import os
from pathlib import Path

import pytest

from orchestrator.core.errors import StepFailed, UsageError
from orchestrator.forge.address import parse_remote
from tests.forge.conftest import Desk
from tests.support.github import LOST_502, TOKEN, Fault
from tests.support.lfs import lfs_server


def fake_gh(script):
    program = Path(os.environ["HOME"], "bin", "gh")
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)


@pytest.fixture
def app(github):
    github.use_app()


def test_the_token_comes_from_the_first_source_that_has_one(desk, server, monkeypatch):
    sources = ["GH_ENTERPRISE_TOKEN", "GITHUB_TOKEN", "GH_TOKEN"]
    server.tokens |= {f"dummy-{source}": source for source in [*sources, "gh"]}
    fake_gh('[ "$*" = "auth token --hostname 127.0.0.1" ] && echo dummy-gh')
    for source in sources:
        monkeypatch.setenv(source, f"dummy-{source}\n")
    for source in [*sources, "gh"]:
        desk.forge().issues([1])
        assert server.requests[-1].viewer == source
        monkeypatch.delenv(source, raising=False)
    fake_gh("exit 1")
    with pytest.raises(UsageError, match="there is no token"):
        desk.forge().issues([1])


@pytest.mark.parametrize("token", ["dummy-expired", "dummy-two\nlines"])
def test_a_bad_token_is_named_by_its_source_and_not_shown(desk, monkeypatch, token):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    for call in (lambda: desk.forge().issues([1]), desk.target.head):
        with pytest.raises(UsageError, match="GITHUB_TOKEN") as caught:
            call()
        assert "dummy" not in caught.value.message


def test_an_app_lands_a_leaf_on_an_enterprise_server_and_renews_its_token(desk, github, server, app):
    server.enterprise, server.app_token_s = True, 5
    desk.forge(api_url=f"{server.url}/api/v3/")
    desk.settled(leaf := desk.propose())
    desk.land(leaf)
    assert github.landed() == [2] and {write.viewer for write in server.writes()} == {"lander[bot]"}
    assert len(server.tokens) > 2


def test_an_app_without_a_key_or_an_installation_is_named(desk, github, server, app):
    server.app_rights = None
    with pytest.raises(UsageError, match="GitHub App 12 is not installed on acme/shop"):
        desk.forge().issues([1])
    with pytest.raises(UsageError, match="not an RSA private key"):
        desk.forge(app_key_file="README.md").issues([1])


def test_the_token_is_never_sent_to_a_guessed_or_unencrypted_site(desk, github, server):
    with pytest.raises(UsageError, match="must be an https:// address"):
        desk.forge(api_url="http://git.example.invalid/api/v3")
    github.git("remote", "set-url", "origin", "git@git.example.invalid:acme/shop.git")
    desk.git = type(desk.git)(github.repo)
    with pytest.raises(UsageError, match=r"is on git\.example\.invalid, not on github\.com"):
        desk.forge(api_url=None)


def test_a_git_host_other_than_the_apis_gets_no_token(desk, server):
    with pytest.raises(UsageError, match="git may not ls-remote"):
        desk.forge(api_url=server.url.replace("127.0.0.1", "localhost")).target(1).head()
    assert {request.viewer for request in server.requests} == {None}


@pytest.mark.parametrize(
    ("url", "on_github", "repo"),
    [
        ("https://github.com/acme/shop.git", True, "acme/shop"),
        (f"https://user:{TOKEN}@www.GitHub.com/acme/shop.js/", True, "acme/shop.js"),
        ("git@github.com-work:acme/shop.git", True, "acme/shop"),
        ("ssh://git@ssh.github.com:443/acme/shop", True, "acme/shop"),
        ("https://github.com.example.invalid/acme/shop", False, "acme/shop"),
        ("/srv/acme/shop.git", False, None),
    ],
)
def test_a_remote_is_read_in_each_spelling(url, on_github, repo):
    assert (parse_remote(url).on_github, parse_remote(url).repo) == (on_github, repo)


def verdicts(desk):
    return {check.name: check.status for check in desk.forge().checks() if check.status != "ok"}


def test_checks_name_each_obstacle_with_a_remedy_and_write_nothing(desk, hub, server):
    assert verdicts(desk) == {"racing pushes": "warning"}
    hub.protect(checks=["test"], strict=True)
    assert verdicts(desk) == {"landing speed": "warning"}
    hub.protect(approvals=1, signatures=True, classic=True)
    server.denied.add("checks")
    server.scopes = "repo"
    expected = {"token": "warning", "checks": "warning", "approvals": "warning", "signed commits": "failed"}
    expected |= {"landing speed": "warning"}
    assert verdicts(desk) == expected
    hub.people["operator"] = "read"
    assert verdicts(desk) == expected | {"token": "failed"}
    assert all(check.remedy for check in desk.forge().checks() if check.status != "ok") and not server.writes()
    server.tokens.clear()
    assert verdicts(desk) == {"GitHub": "failed"}


def test_checks_read_an_apps_own_rights(desk, server, app):
    assert "token" not in verdicts(desk)
    server.app_rights["issues"] = "read"
    assert verdicts(desk)["token"] == "failed"


def test_a_new_app_tokens_first_401_is_waited_out(desk, server, app):
    server.new_token_401s = 1
    assert desk.forge().issues([1])[1].title == "The epic"


@pytest.mark.parametrize("fault", [Fault(401, "Bad credentials"), LOST_502], ids=["new token", "outage"])
def test_a_large_file_is_uploaded_before_its_push_though_the_first_try_fails(desk, github, hub, server, app, fault):
    github.use_lfs()
    leaf = desk.change(files={"model.bin": "weights\n"})
    desk.forge()
    server.fail("git/lfs", fault)
    desk.target.propose(leaf)
    assert [file.read_text() for file in hub.bare.lfs.iterdir()] == ["weights\n"]


def test_a_push_whose_large_file_went_to_another_store_is_refused(github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    github.use_lfs()
    with lfs_server() as other:
        github.git("config", "lfs.url", other.url)
        with pytest.raises(StepFailed, match="GH008"):
            Desk(github).propose(files={"model.bin": "weights\n"})
