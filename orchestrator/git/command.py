"""Starts one git process, and tells its own failure from a full disk or a signal. Blocking."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from orchestrator.core.disk import disk_full, is_full
from orchestrator.core.environment import WORKTREE_MARK, plain_git_env
from orchestrator.core.errors import OrchestratorError, Paused, UsageError
from orchestrator.core.secrets.redaction import redact

# Some of git's messages are read, so they must not be translated.
_ENV = {"GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "C", "LC_ALL": "C"}


class GitError(OrchestratorError):
    """A git command failed."""


def execute(
    root: Path,
    args: Sequence[str],
    stdin: str | bytes | None = None,
    env: Mapping[str, str] | None = None,
    fine: Sequence[int] = (0,),
    writes_in: Sequence[Path] = (),
) -> bytes:
    """Its output, if its status is `fine`. `writes_in` are the folders where git writes, beside a worktree."""
    worktree = (env or {}).get(WORKTREE_MARK)
    try:
        child = subprocess.Popen(
            ["git", *args],
            cwd=root,
            env={**plain_git_env(), **_ENV, **(env or {})},
            stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # A worktree's git gets a session of its own, as its agents do, so that it can be ended as they are.
            start_new_session=worktree is not None,
        )
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        if error.filename == "git":
            raise UsageError("cannot run git", "Install git 2.38 or later.") from None
        raise GitError(f"cannot run git in {root}: {error.strerror}") from None
    with child:
        output, errors = child.communicate(os.fsencode(stdin) if stdin else None)
    code, said = child.returncode, errors.decode(errors="replace").strip()
    if code != 0 and said:
        places = [Path(worktree), *writes_in] if worktree else writes_in
        if place := next(filter(is_full, places), None):
            raise disk_full(place)
    if code < 0:
        raise Paused(f"git was ended by signal {-code}", "Run the same command again.")
    if code not in fine:
        said = said or output.decode(errors="replace").strip()
        raise GitError(redact(f"`git {' '.join(args)}` failed: {said}"))
    return output
