"""Runs where a command will run: `python -c SOURCE PLAN`. It starts the services, runs the command, and ends them.

It may be inside the sandbox, so it imports only the standard library.
"""

import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

NOT_STARTED_STATUS = 125
NOT_STARTED = "did not start:"
_POLL_S = 0.05
# A server that is asked to end gives back its shared memory. One that is killed does not.
_GRACE_S = 2.0
_LOG_BYTES = 4000
_NOBODY = 65534
_CLONE_NEWUSER, _PR_SET_CHILD_SUBREAPER = 0x10000000, 36
_ON_LINUX = sys.platform == "linux"


class NotStarted(Exception):
    pass


class Supervisor:
    def __init__(self, plan: dict[str, Any]) -> None:
        self._plan, self._parent = plan, os.getppid()
        self._folder = Path(plan["folder"] or tempfile.mkdtemp(prefix="services-"))
        self._deadline = time.monotonic() + plan["start_s"]
        self._started: list[subprocess.Popen[bytes]] = []

    def run(self) -> int:
        try:
            return self._serve_and_run()
        finally:
            if not self._plan["ends_with_sandbox"]:
                self._end_all()
            shutil.rmtree(self._folder, ignore_errors=True)

    def _serve_and_run(self) -> int:
        self._folder.chmod(0o711)
        servers = {}
        for number, service in enumerate(self._plan["services"]):
            log = self._folder / f"{number}.log"
            try:
                servers[service["name"]] = self._start(service, self._folder / str(number), log), log
            except NotStarted as why:
                print(f"The service `{service['name']}` {NOT_STARTED} {why}\n{_tail(log)}", flush=True)
                if self._plan["needed"]:
                    return NOT_STARTED_STATUS
        status = self._wait(self._spawn(self._plan["command"]), float("inf"))
        for name, (server, log) in servers.items():
            if status and server.poll():
                print(f"\nThe service `{name}` ended early, with status {server.returncode}:\n{_tail(log)}", flush=True)
        if status is None:
            return 1
        return status if status >= 0 else 128 - status

    def _start(self, service: dict[str, Any], folder: Path, log: Path) -> "subprocess.Popen[bytes]":
        folder.mkdir(mode=0o700)
        log.touch()
        ready, said = service["ready"], log.with_suffix(".ready")
        env = {**os.environ, "SERVICE_DIR": str(folder)}
        deadline = min(self._deadline, time.monotonic() + service["timeout_s"])

        def is_ready() -> bool:
            with said.open("wb") as output:
                return self._wait(self._spawn(ready, env=env, stdout=output, stderr=output), deadline) == 0

        # The last run's server may still be ending. Any other is somebody's own, and the tests would write to it.
        patience = time.monotonic() + 2 * _GRACE_S
        while service["may_be_taken"] and is_ready():
            if time.monotonic() > patience:
                raise NotStarted(f"`{ready}` passes already, so another server is in its place. Give it another port.")
            time.sleep(_POLL_S)
        prepare = (lambda: _stop_being_root(folder)) if service["not_as_root"] and os.geteuid() == 0 else None
        with log.open("wb") as output:
            server = self._spawn(service["run"], env=env, stdout=output, stderr=output, preexec_fn=prepare)
        while True:
            answers = is_ready()
            # Status 0 is a server that has gone into the background.
            if server.poll():
                raise NotStarted(f"it ended with status {server.returncode}. Its log:")
            if answers:
                return server
            if time.monotonic() > deadline:
                raise NotStarted(f"`{ready}` did not pass in time.\n{_tail(said)}\nIts log:")
            time.sleep(_POLL_S)

    def _spawn(self, command: str, **options: Any) -> "subprocess.Popen[bytes]":
        self._started = [process for process in self._started if process.poll() is None or _signal(-process.pid, 0)]
        self._started.append(subprocess.Popen(["/bin/sh", "-c", command], process_group=0, **options))
        return self._started[-1]

    def _wait(self, process: "subprocess.Popen[bytes]", deadline: float) -> int | None:
        """None at the deadline. If whoever started us has been killed, everything ends."""
        while os.getppid() == self._parent:
            with suppress(subprocess.TimeoutExpired):
                return process.wait(5 * _POLL_S)
            if time.monotonic() > deadline:
                return None
        raise SystemExit(1)

    def _end_all(self) -> None:
        asked: set[int] = set()
        begun = time.monotonic()
        while (living := self._living()) and time.monotonic() < begun + 2 * _GRACE_S:
            for target in living - asked:
                _signal(target, signal.SIGTERM)
            asked |= living
            if time.monotonic() > begun + _GRACE_S:
                for target in living:
                    _signal(target, signal.SIGKILL)
            time.sleep(_POLL_S / 5)

    def _living(self) -> set[int]:
        """The groups that we started, as negative numbers, and the daemons that have left them."""
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        living = {-process.pid for process in self._started if _signal(-process.pid, 0)}
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError, IndexError):
                if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                    living.add(int(stat.parent.name))
        return living


def _stop_being_root(folder: Path) -> None:
    """PostgreSQL and others refuse root. In a user namespace of its own a server is `nobody`, with the same files."""
    if _ON_LINUX and ctypes.CDLL(None).unshare(_CLONE_NEWUSER) == 0:
        return
    with suppress(OSError):
        os.chown(folder, _NOBODY, _NOBODY)
        os.setgroups([])
        os.setgid(_NOBODY)
        os.setuid(_NOBODY)


def _signal(target: int, number: int) -> bool:
    try:
        os.kill(target, number)
    except OSError:
        return False
    return True


def _tail(log: Path) -> str:
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(log.stat().st_size - _LOG_BYTES, 0))
        return file.read().decode(errors="replace").strip()
    return ""


def main() -> None:
    plan = json.loads(sys.argv[1])
    os.environ.update(plan["env"])
    if _ON_LINUX:
        # A daemon then becomes our child, and not init's.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    sys.exit(Supervisor(plan).run())


if __name__ == "__main__":
    main()
