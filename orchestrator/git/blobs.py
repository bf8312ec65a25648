"""Reads blobs as a stream, which `Git` cannot. It runs no hook or filter."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from orchestrator.core.environment import plain_git_env

_PIECE_BYTES = 2**20


class BlobReader:
    """Reads blobs one at a time, so that a large one need never be held whole."""

    def __init__(self, requests: IO[bytes], answers: IO[bytes]) -> None:
        self._requests, self._answers = requests, answers

    def read(self, blob: str, most_bytes: int | None = None, *, any_kind: bool = False) -> bytes | None:
        """A blob's content, or its start. None if git cannot read it. `any_kind` also reads commits and trees."""
        self._requests.write(f"{blob}\n".encode())
        self._requests.flush()
        header = self._answers.readline().split()
        if len(header) != 3 or not (any_kind or header[1] == b"blob"):
            return None
        size = int(header[2])
        data = self._answers.read(size if most_bytes is None else min(size, most_bytes))
        unread = size - len(data) + len("\n")
        while unread and (piece := self._answers.read(min(unread, _PIECE_BYTES))):
            unread -= len(piece)
        return None if unread else data


@contextmanager
def blob_reader(root: Path) -> Iterator[BlobReader]:
    command = ["git", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", "cat-file", "--batch"]
    with subprocess.Popen(
        command, cwd=root, env=plain_git_env(), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as batch:
        assert batch.stdin and batch.stdout
        yield BlobReader(batch.stdin, batch.stdout)
