"""Which hosts set-up reaches in the sandbox."""

import asyncio

import pytest

from orchestrator.core.disk import remove
from orchestrator.core.errors import Paused, SetupFault
from orchestrator.forge.remote import _seen
from orchestrator.workspace.base_hosts import base_of
from orchestrator.workspace.worktrees import SetupFailed
from tests.support.bench import counting_server
from tests.support.repos import git


@pytest.fixture
def other():
    with counting_server() as httpd:
        yield httpd


@pytest.fixture
def project(bench, bwrap):
    """Commits a set-up script on the base, and then another on a leaf's branch."""

    def make(base, leaf, files=None, **workspace):
        bench.commit({"install.sh": f"set -e\n{base}\n", **(files or {})})
        git(bench.root, "checkout", "-qb", "leaf")
        bench.commit({"install.sh": f"set -e\n{leaf}\n# leaf\n"})
        bench.configure("required", workspace={"setup": ["sh install.sh"], **workspace})

    return make


def address(server):
    return f"localhost:{server.server_port}"


def without_the_proxy(server):
    return f"no_proxy='*' {server.fetch}"


@pytest.mark.parametrize("fetch", [lambda server: server.fetch, without_the_proxy], ids=["proxied", "direct"])
def test_a_leaf_reaches_the_bases_port_and_no_other(bench, project, server, other, fetch):
    project(fetch(server), f"{fetch(server)}; {fetch(other)}")
    with pytest.raises(SetupFailed) as failure:
        bench.run("true")
    assert (server.hits, other.hits) == (3, 0), "the base, the leaf, and the base once more"
    assert failure.value.traffic.refused == (address(other),)
    assert address(other) in failure.value.advice
    assert "[workspace] hosts" in failure.value.advice


def test_the_settings_open_a_host(bench, project, other):
    project("true", other.fetch, hosts=[address(other)])
    assert bench.run("true").ok
    assert other.hits == 1


def test_a_mirror_is_open_though_the_base_fetches_nothing(bench, project, server, other, monkeypatch):
    monkeypatch.setenv("GOPROXY", f"http://{address(server)},direct")
    cargo = {"Cargo.toml": "", ".cargo/config.toml": f'[source.ours]\nregistry = "sparse+http://{address(other)}/"\n'}
    project("true", f"{server.fetch}; {other.fetch}", cargo)
    assert bench.run("true").ok
    assert (server.hits, other.hits) == (1, 1)


def test_a_leafs_own_settings_open_nothing(bench, project, other):
    project("true", other.fetch, {"Cargo.toml": ""})
    bench.commit({".cargo/config.toml": f'[source.ours]\nregistry = "sparse+http://{address(other)}/"\n'})
    with pytest.raises(SetupFailed):
        bench.run("true")
    assert other.hits == 0


@pytest.mark.parametrize("lost", ["", "caches", "caches/proxied/hosts.json"])
def test_neither_a_warm_cache_nor_lost_state_hides_the_bases_hosts(bench, project, server, lost):
    install = f"test -e ~/.cache/tool/old || {server.fetch}; touch ~/.cache/tool/old"
    project(install, install, caches=["~/.cache/tool"])
    bench.run("true")
    assert server.hits == 1
    remove(bench.state / lost)
    bench.commit({"install.sh": server.fetch})
    assert bench.run("true").ok


def test_a_command_with_the_network_reaches_what_it_does_on_the_base(bench, project, server, other):
    project("true", "true", {"generate.sh": server.fetch})
    bench.commit({"generate.sh": f"{server.fetch}; {other.fetch}"})

    async def generate():
        async with bench.pool.borrow(bench.head, "edit") as worktree:
            return await worktree.run("sh generate.sh", 30, setup=True)

    traffic = asyncio.run(generate()).traffic
    assert (traffic.reached, traffic.refused) == ((address(server),), (address(other),))
    assert other.hits == 0


def test_a_host_that_is_down_pauses_and_fails_nobody(bench, project):
    with counting_server() as gone:
        project(f"{gone.fetch} || true", "true")
        bench.run("true")
    git(bench.root, "checkout", "-q", "main")
    bench.commit({"install.sh": f"{gone.fetch} || true # again"})
    git(bench.root, "checkout", "-qb", "later")
    bench.commit({"install.sh": gone.fetch})
    with pytest.raises(Paused, match=f"{address(gone)} cannot be reached"):
        bench.gates(test="true")


def test_a_host_that_never_answered_and_that_the_base_does_without_excuses_no_leaf(bench, project):
    with counting_server() as gone:
        pass
    project(f"{gone.fetch} || true", f"{gone.fetch} || true; exit 1")
    [result] = bench.gates(test="true")
    assert (result.name, result.passed) == ("setup", False)


def test_a_leaf_that_asks_more_of_a_silent_host_than_the_base_does_without_pauses(bench, project):
    with counting_server() as gone:
        pass
    project(f"{gone.fetch} || true", f"{gone.fetch} || true; {gone.fetch}")
    with pytest.raises(Paused, match=address(gone)):
        bench.gates(test="true")


def test_a_host_that_the_base_would_use_today_is_no_fault_of_the_leaf(bench, project, server, other, tmp_path):
    registry = tmp_path / "registry.sh"
    registry.write_text(server.fetch)
    install = f"test -e ~/.cache/tool/old || sh {registry}; touch ~/.cache/tool/old"
    project(install, install, caches=["~/.cache/tool"], readable=[str(registry)])
    bench.run("true")
    registry.write_text(other.fetch)
    bench.commit({"install.sh": f"sh {registry}"})
    assert bench.run("true").ok
    assert other.hits == 2


@pytest.mark.parametrize(
    ("change", "error"),
    [({"src/b.txt": "new\n"}, SetupFault), ({"wanted.txt": "more\n"}, SetupFailed), ({"a.txt": None}, SetupFailed)],
    ids=["nothing that set-up reads", "a file that it reads", "a file that it may look for"],
)
def test_a_refused_host_is_the_leafs_fault_only_if_it_changed_set_up(bench, bwrap, server, other, change, error):
    # As with a registry that sends each download elsewhere, the base never shows the host that the leaf meets.
    install = f"cat wanted.txt; case $PWD in *gates-*) {server.fetch};; *) {other.fetch};; esac"
    bench.commit({"install.sh": install, "wanted.txt": "some\n"})
    git(bench.root, "checkout", "-qb", "leaf")
    bench.commit(change)
    bench.configure("required", workspace={"setup": ["sh install.sh"]})
    with pytest.raises(error, match=address(other) if error is SetupFault else "failed"):
        bench.run("true")
    assert other.hits == 0


def test_setup_can_call_a_server_that_it_started(bench, project):
    script = """import http.server as h, threading, urllib.request as r
s = h.HTTPServer(("127.0.0.1", 0), h.SimpleHTTPRequestHandler)
threading.Thread(target=s.serve_forever, daemon=True).start()
open("got.log", "wb").write(r.urlopen(f"http://127.0.0.1:{s.server_port}/a.txt").read())
"""
    project("true", "python -S serve.py", {"serve.py": script})
    assert bench.run("cat got.log").stdout == "a\n"


def test_the_base_is_also_what_the_forge_last_showed_but_never_an_epics_branch(bench):
    main = bench.head
    git(bench.root, "checkout", "-qb", "orchestrator/epic-1")
    bench.commit({"a.txt": "landed\n"})
    assert base_of(bench.project, bench.git, bench.head) == main
    bench.configure(base="release/2")
    git(bench.root, "update-ref", _seen("release/2"), bench.head)
    assert base_of(bench.project, bench.git, bench.head) == bench.head
