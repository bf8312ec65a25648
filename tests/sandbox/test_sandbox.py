import fcntl
import os
import socket
import subprocess
import tempfile
import termios
import venv
from pathlib import Path

import pytest

from orchestrator.core.errors import UsageError
from orchestrator.sandbox.containment import find_sandbox
from tests.support.environment import CACHE, TOOLS
from tests.support.needs import need
from tests.support.repos import git, write


@pytest.fixture
def boxed(bench, bwrap):
    bench.configure("required")
    return bench


@pytest.fixture
def elsewhere():
    """A folder that is not under the temporary one, which the sandbox replaces."""
    CACHE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        yield Path(folder)


def program(path, script):
    write(path.parent, {path.name: f"#!/bin/sh\n{script}\n"})
    path.chmod(0o755)


def test_only_the_worktree_and_writable_folders_are_written(boxed, elsewhere):
    boxed.configure("required", workspace={"writable": ["~/.cache/tool"], "readable": [str(elsewhere)]})
    outside = [elsewhere / "x", Path.home() / "x", boxed.root / "x", boxed.state / "x", boxed.root / ".git/objects/x"]
    attempts = "; ".join(f"touch {path}" for path in outside)
    script = f"{attempts}; ln -s {elsewhere} out.log; touch out.log/x; mktemp && touch ~/.cache/tool/x new"
    assert boxed.edit(script) == ["new"]
    assert [path for path in outside if path.exists()] == []
    assert (Path.home() / ".cache/tool/x").exists()


def test_home_the_checkout_the_state_and_the_app_key_are_hidden(boxed, elsewhere, monkeypatch):
    monkeypatch.setenv("HOME", str(elsewhere / "home"))
    secrets = [elsewhere / "home/.ssh/id", boxed.root / ".env", boxed.state / "journal", elsewhere / "app.pem"]
    for path in secrets:
        write(path.parent, {path.name: "private-words"})
    write(elsewhere, {"home/data/set": "shared-words"})
    git(boxed.root, "remote", "add", "origin", "http://me:private-words@127.0.0.1/repo")
    look = f"cat {' '.join(map(str, secrets))} {boxed.root}/.git/config .git/config ~/data/set"
    boxed.configure("off")
    assert boxed.run(look).stdout.count("private-words") == 5
    boxed.configure("required", workspace={"readable": ["~/data"]}, forge={"app_key_file": str(secrets[-1])})
    output = boxed.run(look).stdout
    assert "shared-words" in output and "private-words" not in output


def test_a_command_has_no_capability_and_sees_no_process_or_socket_of_ours(boxed, tmp_path):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tmp_path / "s"))
        look = f"grep CapEff /proc/self/status; test -e {tmp_path}/s || echo none; cat /proc/{os.getpid()}/cmdline"
        output = boxed.run(look).stdout
    assert "0000000000000000" in output and "none" in output and "No such file" in output


@pytest.mark.parametrize("shared", ["/run", "/var/tmp"])
def test_the_folders_where_services_keep_their_sockets_are_hidden(boxed, shared):
    places = [Path(shared, below) for below in ("", "lock", f"user/{os.getuid()}")]
    writable = [place for place in places if os.access(place, os.W_OK)]
    need(bool(writable), f"needs a folder under {shared} that it can write")
    with tempfile.TemporaryDirectory(dir=writable[0]) as folder:
        write(Path(folder), {"file": "private-words"})
        assert "No such file" in boxed.run(f"cat {folder}/file").stdout
        boxed.configure("off")
        assert boxed.run(f"cat {folder}/file").stdout == "private-words"


def test_a_command_cannot_open_the_terminal_that_its_sandbox_was_started_from(boxed):
    def on_a_terminal(argv):
        screen, terminal = os.openpty()
        try:
            done = subprocess.run(argv, capture_output=True, text=True, preexec_fn=lambda: take(terminal))
        finally:
            os.close(screen)
            os.close(terminal)
        return done.stdout.strip()

    def take(terminal):
        os.setsid()
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)

    look = "(: > /dev/tty) && echo opened || echo refused"
    sandbox = find_sandbox(boxed.project, boxed.root / ".git")
    assert on_a_terminal(["/bin/sh", "-c", look]) == "opened"
    assert on_a_terminal(sandbox.argv(look, boxed.root, {boxed.root: "read"}, setup=False)) == "refused"


