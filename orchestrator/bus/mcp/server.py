"""The bus over MCP: JSON-RPC on standard input and output, one message a line.

The `mcp` package's server cannot answer as Gaia's does. It refuses a call before `initialize`, is silent on bad
JSON, negotiates the protocol version and rejects a lone surrogate, which is legal in a message.
"""

import json
from collections.abc import Iterable
from typing import BinaryIO

from orchestrator.bus import js
from orchestrator.bus.js import Json
from orchestrator.bus.mcp.tools import INSTRUCTIONS, TOOLS
from orchestrator.bus.store import Bus
from orchestrator.bus.verbs import VERBS

_HANDSHAKE = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"tools": {"listChanged": False}},
    "serverInfo": {"name": "gaia-interagent-bus", "version": "1.0.0"},
    "instructions": INSTRUCTIONS,
}
# The `mcp` package and Codex cannot parse a reply that holds a lone surrogate, and the state view makes one whenever
# it cuts a text through an emoji. They get U+FFFD in `structuredContent`; the text form stays exact for everyone.
_STRICT_CLIENTS = ("mcp", "codex-mcp-client")


class Server:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._strict = False

    def run(self, lines: Iterable[bytes], out: BinaryIO) -> None:
        """Answer until the input ends."""
        for line in lines:
            if (text := js.trim(line.decode(errors="replace"))) and (reply := self._answer(text)):
                out.write(f"{js.harmless(reply)}\n".encode())
                out.flush()

    def _answer(self, text: str) -> Json | None:
        try:
            request = js.parse(text)
        except ValueError:
            return _error(None, -32700, "the line is not JSON")
        if not isinstance(request, dict):
            return _error(None, -32600, "a request is one JSON object")
        if (request_id := request.get("id")) is None:
            return None
        if isinstance(request_id, list | dict):
            return _error(None, -32600, "an id is a string or a number")
        params = _object(request.get("params"))
        result: Json
        match method := request.get("method"):
            case "initialize":
                self._strict = _object(params.get("clientInfo")).get("name") in _STRICT_CLIENTS
                result = _HANDSHAKE
            case "ping":
                result = {}
            case "tools/list":
                result = {"tools": TOOLS}
            case "tools/call":
                result = self._call(params.get("name", "undefined"), _object(params.get("arguments")))
            case _:
                return _error(request_id, -32601, f"unknown method: {js.string(method)}")
        return {"jsonrpc": "2.0", "id": request_id, "result": result}

    def _call(self, name: object, arguments: Json) -> Json:
        known = isinstance(name, str) and name in VERBS
        payload = self._bus.call(str(name), arguments) if known else {"error": f"unknown tool: {js.string(name)}"}
        text = js.stringify(payload, indent=2)
        if self._strict:
            payload = json.loads(js.well_formed(json.dumps(payload, ensure_ascii=False)))
        return {
            "content": [{"type": "text", "text": text}],
            "structuredContent": payload,
            "isError": not payload.get("ok"),
        }


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _error(request_id: object, code: int, message: str) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}
