"""The `prove` stage on real commits, against direct runs of their tests. Arguments: `[NAME=CLONE]... [--only ID...]`

Each commit becomes a leaf on its parent, whose scripted agent applies it. The gate is the whole suite.
Of each repository it takes the 8 newest commits that remove a line defining a test, or move or delete a test file, and
then the newest others that change a test file, up to its count. One that is red under today's tools, or whose parent
is, is passed over. Repositories are cloned into .cache unless a clone is named.

negotiator is by Federico Romero, Isaac Schlueter and Douglas Wilson (MIT); cookie is by Roman Shtylman, Douglas Wilson
and contributors (MIT); ItsDangerous is by Pallets (BSD).
"""

import argparse
import io
import json
import os
import re
import shlex
import subprocess
import sys
import tarfile
import tempfile
import venv
from dataclasses import dataclass
from pathlib import Path

from benchmarks.direct_runs import DirectRuns, direct_result
from benchmarks.rig import clone_of, scratch
from tests.support.environment import CACHE, ROOT
from tests.support.repos import git, write
from tests.support.small_workflow import small_workflow
from tests.support.world import World

REMOVING = 8
TOOLS = CACHE / "real-commits"
PYTEST = (
    "PYTHONPATH=src:. python -B -m pytest -q --assert=plain -o addopts= -p no:cacheprovider"
    " --continue-on-collection-errors --junitxml=report.xml tests"
)
MOCHA = (
    f"NODE_PATH={shlex.quote(str(TOOLS / 'node_modules'))} {shlex.quote(str(TOOLS / 'node_modules/.bin/mocha'))}"
    " $(grep -sho -e '--ui qunit' package.json test/mocha.opts) --reporter xunit --reporter-option output=report.xml"
)
VITEST = (
    f"CI=1 {shlex.quote(str(CACHE / 'vitest/node_modules/.bin/vitest'))} run --root . --config {{config}} --no-cache"
    " --pool=threads --no-isolate --no-file-parallelism --reporter=junit --outputFile=report.xml"
)
# Not every commit mends a bug, so a test that fails for want of a new name counts too.
CLAIM = {"changes_behaviour": True}
DEFINITION = re.compile(r"^-\s*(def test|(it|test)\()", re.MULTILINE)


@dataclass(frozen=True)
class Repository:
    url: str
    newest: str
    count: int
    tests: str
    """A pattern that finds the paths of its tests and their data."""
    command: str


REPOSITORIES = {
    "negotiator": Repository("https://github.com/jshttp/negotiator", "f0146d0", 11, r"^test/", MOCHA),
    "cookie": Repository(
        "https://github.com/jshttp/cookie",
        "8be4b82",
        32,
        r"^test/|\.spec\.ts(\.snap)?$",
        f"if [ -d src ]; then {VITEST}; else {MOCHA}; fi",
    ),
    "itsdangerous": Repository("https://github.com/pallets/itsdangerous", "672971d", 17, r"^tests/", PYTEST),
}


def install_tools():
    subprocess.run(["sh", "tests/setup/vitest.sh"], cwd=ROOT, check=True)
    if not (TOOLS / "node_modules").exists():
        npm = ["npm", "install", "--no-audit", "--no-fund", "--no-package-lock", "--loglevel=error"]
        subprocess.run([*npm, "--prefix", TOOLS, "mocha@10.8.2", "safe-buffer@5.2.1"], check=True)
    if not (TOOLS / "venv").exists():
        venv.create(TOOLS / "venv")
        pip = [sys.executable, "-m", "pip", "--python", TOOLS / "venv", "install", "--quiet"]
        subprocess.run([*pip, "-c", ROOT / "constraints.txt", "pytest", "freezegun==1.5.5"], check=True)


def files_at(source, commit):
    archive = subprocess.run(["git", "-C", source, "archive", commit], check=True, capture_output=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}


def commits_with_tests(source, repository):
    """Newest first, each with whether it takes a test or a test file from its place."""
    log = git(
        source,
        "log",
        "--no-merges",
        "--min-parents=1",
        "--no-renames",
        "--name-status",
        "--format=%x01%h",
        repository.newest,
    )
    for entry in log.split("\x01")[1:]:
        commit, *lines = filter(None, entry.splitlines())
        tests = {path: how for how, path in (line.split("\t") for line in lines) if re.search(repository.tests, path)}
        if tests:
            diff = git(source, "diff", f"{commit}^", commit, "--", *tests)
            yield commit, "D" in tests.values() or bool(DEFINITION.search(diff))


