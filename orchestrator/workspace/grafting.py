"""Makes a tree of one commit's files with some of another's, without a checkout. Blocking."""

import tempfile
from collections.abc import Collection

from orchestrator.workspace.git import Git


def with_files(git: Git, commit: str, paths: Collection[str], source: str) -> str:
    """The tree of `commit`, with each of these paths as `source` has it or lacks it."""
    entries = git.entries(source)
    removed = f"0 {'0' * len(commit)}"
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        git.run("read-tree", commit, env=env)
        lines = "".join(f"{entries.get(path, removed)}\t{path}\0" for path in paths)
        git.run("update-index", "-z", "--index-info", stdin=lines, env=env)
        return git.run("write-tree", env=env)
