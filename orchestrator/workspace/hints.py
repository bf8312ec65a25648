"""Advice for a command that failed on something which the worktree lacks and the user can fetch."""

import re
from pathlib import PurePosixPath

from orchestrator.git import submodules
from orchestrator.git.repository import Git
from orchestrator.workspace.checkout import Checkout

_MISSING_OBJECT = re.compile(r"unable to read (tree )?\(?[0-9a-f]{40}|bad object [0-9a-f]{40}|from promisor remote")
_MISSING_COMMIT = re.compile(
    r"fatal: .*(unknown revision|invalid object name|bad revision|No names found|no merge base)"
)


def fetch_of_the_rest(git: Git) -> str:
    """The command that completes a partial or shallow clone. Empty for a whole one."""
    if git.promisor:
        return f"git fetch --refetch --no-filter {git.promisor}"
    return "git fetch --unshallow" if (git.common_dir / "shallow").exists() else ""


def missing_content(checkout: Checkout, said: str) -> str:
    """`said` is the command and its output."""
    git = checkout.git
    if git.promisor and _MISSING_OBJECT.search(said):
        return f"This is a partial clone, and the command needs its old content: run `{fetch_of_the_rest(git)}`."
    if (git.common_dir / "shallow").exists() and _MISSING_COMMIT.search(said):
        return "This is a shallow clone, and the command may need older commits: run `git fetch --unshallow`."
    for path in submodules.pointers(checkout.files):
        folder = checkout.path / path
        is_empty = folder.is_dir() and not any(folder.iterdir())
        if is_empty and re.search(rf"(?<![\w-]){re.escape(PurePosixPath(path).name)}(?![\w-])", said):
            return (
                f"The submodule `{path}` is empty: run `{submodules.CHECK_OUT}` in your checkout, "
                "or put that first in `[workspace] setup`."
            )
    return ""
