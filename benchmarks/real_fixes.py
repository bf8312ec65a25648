"""The `prove` stage on real commits, against direct runs of their tests. Arguments: `[NAME=CLONE]... [--first N]`

Each commit becomes a leaf on its parent, whose scripted agent applies it. Repositories are cloned into .cache unless a
clone is named. boltons is by Mahmoud Hashemi and contributors (BSD); cookie is by Roman Shtylman, Douglas Wilson and
contributors (MIT); TinyDB is by Markus Siemens and contributors (MIT).
"""

import argparse
import io
import json
import shlex
import subprocess
import sys
import tarfile
from xml.etree import ElementTree

from benchmarks.rig import scratch
from tests.support.environment import CACHE
from tests.support.repos import git, write
from tests.support.small_workflow import small_workflow
from tests.support.world import World

MODULES = CACHE / "mocha" / "node_modules"
MOCHA = shlex.join(["env", f"NODE_PATH={MODULES}", "node", str(MODULES / "mocha/bin/mocha.js")])
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q -o addopts= -p no:cacheprovider --junitxml=report.xml"
REPOSITORIES = {
    "boltons": {
        "url": "https://github.com/mahmoud/boltons",
        "tests": "tests/",
        "command": f"PYTHONPATH=. PYTHONDONTWRITEBYTECODE=1 {PYTEST} --noconftest",
        "commits": "ec1ff9f c1c25da f1034b0 eb65901 ead236e 1e61524 55dfe50 ebc7a8f d0a284f 609cabe 967864f 5df2659 "
        "673e010 b5c495b 3e9983d 435774e 0a3084e 1f37cce 289edfc 7b577b0 8c3fc28 25e8d6b 4aa77cd c463d16 766b554",
    },
    "tinydb": {
        "url": "https://github.com/msiemens/tinydb",
        "tests": "tests/",
        "command": f"PYTHONPATH=. PYTHONDONTWRITEBYTECODE=1 {PYTEST}",
        "commits": "dcf0a01 781fb6c b596c92 fb83651 6f03ec6 3d74d72 20bb3a3 1fa99fb f200118 3c34154 6cc942e 5bb3a9e "
        "bf039e8 ccf1c3f 5040649",
    },
    "cookie": {
        "url": "https://github.com/jshttp/cookie",
        "tests": "test/",
        "command": f"{MOCHA} --reporter xunit --reporter-option output=report.xml",
        "commits": "6a8b8f5 e100428 042073f e248786 74b0e1a ba8bd30 6c6e877 4c1b7a1 0d99d74 cabcda0 58015c0 9e7ca51 "
        "47917c9 84a1567 16ded68 6e5b36b 71dbc9e 876c7a8 e0a38a3 b15be80",
    },
}
# A direct run that takes longer has hung.
LIMIT_S = 30
# Not every commit mends a bug, so a test that fails for want of a new name counts too.
CLAIM = {"changes_behaviour": True}


def clone(name):
    folder = CACHE / "real-fixes" / name
    if not folder.exists():
        subprocess.run(["git", "clone", "--quiet", "--bare", REPOSITORIES[name]["url"], folder], check=True)
    return folder


def files_at(source, commit):
    archive = subprocess.run(["git", "-C", source, "archive", commit], check=True, capture_output=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}


def direct_run(folder, files, command):
    """The tests that pass, read with none of the product's code. None if the run hangs."""
    write(folder, files)
    done = subprocess.run(["timeout", str(LIMIT_S), "sh", "-c", command], cwd=folder, capture_output=True)
    if done.returncode == 124:
        return None
    cases = list(ElementTree.parse(folder / "report.xml").iter("testcase"))
    not_passed = [case for case in cases if any(child.tag in ("failure", "error", "skipped") for child in case)]

    def names(some):
        return {"::".join(filter(None, [case.get("classname"), case.get("name")])) for case in some}

    return names(cases) - names(not_passed)


def direct(folder, old, new, tests, command):
    """What fails before, what breaks and what no longer runs under its name, by four runs in plain folders."""

    def mix(source, with_tests):
        kept = {name: content for name, content in source.items() if not name.startswith(tests)}
        return kept | {name: content for name, content in with_tests.items() if name.startswith(tests)}

    trees = {"base": old, "now": new, "before": mix(old, new), "old-tests": mix(new, old)}
    base, now, before, old_tests = (direct_run(folder / name, files, command) for name, files in trees.items())
    return now - (base if before is None else before), base - old_tests, base - now, before is None


def by_the_product(folder, old, new, changed, command):
    world = World(folder, old | {".gitignore": "report.xml\n"})
    small_workflow(world)
    world.configure(gates={"test": {"run": command, "junit": "report.xml"}})
    world.leaf(2, *changed)
    write(folder / "fix", {name: new[name] for name in changed})
    world.script(role="implement", shell=f"cp -R {shlex.quote(str(folder / 'fix'))}/. .", output=CLAIM)
    world.script(role="fix", shell="true")
    world.wave()
    return world.rows()[2]["proof"]


def compare(folder, source, name, commit):
    tests = REPOSITORIES[name]["tests"]
    old, new = files_at(source, f"{commit}^"), files_at(source, commit)
    changed = git(source, "diff", "--name-only", f"{commit}^", commit).split()
    # Only the commit's own test files are run, to keep this quick.
    own = [path for path in changed if path.startswith(tests) and "conftest" not in path]
    own = [path for path in own if path in old and path.endswith((".py", ".js"))] or [tests]
    ui = ["--ui qunit"] if name == "cookie" and b"suite(" in old.get(own[0], b"") else []
    command = " ".join([REPOSITORIES[name]["command"], *ui, *own])
    proof = by_the_product(folder / "product", old, new, changed, command)
    fails_before, lost, gone, hangs = direct(folder / "direct", old, new, tests, command)
    agrees = (
        (proof["verdict"] == "proven") == bool(fails_before)
        # A file that cannot load takes its unchanged tests with it, and a test that is gone may have been renamed.
        and set(proof["fails_before"]) <= fails_before
        and lost <= set(proof["lost"]) <= lost | gone
        and hangs == ("hang" in proof["failures"].values())
    )
    print(f"  {name} {commit}: {described(proof)}: {'agrees' if agrees else 'DISAGREES'}", flush=True)
    if not agrees:
        print(f"    direct: {sorted(fails_before)}, lost {sorted(lost)}\n    ours: {json.dumps(proof)}", flush=True)
    return agrees


def described(proof):
    how = ", ".join(sorted(set(proof["failures"].values())))
    before = f"{len(proof['fails_before'])} fail before" + (f" ({how})" if how else "")
    counts = f"{len(proof['lost'])} lost, {len(proof['untested'])} untested, {proof['not_tried']} not tried"
    return f"{proof['verdict']}, {before}, {counts}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="*")
    parser.add_argument("--first", type=int, help="replay only so many commits of each repository")
    options = parser.parse_args()
    sources = dict(named.split("=", 1) for named in options.clones) or {name: clone(name) for name in REPOSITORIES}
    if "cookie" in sources and not MODULES.exists():
        npm = ["npm", "install", "--no-audit", "--no-fund", "--no-package-lock", "--loglevel=error"]
        subprocess.run([*npm, "--prefix", MODULES.parent, "mocha@10.8.2", "safe-buffer@5.2.1"], check=True)
    with scratch() as folder:
        results = [
            compare(folder / commit, source, name, commit)
            for name, source in sources.items()
            for commit in REPOSITORIES[name]["commits"].split()[: options.first]
        ]
    print(f"{sum(results)} of {len(results)} agree with direct runs")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
