"""The HTTP side of the stand-in: the API, git, tokens, faults and hooks."""

import base64
import hashlib
import json
import math
import re
import threading
import time
import traceback
import uuid
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote

import jwt

from tests.support.github import specs
from tests.support.github.changes import Activity
from tests.support.github.faults import BadDay, Fault, limit
from tests.support.github.graph import Graph
from tests.support.github.lfs import serve_lfs
from tests.support.github.records import No
from tests.support.github.rest import Rest


@dataclass
class Request:
    name: str
    """An operation's id (`pulls/merge`), a mutation's name, `query`, `git/push`, `git/fetch` or `git/lfs`."""
    writes: bool
    path: str
    query: dict
    body: dict | None
    viewer: str | None
    at: float
    fault: Fault | None = None
    nodes: int = 0
    points: int = 0
    """Of GraphQL's hourly budget."""
    unchanged: bool = False
    """Whether it was conditional, and got 304."""
    accept: str = ""


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, hub):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.hub, self.url = hub, f"http://127.0.0.1:{self.server_port}"
        self.enterprise = False
        """With this, the API is at /api/v3 and /api/graphql."""
        self.tokens, self.scopes = {}, "repo, workflow"
        self.app_key, self.app_token_s = None, 3600
        self.app_rights = dict.fromkeys(["contents", "issues", "pull_requests", "actions", "workflows"], "write")
        self.denied = {"administration"}
        """What gets a 403: administration, checks, statuses, actions, `actions: write`, rules, collaborators,
        workflows, contents, issues, pull_requests. `plan` has no rulesets."""
        self.may_bypass = set()
        """Ids of rulesets."""
        self.bypass_mode = "always"
        self.points_left = math.inf
        """GitHub gives 5,000 an hour. Most tests poll a thousand times as often as a run does."""
        self.new_token_401s, self.unknown_for = 0, {}
        """How many requests with a new App token get 401, and how many of those each token has left."""
        self.most_issues = 100
        """A query for more issues than this takes too long, and gets 502."""
        self.page_size = 100
        self.hooks = []
        """Each is called with "before" or "after" and the request, around every write. The client waits meanwhile."""
        self.faults = []
        """Each is called with every request, and the first `Fault` that one returns is played."""
        self.requests, self.mistakes = [], []
        self.activity = Activity(hub)
        self.nodes, self.logs, self.computed = {}, {}, set()
        self.uploads = {}
        """By the path of their signed links."""
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def fail(self, name, *faults):
        """Play these faults, in turn, on the next requests of this name."""
        left = list(faults)
        self.faults.append(lambda request: left.pop(0) if left and request.name == name else None)

    def faults_on(self):
        self.faults.append(BadDay())

    def api_requests(self):
        """Those that count against a rate limit."""
        return [request for request in self.requests if not (request.name.startswith("git/") or request.unchanged)]

    def writes(self, name=None):
        return [request for request in self.requests if request.writes and name in (None, request.name)]

    def upload(self, content):
        """Returns the address that goes into a text. As for a private repository, no token can read it."""
        name = uuid.uuid4()
        self.uploads[f"/77/123-{name}.png"] = content
        return f"{self.url}/user-attachments/assets/{name}"

    def rendered(self, text):
        """Only the uploads of a text, with their signed links."""
        shown = [path for path in self.uploads if path[8:-4] in text]
        return "".join(f'<p><img width="640" src="{self.url}{path}?jwt=signed&amp;v=4"></p>' for path in shown)

    def page(self, path):
        return f"{self.url}/{self.hub.repo}/{path}"

    def close(self):
        self.shutdown()
        self.server_close()
        assert not self.mistakes, f"{len(self.mistakes)} mistakes, the first: {self.mistakes[0]}"

    def handle_error(self, request, client_address):
        self.mistakes.append(traceback.format_exc())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):  # Tests kill clients.
            super().handle()

    def do_GET(self):
        server, content = self.server, self._content()
        path, _, query = self.path.partition("?")
        if any(token in self.path for token in list(server.tokens)):
            raise specs.Mistake("a token is in a URL")
        if path in server.logs:
            if "Authorization" in self.headers:
                raise specs.Mistake("a token went to the host of the logs")
            return self._send(200, {}, server.logs[path].encode())
        if path in server.uploads:
            if "Authorization" in self.headers:
                raise specs.Mistake("a token went to the host of the uploads")
            return self._send(200, {}, server.uploads[path]) if query == "jwt=signed&v=4" else self._send(404, {}, b"")
        request = Request("", False, path, dict(parse_qsl(query)), None, self._viewer(), time.monotonic())
        request.accept = self.headers.get("Accept", "")
        serve = self._git(request, query, content) if ".git/" in path else self._api(request, content)
        with server.hub.lock:
            server.requests.append(request)
            fault = request.fault = next(filter(None, (choose(request) for choose in server.faults)), None)
            fault = fault or self._by_itself(request)
        if not request.viewer:
            return self._send(401, {"WWW-Authenticate": 'Basic realm="GitHub"'}, {"message": "Bad credentials"})
        if not fault or fault.stored:
            self._hooks("before", request)
            answer = serve()
            self._hooks("after", request)
        if not fault:
            return self._send(*answer)
        if not fault.status:
            self.close_connection = True
            return None
        said = {"message": fault.message}
        return self._send(fault.status, fault.headers, {"errors": [said]} if fault.status == 200 else said)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def _by_itself(self, request):
        server = self.server
        if request.points > server.points_left:
            return limit("graphql", 3600)
        server.points_left -= request.points
        if request.name == "query" and request.body["query"].count("issueOrPullRequest(") > server.most_issues:
            return Fault(502)
        if request.name == "git/fetch" and "receive-pack" in self.path and "contents" in server.denied:
            return Fault(403, "Write access to repository not granted.")
        for former in server.hub.former_names:
            if f"/repos/{former}/" in f"{request.path}/":
                moved = server.url + self.path.replace(former, server.hub.repo, 1)
                return Fault(307 if request.writes else 301, "Moved Permanently", headers={"Location": moved})
        return None

    def _hooks(self, when, request):
        for hook in list(self.server.hooks) if request.writes else ():
            hook(when, request)

    def _content(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            content = self.rfile.read(size := int(self.headers.get("Content-Length", 0)))
            if len(content) < size:
                raise ConnectionError
            return content
        content = b""
        while size := int(self.rfile.readline() or b"0", 16):
            content += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return content

    def _viewer(self):
        kind, _, secret = self.headers.get("Authorization", "").partition(" ")
        if kind == "Basic":
            secret = base64.b64decode(secret).decode().partition(":")[2]
        if self.path.partition("?")[0].endswith(("/installation", "/access_tokens")):
            with suppress(jwt.InvalidTokenError):
                return self.server.app_key and f"App {jwt.decode(secret, self.server.app_key, ['RS256'])['iss']}"
            return None
        if self.server.unknown_for.get(secret):
            self.server.unknown_for[secret] -= 1
            return None
        return self.server.tokens.get(secret)

    def _git(self, request, query, content):
        server, hub = self.server, self.server.hub
        repo, _, route = request.path.partition(".git")
        if route.startswith("/info/lfs/"):
            request.name, store = "git/lfs", f"{server.url}{repo}.git/info/lfs"
            return lambda: serve_lfs(hub.bare.lfs, store, self.command, route.removeprefix("/info/lfs"), content)
        request.writes = route == "/git-receive-pack"
        request.name = "git/push" if request.writes else "git/fetch"

        def serve():
            if repo[1:] not in (hub.repo, *hub.former_names):
                return 404, {}, b"Repository not found."
            if not request.writes:
                return hub.bare.serve(self.command, route, query, self.headers, content)
            rules = {"PROTECTED": " ".join(rule.branch for rule in hub.protections)}
            rules |= {"NO_WORKFLOWS": "1" * ("workflows" in server.denied)}
            rules |= {"LFS": str(hub.bare.lfs) * hub.uses_own_lfs}
            with hub.lock:
                answer = hub.bare.serve(self.command, route, query, self.headers, content, **rules)
                hub.follow_branches()
            return answer

        return serve

    def _api(self, request, content):
        server, body = self.server, json.loads(content or "null")
        request.body = body
        if request.path == "/api" * server.enterprise + "/graphql":
            mutation = re.match(r"mutation[^{]*\{\s*(\w+)", body["query"])
            request.name, request.writes = mutation[1] if mutation else "query", bool(mutation)
            try:
                request.nodes, request.points = specs.cost(specs.document(body["query"]))
            except specs.TooLarge as error:
                refusal = {"errors": [{"type": "MAX_NODE_LIMIT_EXCEEDED", "message": str(error)}]}
                return lambda: (200, {}, refusal)

            def execute():
                with server.hub.lock:
                    return 200, {}, Graph(server, request.viewer).execute(body["query"], body.get("variables"))

            return execute
        if request.path.startswith("/api/v3/") != server.enterprise:
            raise specs.Mistake(f"the API is not at {request.path}")
        operation, values = specs.route(self.command, request.path.removeprefix("/api/v3"))
        specs.check_request(operation, request.query, body)
        request.name = operation["operationId"]
        request.writes = self.command != "GET" and not request.name.startswith("apps/")
        values = {key: unquote(value) for key, value in values.items()}
        repo = f"{values.pop('owner')}/{values.pop('repo')}" if "repo" in values else server.hub.repo

        def serve():
            rest = Rest(server, request)
            try:
                if repo.lower() != server.hub.repo:
                    raise No(404, "Not Found")
                with server.hub.lock:
                    status, shown = getattr(rest, re.sub("[/-]", "_", request.name))(**values)
            except No as refusal:
                status, shown = refusal.status, {"message": str(refusal)}
            if (self.command, status) == ("GET", 200):
                rest.headers["ETag"] = f'W/"{hashlib.sha256(repr(shown).encode()).hexdigest()}"'
                if self.headers.get("If-None-Match") == rest.headers["ETag"]:
                    request.unchanged = True
                    return 304, {"ETag": rest.headers["ETag"]}, b""
            return status, rest.headers, specs.reply(operation, status, shown)

        return serve

    def _send(self, status, headers, content):
        if not isinstance(content, bytes):
            headers = headers | {"Content-Type": "application/json; charset=utf-8"}
            content = b"" if content is None else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)
