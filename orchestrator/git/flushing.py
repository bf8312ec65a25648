"""Git flushes the files of its objects and refs, and not the folders that name them. A power cut could lose those."""

import os
import threading
import time
from collections.abc import Iterable
from pathlib import Path

from orchestrator.core.disk import flush

# The clock that stamps files lags by a tick.
_TICK_NS = 20_000_000


class Flusher:
    def __init__(self, common_dir: Path) -> None:
        self._common_dir = common_dir
        self._flushed_ns = time.time_ns()
        self._refs_flushed_ns: dict[str, int] = {}
        """When the last flush began, for the folders that many refs are under."""
        self._lock = threading.Lock()

    def objects(self) -> None:
        """The folders that have gained an object since the last call."""
        store = f"{self._common_dir}/objects"
        with self._lock:
            now = time.time_ns()
            for folder in (*(f"{store}/{name}" for name in os.listdir(store)), store):
                if _has_changed(folder, self._flushed_ns):
                    flush(Path(folder))
            self._flushed_ns = now

    def refs(self, names: Iterable[str]) -> None:
        """The folders of these refs, and those above them that have changed."""
        own = {os.path.dirname(name) for name in names}
        above = {str(folder) for name in own for folder in Path(name).parents[:-1]} - own
        for name in (*own, "reftable"):
            if (self._common_dir / name).is_dir():
                flush(self._common_dir / name)
        for name in above:
            now = time.time_ns()
            if _has_changed(f"{self._common_dir}/{name}", self._refs_flushed_ns.get(name, 0)):
                flush(self._common_dir / name)
                self._refs_flushed_ns[name] = now


def _has_changed(folder: str, since_ns: int) -> bool:
    try:
        return os.stat(folder).st_mtime_ns >= since_ns - _TICK_NS
    except (FileNotFoundError, NotADirectoryError):
        return False
