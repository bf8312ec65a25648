"""Package caches are ours, and a leaf's code writes only its worktree's copy."""

import asyncio
import os
import shutil
from pathlib import Path

import msgspec
import pytest

from orchestrator.core.settings import WorkspaceSettings
from orchestrator.sandbox.bubblewrap import can_overlay
from orchestrator.workspace import supplies
from tests.support.repos import git, write

INSTALL = """cd ~/.cache/pip; for name in $(cat "$OLDPWD/wanted"); do
test -e $name/file || { mkdir -p $name; echo sound > $name/file; echo $name >> "$OLDPWD/fetched.log"; }; done"""


@pytest.fixture
def overlays(bwrap, tmp_path):
    if not can_overlay(shutil.which("bwrap"), tmp_path):
        pytest.skip("needs bubblewrap 0.11 and overlay mounts")


@pytest.fixture(params=["layers", "copies"])
def cached(request, bench, bwrap, monkeypatch):
    if request.param == "layers":
        request.getfixturevalue("overlays")
    else:
        monkeypatch.setattr(supplies, "can_overlay", lambda program, folder: False)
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
        "rm -r {0}; mkdir {0}",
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


@pytest.mark.parametrize("removal", ["rm -r old", "rm -r old; mkdir old; touch old/other"])
def test_what_the_base_removes_is_gone_for_new_setups_and_stays_for_one_that_had_it(cached, removal):
    assert cached.run("true").ok
    assert cached.gates(test=f"cd ~/.cache/pip; {removal}")[0].passed
    assert not list(cached.state.glob("caches/*/files/**/old/file"))
    assert cached.run("cat ~/.cache/pip/old/file").stdout == "sound\n"


def test_commands_that_run_at_once_both_have_the_cache(cached):
    async def both():
        async with cached.pool.borrow(cached.head, "edit") as worktree:
            command = "touch {0}; until test -e {1}; do sleep 0.01; done; cd ~/.cache/pip; touch old/file; cat old/file"
            return await asyncio.gather(*(worktree.run(command.format(*names), 30) for names in ("ab", "ba")))

    assert [done.stdout for done in asyncio.run(both())] == ["sound\n", "sound\n"]


def test_the_state_folder_may_have_the_marks_that_separate_mount_options(cached):
    cached.state = cached.state / "a, b:c"
    cached.configure("required", workspace={"setup": ["sh install.sh"], "caches": ["~/.cache/pip"]})
    leaf(cached, "one", {"wanted": "old new\n"})
    assert output(cached, "cat fetched.log ~/.cache/pip/old/file; git show main:wanted") == ["new", "sound", "old"]


def test_a_cache_inside_another_is_no_way_out(cached, tmp_path):
    write(tmp_path, {"private/inner/key": "private\n"})
    cached.configure("required", workspace={"caches": ["~/.cache/pip", "~/.cache/pip/way/inner"]})

    async def look():
        async with cached.pool.borrow(cached.head, "edit") as worktree:
            await worktree.run(f"cd ~/.cache/pip; mv way old; ln -s {tmp_path}/private way", 30)
            return await worktree.run(f"cat ~/.cache/pip/way/inner/key {tmp_path}/private/inner/key; echo ran", 30)

    said = asyncio.run(look()).stdout.splitlines()
    assert "ran" in said
    assert "private" not in said


def test_layers_copy_no_file_and_keep_no_generation_that_nobody_uses(bench, overlays):
    bench.commit({"install.sh": INSTALL, "wanted": "old\n"})
    bench.configure("required", workspace={"setup": ["sh install.sh"], "caches": ["~/.cache/pip"]})
    for number in range(4):
        assert bench.gates(test=f"touch ~/.cache/pip/{number}")[0].passed
    assert bench.run("cat ~/.cache/pip/old/file").ok
    assert len({file.stat().st_ino for file in bench.state.glob("**/old/file")}) == 1
    assert len(list(bench.state.glob("caches/*/generations/*"))) == 2
    asyncio.run(bench.pool.remove_idle())
    assert not list(bench.state.glob("**/old/file"))


@pytest.fixture
def installed(bench, overlays):
    """A stand-in for npm, which runs the commit's script. Each run leaves an id of its own."""
    npm = Path.home() / "bin/npm"
    npm.write_text("#!/bin/sh\nmkdir -p deps; cat /proc/sys/kernel/random/uuid > deps/id; sh install.sh\n")
    npm.chmod(0o755)
    bench.commit({"install.sh": f"({INSTALL}); touch src/made.log", "wanted": "old\n"})
    bench.configure("required", workspace={"setup": ["npm ci"], "caches": ["~/.cache/pip"]})
    return bench


def test_a_new_worktree_gets_the_bases_install_as_it_was_made(installed):
    [made] = output(installed, "cat deps/id; echo bogus | tee deps/id > ~/.cache/pip/other")
    leaf(installed, "one", {"a.txt": "2\n"})
    assert installed.run("cat deps/id ~/.cache/pip/old/file src/made.log").stdout.split() == [made, "sound"]
    assert installed.edit("echo 3 > a.txt") == ["a.txt"]


