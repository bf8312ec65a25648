"""The two git commands that `Git` cannot run: one needs no repository yet, and one answers as a stream.

Neither runs a hook or a filter. Like `Git`, they ignore variables that point git at another repository.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from orchestrator.core.errors import UsageError
from orchestrator.workspace.environment import REPOSITORY_VARIABLES
from orchestrator.workspace.git import Git

_PIECE_BYTES = 2**20


def init_repository(folder: Path, *options: str) -> Git:
    """Make a repository, or open the one that is there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["git", "init", "--quiet", *options], cwd=folder, env=_env(), check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise UsageError(f"cannot make a repository in {folder}: {error}") from None
    return Git(folder)


class BlobReader:
    """Reads blobs one at a time, so that a large one need never be held whole."""

    def __init__(self, requests: IO[bytes], answers: IO[bytes]) -> None:
        self._requests, self._answers = requests, answers

    def read(self, blob: str, most_bytes: int | None = None) -> bytes | None:
        """A blob's content, or its start. None if git cannot read it."""
        self._requests.write(f"{blob}\n".encode())
        self._requests.flush()
        header = self._answers.readline().split()
        if header[1:2] != [b"blob"]:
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
    with subprocess.Popen(command, cwd=root, env=_env(), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as batch:
        assert batch.stdin and batch.stdout
        yield BlobReader(batch.stdin, batch.stdout)


def _env() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not REPOSITORY_VARIABLES.fullmatch(name)}
    return kept | {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_TERMINAL_PROMPT": "0"}
