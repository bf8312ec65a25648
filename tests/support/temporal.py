"""A real Temporal development server on loopback, and workers for a `World`."""

import os
import socket
import subprocess
import sys
import uuid
from pathlib import Path

from orchestrator.engine.temporal.sealing import VARIABLE
from tests.support.environment import CACHE, clean_environment
from tests.support.repos import commit, git, write
from tests.support.world import wait_until

PROGRAM = CACHE / "conda/bin/temporal"
WORKER_KEY = "a-dummy-key-that-the-fleet-shares"
KEY_LINE = f'KEY = "sk-{"x" * 24}"'


def auditable(world, files, seconds):
    """One audit call a file, each taking so long."""
    commit(world.repo, {f"src/{n}.py": f"N = {n}\n{KEY_LINE}\n" for n in range(files)})
    workflow = 'partition_files = 1\nskeptics = ["Doubt."]\n[domains.security]\nfocus = "Look."\n'
    workflow += '[specialists.drift]\nfocus = "Look."\n'
    write(world.repo, {".orchestrator/workflows/audit.toml": workflow})
    world.configure(audit={"exclude": ["*.txt", "*.md"]})
    world.script(role="audit", sleep=seconds)


class Server:
    def __init__(self, folder):
        self.folder, self.env = folder, clean_environment(folder / "home")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.start()

    def start(self):
        options = ["--headless", "--ip", "127.0.0.1", "--port", str(self.port), "--db-filename", self.folder / "db"]
        with (self.folder / "log").open("w") as log:
            argv = [PROGRAM, "server", "start-dev", *options]
            self.process = subprocess.Popen(argv, env=self.env, stdout=log, stderr=log)
        wait_until(lambda: self.process.poll() is not None or f":{self.port}" in (self.folder / "log").read_text())
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Fleet:
    """Turns a world to Temporal. Each worker has a folder and a home of its own, in no repository."""

    def __init__(self, world, server, **engine):
        self.world, self.server, self.workers = world, server, []
        self.remote = world.folder / "remote.git"
        git(world.folder, "init", "--quiet", "--bare", self.remote)
        world.git("remote", "add", "origin", self.remote)
        write(Path((world.env or os.environ)["HOME"]), {".config/orchestrator/worker.key": WORKER_KEY})
        self.engine = {"address": server.address, "task_queue": uuid.uuid4().hex}
        world.configure(engine={"kind": "temporal", "takeover_s": 6} | self.engine | engine)

    def hire(self, count=1, steps=5, env=None, program=("-m", "orchestrator"), sandbox="off"):
        for _ in range(count):
            folder = self.world.folder / f"worker-{len(self.workers)}"
            environment = clean_environment(folder / "home") | {VARIABLE: WORKER_KEY} | (env or {})
            engine = [f'{key} = "{value}"' for key, value in self.engine.items()]
            lines = [f'sandbox = "{sandbox}"', "[engine]", *engine]
            (folder / "orchestrator.toml").write_text("\n".join(lines))
            with (folder / "log").open("w") as log:
                argv = [sys.executable, *program, "worker", "--steps", str(steps)]
                worker = subprocess.Popen(argv, cwd=folder, env=environment, stdout=log, stderr=log)
            worker.log = Path(log.name)
            self.workers.append(worker)
        for worker in self.workers[-count:]:
            wait_until(lambda w=worker: w.poll() is not None or "serves" in w.log.read_text())
            assert worker.poll() is None, worker.log.read_text()

    def refs(self):
        return git(self.remote, "for-each-ref", "--format=%(refname)").split()

    def close(self):
        for worker in self.workers:
            worker.kill()
            worker.wait()
