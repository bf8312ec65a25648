"""Serves one page on loopback, made afresh for each request."""

from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from orchestrator.core.errors import OrchestratorError, UsageError


def serve_page(page: Callable[[], str], port: int) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            # Another site can point its own name at loopback, and then read what a browser fetches from it.
            if self.headers.get("Host", "").partition(":")[0] not in ("127.0.0.1", "localhost"):
                return self.send_error(403)
            if self.path != "/":
                return self.send_error(404)
            try:
                body = page().encode(errors="replace")
            except OrchestratorError as error:
                return self.send_error(503, explain=error.message)
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(body)
            return None

        def log_message(self, format: str, *args: object) -> None:
            """A request every two seconds is no news."""

    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    except OSError as error:
        raise UsageError(f"cannot listen on port {port}: {error.strerror}", "Give another --port.") from None
    with server, suppress(KeyboardInterrupt):
        print(f"Serving http://127.0.0.1:{server.server_port}/ until Ctrl-C", flush=True)
        server.serve_forever()
