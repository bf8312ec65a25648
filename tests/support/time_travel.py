"""Runs the command line with a clock that a test moves: `python time_travel.py FILE ARGS`. FILE holds the offset."""

import sys
import time
from pathlib import Path

_real_time = time.time


class Calendar:
    def __init__(self, folder):
        """It begins at 06:00 UTC, so that no test meets a midnight that it did not ask for."""
        self._file, self._offset = folder / "offset", 0
        self.program = ("-P", __file__, str(self._file))
        self.move(86400 + 6 * 3600 - time.time() % 86400)

    def now(self):
        return time.time() + self._offset

    def move(self, seconds):
        self._offset += seconds
        self._file.with_suffix(".new").write_text(str(self._offset))
        self._file.with_suffix(".new").replace(self._file)


if __name__ == "__main__":
    from orchestrator.cli import main

    offset = Path(sys.argv.pop(1))
    time.time = lambda: _real_time() + float(offset.read_text())
    main()
