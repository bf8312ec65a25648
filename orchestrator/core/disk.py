"""Files on disk: a full disk pauses the run, and nothing that a command left behind resists removal."""

import errno
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.core.errors import Paused

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_PROBE_BYTES = 2**16
# A program that fails on a full disk often frees what it wrote, so some room may be back.
_LEAST_ROOM_BYTES = 2**27


def is_full(place: Path) -> bool:
    """Ask the disk, after a program has failed there. Only a write shows a spent quota."""
    try:
        with tempfile.TemporaryFile(dir=place) as probe:
            probe.write(bytes(_PROBE_BYTES))
        return shutil.disk_usage(place).free < _LEAST_ROOM_BYTES
    except OSError as error:
        return error.errno in _NO_ROOM


def disk_full(place: Path | str) -> Paused:
    return Paused(f"the disk is full (while working in {place})", "Free some space, then run the same command again.")


@contextmanager
def pausing_when_full(place: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise disk_full(place) from error
        raise


def remove(path: Path) -> None:
    """Remove a file, a link or a folder, if it is there. A link is never followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(0o700)
        for child in path.iterdir():
            remove(child)
        path.rmdir()


def flush(path: Path) -> None:
    """Have a file's content, or the names in a folder, reach the disk. Some file systems cannot flush a folder."""
    try:
        handle = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return
    try:
        os.fsync(handle)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
    finally:
        os.close(handle)


def write_whole(path: Path, data: bytes, *, draft_name: str | None = None) -> None:
    """Replace a file so that a reader, a kill or a power cut finds the old content or the new. Its mode is kept.

    A caller that is the only writer may name the temporary file, so that its next write removes what a kill left.
    """
    draft = path.with_name(draft_name or f".{uuid.uuid4().hex}")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.unlink(missing_ok=True)
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
        flush(path.parent)
    finally:
        draft.unlink(missing_ok=True)
