"""Finds the repository and reads its TOML files."""

import hashlib
import os
import subprocess
from pathlib import Path
from typing import TypeVar

from orchestrator.core import toml_checks
from orchestrator.core.errors import NoRepository, UsageError
from orchestrator.core.settings import Project, Settings, path_from

T = TypeVar("T")
_USUAL_NAME = "orchestrator.toml"
HOME_NOTE = "orchestrator-checkout"
"""In a kept worktree's git folder: the checkout that it was kept from."""


def load_project(
    config: Path | None = None, folder: Path | None = None, *, anywhere: bool = False, scanning: bool = False
) -> Project:
    """The project around `folder`, which with `anywhere` need be in no repository. The settings file is optional.

    An agent has written to our worktrees, so from one of those the project is the user's checkout. `scanning` takes
    the worktree as it is, for a command that only reads files and runs nothing that the settings name.
    """
    folder = (folder or Path.cwd()).resolve()
    try:
        root, git_dir = find_repository(folder)
    except NoRepository:
        if not anywhere:
            raise
        root, git_dir = folder, folder / ".git"
    file = settings_file(root, config)
    if not scanning and (home := _users_checkout(root, git_dir)):
        file = home / file.relative_to(root) if file.is_relative_to(root) else file
        root = home
    settings = read_toml(file, Settings) if file != root / _USUAL_NAME or file.exists() else Settings()
    if settings.state_dir:
        state_dir = path_from(root, settings.state_dir)
    else:
        import platformdirs

        digest = hashlib.sha256(os.fsencode(git_dir)).hexdigest()[:12]
        state_dir = platformdirs.user_state_path("orchestrator") / f"{git_dir.parent.name}-{digest}"
    return Project(root, settings, file, state_dir.resolve())


def _users_checkout(root: Path, git_dir: Path) -> Path | None:
    """None unless `root` is a worktree of ours."""
    is_pooled = (root.parent / ".slots" / root.name).is_dir()
    is_kept = root.parts[-3:-1] == ("worktrees", "kept") and (root / ".git").is_file()
    if is_kept:
        own_git_dir = root / os.fsdecode((root / ".git").read_bytes()).removeprefix("gitdir: ").rstrip("\n")
        note = own_git_dir / HOME_NOTE
        home = Path(os.fsdecode(note.read_bytes())) if note.exists() else git_dir.parent
        if (home / ".git").exists():
            return home
    if is_kept or is_pooled:
        raise UsageError(f"{root} is a worktree that an agent has written to", "Run this in your own checkout.")
    return None


def settings_file(root: Path, config: Path | None = None) -> Path:
    named = config or os.environ.get("ORCHESTRATOR_CONFIG")
    return Path(named).expanduser().resolve() if named else root / _USUAL_NAME


def find_repository(folder: Path | None = None) -> tuple[Path, Path]:
    """The root of the checkout, and the git folder that all its worktrees share."""
    folder = folder or Path.cwd()
    # Not through `Git`, which needs the root, and starts three processes before its first command.
    command = ["git", "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"]
    try:
        found = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    except FileNotFoundError as error:
        raise NoRepository(f"cannot run git in {folder}: {error}", "Install git 2.38 or later.") from None
    if found.returncode:
        said = "" if "not a git repository" in found.stderr else f" ({found.stderr.strip()})"
        raise NoRepository(
            f"{folder} is not in a git repository{said}",
            "Run this inside your repository's checkout, or try `orchestrator demo`.",
        )
    root, git_dir = found.stdout.splitlines()
    return Path(root).resolve(), Path(git_dir).resolve()


def read_toml(file: Path, kind: type[T]) -> T:
    """A TOML file as a `kind`. A BOM and CRLF read as meant."""
    try:
        return toml_checks.parse(file.read_text("utf-8-sig"), kind)
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}", "`orchestrator init` writes settings.") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{file} is not in UTF-8, at byte {error.start}", "Save it as UTF-8.") from None
    except ValueError as error:
        raise UsageError(f"{file}: {error}", "Correct the file. docs/settings.md lists every setting.") from None
