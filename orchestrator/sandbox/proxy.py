"""An HTTP proxy for one contained command. It passes on what is allowed, and is the witness of what failed.

It never looks inside TLS, but checks the name that the client asks for.
A connection carries one plain request, so no second one can ride along to another host.
"""

import asyncio
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from contextlib import closing, suppress
from typing import Literal
from urllib.parse import urlsplit

import h11

from orchestrator.core.tooling.hosts import LOOPBACK, Endpoint, endpoint_of, is_allowed
from orchestrator.sandbox.greeting import read_greeting
from orchestrator.sandbox.traffic import Traffic
from orchestrator.sandbox.upstream import Upstream, is_exempt, upstreams

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Outcome = Literal["refused", "unreachable", "reached"]

_CHUNK = 2**16
_CONNECT_S = 30
# The server, or the user's proxy, is there but cannot serve anybody now.
_DOWN = (407, 429, 500, 502, 503, 504)
_FOR_ONE_HOP = (b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"upgrade")
# A command that asks for more refused hosts than this is not told about the rest.
_MOST_REFUSALS = 20


class _Failure(Exception):
    """Ends a request with an answer of our own."""

    def __init__(self, status: int, reason: str) -> None:
        headers = [("Connection", "close"), ("Content-Length", "0")]
        self.response = h11.Response(status_code=status, reason=reason, headers=headers)


class _Peer:
    """One end of an HTTP exchange."""

    def __init__(self, streams: Streams, our_role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.reader, self.writer = streams
        self.http = h11.Connection(our_role)

    async def receive(self) -> h11.Event:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.reader.read(_CHUNK))
        if not isinstance(event, h11.Event) or isinstance(event, h11.ConnectionClosed):
            raise ConnectionResetError
        return event

    async def send(self, event: h11.Event) -> None:
        self.writer.write(self.http.send(event) or b"")
        await self.writer.drain()

    async def pass_body(self, to: "_Peer") -> None:
        while isinstance(event := await self.receive(), h11.Data):
            await to.send(event)
        await to.send(h11.EndOfMessage())


