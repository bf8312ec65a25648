"""Keeps the day's spend and unfinished work on the forge, for a `serve` whose machine or state folder may be lost.

The copy is one encrypted file, under a ref that starts no CI. It holds a small journal, and our commits.
"""

import asyncio
import hashlib
import os
import threading
import zlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from orchestrator.core.environment import withhold
from orchestrator.core.errors import OrchestratorError, UsageError
from orchestrator.core.settings import Project
from orchestrator.core.stored import Stored
from orchestrator.engine.journal import Journal, digest
from orchestrator.forge.protocol import Shelf
from orchestrator.forge.remote import REFS
from orchestrator.forge.select import open_forge
from orchestrator.git.repository import Git
from orchestrator.service.essentials import essentials, put, whole

KEY = "ORCHESTRATOR_STATE_KEY"
_NAME, _FILE, _FACT = "orchestrator/state", "state", "backup"
# GitHub advises at most six pushes a minute. A machine that dies takes with it the calls of this last while.
_GAP_S = 20
# It changes when a call begins, and when its answer is in the journal.
_PAID_LATELY = (
    "SELECT (SELECT max(id) FROM calls), max(finished) FROM steps"
    " WHERE id IN (SELECT step FROM calls ORDER BY id DESC LIMIT 100)"
)


class Copy(Stored, frozen=True):
    generation: int
    journal: bytes
    """A whole file, so that a later version migrates it like any other."""
    refs: dict[str, str]
    pack: bytes


class LastCopy(Stored, frozen=True):
    generation: int = 0
    digest: str = ""
    """Of what it holds, once the forge has it."""


class Backup:
    """Blocking."""

    def __init__(self, project: Project, key: str) -> None:
        self._project, self._git = project, Git(project.root)
        self._box = SecretBox(hashlib.scrypt(os.fsencode(key), salt=_NAME.encode(), n=2**14, r=8, p=1, dklen=32))
        self._target = open_forge(project, self._git).target(None)
        if not isinstance(self._target, Shelf):
            raise UsageError(f"{KEY} is set, and this forge cannot keep a copy of the state", "Unset it.")
        self._shelf: Shelf = self._target
        self._turn = threading.Lock()

    def restore(self) -> bool:
        """Take in the forge's copy if it is newer than the state folder. Returns whether it was."""
        copy = self.read()
        with Journal(self._project.state_dir, write=True) as journal, TemporaryDirectory() as folder:
            last = journal.fact(_FACT, LastCopy) or LastCopy()
            if copy is None:
                journal.set_fact(_FACT, LastCopy(last.generation))
            if copy is None or copy.generation <= last.generation:
                return False
            self._restore_refs(copy)
            Path(folder, journal.db.path.name).write_bytes(copy.journal)
            with Journal(Path(folder), write=False) as kept, journal.db.transaction():
                put(journal, whole(kept))
                journal.set_fact(_FACT, LastCopy(copy.generation))
        return True

    def save(self) -> None:
        """Nothing is sent if nothing has changed."""
        with self._turn, Journal(self._project.state_dir, write=True) as journal:
            with journal.db.transaction():
                last, tables = journal.fact(_FACT, LastCopy) or LastCopy(), essentials(journal)
            tables["facts"] = [fact for fact in tables["facts"] if fact[0] != _FACT]
            # Read after the journal, so that no finished step lacks its commit.
            refs = self._git.refs("refs/orchestrator/") | self._git.refs("refs/heads/orchestrator/")
            refs = {ref: name for ref, name in refs.items() if not ref.startswith(f"{REFS}/seen/")}
            now = LastCopy(last.generation + 1, digest([tables, refs]))
            if now.digest == last.digest:
                return
            journal.set_fact(_FACT, LastCopy(now.generation))
            with TemporaryDirectory() as folder:
                with Journal(Path(folder), write=True) as small:
                    put(small, tables)
                self._write(Copy(now.generation, small.db.path.read_bytes(), refs, self._pack(refs)))
            journal.set_fact(_FACT, now)

    def read(self) -> Copy | None:
        if not (commit := self._shelf.shelved(_NAME)):
            return None
        try:
            plain = self._box.decrypt(self._git.read(commit, _FILE) or b"")
        except CryptoError:
            raise UsageError(
                f"the forge's copy of the state cannot be opened with this {KEY}",
                "Put the earlier key back. To go on without the day's spend and unfinished steps, run"
                f" `git push {self._project.settings.forge.remote} :refs/orchestrator/held/state`.",
            ) from None
        return msgspec.msgpack.decode(zlib.decompress(plain), type=Copy)

    def _write(self, copy: Copy) -> None:
        git, sealed = self._git, self._box.encrypt(zlib.compress(msgspec.msgpack.encode(copy)))
        blob = git.run("hash-object", "-w", "--stdin", stdin=bytes(sealed))
        tree = git.run("mktree", stdin=f"100644 blob {blob}\t{_FILE}\n")
        self._shelf.shelve(_NAME, git.commit(tree, [], "Keep the state of serve"))

    def _pack(self, refs: dict[str, str]) -> bytes:
        wanted = "".join(f"{name}\n" for name in [*refs.values(), f"^{self._target.head()}"])
        # `run` drops a last line feed, which may be a part of the checksum. Git ignores one too many.
        return os.fsencode(self._git.run("pack-objects", "--quiet", "--revs", "--stdout", stdin=wanted)) + b"\n"

    def _restore_refs(self, copy: Copy) -> None:
        """But for those to commits that have since been taken off the base."""
        git = self._git
        self._target.head()
        git.run("unpack-objects", "-q", stdin=copy.pack)
        names = "".join(f"{name}\n" for name in copy.refs.values())
        here = set(git.run("cat-file", "--batch-check=%(objectname)", stdin=names).split("\n"))
        updates = "".join(f"update {ref} {name}\n" for ref, name in copy.refs.items() if name in here)
        git.run("update-ref", "--no-deref", "--stdin", stdin=updates)


@asynccontextmanager
async def backed_up(project: Project, journal: Journal, say: Callable[[str, str], None]) -> AsyncIterator[None]:
    """Where the key is set. A copy that cannot be read stops everything, since it may say that the budget is spent."""
    if not (key := os.environ.get(KEY)):
        yield
        return
    withhold([KEY])
    backup = await asyncio.to_thread(Backup, project, key)
    if await asyncio.to_thread(backup.restore):
        say("restored", "the day's spend and unfinished work, from the forge's copy")

    async def save() -> None:
        try:
            await asyncio.to_thread(backup.save)
        except (OrchestratorError, OSError) as error:
            say("warning", f"the forge has no copy of the latest state: {error}")

    async def save_after_calls() -> None:
        seen = tuple(journal.db.rows(_PAID_LATELY)[0])
        while True:
            await asyncio.sleep(_GAP_S)
            before, seen = seen, tuple(journal.db.rows(_PAID_LATELY)[0])
            if seen != before:
                await save()

    saving = asyncio.create_task(save_after_calls())
    try:
        yield
    finally:
        saving.cancel()
        await save()
