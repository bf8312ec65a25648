"""The user's untracked files that `[workspace] copy` puts into a worktree. Blocking."""

import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from orchestrator.core.errors import StepFailed, UsageError
from orchestrator.core.settings import Project


def files_to_copy(project: Project, tracked: Collection[str]) -> dict[str, Path]:
    """The user's file for each path that is named. The commit's own files win."""
    root, sources = project.root, []
    for entry in project.settings.workspace.copy:
        source = project.path(entry)
        if not source.is_relative_to(root) or {"..", ".git"} & {*source.relative_to(root).parts} or source == root:
            raise UsageError(f"`[workspace] copy` names `{entry}`, which is not among the repository's files")
        if not source.exists():
            raise UsageError(f"`[workspace] copy` names `{entry}`, which does not exist", "Make it, or drop it.")
        sources += [source, *sorted(source.rglob("*"))]
    named = {source.relative_to(root).as_posix(): source for source in sources if source.is_file()}
    return {name: source for name, source in named.items() if name not in tracked}


def copy_into(worktree: Path, files: Mapping[str, Path]) -> None:
    for name, source in files.items():
        target = worktree / name
        ways = [target.parents[depth] for depth in range(name.count("/"))]
        if target.is_dir() or any(way.is_symlink() or way.is_file() for way in ways):
            raise StepFailed(f"`{name}` of `[workspace] copy` has no place: the commit has a file or link in the way")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)
