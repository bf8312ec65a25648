"""Locks between processes. The kernel frees one when its holder dies, so none is ever stale."""

import fcntl
import os
from pathlib import Path


class Lock:
    """An exclusive `flock` on a permanent file, which holds the holder's process id."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._fd: int | None = None

    def take(self) -> bool:
        """Take the lock if it is free, without waiting."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        fd = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o644)
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.pwrite(fd, f"{os.getpid():<12}".encode(), 0)
        except OSError as error:
            os.close(fd)
            if isinstance(error, BlockingIOError):
                return False
            raise
        self._fd = fd
        return True

    def release(self) -> None:
        if self._fd is not None:
            # Closing is not enough while another thread's child, not yet past `exec`, has a copy of the descriptor.
            fcntl.flock(self._fd, fcntl.LOCK_UN)
            os.close(self._fd)
            self._fd = None

    def holder(self) -> int | None:
        """The holder's process id (0 if not written yet), or None when free. Looking may make a `take` miss once."""
        try:
            with self.path.open("rb") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    return int(file.read().strip() or 0)
                fcntl.flock(file, fcntl.LOCK_UN)
        except FileNotFoundError:
            pass
        return None