@pytest.mark.parametrize("files", [{"wanted": "old new\n"}, {"package.json": "{}"}])
def test_a_leaf_that_changes_an_input_installs_for_itself_alone(installed, files):
    [made] = output(installed, "cat deps/id")
    leaf(installed, "one", files)
    assert installed.run("cat deps/id").stdout.split() != [made]
    leaf(installed, "two", {"a.txt": "2\n"})
    assert installed.run("cat deps/id").stdout.split() == [made]


@pytest.mark.parametrize(
    "path", ["npm-shrinkwrap.json", "binding.gyp", "patches/left-pad.patch", "db/schema.prisma", ".cargo/config.toml"]
)
def test_a_leaf_that_adds_a_file_which_installs_look_for_installs_for_itself(installed, path):
    made = output(installed, "cat deps/id")
    leaf(installed, "one", {path: "new\n"})
    assert installed.run("cat deps/id").stdout.split() != made


@pytest.fixture
def listing(bench, overlays):
    """A stand-in for pnpm, which lists the top folder, and reads `wanted` only if it has to install."""
    pnpm = Path.home() / "bin/pnpm"
    pnpm.write_text(
        "#!/bin/sh\nset -e\n"
        "test -d node_modules || { mkdir node_modules; cat wanted /proc/sys/kernel/random/uuid > node_modules/id; }\n"
        "ls > node_modules/seen; sh prepare.sh\n"
    )
    pnpm.chmod(0o755)
    bench.commit({"wanted": "old\n", "prepare.sh": "true"})
    bench.configure("required", workspace={"setup": ["pnpm install"], "caches": ["~/.cache/pip"]})
    return bench


def test_an_install_that_would_list_a_leafs_new_file_runs_again_on_the_bases_packages(listing):
    made = output(listing, "cat node_modules/id")
    leaf(listing, "one", {"NOTE.md": "new\n"})
    assert listing.run("cat node_modules/id").stdout.split() == made
    assert listing.run("grep NOTE.md node_modules/seen").ok
    listing.commit({"wanted": "new\n"})
    assert listing.run("head -1 node_modules/id").stdout.split() == ["new"]


@pytest.mark.parametrize(
    ("script", "change"),
    [
        ("true", {"wanted": "old\n\n"}),
        ("true", {"a.txt": None}),
        ("test -e made.log || ls > made.log", {}),
        ("mkdir node_modules/once", {}),
    ],
)
def test_an_install_starts_from_nothing_where_the_bases_packages_could_change_its_result(listing, script, change):
    listing.commit({"prepare.sh": script})
    made = output(listing, "cat node_modules/id")
    leaf(listing, "one", {"NOTE.md": "new\n", **change})
    said = listing.run("cat node_modules/id").stdout.split()
    assert said[0] == "old"
    assert said != made


def test_a_leaf_cannot_hide_its_edit_of_an_installed_file_that_has_two_names(installed):
    installed.commit({"install.sh": "echo sound > deps/tool; ln deps/tool deps/twin"})
    leaf(installed, "one", {"a.txt": "2\n"})
    assert installed.gates(test="cp -p deps/tool /tmp/was; echo bogus > deps/tool; touch -r /tmp/was deps/tool")[
        0
    ].passed
    leaf(installed, "two", {"a.txt": "3\n"})
    assert output(installed, "cat deps/tool") == ["sound"]


def test_overlays_are_not_used_where_a_top_layer_must_be_free_first(overlays, tmp_path):
    """A kernel with `overlay.index=on` refuses one that another mount still has."""
    program = tmp_path / "bwrap"
    refuse = """printf '%s\\n' "$@" | grep '/top$' | uniq -d | grep -q . && exit 1"""
    program.write_text(f'#!/bin/sh\n{refuse}\nexec {shutil.which("bwrap")} "$@"\n')
    program.chmod(0o755)
    assert not can_overlay(str(program), tmp_path)


@pytest.mark.parametrize("script", ["pwd > deps/place", "ln -s $PWD/a.txt deps/link", "mkfifo deps/pipe"])
def test_an_install_that_is_tied_to_its_worktree_is_not_copied(installed, script):
    installed.commit({"install.sh": script})
    assert output(installed, "cat deps/id") != installed.run("cat deps/id").stdout.split()


def test_a_copied_script_names_its_new_worktree(installed):
    installed.commit({"install.sh": "printf '#!/bin/sh\\necho %s\\n' $PWD > deps/tool; chmod +x deps/tool"})
    [made] = output(installed, "cat deps/id")
    assert installed.run("cat deps/id; deps/tool").stdout.split() == [made, str(installed.path)]


def test_an_install_is_never_copied_through_a_leafs_link(installed, tmp_path):
    installed.commit({"install.sh": "touch $(echo crs | rev)/made.log; true"})
    assert output(installed, "ls src") == ["b.txt", "made.log"]
    git(installed.root, "checkout", "-qb", "one")
    git(installed.root, "rm", "-rq", "src")
    (tmp_path / "outside").mkdir()
    (installed.root / "src").symlink_to(tmp_path / "outside")
    installed.commit({})
    assert installed.run("true").ok
    assert not list((tmp_path / "outside").iterdir())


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
        patch.setattr(os, "link", die_at_the_file)
        with pytest.raises(RuntimeError, match="killed"):
            cached.run("true")
    assert output(cached, "cat fetched.log; ls ~/.cache/pip/old") == ["old", "file"]
    assert [path.name for path in cached.state.glob("caches/*/files/**/old/*")] == ["file"]
