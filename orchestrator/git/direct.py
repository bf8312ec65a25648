"""The git command that `Git` cannot run, since it needs no repository yet. It runs no hook or filter."""

import subprocess
from pathlib import Path

from orchestrator.core.environment import plain_git_env
from orchestrator.core.errors import UsageError
from orchestrator.git.repository import Git


def init_repository(folder: Path, *options: str) -> Git:
    """Make a repository, or open the one that is there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(
            ["git", "init", "--quiet", *options], cwd=folder, env=plain_git_env(), check=True, capture_output=True
        )
    except (OSError, subprocess.CalledProcessError) as error:
        raise UsageError(f"cannot make a repository in {folder}: {error}") from None
    return Git(folder)
