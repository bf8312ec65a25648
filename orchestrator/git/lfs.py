"""Git LFS. Its filter fills and reads worktrees by itself. Its hook would upload, but we run no hooks. Blocking."""

import re
from collections.abc import Mapping
from pathlib import Path

from orchestrator.core.disk import flush
from orchestrator.core.errors import OrchestratorError, Paused, SetupFault, StepFailed
from orchestrator.core.secrets.redaction import one_line
from orchestrator.core.signatures import signature
from orchestrator.git.repository import Git, GitError

_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize \d+\n"
)
# A pointer is about 130 bytes, and LFS takes nothing larger than this for one.
_POINTER_BYTES = 1024
# Git LFS has one exit status for all. Its words choose between another try and a remedy, and never blame a leaf.
_TRANSIENT = re.compile(
    r"(?i)dial tcp|timeout|timed out|connection (refused|reset)|\bEOF\b|(server|fatal) error|rate limit"
)


def is_used(git: Git, commit: str) -> bool:
    attributes = (path for path in git.entries(commit) if path.rpartition("/")[2] == ".gitattributes")
    return any(re.search(rb"(?m)^[^#\n]*\bfilter=lfs\b", git.read(commit, path) or b"") for path in attributes)


def flaw(git: Git, content: bytes) -> str:
    """Why this blob will not do for a file that LFS tracks, or nothing."""
    if not content:
        return ""
    file = stored_file(git, content)
    if not file:
        return "belongs in Git LFS, which is not set up here (run `git lfs install`)"
    if not file.is_file():
        return "is a Git LFS pointer whose content is not here, so nobody could fetch it"
    return ""


def stored_file(git: Git, content: bytes) -> Path | None:
    """Where the content belongs for which this blob stands, if it is a pointer."""
    pointer = _POINTER.fullmatch(content)
    if not pointer:
        return None
    oid = pointer[1].decode()
    return git.common_dir / (git.config.get("lfs.storage") or "lfs") / "objects" / oid[:2] / oid[2:4] / oid


def without_content(git: Git, commit: str) -> list[str]:
    """The commit's pointers whose content is not on this machine."""
    rows = (row.partition("\t") for row in git.run("ls-tree", "-rlz", commit).split("\0") if row)
    sizes = ((facts.split()[3], path) for facts, _, path in rows)
    small = (path for size, path in sizes if size.isdecimal() and int(size) <= _POINTER_BYTES)
    return [path for path in small if (file := stored_file(git, git.read(commit, path) or b"")) and not file.is_file()]


def can_fill(git: Git, commit: str) -> bool:
    """Whether git-lfs is installed, and has the content of all the commit's pointers."""
    try:
        git.run("lfs", "version")
    except GitError:
        return False
    return not without_content(git, commit)


def flush_content(git: Git, content: bytes) -> None:
    """LFS does not wait for the disk."""
    if file := stored_file(git, content):
        for path in (file, *file.parents[:4]):
            flush(path)


def as_remote(address: str) -> str:
    """LFS takes a bare path for the name of a remote."""
    return f"file://{address}" if address.startswith("/") else address


def upload(git: Git, remote: str, url: str, commit: str, env: Mapping[str, str] | None = None) -> None:
    """Before `commit` is pushed, give the LFS server what it lacks. It returns only if the server has all.

    `remote` is the remote's name, or its address again. `env` is what the push itself is given.
    """
    if not is_used(git, commit):
        return
    options = ["-c", "lfs.allowIncompletePush=false"]
    if not git.config.get("lfs.locksverify"):
        # Left open, LFS would ask the server and write what it learns into the user's settings.
        options += ["-c", "lfs.locksVerify=false"]
    update = f"{commit} {commit} refs/heads/orchestrator/upload {'0' * len(commit)}\n"
    env = {**(env or {}), "GIT_LFS_SKIP_PUSH": "0", "LC_ALL": "C"}
    try:
        git.run(
            *options,
            "lfs",
            "pre-push",
            remote if git.remote_url(remote) else as_remote(url),
            url,
            stdin=update,
            env=env,
        )
    except GitError as error:
        raise _blamed(one_line(error.message.partition(" failed: ")[2]), without_content(git, commit)) from None


def _blamed(said: str, lacking: list[str]) -> OrchestratorError:
    if _TRANSIENT.search(" ".join(word for word in said.split() if word not in lacking)):
        return Paused(f"the Git LFS server cannot be reached: {said}", "Run the same command again.")
    if lacking:
        message = f"it has a Git LFS pointer whose content is neither here nor on the server: {said}"
        return StepFailed(message, refusal=signature("git lfs", said))
    remedy = "See that git-lfs is installed, and that `git lfs push` works with these rights and this quota."
    return SetupFault(f"Git LFS objects cannot be uploaded: {said}", remedy)
