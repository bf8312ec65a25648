"""Advice for a command that failed on something which the worktree lacks and the user can fetch."""

import re
from pathlib import PurePosixPath

from orchestrator.git import submodules
from orchestrator.workspace.checkout import Checkout

_MISSING_OBJECT = re.compile(r"unable to read (tree )?\(?[0-9a-f]{40}|bad object [0-9a-f]{40}|from promisor remote")


def missing_content(checkout: Checkout, said: str) -> str:
    """`said` is the command and its output."""
    if (remote := checkout.promisor) and _MISSING_OBJECT.search(said):
        remedy = f"git fetch --refetch --no-filter {remote}"
        return f"This is a partial clone, and the command needs content that was never fetched: run `{remedy}`."
    for path in submodules.pointers(checkout.files):
        folder = checkout.path / path
        is_empty = folder.is_dir() and not any(folder.iterdir())
        if is_empty and re.search(rf"(?<![\w-]){re.escape(PurePosixPath(path).name)}(?![\w-])", said):
            return (
                f"The submodule `{path}` is empty: run `{submodules.CHECK_OUT}` in your checkout, "
                "or put that first in `[workspace] setup`."
            )
    return ""
