"""The HTTP side of the scripted model server."""

import json
import threading
import traceback
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support.models import wires
from tests.support.models.cache import Cache
from tests.support.models.request import OUTPUT_TOKENS, Request
from tests.support.models.script import BAD_KEY, NO_MODEL, Fault

_WIRES = {"/v1/messages": "messages", "/v1/responses": "responses", "/v1/chat/completions": "chat"}


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, script=None, key=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.key = script, key
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.as_proxy = {"HTTPS_PROXY": self.url, "NO_PROXY": "127.0.0.1"}
        """With this environment, a client that reaches for a vendor fails the test."""
        self.requests, self.mistakes = [], []
        self.logins = []
        """The authorization of every POST, whether or not it was taken."""
        self.cache, self.lock, self.closing = Cache(), threading.Lock(), threading.Event()
        self.waiting = self.most_at_once = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
        assert not self.mistakes, "\n".join(self.mistakes)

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

    def do_CONNECT(self):
        """As a client's proxy, it lets nothing through."""
        self.server.mistakes.append(f"a client reached for {self.path}")
        self._refuse(NO_MODEL)

    def do_GET(self):
        if not self.path.startswith("/v1/models/"):
            self._refuse(NO_MODEL)
        elif self._has_key():
            model = self.path.rpartition("/")[2]
            self._json(200, {"id": model, "object": "model", "max_tokens": OUTPUT_TOKENS.get(model, 128_000)})

    def do_POST(self):
        server, path = self.server, urlsplit(self.path).path  # A proxy is sent the whole address.
        server.logins.append(self.headers["authorization"] or "")
        length = int(self.headers["content-length"])
        if len(sent := self.rfile.read(length)) < length or not self._has_key():
            return None
        if path not in _WIRES:
            return self._refuse(NO_MODEL)
        request = Request(_WIRES[path], json.loads(sent), {k.lower(): v for k, v in self.headers.items()})
        server.requests.append(request)
        if mistake := request.mistake():
            server.mistakes.append(mistake)
            return self._refuse(Fault(400, "invalid_request_error", mistake))
        with server.lock:
            bill, entries = server.cache.look_up(request)
        request.tokens = bill.prompt
        reply = server.script(request)
        if isinstance(reply, Fault):
            return self._refuse(reply)
        self._think(reply.delay_s)
        with server.lock:
            request.bill = bill
            server.cache.keep(entries)
        if not request.body.get("stream"):  # As Claude Code asks once a stream has broken.
            return self._refuse(Fault(500, "api_error", "This server only streams."))
        return self._stream(request, reply)

    def _has_key(self):
        given = self.headers["x-api-key"] or (self.headers["authorization"] or "").removeprefix("Bearer ")
        if self.server.key not in (None, given):
            self._refuse(BAD_KEY)
        return self.server.key in (None, given)

    def _think(self, seconds):
        server = self.server
        with server.lock:
            server.waiting += 1
            server.most_at_once = max(server.most_at_once, server.waiting)
        server.closing.wait(seconds)
        with server.lock:
            server.waiting -= 1

    def _stream(self, request, reply):
        first, rest, overload = getattr(wires, request.wire)(request, reply)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for event in first + {"": rest, "overloaded": [overload]}.get(reply.breaks, []):
            name = f"event: {event['type']}\n" if request.wire != "chat" else ""
            self._chunk(f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())
        if reply.breaks == "stalls":
            self.server.closing.wait()
        self.close_connection = reply.breaks in ("drops", "stalls")
        if not self.close_connection:
            self._chunk(b"")

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _refuse(self, fault):
        error = {"type": fault.type, "message": fault.message}
        body = (
            {"type": "error", "error": error} if "/messages" in self.path else {"error": error | {"code": fault.type}}
        )
        self._json(fault.status, body, fault.headers)

    def _json(self, status, body, headers=None):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"content-type": "application/json", "content-length": len(data), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)
