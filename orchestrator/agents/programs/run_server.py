"""Lends an agent program our tools over MCP, so that what its model reads and runs has the limits of our own loop.

It listens on loopback for one try, and answers only to a token that the program gets in its environment.
"""

import asyncio
import json
import secrets
import threading
from collections.abc import AsyncIterator, Collection
from concurrent.futures import CancelledError, Future
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from orchestrator.agents.apis.tools import Tool, Toolbox
from orchestrator.agents.backend import Job

NAME = "orchestrator"
TOKEN_VARIABLE = "ORCHESTRATOR_RUN_TICKET"
_WINDOW_TOKENS = 100_000
_SHUTDOWN_POLL_S = 0.05


@dataclass(frozen=True)
class RunServer:
    url: str
    token: str

    def environment(self, env: dict[str, str]) -> dict[str, str]:
        """The program's environment with the token, and with no proxy between it and us."""
        direct = {name: ",".join(filter(None, [env.get(name), "127.0.0.1"])) for name in ("NO_PROXY", "no_proxy")}
        return env | direct | {TOKEN_VARIABLE: self.token}


def _listed(tool: Tool) -> dict[str, Any]:
    hints = {"readOnlyHint": not tool.writes}
    return {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters, "annotations": hints}


@asynccontextmanager
async def run_server(job: Job, lent: Collection[str]) -> AsyncIterator[RunServer | None]:
    """None for a call that may use none of the `lent` tools."""
    toolbox = Toolbox(job.site, read_only=job.call.read_only, window_tokens=_WINDOW_TOKENS)
    toolbox.offered = [tool for tool in toolbox.offered if tool.name in lent]
    if not toolbox.offered:
        yield None
        return
    loop, token = asyncio.get_running_loop(), secrets.token_urlsafe()
    commands: list[Future[str]] = []

    def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
        if method == "initialize":
            about = {"serverInfo": {"name": NAME, "version": "1"}, "capabilities": {"tools": {}}}
            return about | {"protocolVersion": params.get("protocolVersion")}
        if method == "tools/list":
            return {"tools": list(map(_listed, toolbox.offered))}
        if method == "tools/call":
            using = toolbox.use(params["name"], json.dumps(params.get("arguments") or {}))
            command = asyncio.run_coroutine_threadsafe(using, loop)
            commands.append(command)
            return {"content": [{"type": "text", "text": command.result()}]}
        raise LookupError(method)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            if not secrets.compare_digest(self.headers.get("Authorization", "").encode(), f"Bearer {token}".encode()):
                return self._reply(403)
            request = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            if "id" not in request:
                return self._reply(202)
            try:
                body = {"result": answer(request["method"], request.get("params") or {})}
            except (Exception, CancelledError) as error:
                body = {"error": {"code": -32601 if isinstance(error, LookupError) else -32603, "message": str(error)}}
            return self._reply(200, {"jsonrpc": "2.0", "id": request["id"], **body})

        def do_GET(self) -> None:
            self._reply(405)

        def _reply(self, status: int, body: dict[str, Any] | None = None) -> None:
            data = json.dumps(body).encode() if body else b""
            with suppress(OSError):
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

        def log_message(self, format: str, *args: Any) -> None:
            """The program's own events tell what it ran."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[_SHUTDOWN_POLL_S], daemon=True).start()
        try:
            yield RunServer(f"http://127.0.0.1:{server.server_port}/mcp", token)
        finally:
            for command in commands:
                command.cancel()
            await asyncio.to_thread(server.shutdown)
