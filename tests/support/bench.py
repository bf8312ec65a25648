"""A repository with its worktrees, and a server that counts who reaches it."""

import asyncio
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import msgspec

from orchestrator.core.settings import Project, Settings
from orchestrator.gates.running import run_gates
from orchestrator.git.repository import Git
from orchestrator.workspace.worktrees import Worktrees
from tests.support.repos import commit, git, make_repo


class Bench:
    """A repository, and the ways in which the steps use its worktrees."""

    def __init__(self, folder):
        self.root = make_repo(folder / "repo", {"a.txt": "a\n", "src/b.txt": "b\n", ".gitignore": "*.log\ndeps/\n"})
        self.state = folder / "state"
        self.configure()

    def configure(self, sandbox="off", **settings):
        settings = msgspec.convert({"sandbox": sandbox, **settings}, Settings)
        self.project = Project(self.root, settings, self.root / "orchestrator.toml", self.state)
        self.git = Git(self.root)
        self.pool = Worktrees(self.project, self.git)

    @property
    def head(self):
        return git(self.root, "rev-parse", "HEAD")

    def commit(self, files):
        return commit(self.root, files)

    def run(self, command, use="edit", timeout_s=30):
        async def borrow():
            async with self.pool.borrow(self.head, use) as worktree:
                self.path = worktree.path
                return await worktree.run(command, timeout_s), await worktree.capture()

        done, self.tree = asyncio.run(borrow())
        return done

    def edit(self, command):
        """The paths that a command's work changes in the captured tree."""
        done = self.run(command)
        assert done.ok, done.stdout
        return self.git.changed(self.head, self.tree)

    def edits(self, command, *named):
        """What is committed, left out and refused after a command, for a leaf with this footprint."""

        async def borrow():
            async with self.pool.borrow(self.head, "edit") as worktree:
                done = await worktree.run(command, 30)
                assert done.ok, done.stdout
                return await worktree.edits(named)

        return asyncio.run(borrow())

    def advice(self, command):
        async def borrow():
            async with self.pool.borrow(self.head, "gates") as worktree:
                return worktree.explain(command, await worktree.run(command, 30))[1]

        return asyncio.run(borrow())

    def gates(self, contained=True, **commands):
        return asyncio.run(run_gates(self.pool, self.head, commands, contained=contained))


@contextmanager
def counting_server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.hits += 1
            self.send_response(200)
            self.end_headers()

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.hits = 0
        url = f"http://127.0.0.1:{httpd.server_port}"
        httpd.fetch = f"python -Sc 'import urllib.request as r; r.urlopen(\"{url}\")'"
        Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()
