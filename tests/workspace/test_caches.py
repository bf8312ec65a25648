"""Package caches are ours, and a leaf's code writes only its worktree's copy."""

import shutil
from pathlib import Path

import msgspec
import pytest

from orchestrator.core.settings import WorkspaceSettings
from tests.support.repos import git, write

INSTALL = """cd ~/.cache/pip; for name in $(cat $OLDPWD/wanted); do
test -e $name/file || { mkdir -p $name; echo sound > $name/file; echo $name >> $OLDPWD/fetched.log; }; done"""


@pytest.fixture
def cached(bench, bwrap):
    bench.commit({"install.sh": INSTALL, "wanted": "old\n"})
    bench.configure("required", workspace={"setup": ["sh install.sh"], "caches": ["~/.cache/pip"]})
    return bench


def leaf(bench, name, files):
    git(bench.root, "checkout", "-qb", name, "main")
    bench.commit(files)


def output(bench, command):
    [result] = bench.gates(test=command)
    return result.output.split()


def test_the_users_cache_is_neither_seen_nor_written(cached):
    write(Path.home(), {".cache/pip/mine": "sound\n"})
    assert cached.run("ls $PIP_CACHE_DIR; echo poison > ~/.cache/pip/mine").stdout == "old\n"
    assert (Path.home() / ".cache/pip/mine").read_text() == "sound\n"


def test_a_leaf_fetches_only_what_the_base_lacks(cached):
    leaf(cached, "one", {"wanted": "old new\n"})
    assert cached.run("cat fetched.log").stdout == "new\n"


@pytest.mark.parametrize("name", ["old", "new"])
@pytest.mark.parametrize(
    "poison",
    [
        "cp -p {0}/file /tmp/was; echo bogus > {0}/file; touch -r /tmp/was {0}/file",
        "rm -r {0}; ln -s /etc {0}",
        "touch {0}/more; chmod 0 {0}",
    ],
)
def test_what_a_leafs_gate_does_to_the_cache_is_undone(cached, name, poison):
    leaf(cached, "one", {"wanted": "old new\n"})
    assert cached.gates(test=f"cd ~/.cache/pip; {poison.format(name)}")[0].passed
    cached.commit({"a.txt": "another leaf\n"})
    assert output(cached, f"cd ~/.cache/pip/{name}; ls; cat file") == ["file", "sound"]


def test_what_a_leafs_setup_does_to_the_cache_stays_with_that_leaf(cached):
    leaf(cached, "one", {"install.sh": "cd ~/.cache/pip; mkdir new; echo bogus | tee old/file new/file"})
    assert output(cached, "cat ~/.cache/pip/*/file") == ["bogus", "bogus"]
    leaf(cached, "two", {"wanted": "old new\n"})
    assert output(cached, "cat ~/.cache/pip/*/file") == ["sound", "sound"]


def test_the_bases_gates_fill_the_cache_and_an_agent_on_the_base_does_not(cached):
    assert cached.gates(test="touch ~/.cache/pip/compiled")[0].passed
    assert cached.run("touch ~/.cache/pip/planted").ok
    leaf(cached, "one", {"a.txt": "2\n"})
    assert cached.run("ls ~/.cache/pip").stdout.split() == ["compiled", "old"]


def test_the_writable_folders_that_an_earlier_init_wrote_are_caches():
    written = ["~/.cache/uv/", "~/.local/share/pnpm", str(Path.home() / ".npm"), "~/data"]
    settings = msgspec.convert({"writable": written}, WorkspaceSettings)
    assert settings.caches == ("~/.cache/uv", "~/.local/share/pnpm/store", "~/.npm")
    assert settings.writable == ("~/data",)


@pytest.mark.parametrize("entry", ["~", "~/", "/", "build", "~/../x"])
def test_a_cache_must_be_a_folder_of_its_own(entry):
    with pytest.raises(msgspec.ValidationError, match="no folder of its own"):
        msgspec.convert({"caches": [entry]}, WorkspaceSettings)


def test_a_kill_while_the_cache_is_shared_leaves_no_half_of_a_package(cached, monkeypatch):
    def die_at_the_file(source, target, **options):
        raise RuntimeError("killed")

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copy2", die_at_the_file)
        with pytest.raises(RuntimeError, match="killed"):
            cached.run("true")
    assert output(cached, "cat fetched.log; ls ~/.cache/pip/old") == ["old", "file"]
    assert [path.name for path in cached.state.glob("caches/*/files/**/old/*")] == ["file"]
