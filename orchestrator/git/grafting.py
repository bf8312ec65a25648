"""Makes a tree of one commit's files with some of another's, without a checkout. Blocking."""

import tempfile
from collections.abc import Collection, Mapping

from orchestrator.git.repository import Git

SCRATCH_SUBJECT = "Scratch tree, only to be run"


def with_files(git: Git, commit: str, paths: Collection[str], source: str) -> str:
    """The tree of `commit`, with each of these paths as `source` has it or lacks it."""
    entries = git.entries(source)
    removed = f"0 {'0' * len(commit)}"
    return with_entries(git, commit, {path: entries.get(path, removed) for path in paths})


def with_contents(git: Git, commit: str, contents: Mapping[str, bytes]) -> str:
    """The tree of `commit`, with these contents in files that it has."""
    entries, written = git.entries(commit), {}
    for path, content in contents.items():
        blob = git.run("hash-object", "-w", "--no-filters", "--stdin", stdin=content)
        written[path] = f"{entries[path].partition(' ')[0]} blob {blob}"
    return with_entries(git, commit, written)


def with_content(git: Git, commit: str, path: str, content: bytes) -> str:
    """The tree of `commit`, with this content in one of its files."""
    return with_contents(git, commit, {path: content})


def scratch_commit(git: Git, tree: str, parent: str) -> str:
    """A commit that is only run and never lands, so nobody signs it."""
    env = {f"GIT_{role}_{part}": "orchestrator" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    return git.run("commit-tree", "--no-gpg-sign", "-p", parent, "-m", SCRATCH_SUBJECT, tree, env=env)


def with_entries(git: Git, commit: str, entries: Mapping[str, str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        git.run("read-tree", commit, env=env)
        lines = "".join(f"{entry}\t{path}\0" for path, entry in entries.items())
        git.run("update-index", "-z", "--index-info", stdin=lines, env=env)
        return git.run("write-tree", env=env)