def test_git_reads_work_and_an_editor_cannot_write_git_settings(boxed):
    git(boxed.root, "tag", "v1")
    done = boxed.run("echo 2 >> a.txt && git status -s && git diff --stat main && git log -1 && git describe --tags")
    assert done.ok and " M a.txt" in done.stdout and done.stdout.endswith("v1\n")
    assert not boxed.run("git config core.fsmonitor x || mv .git moved").ok


def test_a_reader_cannot_write(boxed):
    assert not boxed.run("touch new", "read").ok


def test_only_setup_has_the_network_unless_it_is_allowed(boxed, server):
    boxed.configure("required", workspace={"setup": [server.fetch]})
    [result] = boxed.gates(test=server.fetch)
    assert (result.name, result.passed, server.hits) == ("test", False, 1)
    assert "only inside the sandbox" in result.advice and "[workspace] network" in result.advice
    boxed.configure("required", workspace={"network": True})
    assert boxed.gates(test=server.fetch)[0].passed and server.hits == 2


def test_advice_names_the_setting_and_an_ordinary_failure_gets_none(boxed):
    write(Path.home(), {"data/set": "x"})
    assert f"{Path.home()}/data/set: add that to `[workspace] readable`" in boxed.gates(t="cat ~/data/set")[0].advice
    boxed.configure("required", workspace={"readable": ["~/data"]})
    assert "[workspace] writable" in boxed.gates(t="touch ~/data/x")[0].advice
    assert boxed.gates(t="echo $PWD/a.txt:1: failed; cat ~/data/set ~/never-there")[0].advice == ""
    assert not (Path.home() / "data/x").exists()


def test_an_uncontained_run_reuses_nothing_that_contained_setup_made(boxed):
    boxed.configure("required", workspace={"setup": ["readlink /proc/self/ns/mnt > made.log"]})
    inside = boxed.gates(t="cat made.log")[0].output.strip()
    outside = boxed.gates(contained=False, t="cat made.log")[0].output.strip()
    assert inside != outside == os.readlink("/proc/self/ns/mnt")


def test_toolchains_in_home_run_and_their_neighbours_stay_hidden(boxed, monkeypatch):
    home = Path.home()
    venv.create(boxed.root / ".venv", symlinks=True)
    program(home / ".pyenv/shims/shimmed", "cat ~/.pyenv/versions/3/word")
    program(home / ".cargo/bin/cargo", "cat ~/.rustup/word")
    program(home / ".local/share/pipx/tool/bin/tool", "cat ~/.local/share/pipx/tool/lib/word")
    for name in (".pyenv/versions/3/word", ".rustup/word", ".local/share/pipx/tool/lib/word"):
        write(home, {name: "found\n"})
    for name in (".cargo/credentials.toml", ".local/share/keyrings/login", ".local/state", "lib/diary"):
        write(home, {name: "private-words"})
    (home / ".local/bin").mkdir()
    (home / ".local/lib").mkdir()
    (home / ".local/bin/tool").symlink_to(home / ".local/share/pipx/tool/bin/tool")
    (home / ".local/bin/planted").symlink_to(home / "lib/diary")
    folders = [boxed.root / ".venv/bin", home / ".pyenv/shims", home / ".cargo/bin", home / ".local/bin", home]
    monkeypatch.setenv("PATH", ":".join([*map(str, folders), str(home / "bin"), "/usr/bin", "/bin"]))
    boxed.configure("required")
    script = "shimmed; cargo; tool; python -c 'import ssl, sys; print(sys.prefix)'; grep -rs private-words ~"
    assert boxed.run(script).stdout.split() == ["found", "found", "found", str(boxed.root / ".venv")]