class Proxy:
    def __init__(self, allowed: Collection[str] | None) -> None:
        """`allowed` holds patterns of `core.hosts`. None allows every host."""
        self.allowed, self.upstreams = allowed, upstreams()
        self.call_inside: Callable[[int], Awaitable[Streams | None]] | None = None
        """Connects to a port of the command's own loopback, if a server of its own listens there."""
        self._outcomes: dict[Endpoint, Outcome] = {}
        self._asked: Counter[str] = Counter()

    @property
    def traffic(self) -> Traffic:
        def ended(wanted: Outcome) -> tuple[str, ...]:
            return tuple(sorted(str(endpoint) for endpoint, outcome in self._outcomes.items() if outcome == wanted))

        return Traffic(ended("refused"), ended("unreachable"), ended("reached"), dict(self._asked))

    async def serve(self, streams: Streams) -> None:
        """Answer a client that knows us for a proxy."""
        client = _Peer(streams, h11.SERVER)
        with closing(client.writer), suppress(OSError, ValueError, h11.ProtocolError):
            try:
                if isinstance(request := await client.receive(), h11.Request):
                    await self._answer(client, request)
            except _Failure as failure:
                await client.send(failure.response)

    async def forward(self, port: int, streams: Streams) -> None:
        """Pass on a connection that a client made straight to a port of the loopback."""
        endpoint = Endpoint(LOOPBACK, port)
        with closing(streams[1]), suppress(OSError):
            if self._admits(endpoint) and (server := await self._dial(endpoint, None, tunnel=True)):
                await self._splice(endpoint, streams, server)

    async def _answer(self, client: _Peer, request: h11.Request) -> None:
        tunnel, url = request.method == b"CONNECT", request.target.decode()
        if tunnel:
            url = f"https://{url}"
        elif not url.startswith("http://"):
            raise _Failure(400, "Use CONNECT")
        endpoint, via, server = endpoint_of(url), None, None
        if endpoint.host == LOOPBACK and self.call_inside:
            server = await self.call_inside(endpoint.port)
        if not server:
            if not self._admits(endpoint):
                raise _Failure(403, f"Not in [workspace] hosts: {endpoint}")
            via = await self._upstream_for(url, endpoint)
            server = await self._dial(endpoint, via, tunnel=tunnel)
        if not server:
            raise _Failure(502, f"Cannot reach {endpoint}")
        with closing(server[1]):
            if tunnel:
                await client.send(h11.Response(status_code=200, reason="Connection established", headers=[]))
                await self._splice(endpoint, (client.reader, client.writer), server, client.http.trailing_data[0])
            else:
                await self._exchange(endpoint, client, _onward(request, via), _Peer(server, h11.CLIENT))

    def _admits(self, endpoint: Endpoint) -> bool:
        # A way to the user's proxy would be a way to everywhere.
        is_upstream = any(endpoint == upstream.endpoint for upstream in self.upstreams.values())
        if not is_upstream and (self.allowed is None or is_allowed(endpoint, self.allowed)):
            # Until it answers. The client may well give up before we do.
            self._outcomes.setdefault(endpoint, "unreachable")
            self._asked[str(endpoint)] += 1
            return True
        self._refuse(endpoint)
        return False

    def _refuse(self, endpoint: Endpoint) -> None:
        if list(self._outcomes.values()).count("refused") < _MOST_REFUSALS:
            self._outcomes[endpoint] = "refused"

    def _note(self, endpoint: Endpoint, outcome: Outcome) -> None:
        """The command's own servers were never admitted, and are no part of its traffic."""
        if self._outcomes.get(endpoint) in ("unreachable", "reached"):
            self._outcomes[endpoint] = outcome

    async def _upstream_for(self, url: str, endpoint: Endpoint) -> Upstream | None:
        parts = urlsplit(url)
        upstream = self.upstreams.get(parts.scheme)
        if not upstream:
            return None
        exempt = await asyncio.to_thread(is_exempt, parts.hostname or "", endpoint.port)
        return None if exempt else upstream

    async def _dial(self, endpoint: Endpoint, via: Upstream | None, *, tunnel: bool) -> Streams | None:
        try:
            async with asyncio.timeout(_CONNECT_S):
                if not via:
                    return await asyncio.open_connection(*endpoint)
                streams = await via.connect()
                if tunnel:
                    await _open_tunnel(streams, endpoint, via)
                return streams
        except (OSError, EOFError, UnicodeError, asyncio.LimitOverrunError):
            self._note(endpoint, "unreachable")
            return None

    async def _exchange(self, endpoint: Endpoint, client: _Peer, request: h11.Request, server: _Peer) -> None:
        if client.http.they_are_waiting_for_100_continue:
            await client.send(h11.InformationalResponse(status_code=100, headers=[]))
        await server.send(request)
        await client.pass_body(server)
        try:
            while not isinstance(response := await server.receive(), h11.Response):
                pass
        except (OSError, h11.ProtocolError):
            self._note(endpoint, "unreachable")
            raise _Failure(502, f"No answer from {endpoint}") from None
        self._note(endpoint, "unreachable" if response.status_code in _DOWN else "reached")
        headers = _passed_on(response)
        await client.send(h11.Response(status_code=response.status_code, reason=response.reason, headers=headers))
        await server.pass_body(client)

    async def _splice(self, endpoint: Endpoint, client: Streams, server: Streams, early: bytes = b"") -> None:
        sending = asyncio.create_task(self._send(endpoint, early, client[0], server[1]))
        try:
            if first := await server[0].read(_CHUNK):
                self._note(endpoint, "reached")
                client[1].write(first)
                await _pour(server[0], client[1])
        finally:
            sending.cancel()
            server[1].close()

    async def _send(
        self, endpoint: Endpoint, early: bytes, client: asyncio.StreamReader, server: asyncio.StreamWriter
    ) -> None:
        # Clients give no name for an address, and some give none that lacks a dot.
        if self.allowed is not None and re.search(r"\.\d*[a-z]", endpoint.host):
            with suppress(OSError):
                early, name = await read_greeting(early, client)
                if name is not None and not is_allowed(asked := _named(name, endpoint.port), self.allowed):
                    self._refuse(asked)
                    # The host that was asked for in its place is not down.
                    self._note(endpoint, "reached")
                    server.close()
                    return
        server.write(early)
        await _pour(client, server)


def _named(name: str, port: int) -> Endpoint:
    with suppress(ValueError):
        if (endpoint := endpoint_of(f"//{name}:{port}")).host == name.lower().rstrip("."):
            return endpoint
    return Endpoint("unnamed.invalid", port)


def _passed_on(message: h11.Request | h11.Response) -> list[tuple[bytes, bytes]]:
    dropped = set(_FOR_ONE_HOP)
    # With both, the next hop might end the body elsewhere than we do.
    if any(name == b"transfer-encoding" for name, _ in message.headers):
        dropped.add(b"content-length")
    kept = [(name, value) for name, value in message.headers.raw_items() if name.lower() not in dropped]
    return [*kept, (b"Connection", b"close")]


def _onward(request: h11.Request, via: Upstream | None) -> h11.Request:
    """The request for the next hop, which can read no other host from it than we did."""
    parts = urlsplit(request.target.decode())
    host = parts.netloc.rpartition("@")[2]
    target = request.target.decode().removeprefix(f"http://{parts.netloc}")
    if not target.startswith("/"):
        target = f"/{target}"
    headers = [(b"Host", host.encode()), *_passed_on(request)]
    if via:
        return h11.Request(method=request.method, target=f"http://{host}{target}", headers=[*headers, *via.login])
    return h11.Request(method=request.method, target=target, headers=headers)


async def _open_tunnel(streams: Streams, endpoint: Endpoint, via: Upstream) -> None:
    reader, writer = streams
    headers = [(b"Host", str(endpoint).encode()), *via.login]
    try:
        await _Peer(streams, h11.CLIENT).send(h11.Request(method="CONNECT", target=str(endpoint), headers=headers))
        head = await reader.readuntil(b"\r\n\r\n")
        if not head.partition(b" ")[2].startswith(b"2"):
            raise ConnectionRefusedError
    except BaseException:
        writer.close()
        raise


async def _pour(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await source.read(_CHUNK):
            sink.write(data)
            await sink.drain()
        if sink.can_write_eof():
            sink.write_eof()
