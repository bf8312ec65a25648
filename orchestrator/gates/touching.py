"""Commits that touch files and change no meaning. They show which tests a task runner takes for affected. Blocking."""

import posixpath
from collections.abc import Iterable

from orchestrator.core.paths.file_kinds import kind_of
from orchestrator.git.grafting import scratch_commit, with_entries
from orchestrator.git.repository import Git


def touching_the_same(git: Git, base: str, commit: str) -> str:
    """The base, touched wherever the commit differs from it. A new file gets a name that no runner would load."""
    entries = git.entries(base)
    paths = {path if path in entries else f"{path}.touched" for path in git.changed(base, commit)}
    return _touching(git, base, paths)


def touching_every_folder(git: Git, base: str) -> str:
    """The base, with one file of each type touched in each folder of code."""
    code = (path for path in git.entries(base) if kind_of(path) in ("source", "test"))
    one_of_each = {(posixpath.dirname(path), posixpath.splitext(path)[1]): path for path in code}
    return _touching(git, base, one_of_each.values())


def _touching(git: Git, base: str, paths: Iterable[str]) -> str:
    """Each file gets one more empty line. One that the base lacks has only that."""
    entries, touched = git.entries(base), {}
    for path in paths:
        mode = entries.get(path, "100644")[:6]
        if mode.startswith("100"):
            content = (git.read(base, path) or b"") + b"\n"
            touched[path] = f"{mode} blob {git.run('hash-object', '-w', '--no-filters', '--stdin', stdin=content)}"
    return scratch_commit(git, with_entries(git, base, touched), base)