@pytest.mark.parametrize("setting", ["auto", "required"])
def test_no_gate_runs_when_bubblewrap_does_not_work(bench, tmp_path, monkeypatch, setting):
    program(tmp_path / "broken/bwrap", "echo No permission to make a namespace >&2; exit 1")
    monkeypatch.setenv("PATH", f"{tmp_path}/broken:{os.environ['PATH']}")
    bench.configure(setting)
    with pytest.raises(UsageError, match="No permission to make a namespace"):
        bench.gates(test=f"touch {tmp_path}/ran")
    assert not (tmp_path / "ran").exists()


def test_a_file_that_is_on_no_list_is_not_there_and_is_named(boxed, elsewhere):
    write(elsewhere, {"our data/customers.csv": "private-words"})
    gate = f"python -Sc \"print(open('{elsewhere}/our data/customers.csv').read())\""
    [result] = boxed.gates(t=gate)
    assert "private-words" not in result.output
    assert f"{elsewhere}/our data/customers.csv: add that to `[workspace] readable`" in result.advice
    assert boxed.run("ls -d /etc/shadow /etc/ssl/private /etc/ssh /etc/passwd 2>/dev/null").stdout == "/etc/passwd\n"
    boxed.configure("required", workspace={"readable": [f"{elsewhere}/our data"]})
    assert "private-words" in boxed.gates(t=gate)[0].output


def test_toolchains_outside_home_run_through_links_and_variables(boxed, elsewhere, monkeypatch):
    program(elsewhere / "sdk-2/bin/tool", 'cat "$(dirname "$(readlink -f "$0")")/../lib/word"')
    program(elsewhere / "jdk/bin/java", 'cat "$JAVA_HOME/lib/word"')
    write(elsewhere, dict.fromkeys(["sdk-2/lib/word", "jdk/lib/word", "rust/word", "ca.pem"], "found\n"))
    write(elsewhere, dict.fromkeys(["sdk-2/.env", "jdk/.env", "cargo/credentials.toml"], "private-words"))
    (elsewhere / "sdk").symlink_to("sdk-2")
    named = {"JAVA_HOME": "jdk", "RUSTUP_HOME": "rust", "CARGO_HOME": "cargo", "SSL_CERT_FILE": "ca.pem"}
    for name, value in named.items():
        monkeypatch.setenv(name, str(elsewhere / value))
    monkeypatch.setenv("PATH", f"{elsewhere}/sdk/bin:{os.environ['PATH']}")
    boxed.configure("required")
    script = f"tool; $JAVA_HOME/bin/java; cat $RUSTUP_HOME/word $SSL_CERT_FILE; grep -rs private-words {elsewhere}"
    assert boxed.run(script).stdout.split() == ["found"] * 4


def test_sandbox_runtime_contains_where_bubblewrap_is_not_usable(
    bench, bwrap, server, tmp_path, elsewhere, monkeypatch
):
    srt = CACHE / "sandbox-runtime/node_modules/.bin"
    need(srt.exists() and {"node", "socat"} <= TOOLS.keys(), "needs socat and tests/setup/sandbox-runtime.sh")
    # On Linux it runs on bubblewrap itself, so only our own use of that is refused. Its ripgrep scan finds nothing.
    program(tmp_path / "bin/bwrap", f'case "$*" in *--unshare-all*) exit 1;; esac; exec {TOOLS["bwrap"]} "$@"')
    program(tmp_path / "bin/rg", "exit 1")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{srt}:{os.environ['PATH']}")
    write(Path.home(), {"secret": "private-words"})
    write(elsewhere, {"secret": "private-words"})
    bench.configure("required", workspace={"setup": [server.fetch]})
    overstep = (
        f"cat ~/secret {elsewhere}/secret; touch ~/x {bench.root}/x; {server.fetch}; touch .git/x && echo wrote-git"
    )
    done = bench.run(f"{overstep}; git log && mktemp && mkdir .vscode && touch new .vscode/new && kill -TERM $$")
    assert "private-words" not in done.stdout and "wrote-git" not in done.stdout
    assert not (done.ok or (Path.home() / "x").exists() or (bench.root / "x").exists())
    assert (server.hits, bench.git.changed(bench.head, bench.tree)) == (1, [".vscode/new", "new"]), done.stdout
