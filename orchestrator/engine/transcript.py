"""A step's files in the state folder, with no known secret: its transcript, and the checkpoint that it resumes from."""

import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from orchestrator.core.disk import write_whole
from orchestrator.core.secrets.locking import Locker, unlock
from orchestrator.core.secrets.redaction import redact
from orchestrator.engine.journal import Step


class Transcript:
    """One JSON object a line: `at`, `kind`, `text`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._checkpoint = path.with_suffix(".checkpoint")
        self._locker = Locker()
        self._read_bytes = 0
        self.on_error: Callable[[str], None] | None = None

    @classmethod
    def of(cls, state_dir: Path, step: Step) -> "Transcript":
        name = re.sub(r"[^\w-]+", "-", step.name)[:80]
        return cls(state_dir / "transcripts" / step.run / str(step.leaf or "") / f"{step.id:05}-{name}.jsonl")

    def log(self, kind: str, text: str) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a", encoding="ascii") as file:
            file.write(json.dumps({"at": time.time(), "kind": kind, "text": redact(text)}) + "\n")
        if kind == "error" and self.on_error:
            self.on_error(text)

    def new_entries(self) -> Iterator[dict[str, Any]]:
        """The entries not read yet. A line that a kill cut short is passed over."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(self._read_bytes)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                self._read_bytes += len(line)
                try:
                    yield json.loads(line[max(line.rfind(b'{"at": '), 0) :])
                except ValueError:
                    continue

    def save(self, checkpoint: Mapping[str, Any]) -> None:
        write_whole(self._checkpoint, self._locker.lock(dict(checkpoint)), draft_name=f"{self.path.stem}.new")

    def load(self) -> dict[str, Any] | None:
        try:
            return unlock(self._checkpoint.read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def forget_checkpoint(self) -> None:
        self._checkpoint.unlink(missing_ok=True)
