"""Reads the files of the working tree or of a commit, one at a time and in order of path.

It follows no link, enters no submodule, runs no hook or filter, and writes nothing in the repository.
Of a file over `MAX_BYTES` it keeps only the start.
"""

import os
import stat
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from wcmatch import glob

from orchestrator.core.errors import FailedClosed, UsageError
from orchestrator.git.blobs import BlobReader, blob_reader
from orchestrator.git.repository import Git, GitError
from orchestrator.scan.kinds import ATTRIBUTES, HEAD_BYTES, MAX_BYTES, ScannedKind, classify, decode

_SPECIAL_MODES: dict[str, ScannedKind] = {"120000": "link", "160000": "submodule"}


@dataclass(frozen=True)
class File:
    path: str
    kind: ScannedKind
    size: int = 0
    data: bytes = b""
    blob: str = ""
    """Its object id, when it comes from a commit."""

    @property
    def text(self) -> str:
        return decode(self.path, self.data)


def excluder(patterns: Iterable[str]) -> Callable[[str], bool]:
    """A test for paths that match one of these globs, or lie in a folder that does. Globs start at the root."""
    tidy = [pattern.removeprefix("./").strip("/") for pattern in patterns]
    globs = [*tidy, *(f"{pattern}/**" for pattern in tidy)]
    return glob.compile(globs, flags=glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB, limit=0).match


def read_working_tree(root: Path) -> Iterator[File]:
    """Tracked files, and new ones that git does not ignore, as they are on disk."""
    git = Git(root)
    listed = _fields(git, "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
    tags = {entry[2:].rstrip("/"): entry[0] for entry in listed}
    attributes = _attributes(git, tags)
    has_no_link = cache(lambda folder: (root / folder).resolve() == root.resolve() / folder)
    for path in sorted(tags):
        try:
            found = (root / path).lstat()
            if not has_no_link(os.path.dirname(path)) or stat.S_ISLNK(found.st_mode):
                yield File(path, "link")
            elif stat.S_ISREG(found.st_mode):
                with (root / path).open("rb") as stream:
                    data = stream.read(_bytes_kept(found.st_size))
                yield File(path, classify(path, data, found.st_size, attributes[path]), found.st_size, data)
            else:
                yield File(path, "submodule" if stat.S_ISDIR(found.st_mode) else "unreadable")
        except (FileNotFoundError, NotADirectoryError):
            if tags[path] == "S":  # Left out by a sparse checkout, not deleted.
                yield File(path, "unreadable")
        except OSError:
            yield File(path, "unreadable")


def read_commit(root: Path, rev: str) -> Iterator[File]:
    """Every file of a commit, through one `git cat-file --batch`, classified by that commit's attributes."""
    git = Git(root)
    try:
        tree = git.tree(rev)
    except GitError:
        raise UsageError(f"`{rev}` names no commit in {root}", "Give a branch, a tag or a commit id.") from None
    listed = (entry.partition("\t") for entry in _fields(git, "ls-tree", "-r", "-z", "--long", "--full-tree", tree))
    entries = {path: about.split() for about, _, path in listed}
    # Before git 2.40, attributes of a commit can only be read through an index.
    with tempfile.TemporaryDirectory() as folder:
        _fields(git, "read-tree", tree, index=f"{folder}/index")
        attributes = _attributes(git, entries, index=f"{folder}/index")
    with blob_reader(root) as reader:
        for path, (mode, _, blob, listed_size) in sorted(entries.items()):
            if mode in _SPECIAL_MODES:
                yield File(path, _SPECIAL_MODES[mode], blob=blob)
                continue
            # A missing blob is listed with a word for its size. Reading it gives the error.
            size = int(listed_size) if listed_size.isdigit() else 0
            data = _read_blob(reader, path, blob, _bytes_kept(size))
            yield File(path, classify(path, data, size, attributes[path]), size, data, blob)


def read_blobs(root: Path, blobs: Mapping[str, str]) -> dict[str, bytes]:
    """The whole content of a few files, given their object ids by path."""
    if not blobs:
        return {}
    with blob_reader(root) as reader:
        return {path: _read_blob(reader, path, blob) for path, blob in blobs.items()}


def _read_blob(reader: BlobReader, path: str, blob: str, most_bytes: int | None = None) -> bytes:
    data = reader.read(blob, most_bytes)
    if data is None:
        raise FailedClosed(f"git cannot read {path} ({blob})", "Fetch it, or run `git fsck`.")
    return data


def _bytes_kept(size: int) -> int:
    return size if size <= MAX_BYTES else HEAD_BYTES


def _attributes(git: Git, paths: Iterable[str], index: str = "") -> defaultdict[str, dict[str, bool]]:
    options = ["--cached"] if index else []
    asked = "".join(f"{path}\0" for path in paths)
    fields = iter(_fields(git, "check-attr", *options, "-z", "--stdin", *ATTRIBUTES, stdin=asked, index=index))
    found: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    for path, name, value in zip(fields, fields, fields, strict=True):
        if value != "unspecified":
            found[path][name] = value not in ("unset", "false")
    return found


def _fields(git: Git, *args: str, stdin: str = "", index: str = "") -> list[str]:
    """The NUL-separated fields that a git command prints."""
    try:
        output = git.run(*args, stdin=stdin, env={"GIT_INDEX_FILE": index} if index else None)
    except GitError as error:
        raise FailedClosed(error.message) from None
    return output.split("\0")[:-1]
