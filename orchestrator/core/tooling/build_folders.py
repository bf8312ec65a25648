"""Keeps what a build makes inside its worktree.

Build tools tell a fresh output from a stale one by paths and times. With one folder for several checkouts, they take
another tree's binary for this one's, and its tests pass in this one's name.
"""

import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

# Unset, each tool builds inside the project.
_VARIABLES = (
    r"CARGO_(BUILD_)?TARGET_DIR|CARGO_BUILD_BUILD_DIR|CARGO_LLVM_COV_(TARGET|BUILD)_DIR"
    r"|UV_PROJECT_ENVIRONMENT|PYTHONPYCACHEPREFIX|(MYPY|RUFF)_CACHE_DIR|TOX_WORK_DIR|COVERAGE_FILE|NUMBA_CACHE_DIR"
    r"|NX_(CACHE|WORKSPACE_DATA)_DIRECTORY|TURBO_CACHE_DIR"
    r"|MIX_(BUILD_PATH|BUILD_ROOT|DEPS_PATH)|REBAR_BASE_DIR|DUNE_BUILD_DIR|CABAL_BUILDDIR|ZIG_LOCAL_CACHE_DIR"
    r"|SWIFTPM_BUILD_DIR|KBUILD_OUTPUT|MAKEOBJDIR(PREFIX)?"
    r"|(Base)?(Intermediate)?OutputPath|ArtifactsPath|OutDir"
)
_VARIABLE = re.compile(_VARIABLES)
# In a command: one of those variables, or a flag of cargo, CMake, ctest, Meson, tox, cabal, Swift or .NET.
_IN_A_COMMAND = re.compile(
    rf"(?:\b(?:{_VARIABLES})=|--(?:target-dir|build-?dir|test-dir|scratch-path|artifacts-path)[= ]+"
    r"|\bcmake\b[^;&|]* (?:-B *|--build +)|\bmeson +setup +|\btox\b[^;&|]* --workdir[= ]+)[\"']?([^\s\"';&|]+)"
)
# For each key of cargo's `[build]`, the variable that overrides it, and a value inside the project.
_CARGO_KEYS = {
    "target-dir": ("CARGO_TARGET_DIR", "target"),
    "build-dir": ("CARGO_BUILD_BUILD_DIR", "{workspace-root}/target"),
}


def with_private_builds(env: Mapping[str, str], worktree: Path, files: Iterable[str] = ()) -> dict[str, str]:
    """`files` are the tracked ones, among which a folder below the top may have settings of its own."""
    private = {
        name: value for name, value in env.items() if not (_VARIABLE.fullmatch(name) and _leaves(worktree, value))
    }
    for file in _cargo_settings(env, worktree, files):
        # Cargo itself says what is wrong with a file that cannot be read.
        with suppress(OSError, ValueError, KeyError, TypeError):
            build = tomllib.loads(file.read_text("utf-8-sig"))["build"]
            for key, (variable, inside) in _CARGO_KEYS.items():
                if key in build and _leaves(worktree, _cargo_path(file, build[key], worktree)):
                    private.setdefault(variable, inside)
    return private


def outside_build_folders(command: str) -> list[str]:
    """The build folders that a command names outside the folder where it starts."""
    # After `cd`, a path that goes up may well stay inside.
    starts = ("/", "~", "$HOME", "${HOME}", "$TMPDIR", "${TMPDIR", *([] if re.search(r"\bcd ", command) else ["../"]))
    folders = (match[match.re.groups] for match in _IN_A_COMMAND.finditer(command))
    return [folder for folder in folders if folder.startswith(starts) and folder != os.devnull]


def _leaves(worktree: Path, folder: str) -> bool:
    return not Path(os.path.normpath(worktree / os.path.expanduser(folder))).is_relative_to(worktree)


def _cargo_path(file: Path, value: str, worktree: Path) -> str:
    value = value.replace("{workspace-root}", str(worktree)).replace("{cargo-cache-home}", "/")
    return str(file.parent.parent / value)


def _cargo_settings(env: Mapping[str, str], worktree: Path, files: Iterable[str]) -> Iterator[Path]:
    """Cargo reads those of its home, and of every folder above the one where it starts."""
    folders = [env.get("CARGO_HOME") or os.path.expanduser("~/.cargo")]
    folders += [os.path.join(folder, ".cargo") for folder in (worktree, *worktree.parents)]
    folders += [os.path.dirname(f"{worktree}/{path}") for path in files if "/.cargo/config" in path]
    for folder in filter(os.path.isdir, folders):
        yield from (file for name in ("config", "config.toml") if os.path.isfile(file := Path(folder, name)))
