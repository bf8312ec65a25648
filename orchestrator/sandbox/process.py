"""Runs a program so that nothing it started outlives it, whether it exits, times out or is cancelled.

A process belongs to a run if it is in the run's session, carries the run's mark in its environment, or descends from
one that does. Only a daemon that sheds all three escapes, and the sandbox catches that one too.
"""

import asyncio
import codecs
import os
import sys
import time
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

import psutil

from orchestrator.core.clock import Clock
from orchestrator.sandbox.traffic import Traffic

# A killed process is gone in milliseconds. One stuck in the kernel, on a dead mount, must not stop us for ever.
_DYING_S = 2.0
# Process ids do not wrap around this fast, so after a shorter run only new ones need reading.
_NO_ID_REUSE_S = 5.0


@dataclass(frozen=True)
class Finished:
    code: int | None
    """None when it timed out."""
    stdout: str
    stderr: str
    seconds: float
    traffic: Traffic = field(default_factory=Traffic)

    @property
    def ok(self) -> bool:
        return self.code == 0


async def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout_s: float,
    stdin: str = "",
    merge: bool = False,
    keep_chars: int | None = None,
    on_line: Callable[[str], None] | None = None,
    pass_fds: Collection[int] = (),
) -> Finished:
    """Run `argv` to its end. Raises `OSError` if it cannot start, and whatever `on_line` raises.

    `merge` sends stderr into stdout. `keep_chars` keeps only the head and tail of each, in bounded memory.
    """
    mark = f"ORCHESTRATOR_RUN_{uuid.uuid4().hex}"
    child = _Child(_Output(keep_chars, on_line), _Output(keep_chars, None))
    older, started = set(psutil.pids()), time.monotonic()
    transport = None
    try:
        try:
            spawn = asyncio.get_running_loop().subprocess_exec(
                lambda: child,
                *argv,
                cwd=cwd,
                env={**env, mark: "1"},
                stdin=PIPE if stdin else DEVNULL,
                stdout=PIPE,
                stderr=STDOUT if merge else PIPE,
                start_new_session=True,
                pass_fds=pass_fds,
            )
            # Cancelled in mid-start, asyncio would kill the child alone and wait for pipes that its children hold.
            starting = asyncio.create_task(spawn)
            try:
                await asyncio.shield(starting)
            finally:
                transport, _ = await starting
            if isinstance(pipe := transport.get_pipe_transport(0), asyncio.WriteTransport):
                pipe.write(stdin.encode(errors="replace"))
                pipe.close()
            await _wait(child.over, timeout_s)
            code, seconds = transport.get_returncode(), time.monotonic() - started
        finally:
            recent = time.monotonic() - started < _NO_ID_REUSE_S
            end_processes(mark, "1", transport.get_pid() if transport else None, spare=older if recent else ())
        await _wait(child.drained, _DYING_S)
    finally:
        if transport:
            transport.close()
    if child.error:
        raise child.error
    return Finished(code, child.stdout.finish(), child.stderr.finish(), seconds)


def end_processes(variable: str, value: str, session: int | None = None, spare: Collection[int] = ()) -> None:
    """Kill every process with this variable in its environment, or in this session, with its whole tree."""
    deadline = time.monotonic() + _DYING_S
    sessions = {session} if session else set()
    while (doomed := _find(variable, value, sessions, spare)) and time.monotonic() < deadline:
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.002)


def _find(variable: str, value: str, sessions: set[int], spare: Collection[int]) -> list[psutil.Process]:
    """The living members of the trees. Their sessions are added to `sessions`, so a late fork is found next time."""
    ours, others = os.getsid(0), []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if pid in spare or (session := os.getsid(pid)) == ours:
                continue
            others.append((pid, session))
            if _has_variable(pid, variable, value):
                sessions.add(session)
    # Nearly always nothing is left, and then no parent needs to be read.
    if not any(session in sessions for _, session in others):
        return []
    living = []
    for pid, session in others:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                living.append((process, session, process.ppid()))
    while True:
        members = {process.pid: process for process, session, _ in living if session in sessions}
        below = {session for _, session, parent in living if parent in members}
        if below <= sessions:
            return list(filter(_can_run, members.values()))
        sessions |= below


def _can_run(process: psutil.Process) -> bool:
    """One that has given up its memory is ending. The last of a sandbox with an overlay then waits for the disk."""
    with suppress(psutil.Error):
        return process.memory_info().vms > 0 or process.num_threads() > 1
    return True


def _has_variable(pid: int, variable: str, value: str) -> bool:
    if sys.platform == "linux":
        # This is asked of every new process after every command, and psutil is several times slower.
        with open(f"/proc/{pid}/environ", "rb") as file:
            return os.fsencode(f"{variable}={value}") in file.read().split(b"\0")
    return psutil.Process(pid).environ().get(variable) == value


async def _wait(event: asyncio.Event, timeout_s: float) -> None:
    with suppress(TimeoutError):
        async with Clock(timeout_s).running():
            await event.wait()


class _Output:
    """One stream as text: all of it, or its head and tail."""

    def __init__(self, keep_chars: int | None, on_line: Callable[[str], None] | None) -> None:
        self._keep, self._on_line = keep_chars, on_line
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._parts: list[str] = []
        self._line: list[str] = []
        self._seen = 0

    def add(self, data: bytes, last: bool = False) -> None:
        text = self._decoder.decode(data, last)
        self._seen += len(text)
        self._parts.append(text)
        if self._keep is not None and self._seen > self._keep:
            kept, head = "".join(self._parts), self._keep // 2
            self._parts = [kept[:head] + kept[len(kept) - (self._keep - head) :]]
        if self._on_line:
            *ends, rest = text.split("\n")
            for end in ends:
                line, self._line = "".join([*self._line, end]), []
                self._on_line(line)
            self._line.append(rest)
            # A line is cut only where the caller bounds memory: an agent's JSON event may be megabytes long.
            if (last and any(self._line)) or (self._keep and sum(map(len, self._line)) > max(self._keep, 2**24)):
                line, self._line = "".join(self._line), []
                self._on_line(line)

    def finish(self) -> str:
        self.add(b"", last=True)
        text = "".join(self._parts)
        if lost := self._seen - len(text):
            return f"{text[: len(text) // 2]}\n[… {lost} characters left out …]\n{text[len(text) // 2 :]}"
        return text


class _Child(asyncio.SubprocessProtocol):
    """Tells the program's exit from the end of its output, which a background process can hold open."""

    def __init__(self, stdout: _Output, stderr: _Output) -> None:
        self.stdout, self.stderr = stdout, stderr
        self.over, self.drained = asyncio.Event(), asyncio.Event()
        self.error: Exception | None = None

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        try:
            if not self.error:
                (self.stdout if fd == 1 else self.stderr).add(data)
        except Exception as error:
            self.error = error
            self.over.set()

    def process_exited(self) -> None:
        self.over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()
