"""The main job on real code: boltons 24.0.0 becomes 25.0.0, one leaf a changed module, under its own test suite.

The agent is scripted: it applies upstream's change. boltons is by Mahmoud Hashemi and contributors, under a BSD
licence, and is fetched from the package index.
"""

import re
import shlex
import subprocess
import sys
import tarfile
import time
from pathlib import Path

from benchmarks.real_commits import described
from benchmarks.rig import scratch
from tests.support.environment import CACHE, ROOT
from tests.support.world import World

SUITE = "pytest -q --noconftest -p no:cacheprovider --junitxml=report.xml tests"


def fetch(version):
    folder = CACHE / "boltons"
    if not (archive := folder / f"boltons-{version}.tar.gz").exists():
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-binary", "boltons", "-d", folder]
        subprocess.run([*pip, f"boltons=={version}"], check=True)
    with tarfile.open(archive) as tar:
        names = [member.name for member in tar if member.isfile()]
        return {name.partition("/")[2]: tar.extractfile(name).read() for name in names}


def code(files):
    return {name: content for name, content in files.items() if name.startswith(("boltons/", "tests/"))}


def make_epic(folder, old, new, *, edge, hunks_s=0):
    world = World(folder, old | {".gitignore": "report.xml\n"})
    # The suite's verdict must not depend on the plugins that our own tests need.
    world.configure(gates={"test": {"run": f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {SUITE}", "junit": "report.xml"}})
    world.configure(proof={"budget_s": hunks_s})
    changed = [name for name, content in code(new).items() if old.get(name) != content]
    modules = sorted(Path(name).stem for name in changed if name.startswith("boltons/"))
    number = {module: n for n, module in enumerate(modules, 2)}
    for module, n in number.items():
        files = [name for name in changed if Path(name).stem in (module, f"test_{module}")]
        needs = [number["strutils"]] if edge and module == "fileutils" else []
        world.leaf(n, *files, title=f"Bring {module} to 25.0.0", blocked_by=needs)
        # Without the edge, strutils is made to wait, so that fileutils is sure to start without it.
        waits = {"wait_for": "go"} if not edge and module == "strutils" else {}
        releases = {"shell": f"touch {world.agent}/go"} if module == "fileutils" else {}
        world.script(role="implement", leaf=n, write={name: new[name].decode() for name in files}, **waits, **releases)
    world.script(role="fix", write={})
    return world, number


def checkout(world, commit):
    folder = world.folder / f"at-{commit}"
    world.git("worktree", "add", "--detach", folder, commit)
    return folder


def check_target(world, new):
    """Every commit on the target is green when tried apart from the tool, and the last equals 25.0.0."""
    commits = world.git("rev-list", "--reverse", "--first-parent", f"main..{world.target}").split()
    for commit in commits:
        folder = checkout(world, commit)
        done = subprocess.run(
            world.settings["gates"]["test"]["run"], shell=True, cwd=folder, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{commit} is red:\n{done.stdout}"
    names = world.git("ls-tree", "-r", "--name-only", world.target).splitlines()
    assert code({name: (folder / name).read_bytes() for name in names}) == code(new), "the target is not 25.0.0"
    print(f"  {len(commits)} commits, each green ({done.stdout.splitlines()[-1]}); boltons/ and tests/ equal 25.0.0")


def main():
    old, new = fetch("24.0.0"), fetch("25.0.0")
    with scratch() as folder:
        print("With the edge from fileutils to strutils:")
        world, number = make_epic(folder / "edge", old, new, edge=True, hunks_s=15)
        began = time.monotonic()
        world.wave()
        assert sorted(world.landed()) == sorted(number.values()) and len(number) == 11 and world.is_closed(1)
        print(f"  {len(world.landed())} of {len(number)} landed in {time.monotonic() - began:.0f} s")
        rows = world.rows()
        for module, n in number.items():
            print(f"    {module}: {described(rows[n]['proof'])}")
        check_target(world, new)

        print("Without it:")
        world, number = make_epic(folder / "no-edge", old, new, edge=False)
        world.wave(code=1)
        stopped = {n: state for n, state in world.states().items() if state != "landed"}
        assert stopped == {number["fileutils"]: "failed"}, stopped
        print(f"  {len(world.landed())} of {len(number)} landed, and fileutils failed. Following the playbook:")
        playbook = (ROOT / "playbooks/replay-a-failed-leaf.md").read_text()
        for command in "".join(re.findall(r"```sh\n(.*?)```", playbook, re.DOTALL)).splitlines():
            print(f"    {command}")
            world.run(*shlex.split(command)[1:])
        check_target(world, new)


if __name__ == "__main__":
    main()
