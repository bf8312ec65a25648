"""Git LFS. Its filter fills and reads worktrees by itself. Its hook would upload, but we run no hooks. Blocking."""

import re
from collections.abc import Mapping
from pathlib import Path

from orchestrator.core.disk import flush
from orchestrator.core.errors import Paused, SetupFault, StepFailed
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
    return [path for path, file in _pointers(git, commit).items() if not file.is_file()]


def _pointers(git: Git, commit: str) -> dict[str, Path]:
    """Where the content of each belongs."""
    rows = (row.partition("\t") for row in git.run("ls-tree", "-rlz", commit).split("\0") if row)
    sizes = ((facts.split()[3], path) for facts, _, path in rows)
    small = (path for size, path in sizes if size.isdecimal() and int(size) <= _POINTER_BYTES)
    return {path: file for path in small if (file := stored_file(git, git.read(commit, path) or b""))}


def can_fill(git: Git, commit: str) -> bool:
    """Whether git-lfs is installed, and has the content of all the commit's pointers."""
    return _is_installed(git) and not without_content(git, commit)


def _is_installed(git: Git) -> bool:
    try:
        git.run("lfs", "version")
    except GitError:
        return False
    return True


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

    def send(tip: str) -> str:
        return _failure_of_upload(git, remote, url, tip, env or {})

    if not (said := send(commit)):
        return
    if not without_content(git, commit) or not _is_installed(git):
        raise _not_a_leafs(said)
    # The lacking content is the cause only if the server takes all the rest.
    if said := send(_only_held_content(git, commit)):
        raise _not_a_leafs(said)
    if said := send(commit):
        message = f"it has a Git LFS pointer whose content is neither here nor on the server: {said}"
        raise StepFailed(message, refusal=signature("git lfs", said))


def _only_held_content(git: Git, commit: str) -> str:
    """A commit with those of this one's pointers whose content is here. If there is none, it has a tiny file's."""
    entries = git.entries(commit)
    blobs = {entries[path].split()[2] for path, file in _pointers(git, commit).items() if file.is_file()}
    if not blobs:
        pointer = git.run("lfs", "clean", stdin="orchestrator tries an upload\n")
        blobs = {git.run("hash-object", "-w", "--stdin", stdin=f"{pointer}\n")}
    tree = git.run("mktree", stdin="".join(f"100644 blob {blob}\t{blob}\n" for blob in blobs))
    return git.commit(tree, [], "Try an upload")


def _failure_of_upload(git: Git, remote: str, url: str, commit: str, env: Mapping[str, str]) -> str:
    """What LFS said, if it failed."""
    options = ["-c", "lfs.allowIncompletePush=false"]
    if not git.config.get("lfs.locksverify"):
        # Left open, LFS would ask the server and write what it learns into the user's settings.
        options += ["-c", "lfs.locksVerify=false"]
    update = f"{commit} {commit} refs/heads/orchestrator/upload {'0' * len(commit)}\n"
    env = {**env, "GIT_LFS_SKIP_PUSH": "0", "LC_ALL": "C"}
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
        return one_line(error.message.partition(" failed: ")[2]) or "Git LFS gave no reason"
    return ""


def _not_a_leafs(said: str) -> Paused:
    if _TRANSIENT.search(said):
        return Paused(f"the Git LFS server cannot be reached: {said}", "Run the same command again.")
    remedy = "See that git-lfs is installed, and that `git lfs push` works with these rights and this quota."
    return SetupFault(f"Git LFS objects cannot be uploaded: {said}", remedy)
