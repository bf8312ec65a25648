"""Finds gates that test another copy of the code than their worktree's. Such a gate stays green whatever a leaf breaks.

That Python could import another copy proves nothing, since the worktree's often comes first. So the gates are then run
once with a bytecode cache of their own, whose paths show what each of them really imported.
"""

import asyncio
import hashlib
import json
import os
import re
import shlex
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from orchestrator.core.disk import write_whole
from orchestrator.core.settings import Project
from orchestrator.gates.results import GateResult
from orchestrator.gates.running import run_once
from orchestrator.git.repository import Git
from orchestrator.onboarding import shell
from orchestrator.onboarding.expansion import NODE_MANAGERS
from orchestrator.onboarding.tools import is_chore, tool_of
from orchestrator.workspace.leftovers import folders_of
from orchestrator.workspace.worktrees import Worktrees

RunOnce = Callable[[dict[str, str]], Awaitable[list[GateResult]]]
"""Runs each named command once in a worktree of the commit, on a machine that runs gates."""

# Run by each of the user's interpreters, which may be old. It imports none of the packages.
_LOCATE = """
import importlib.util, json, os, sys
worktree = os.path.realpath(os.getcwd()) + "/"
sys.path = [folder for folder in sys.path if folder]
for name in set(sys.argv[1:]) - set(getattr(sys, "stdlib_module_names", ())):
    spec = importlib.util.find_spec(name)
    for path in (spec.submodule_search_locations or [spec.origin]) if spec else ():
        inside = [os.path.realpath(place).startswith(worktree) for place in (path, sys.prefix)]
        print("located " + json.dumps([name, path, *inside]))
"""
_INTERPRETERS = 'python python3 .venv/bin/python venv/bin/python "$(dirname "$(command -v pytest)")/python"'
_NO_BYTECODE = re.compile(r"PYTHONDONTWRITEBYTECODE=\w*|(?<=python) -B\b|(?<=python3) -B\b")
_REMEDY = (
    "Give each worktree an environment of its own in `[workspace] setup` and use that in the gate, as "
    "`orchestrator init --force` does, or start the gate with `PYTHONPATH={folder}`."
)


@dataclass(frozen=True)
class OtherCopy:
    problem: str
    remedy: str


@dataclass(frozen=True)
class _Located:
    name: str
    path: str
    in_worktree: bool
    own_environment: bool
    """Whether the interpreter's environment is in the worktree."""


async def other_copy(project: Project, git: Git, commit: str, run: RunOnce | None = None) -> OtherCopy | None:
    """With no `run`, the gates are tried on this machine."""
    files = await asyncio.to_thread(git.files, commit)
    gates = project.settings.gate_commands(landing=True)
    if aimed := next(_aimed_at_checkout(project, gates, files), None):
        return aimed
    packages = _packages(files)
    if not packages:
        return None
    run = run or partial(run_once, Worktrees(project, git), commit, timeout_s=None)
    located = await _locate(run, gates, packages)
    for found in located:
        if found.in_worktree and not found.own_environment and "/" in packages[found.name]:
            problem = (
                f"the set-up installs `{found.name}` into an environment that all worktrees share, so a gate tests "
                "whichever of them was set up last"
            )
            return OtherCopy(problem, "Have `[workspace] setup` make an environment in the worktree, such as .venv.")
    copies = {found.path: found.name for found in located if not found.in_worktree}
    if str(project.root) in " ".join(gates.values()):
        copies |= {str(project.root / path): name for name, path in packages.items()}
    if not copies:
        return None
    settings, cleared = project.settings, project.state_dir / "worktrees" / ".tests-its-worktree"
    conditions = [gates, sorted(copies), packages, settings.workspace, settings.sandbox, os.environ.get("PYTHONPATH")]
    key = hashlib.sha256(ascii([conditions, os.environ.get("PATH")]).encode()).hexdigest().encode()
    if cleared.exists() and cleared.read_bytes() == key:
        return None
    imports = await _imports(run, gates, [*copies, *(packages[name] for name in copies.values())])
    if verdict := next(_judged(project, imports, copies, packages), None):
        return verdict
    if imports.keys() == gates.keys():
        write_whole(cleared, key)
    return None


