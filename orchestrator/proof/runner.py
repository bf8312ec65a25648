"""What a change does to what runs the tests: recipes, the runner's settings and plug-ins, and the runner. Blocking."""

import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from orchestrator.core.paths.file_kinds import kind_of
from orchestrator.core.settings import Settings
from orchestrator.git.repository import Git
from orchestrator.proof import runner_settings
from orchestrator.proof.definitions import definitions_in
from orchestrator.proof.recipes import Recipes
from orchestrator.proof.workspaces import leaves_out_a_package


@dataclass(frozen=True)
class RunnerChange:
    files: tuple[str, ...] = ()
    """Those to be named."""
    put_back: tuple[str, ...] = ()
    """Those that the base's way takes whole from the base."""
    spliced: dict[str, bytes] = field(default_factory=dict)
    """The manifests that it takes with new dependencies and old settings."""
    gates: tuple[str, ...] = ()
    """The gates whose own recipes changed."""


def runner_change(git: Git, base: str, commit: str, settings: Settings) -> RunnerChange:
    changed, recipes = git.changed(base, commit), Recipes(git, base, commit)
    commands = settings.gate_commands(landing=True)
    by_gate = {name: recipes.of_command(command) for name, command in commands.items()}
    used = recipes.of_command("\n".join(settings.workspace.setup))
    for own in by_gate.values():
        used |= own
    words = set(re.findall(r"[\w-]+", " ".join([*commands.values(), *used.values()])))
    for path in _settings_near(git.entries(base), changed):
        used |= recipes.of_settings(path, runner_settings.settings_in(path, git.read(base, path) or b"", words))

    whole, spliced, requirements = [], {}, []
    for path in changed:
        is_named = path in used and not runner_settings.may_hold_settings(path)
        is_recipe = is_named and not _is_a_test(git, base, path, settings)
        if is_recipe or runner_settings.is_all_settings(path, is_new=path not in git.entries(base)):
            whole.append(path)
        elif runner_settings.may_hold_settings(path) or kind_of(path) == "manifest":
            old, new = git.read(base, path) or b"", git.read(commit, path) or b""
            if _is_of_a_package_that_comes_or_goes(git, base, commit, path):
                continue
            every_manifest = (other for other in git.entries(commit) if kind_of(other) == "manifest")
            if leaves_out_a_package(path, old, new, every_manifest):
                whole.append(path)
            elif runner_settings.runners_required(path, old) != runner_settings.runners_required(path, new):
                requirements.append(path)
            elif runner_settings.settings_in(path, old, words) != runner_settings.settings_in(path, new, words):
                if old and new and (mixed := runner_settings.with_settings_of(path, new, old, words)):
                    spliced[path] = mixed
                else:
                    whole.append(path)
    files = tuple(sorted([*whole, *spliced, *requirements]))
    gates = tuple(name for name, own in by_gate.items() if _is_affected(commands[name], own, files))
    if requirements:
        # The base's runner comes only with all of the base's manifests and lock files.
        manifests = [path for path in changed if kind_of(path) == "manifest"]
        return RunnerChange(files, tuple(sorted({*files, *manifests})), {}, gates)
    return RunnerChange(files, tuple(whole), spliced, gates)


def _settings_near(files: Collection[str], changed: Collection[str]) -> Iterator[str]:
    """The settings in the folders above the changed files, and in their test folders."""
    above = {str(folder) for path in changed for folder in PurePosixPath(path).parents}
    folders = above | {posixpath.normpath(f"{folder}/{name}") for folder in above for name in ("test", "tests")}
    for path in files:
        if (posixpath.dirname(path) or ".") in folders and runner_settings.may_hold_settings(path):
            yield path


def _is_a_test(git: Git, base: str, path: str, settings: Settings) -> bool:
    """A command may run a test directly. With no report, a script that is named as a test is all the test there is."""
    if kind_of(path, settings.proof.tests) != "test":
        return False
    gate = settings.proof.gate
    if gate and not settings.gate(gate).junit:
        return True
    # The shell's own `test` command defines none.
    return not path.endswith(".sh") and bool(definitions_in([git.read(base, path) or b""]).bodies)


def _is_of_a_package_that_comes_or_goes(git: Git, base: str, commit: str, path: str) -> bool:
    """A new package's manifest runs none of the base's tests, and those of a removed one are lost by name."""
    folder = posixpath.dirname(path)
    if not folder or kind_of(path) != "manifest" or (path in git.entries(base) and path in git.entries(commit)):
        return False
    return not all(any(other.startswith(f"{folder}/") for other in git.entries(side)) for side in (base, commit))


def _is_affected(command: str, recipes: dict[str, str], files: Collection[str]) -> bool:
    runs_scripts = re.search(r"\b(npm|pnpm|yarn|bun|turbo|nx)\b", " ".join([command, *recipes.values()]))
    manifests = ("package.json", "pnpm-workspace.yaml")
    return any(path in recipes or (runs_scripts and path.endswith(manifests)) for path in files)
