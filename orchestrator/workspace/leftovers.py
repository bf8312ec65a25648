"""The files in a folder that its commit does not hold.

`git clean` passes over pipes, nested `.git` folders and whatever lies in a submodule's folder, and cannot tell a file
that set-up made from one that was changed since. So we walk the folder ourselves, never following a link.
"""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from orchestrator.core.disk import remove

Stamps = dict[str, str]
"""By relative path, something that changes when the file does."""


def folders_of(files: Collection[str]) -> set[str]:
    folders: set[str] = set()
    for path in files:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return folders


def leftovers(root: Path, tracked: Collection[str], *, contained: bool) -> Stamps:
    return {path: _stamp(entry, contained) for path, entry in _untracked(root, tracked)}


def sweep(root: Path, tracked: Collection[str], spare: Stamps, *, contained: bool) -> bool:
    """Remove every leftover that is not in `spare`. Returns whether all of those are still as they were."""
    intact = 0
    for path, entry in _untracked(root, tracked):
        if path in spare:
            intact += spare[path] == _stamp(entry, contained)
        else:
            remove(Path(entry.path))
    return intact == len(spare)


def _untracked(root: Path, tracked: Collection[str]) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """A folder comes before its content, which is passed over if the caller removes it."""
    folders, todo = folders_of(tracked), [""]
    while todo:
        prefix = todo.pop()
        folder = f"{root}/{prefix}"
        try:
            if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                os.chmod(folder, 0o755)
            entries = list(os.scandir(folder))
        except FileNotFoundError:
            continue
        for entry in entries:
            path, is_folder = prefix + entry.name, entry.is_dir(follow_symlinks=False)
            if path == ".git" or (entry.name == ".git" and path in tracked):
                continue
            if is_folder:
                todo.append(f"{path}/")
            if path not in tracked and not (is_folder and path in folders):
                yield path, entry


def _stamp(entry: os.DirEntry[str], contained: bool) -> str:
    if entry.is_dir(follow_symlinks=False):
        return "folder"
    stat = entry.stat(follow_symlinks=False)
    # uv and pnpm link files from a cache, and each new link, in any worktree, moves the file's ctime.
    # Contained worktrees share no file, and their code must not hide an edit by setting the mtime back.
    changed = stat.st_mtime_ns if stat.st_nlink > 1 and not contained else stat.st_ctime_ns
    return f"{stat.st_ino} {stat.st_mode} {stat.st_size} {changed}"
