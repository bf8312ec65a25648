"""Reads the files of the working tree or of a commit, one at a time and in order of path.

It follows no link, enters no submodule, runs no hook or filter, and writes nothing in the repository.
Of a file over `MAX_BYTES` it keeps only the start.
"""

import io
import os
import stat
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO

from wcmatch import glob

from orchestrator.core.errors import FailedClosed, UsageError
from orchestrator.scan.kinds import ATTRIBUTES, HEAD_BYTES, MAX_BYTES, Kind, classify, decode

_GIT = ("git", "-c", "core.fsmonitor=false", "-c", "core.splitIndex=false", "-c", "core.hooksPath=/dev/null")
_SPECIAL_MODES: dict[str, Kind] = {"120000": "link", "160000": "submodule"}


@dataclass(frozen=True)
class File:
    path: str
    kind: Kind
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
    listed = _git(root, "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
    tags = {entry[2:].rstrip("/"): entry[0] for entry in listed}
    attributes = _attributes(root, tags)
    is_real = cache(lambda folder: (root / folder).resolve() == root.resolve() / folder)
    for path in sorted(tags):
        try:
            found = (root / path).lstat()
            if not is_real(os.path.dirname(path)) or stat.S_ISLNK(found.st_mode):
                yield File(path, "link")
            elif stat.S_ISREG(found.st_mode):
                with (root / path).open("rb") as stream:
                    file = _read(stream, path, found.st_size, attributes[path])
                yield file
            else:
                yield File(path, "submodule" if stat.S_ISDIR(found.st_mode) else "unreadable")
        except (FileNotFoundError, NotADirectoryError):
            if tags[path] == "S":  # Left out by a sparse checkout, not deleted.
                yield File(path, "unreadable")
        except OSError:
            yield File(path, "unreadable")


def read_commit(root: Path, rev: str) -> Iterator[File]:
    """Every file of a commit, through one `git cat-file --batch`, classified by that commit's attributes."""
    try:
        (tree,) = _git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{rev}^{{tree}}")
    except FailedClosed:
        raise UsageError(f"`{rev}` names no commit in {root}", "Give a branch, a tag or a commit id.") from None
    listed = (entry.partition("\t") for entry in _git(root, "ls-tree", "-r", "-z", "--full-tree", tree.strip()))
    entries = {path: about.split() for about, _, path in listed}
    # Before git 2.40, attributes of a commit can only be read through an index.
    with tempfile.TemporaryDirectory() as folder:
        _git(root, "read-tree", tree.strip(), index=f"{folder}/index")
        attributes = _attributes(root, entries, index=f"{folder}/index")
    command = [*_GIT, "cat-file", "--batch"]
    with subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as batch:
        assert batch.stdin and batch.stdout
        for path, (mode, _, blob) in sorted(entries.items()):
            if mode in _SPECIAL_MODES:
                yield File(path, _SPECIAL_MODES[mode], blob=blob)
                continue
            batch.stdin.write(f"{blob}\n".encode())
            batch.stdin.flush()
            header = batch.stdout.readline().split()
            if header[1:2] == [b"blob"]:
                file = _read(batch.stdout, path, int(header[2]), attributes[path], blob)
                if _skip(batch.stdout, file.size - len(file.data) + len("\n")):
                    yield file
                    continue
            raise FailedClosed(f"git cannot read {path} ({blob}) in {rev}", "Fetch it, or run `git fsck`.")


def read_blobs(root: Path, blobs: Mapping[str, str]) -> dict[str, bytes]:
    """The whole content of a few files, given their object ids by path."""
    if not blobs:
        return {}
    asked = "".join(f"{blob}\n" for blob in blobs.values()).encode()
    done = subprocess.run([*_GIT, "cat-file", "--batch"], cwd=root, input=asked, capture_output=True, check=False)
    stream, found = io.BytesIO(done.stdout), {}
    for path, blob in blobs.items():
        header = stream.readline().split()
        if done.returncode or header[1:2] != [b"blob"]:
            raise FailedClosed(f"git cannot read {path} ({blob})", "Fetch it, or run `git fsck`.")
        found[path] = stream.read(int(header[2]) + len("\n"))[:-1]
    return found


def _read(stream: IO[bytes], path: str, size: int, attributes: dict[str, bool], blob: str = "") -> File:
    data = stream.read(size if size <= MAX_BYTES else HEAD_BYTES)
    return File(path, classify(path, data, size, attributes), size, data, blob)


def _skip(stream: IO[bytes], count: int) -> bool:
    """Read past this many bytes. False if the stream ends first."""
    while count and (piece := stream.read(min(count, MAX_BYTES))):
        count -= len(piece)
    return not count


def _attributes(root: Path, paths: Iterable[str], index: str = "") -> defaultdict[str, dict[str, bool]]:
    options = ["--cached"] if index else []
    asked = "".join(f"{path}\0" for path in paths)
    fields = iter(_git(root, "check-attr", *options, "-z", "--stdin", *ATTRIBUTES, stdin=asked, index=index))
    found: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    for path, name, value in zip(fields, fields, fields, strict=True):
        if value != "unspecified":
            found[path][name] = value not in ("unset", "false")
    return found


def _git(root: Path, *args: str, stdin: str = "", index: str = "") -> list[str]:
    """The NUL-separated fields that a git command prints."""
    env = os.environ | ({"GIT_INDEX_FILE": index} if index else {})
    done = subprocess.run([*_GIT, *args], cwd=root, env=env, input=os.fsencode(stdin), capture_output=True, check=False)
    if done.returncode:
        raise FailedClosed(f"`git {args[0]}` failed in {root}: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout).removesuffix("\0").split("\0") if done.stdout else []
