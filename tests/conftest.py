"""Every test runs in an environment of its own: a fresh HOME, no keys, and no address but loopback."""

import inspect
import os
import re
import socket
import subprocess

import pytest

from tests.support.environment import TOOLS, clean_environment
from tests.support.needs import need
from tests.support.world import World

World.warm = True


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that asks for no fixture has no folder, repository or server, so it tests a pure part."""
    for item in items:
        tables = [mark.args[0] for mark in item.iter_markers("parametrize") if not mark.kwargs.get("indirect")]
        columns = re.findall(r"\w+", str(tables))
        fixtures = inspect.signature(item.function).parameters.keys() - columns
        if not fixtures and not any(item.iter_markers("long")) and not any(item.iter_markers("usefixtures")):
            item.add_marker("pure")


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    environment = clean_environment(tmp_path_factory.mktemp("home"))
    for name in os.environ.keys() - environment.keys():
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)

    resolve = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        assert host in (None, "127.0.0.1", "localhost", "::1", b"127.0.0.1"), f"a test reached for {host}"
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.fixture
def world(tmp_path, isolated):
    made = World(tmp_path)
    yield made
    made.close()


@pytest.fixture
def bench(tmp_path):
    from tests.support.bench import Bench

    return Bench(tmp_path)


@pytest.fixture
def server():
    from tests.support.bench import counting_server

    with counting_server() as running:
        yield running


@pytest.fixture
def github(tmp_path, isolated):
    from tests.support.github import GitHubWorld

    made = GitHubWorld(tmp_path)
    yield made
    made.close()


@pytest.fixture(scope="session")
def gitea_server(tmp_path_factory):
    from tests.support.gitea.server import running_gitea

    with running_gitea(tmp_path_factory.mktemp("gitea")) as server:
        yield server


@pytest.fixture
def gitea(tmp_path, isolated, gitea_server):
    from tests.support.gitea.world import GiteaWorld

    made = GiteaWorld(tmp_path, gitea_server)
    yield made
    made.close()


@pytest.fixture
def bwrap():
    trial = [TOOLS.get("bwrap"), "--ro-bind", "/", "/", "--unshare-all", "--proc", "/proc", "true"]
    need(trial[0] and subprocess.run(trial, capture_output=True).returncode == 0, "bubblewrap does not work here")
