"""A real Gitea on loopback, with a home of its own, offline and with no update check."""

import socket
import subprocess
from contextlib import contextmanager, suppress

import requests

from tests.support.environment import CACHE, clean_environment
from tests.support.needs import need
from tests.support.world import wait_until

PROGRAM = CACHE / "gitea" / "bin" / "gitea"
ADMIN = "admin-user"
_PASSWORD = "dummy-password-1"
_SETTINGS = """
RUN_MODE = prod
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = 10
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = true
DEFAULT_ACTIONS_URL = self
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
; A channel can note an item as queued after it was taken out. That pull request is then never checked again.
[queue.pr_patch_checker]
TYPE = level
[log]
LEVEL = Warn
"""


class Server:
    def __init__(self, url, database):
        self.url, self.database, self.tokens = url, database, {}

    def call(self, who, verb, path, **body):
        headers = {"Authorization": f"token {self.tokens[who]}"}
        reply = requests.request(verb, f"{self.url}/api/v1{path}", json=body or None, headers=headers, timeout=120)
        assert reply.ok, f"{verb} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def listed(self, path):
        items, page = [], 1
        while some := self.call(ADMIN, "GET", f"{path}{'&' if '?' in path else '?'}page={page}"):
            items, page = items + some, page + 1
        return items

    def add_user(self, name, scopes):
        account = {"username": name, "email": f"{name}@example.invalid", "password": _PASSWORD}
        self.call(ADMIN, "POST", "/admin/users", **account, must_change_password=False)
        self.tokens[name] = self.new_token(name, scopes)

    def new_token(self, name, scopes):
        wanted = {"name": "+".join(scopes), "scopes": scopes}
        reply = requests.post(f"{self.url}/api/v1/users/{name}/tokens", json=wanted, auth=(name, _PASSWORD), timeout=60)
        return reply.json()["sha1"]

    def answers(self):
        with suppress(requests.RequestException):
            return requests.get(f"{self.url}/api/v1/version", timeout=10).ok


@contextmanager
def running_gitea(folder):
    """Its users: `operator` is us, `writer` may push, and `stranger` may not."""
    need(PROGRAM.exists(), "Gitea is not installed: run tests/setup/gitea.sh, which needs micromamba")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "app.ini").write_text(_SETTINGS.format(port=port, folder=folder))
    program = [PROGRAM, "--work-path", folder, "--config", folder / "app.ini"]
    server = Server(f"http://127.0.0.1:{port}", folder / "gitea.db")
    with open(folder / "log", "w") as log:
        options = {"env": clean_environment(folder / "home") | {"USER": "git"}, "stdout": log, "stderr": log}
        account = ["--username", ADMIN, "--password", _PASSWORD, "--email", "admin@example.invalid", "--admin"]
        subprocess.run([*program, "migrate"], check=True, **options)
        subprocess.run([*program, "admin", "user", "create", *account], check=True, **options)
        with subprocess.Popen([*program, "web"], **options) as process:
            try:
                wait_until(lambda: server.answers() or process.poll() is not None)
                assert process.poll() is None, (folder / "log").read_text()
                server.tokens[ADMIN] = server.new_token(ADMIN, ["all"])
                for name in ("operator", "writer", "stranger"):
                    server.add_user(name, ["write:issue", "write:repository", "read:user"])
                yield server
            finally:
                process.kill()
