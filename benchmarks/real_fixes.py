"""The `prove` stage on real bug fixes, against direct runs of their tests. Arguments: `[NAME=CLONE]...`

Each commit becomes a leaf on its parent, whose scripted agent applies it. Repositories are cloned into .cache unless a
clone is named. boltons is by Mahmoud Hashemi and contributors (BSD); cookie is by Roman Shtylman, Douglas Wilson and
contributors (MIT).
"""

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
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q --noconftest -p no:cacheprovider --junitxml=report.xml"
REPOSITORIES = {
    "boltons": {
        "url": "https://github.com/mahmoud/boltons",
        "tests": "tests/",
        "command": f"PYTHONPATH=. PYTHONDONTWRITEBYTECODE=1 {PYTEST}",
        "commits": "ec1ff9f c1c25da f1034b0 eb65901 ead236e 1e61524 55dfe50 ebc7a8f d0a284f 609cabe",
    },
    "cookie": {
        "url": "https://github.com/jshttp/cookie",
        "tests": "test/",
        "command": f"{MOCHA} --reporter xunit --reporter-option output=report.xml",
        "commits": "6a8b8f5 e100428 042073f e248786 74b0e1a ba8bd30 6c6e877 4c1b7a1 0d99d74 cabcda0",
    },
}
# A direct run that takes longer has hung.
LIMIT_S = 30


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
    """What fails before and what is lost, by four runs in plain folders."""

    def mix(source, with_tests):
        kept = {name: content for name, content in source.items() if not name.startswith(tests)}
        return kept | {name: content for name, content in with_tests.items() if name.startswith(tests)}

    trees = {"base": old, "now": new, "before": mix(old, new), "old-tests": mix(new, old)}
    base, now, before, old_tests = (direct_run(folder / name, files, command) for name, files in trees.items())
    return now - (base if before is None else before), base - old_tests, before is None


def by_the_product(folder, old, new, changed, command):
    world = World(folder, old | {".gitignore": "report.xml\n"})
    small_workflow(world)
    world.configure(gates={"test": {"run": command, "junit": "report.xml"}})
    world.leaf(2, *changed, labels=["bug"])
    write(folder / "fix", {name: new[name] for name in changed})
    world.script(role="implement", shell=f"cp -R {shlex.quote(str(folder / 'fix'))}/. .")
    world.script(role="fix", shell="true")
    world.wave()
    return world.rows()[2]["proof"]


def compare(folder, source, name, commit):
    tests = REPOSITORIES[name]["tests"]
    old, new = files_at(source, f"{commit}^"), files_at(source, commit)
    changed = git(source, "diff", "--name-only", f"{commit}^", commit).split()
    # Only the commit's own test files are run, to keep this quick.
    own = [path for path in changed if path.startswith(tests)]
    ui = ["--ui qunit"] if name == "cookie" and b"suite(" in old[own[0]] else []
    command = " ".join([REPOSITORIES[name]["command"], *ui, *own])
    proof = by_the_product(folder / "product", old, new, changed, command)
    fails_before, lost, hangs = direct(folder / "direct", old, new, tests, command)
    agrees = (
        proof["verdict"] == ("proven" if fails_before else "unproven")
        and set(proof["fails_before"]) == fails_before
        and set(proof["lost"]) == lost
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


def main(arguments):
    sources = dict(argument.split("=", 1) for argument in arguments) or {name: clone(name) for name in REPOSITORIES}
    if "cookie" in sources and not MODULES.exists():
        npm = ["npm", "install", "--no-audit", "--no-fund", "--no-package-lock", "--loglevel=error"]
        subprocess.run([*npm, "--prefix", MODULES.parent, "mocha@10.8.2", "safe-buffer@5.2.1"], check=True)
    with scratch() as folder:
        results = [
            compare(folder / commit, source, name, commit)
            for name, source in sources.items()
            for commit in REPOSITORIES[name]["commits"].split()
        ]
    print(f"{sum(results)} of {len(results)} agree with direct runs")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