def chosen(source, repository, runs):
    """By the rule at the top of this file."""
    found, count = dict(commits_with_tests(source, repository)), 0
    for most, only_removing in ((REMOVING, True), (repository.count, False)):
        for commit in [commit for commit, removes in found.items() if removes or not only_removing]:
            if count == most:
                break
            del found[commit]
            if all(runs.of(files_at(source, side)).is_green for side in (f"{commit}^", commit)):
                count += 1
                yield commit
            else:
                print(f"  {commit} is passed over: it or its parent is red", flush=True)


def by_the_product(folder, old, new, command):
    changed = [name for name in {*old, *new} if old.get(name) != new.get(name)]
    world = World(folder, old)
    small_workflow(world)
    world.configure(gates={"test": {"run": command, "junit": "report.xml"}}, proof={"budget_s": 0})
    world.leaf(2, *changed)
    write(folder / "new", new)
    removal = shlex.join(["rm", "-f", "--", *(name for name in changed if name not in new)])
    copy = shlex.join(["cp", "-R", f"{folder}/new/.", "."])
    world.script(role="implement", shell=f"{removal} && {copy}", output=CLAIM)
    world.script(role="fix", shell="true")
    try:
        said = world.wave(code=None).text
        proof = world.rows()[2]["proof"]
    finally:
        world.close()
    assert proof, said
    return proof


def disagreements(proof, direct):
    lost, shown = set(proof["lost"]), set(proof["fails_before"])
    claims = {
        "the verdict": (proof["verdict"] == "proven") == bool(direct.fails_before),
        # A file that cannot load takes its unchanged tests with it, and those prove nothing.
        "what fails before": shown <= direct.fails_before,
        "a false loss": lost <= direct.broken | (direct.gone - direct.moved),
        "a broken test is not lost": direct.broken - lost == set(),
        "more tests are gone than lost or renamed": not direct.outnumber_arrivals(direct.gone - lost),
    }
    return [what for what, holds in claims.items() if not holds]


def compare(folder, source, commit, repository, runs, command):
    old, new = files_at(source, f"{commit}^"), files_at(source, commit)
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as own:
        proof = by_the_product(Path(own), old, new, command)
    direct = direct_result(runs, old, new, repository.tests)
    wrong = disagreements(proof, direct)
    counts = f"{len(direct.gone)} ids gone, {len(direct.arrived)} new"
    print(f"  {commit}: {described(proof)}; {counts}: {f'DISAGREES on {wrong}' if wrong else 'agrees'}", flush=True)
    # No run can tell a test that is removed from one that is renamed and rewritten, so these are for a reader.
    if by_name := sorted(set(proof["lost"]) - direct.broken):
        print(f"    lost by name: {by_name}\n    new: {sorted(direct.arrived)}", flush=True)
    if wrong:
        print(f"    direct: {json.dumps(vars(direct), default=sorted)}\n    ours: {json.dumps(proof)}", flush=True)
    return not wrong


def described(proof):
    how = ", ".join(sorted(set(proof["failures"].values())))
    before = f"{len(proof['fails_before'])} fail before" + (f" ({how})" if how else "")
    counts = f"{len(proof['lost'])} lost, {len(proof['untested'])} untested, {proof['not_tried']} not tried"
    return f"{proof['verdict']}, {before}, {counts}"


def replay(folder, source, repository, only):
    # cookie's tsconfig.json extends a package that its tests do not need.
    write(folder, {"vitest.config.mjs": 'export default { esbuild: { tsconfigRaw: "{}" } }\n'})
    command = repository.command.replace("{config}", shlex.quote(str(folder / "vitest.config.mjs")))
    runs = DirectRuns(folder, command)
    commits = only or chosen(source, repository, runs)
    return [compare(folder, source, commit, repository, runs, command) for commit in commits]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="*")
    parser.add_argument("--only", nargs="+", help="replay only these commits, of one repository")
    options = parser.parse_args()
    sources = dict(named.split("=", 1) for named in options.clones)
    sources = sources or {name: clone_of(repository.url) for name, repository in REPOSITORIES.items()}
    install_tools()
    World.warm, results = True, []
    with scratch() as folder:
        os.environ["PATH"] = f"{TOOLS / 'venv/bin'}:{os.environ['PATH']}"
        # Every worktree and plain folder is under this one, so Node finds Vitest from each.
        (folder / "node_modules").symlink_to(CACHE / "vitest/node_modules")
        for name, source in sources.items():
            print(name, flush=True)
            results += replay(folder, source, REPOSITORIES[name], options.only)
    print(f"{sum(results)} of {len(results)} agree with direct runs")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
