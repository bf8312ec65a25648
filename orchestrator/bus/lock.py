"""Gaia's lock, taken so that the death of one of our holders needs no person. All writes to the log are made here.

Gaia holds `events.lock` as a directory. We hold it as a hard link to a permanent guard file, and only while we have
that file's `flock`, which the kernel frees when its holder dies. So whoever has the `flock` and finds the link in
place knows that its maker is dead. Any other `events.lock` is someone else's, and is never removed.

Before an append, the guard records the log's length and the new bytes. Whoever adopts a dead holder's lock cuts off an
unfinished part of those bytes. Any other damage is never repaired.
"""

import fcntl
import os
import random
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.bus.errors import LockTimeoutError
from orchestrator.bus.log import LOG_NAME
from orchestrator.core.errors import UsageError

LOCK_NAME = "events.lock"
GUARD_NAME = "events.guard"
# During an append the guard holds this word and the log's length on one line, then the bytes to be appended.
_INTENT = b"orchestrator-bus-append/1"
# The longest pause between tries is Gaia's. Ours are drawn at random, so that waiters do not keep in step.
_RETRY_S = 0.015


def lock_timeout_ms() -> int:
    return _setting_ms("GAIA_INTERAGENT_LOCK_TIMEOUT_MS", 10_000)


@contextmanager
def locked(folder: Path, timeout_ms: int) -> Iterator[Callable[[bytes], None]]:
    """Hold the lock, and give the function that appends to the log: all of its bytes, or none."""
    folder.mkdir(parents=True, exist_ok=True)
    lock, log = folder / LOCK_NAME, folder / LOG_NAME
    deadline = time.monotonic() + timeout_ms / 1000

    def wait_for(attempt: Callable[[], None], holder: str) -> None:
        while True:
            with suppress(BlockingIOError, FileExistsError):
                return attempt()
            if time.monotonic() >= deadline:
                raise LockTimeoutError(f"{lock} was still held after {timeout_ms} ms", _advice(lock, holder))
            time.sleep(random.uniform(0, _RETRY_S))

    guard = os.open(folder / GUARD_NAME, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        wait_for(lambda: fcntl.flock(guard, fcntl.LOCK_EX | fcntl.LOCK_NB), "A running orchestrator process")
        if adopted := _is_link_to(guard, lock):
            _undo_torn_append(guard, log)
        os.ftruncate(guard, 0)
        if not adopted:
            wait_for(lambda: os.link(folder / GUARD_NAME, lock), "Another program")
        try:
            yield lambda payload: _append(guard, log, payload)
        finally:
            if _is_link_to(guard, lock):
                lock.unlink()
    finally:
        fcntl.flock(guard, fcntl.LOCK_UN)  # Closing alone would leave it with a child that has not reached `exec`.
        os.close(guard)


def _append(guard: int, log: Path, payload: bytes) -> None:
    fd = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    try:
        offset = os.fstat(fd).st_size
        _write(guard, b"%s %d\n%s" % (_INTENT, offset, payload))
        try:
            _write(fd, payload)
            os.fsync(fd)
        except BaseException:
            os.ftruncate(fd, offset)
            raise
    finally:
        os.close(fd)
    if not offset:
        fd = os.open(log.parent, os.O_RDONLY)
        with suppress(OSError):  # Not every file system syncs a folder.
            os.fsync(fd)
        os.close(fd)


def _write(fd: int, data: bytes) -> None:
    while data:
        data = data[os.write(fd, data) :]


def _undo_torn_append(guard: int, log: Path) -> None:
    """Cut the log back only if it ends in a strict prefix of what the dead holder meant to append."""
    header, _, payload = os.pread(guard, os.fstat(guard).st_size, 0).partition(b"\n")
    if not (intent := re.fullmatch(_INTENT + rb" (\d+)", header)):
        return
    with suppress(FileNotFoundError), log.open("r+b") as file:
        offset = file.seek(int(intent[1]))
        tail = file.read(len(payload))
        if 0 < len(tail) < len(payload) and payload.startswith(tail):
            file.truncate(offset)
            os.fsync(file.fileno())


def _is_link_to(guard: int, lock: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(guard), lock.lstat())
    except FileNotFoundError:
        return False


def _advice(lock: Path, holder: str) -> str:
    advice = f"{holder} holds it or waits for it, and nothing was written."
    with suppress(OSError, UsageError):
        age_s = time.time() - lock.lstat().st_mtime
        if age_s * 1000 > _setting_ms("GAIA_INTERAGENT_LOCK_STALE_MS", 60_000):
            advice += f" It is {age_s:.0f} s old and may be abandoned."
    return f"{advice} Remove it only when no process is using the bus."


def _setting_ms(name: str, default: int) -> int:
    value = os.environ.get(name, "").strip() or str(default)
    if not re.fullmatch("[0-9]{1,12}", value):
        raise UsageError(f"{name} is `{value}`, not a whole number of milliseconds", f"Unset it to get {default}.")
    return int(value)