def _aimed_at_checkout(project: Project, gates: dict[str, str], files: Sequence[str]) -> Iterator[OtherCopy]:
    """The gates that name the user's checkout, or a tracked folder of it, as the place to work on."""
    folders = {project.root / folder for folder in ("", *folders_of(files))}
    for name, gate in gates.items():
        for command in shell.commands(gate, shell.ShellCommand()):
            # What a program that we do not know does with a path cannot be told.
            is_known = tool_of(command) or command.program in ("make", "uv", "poetry", "tox", *NODE_MANAGERS)
            arguments = command.words[1:] if is_known else ()
            places = [command.folder, *(shell.unquoted(word).rpartition("=")[2] for word in arguments)]
            paths = (os.path.expanduser(shell.substituted(place, os.environ)) for place in places)
            named = [path for path in paths if os.path.isabs(path) and Path(path).resolve() in folders]
            if named and not is_chore(command):
                problem = f"gate `{name}` works on {named[0]}, in your checkout, and not on the tree that is to land"
                yield OtherCopy(problem, "A gate starts at its worktree's root: give it paths from there.")


def _packages(files: Sequence[str]) -> dict[str, str]:
    """The path of each package and module that an installation of the repository may hold, by its name."""
    inits = {PurePosixPath(file).parent for file in files if file.endswith("/__init__.py")}
    paths = {folder for folder in inits if inits.isdisjoint(folder.parents)}
    for file in (PurePosixPath(file) for file in files if file.endswith(".py")):
        if len(file.parts) == 1 or file.parts[0] == "src":
            paths.add(PurePosixPath(*file.parts[:2]))
    # Of two with one name, the nearer to the root is meant.
    ordered = sorted(paths, key=lambda path: (-len(path.parts), path))
    return {path.stem: str(path) for path in ordered if path.stem.isidentifier() and not path.stem.startswith("__")}


async def _locate(run: RunOnce, gates: dict[str, str], names: dict[str, str]) -> list[_Located]:
    """Where the interpreters that a gate may start find these packages, from any folder but the worktree's."""
    named = [f"{folder}python" for folder in re.findall(r"[\w~$./-]*/bin/", " ".join(gates.values()))]
    script = f"""
        for python in {_INTERPRETERS} {" ".join(named)}; do command -v "$python"; done | sort -u |
        while read -r python; do "$python" -c {shlex.quote(_LOCATE)} {" ".join(names)} </dev/null; done
    """
    [result] = await run({"": script})
    return [_Located(*json.loads(line)) for line in re.findall(r"(?m)^located (.*)", result.output)]


async def _imports(run: RunOnce, gates: dict[str, str], paths: list[str]) -> dict[str, list[str]]:
    """Which of these packages' paths each gate imports. A relative one is the worktree's."""

    def look(path: str) -> str:
        place = '"$cache"' if os.path.isabs(path) else '"$cache$PWD"/'
        pattern = f"{shlex.quote(path.removesuffix('.py'))}{'.*.pyc' if path.endswith('.py') else ''}"
        return f"ls {place}{pattern} >/dev/null 2>&1 && echo imported {shlex.quote(path)}"

    def watched(gate: str) -> str:
        run = f'PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX="$cache" sh -c {shlex.quote(_NO_BYTECODE.sub("", gate))}'
        return "\n".join(["cache=$(mktemp -d)", f"{run} >/dev/null 2>&1", *map(look, paths), 'rm -rf "$cache"'])

    results = await run({name: watched(gate) for name, gate in gates.items()})
    return {result.name: re.findall(r"(?m)^imported (.*)", result.output) for result in results if result.passed}


def _judged(
    project: Project, imports: dict[str, list[str]], copies: dict[str, str], packages: dict[str, str]
) -> Iterator[OtherCopy]:
    everything = {path for paths in imports.values() for path in paths}
    for gate, paths in imports.items():
        for path in (path for path in paths if path in copies):
            own = packages[copies[path]]
            folder = PurePosixPath(own).parent
            is_checkout = Path(path).resolve() == (project.root / own).resolve()
            # A gate may be a released copy of the project itself, and a vendored package has namesakes.
            is_untested = own not in everything and folder.name in ("", "src", "lib")
            if (is_checkout and own not in paths) or is_untested:
                where = "your checkout" if is_checkout else "an installed copy"
                problem = (
                    f"gate `{gate}` imports `{copies[path]}` from {where} ({path}), not from the tree that is to land"
                )
                yield OtherCopy(problem, _REMEDY.format(folder=folder))
