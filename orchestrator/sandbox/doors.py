"""Joins a command that has no network to our proxy.

Under bubblewrap the proxy listens on the sandbox's own loopback, on sockets that `inside.py` hands out. Nothing else
on this machine can call it there. sandbox-runtime brings a bridge of its own, to a port of this machine.
"""

import asyncio
import socket
from collections.abc import AsyncIterator, Coroutine
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.core.tooling.hosts import LOOPBACK
from orchestrator.sandbox import inside
from orchestrator.sandbox.own_python import command_for, interpreter_paths
from orchestrator.sandbox.proxy import Proxy, Streams

# Above the ports that Linux gives out by itself.
_PROXY_PORT = 61080
# Each holds two descriptors of ours. Further connections wait their turn.
_MOST_CONNECTIONS = 200
_VARIABLES = (
    *("http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"),
    *("PIP_PROXY", "CARGO_HTTP_PROXY", "npm_config_proxy", "npm_config_https_proxy"),
    *("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"),
)
# Java reads no proxy variable, and Maven 3.9 reads these properties only when it is told to.
_JAVA = (
    "-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=${HTTP_PROXY##*:} -Dhttp.nonProxyHosts="
    " -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=${HTTP_PROXY##*:} -Daether.connector.http.useSystemProperties=true"
)
_EXPORTS = (
    f"export {' '.join(f'{name}=$HTTP_PROXY' for name in _VARIABLES)} NO_PROXY= no_proxy= NODE_USE_ENV_PROXY=1"
    f' JAVA_TOOL_OPTIONS="$JAVA_TOOL_OPTIONS {_JAVA}"; '
)


@dataclass(frozen=True)
class Door:
    """What the sandbox needs to run a command behind the proxy."""

    command: str
    readable: tuple[Path, ...] = ()
    pass_fds: tuple[int, ...] = ()
    proxy_port: int | None = None


@asynccontextmanager
async def open_door(proxy: Proxy, command: str, *, bridged: bool) -> AsyncIterator[Door]:
    """`bridged` is for sandbox-runtime, which sets `HTTP_PROXY` itself."""
    with ExitStack() as sockets:
        porter = _Porter(proxy, sockets)
        try:
            if bridged:
                listener = sockets.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1024))
                porter.start(porter.accept(listener, None))
                yield Door(_EXPORTS + command, proxy_port=listener.getsockname()[1])
            else:
                ours, theirs = map(sockets.enter_context, socket.socketpair())
                porter.start(porter.take_over(ours))
                yield _door_through(theirs, _loopback_ports(proxy), command)
        finally:
            await porter.stop()


def _door_through(channel: socket.socket, ports: set[int], command: str) -> Door:
    listed = ",".join(map(str, {_PROXY_PORT, *ports}))
    script = f"export HTTP_PROXY=http://127.0.0.1:{_PROXY_PORT}; {_EXPORTS}{command}"
    return Door(command_for(inside, str(channel.fileno()), listed, script), interpreter_paths(), (channel.fileno(),))


def _loopback_ports(proxy: Proxy) -> set[int]:
    """Go, Java and database clients call the loopback directly. So the proxy also waits where this machine listens."""
    allowed = (pattern.rpartition(":") for pattern in proxy.allowed or ())
    ports = {int(port) for host, _, port in allowed if host == LOOPBACK}
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(OSError):
            rows = (line.split() for line in Path(table).read_text().splitlines())
            ports |= {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == "0A"}
    return ports


class _Porter:
    """Takes connections to the proxy, until it is stopped."""

    def __init__(self, proxy: Proxy, sockets: ExitStack) -> None:
        self._proxy, self._sockets = proxy, sockets
        self._tasks: set[asyncio.Task[None]] = set()
        self._room, self._asking = asyncio.Semaphore(_MOST_CONNECTIONS), asyncio.Lock()
        self._ports: set[int] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def take_over(self, channel: socket.socket) -> None:
        channel.setblocking(False)
        listeners = {}
        while listener := await _handed(channel):
            listeners[listener.getsockname()[1]] = self._sockets.enter_context(listener)
        self._ports = set(listeners)
        self._proxy.call_inside = lambda port: self._call_inside(channel, port)
        for port, listener in listeners.items():
            self.start(self.accept(listener, None if port == _PROXY_PORT else port))

    async def accept(self, listener: socket.socket, forwarded_port: int | None) -> None:
        listener.setblocking(False)
        while True:
            connection, _ = await asyncio.get_running_loop().sock_accept(listener)
            streams = await asyncio.open_connection(sock=connection)
            await self._room.acquire()
            self.start(self._serve(streams, forwarded_port))

    async def _serve(self, streams: Streams, forwarded_port: int | None) -> None:
        try:
            if forwarded_port:
                await self._proxy.forward(forwarded_port, streams)
            else:
                await self._proxy.serve(streams)
        finally:
            self._room.release()

    async def _call_inside(self, channel: socket.socket, port: int) -> Streams | None:
        if port in self._ports:
            return None
        async with self._asking:
            channel.send(b"?")
            fresh = await _handed(channel)
        if not fresh:
            return None
        try:
            fresh.setblocking(False)
            await asyncio.get_running_loop().sock_connect(fresh, ("127.0.0.1", port))
        except OSError:
            fresh.close()
            return None
        return await asyncio.open_connection(sock=fresh)


async def _handed(channel: socket.socket) -> socket.socket | None:
    """The next socket from inside. None for a message that has none."""
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(channel)
    _, descriptors, _, _ = socket.recv_fds(channel, 1, 1)
    if not descriptors:
        return None
    return socket.socket(fileno=descriptors[0])
