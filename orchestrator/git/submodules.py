"""Submodules come from the user's own checkouts of them, so no address that an agent wrote is ever asked. Blocking."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from orchestrator.git.direct import init_repository
from orchestrator.git.repository import Git, GitError

CHECK_OUT = "git submodule update --init --recursive"


def pointers(files: Mapping[str, str]) -> dict[str, str]:
    """The commit of each submodule among a tree's entries."""
    return {path: entry.split()[2] for path, entry in files.items() if " commit " in entry}


def holding(git: Git, path: str, commit: str) -> Git | None:
    """The user's repository of a submodule, with this commit fetched. None if they have none, or it cannot be had."""
    inner = git.submodule(path)
    if inner and (inner.resolve(commit) or _fetch(inner, inner, commit)):
        return inner
    return None


def is_published(inner: Git, commit: str) -> bool:
    """Whether the submodule's remote gives this commit to someone who has nothing yet."""
    with tempfile.TemporaryDirectory(prefix="orchestrator-") as folder:
        hashes = "sha256" if len(commit) == 64 else "sha1"
        empty = init_repository(Path(folder), "--template=", f"--object-format={hashes}")
        return _fetch(inner, empty, commit, "--depth=1")


def _fetch(inner: Git, into: Git, commit: str, *options: str) -> bool:
    url = inner.remote_url("origin")
    if not url:
        return False
    # It runs in the submodule's folder, where a relative address starts.
    place = {"GIT_DIR": str(into.git_dir)}
    try:
        inner.run("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", *options, "--", url, commit, env=place)
    except GitError:
        return False
    return True
