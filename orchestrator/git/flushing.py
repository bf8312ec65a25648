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
        self._lock = threading.Lock()

    def objects(self) -> None:
        """The folders that have gained an object since the last call."""
        store = self._common_dir / "objects"
        with self._lock:
            now = time.time_ns()
            for folder in (*store.iterdir(), store):
                if _changed_ns(folder) >= self._flushed_ns - _TICK_NS:
                    flush(folder)
            self._flushed_ns = now

    def refs(self, names: Iterable[str]) -> None:
        folders = {self._common_dir / folder for name in names for folder in Path(name).parents[:-1]}
        for folder in {*folders, self._common_dir / "reftable"}:
            if folder.is_dir():
                flush(folder)


def _changed_ns(folder: Path) -> int:
    try:
        return os.stat(folder).st_mtime_ns
    except FileNotFoundError:
        return 0
