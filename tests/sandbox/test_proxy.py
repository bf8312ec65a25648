"""The proxy alone, with servers on loopback."""

import asyncio
import base64
import ssl
from contextlib import contextmanager, suppress
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer
from threading import Thread

import pytest

from orchestrator.core.errors import SetupFault
from orchestrator.core.tooling.hosts import Endpoint, is_allowed, patterns_of
from orchestrator.sandbox.doors import open_door
from orchestrator.sandbox.proxy import Proxy
from tests.support.repos import write


@contextmanager
def answering(status=200):
    """Keeps the head of each request, and takes more on the same connection. As a proxy, it answers for the host."""

    class Handler(StreamRequestHandler):
        def handle(self):
            head = ""
            for line in self.rfile:
                head += line.decode()
                if line == b"\r\n":
                    listener.heads.append(head)
                    length = "" if head.startswith("CONNECT") else "Content-Length: 0\r\n"
                    self.wfile.write(f"HTTP/1.1 {status} X\r\n{length}\r\n".encode())
                    head = ""

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as listener:
        listener.heads, listener.daemon_threads = [], True
        listener.address = f"localhost:{listener.server_address[1]}"
        Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        yield listener
        listener.shutdown()


def ask(allowed, request):
    """The proxy's whole answer, and its account."""

    async def talk():
        async with open_door(proxy, "", bridged=True) as door:
            reader, writer = await asyncio.open_connection("127.0.0.1", door.proxy_port)
            writer.write(request.encode())
            writer.write_eof()
            answer = await reader.read()
            writer.close()
        return answer.decode()

    proxy = Proxy(allowed)
    return asyncio.run(talk()), proxy.traffic


def get(address, host="any"):
    return f"GET http://{address}/a?b HTTP/1.1\r\nHost: {host}\r\n\r\n"


def connect(address):
    return f"CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n\r\nGET / HTTP/1.1\r\n\r\n"


@pytest.mark.parametrize("form", [get, connect])
def test_only_an_allowed_port_hears_anything(form):
    with answering() as server, answering() as other:
        assert ask({server.address}, form(server.address))[1].reached == (server.address,)
        answer, traffic = ask({server.address}, form(other.address))
    assert answer.startswith("HTTP/1.1 403")
    assert traffic.refused == (other.address,)
    assert (len(server.heads), other.heads) == (1, [])


@pytest.mark.parametrize(("status", "is_down"), [(503, True), (429, True), (404, False)])
def test_a_server_that_says_it_is_down_counts_as_unreachable(status, is_down):
    with answering(status) as server:
        answer, traffic = ask(None, get(server.address))
    assert answer.startswith(f"HTTP/1.1 {status}")
    assert bool(traffic.unreachable) == is_down


@pytest.mark.parametrize("form", [get, connect])
@pytest.mark.parametrize("source", ["variable", "file"])
def test_the_users_proxy_gets_the_request_and_the_login(monkeypatch, form, source):
    with answering() as theirs, answering() as server:
        url = f"http://me:p%40ss@{theirs.address}"
        if source == "variable":
            monkeypatch.setenv("http_proxy", url)
            monkeypatch.setenv("HTTPS_PROXY", url)
        else:
            write(Path.home(), {".npmrc": f"fund=false\r\nhttps-proxy={url}\r\n"})
        monkeypatch.setenv("no_proxy", "example.com")
        assert ask({server.address}, form(server.address))[1].reached == (server.address,)
    assert server.address in theirs.heads[0].split("\r\n")[0]
    assert base64.b64encode(b"me:p@ss").decode() in theirs.heads[0]
    assert server.heads == []


def test_no_proxy_is_obeyed(monkeypatch):
    with answering() as theirs, answering() as server:
        monkeypatch.setenv("http_proxy", theirs.address)
        monkeypatch.setenv("no_proxy", "127.0.0.0/8")
        ask(None, get(server.address.replace("localhost", "127.0.0.1")))
    assert (len(server.heads), theirs.heads) == (1, [])


def test_the_users_proxy_is_no_way_to_another_host(monkeypatch):
    with answering() as theirs, answering() as server, answering() as other:
        monkeypatch.setenv("http_proxy", theirs.address)
        monkeypatch.setenv("no_proxy", "example.com")
        ask({server.address}, get(server.address, host=other.address) + get(other.address))
        assert ask(None, connect(theirs.address))[1].refused == (theirs.address,)
    [head] = theirs.heads
    assert other.address not in head


def test_a_socks_proxy_is_refused_and_not_gone_round(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://me:secret@127.0.0.1:1080")
    with pytest.raises(SetupFault, match="`ALL_PROXY` names no HTTP proxy"):
        Proxy(None)


@pytest.mark.parametrize(
    ("entry", "host", "port", "allowed"),
    [
        ("Files.Example.com", "files.example.com", 443, True),
        ("files.example.com", "files.example.com", 22, False),
        ("example.com", "files.example.com", 443, False),
        ("*.example.com", "a.b.example.com", 80, True),
        ("*.example.com", "badexample.com", 80, False),
        ("127.0.0.1:8080", "localhost", 8080, True),
        ("127.0.0.1:8080", "localhost", 80, False),
    ],
)
def test_what_an_entry_of_hosts_allows(entry, host, port, allowed):
    assert is_allowed(Endpoint(host, port), patterns_of(entry)) == allowed


@pytest.mark.parametrize("entry", ["", "*", "https://example.com", "example.com/simple", "example.com:http"])
def test_an_entry_that_is_no_host_is_refused(entry):
    with pytest.raises(ValueError, match="is not like"):
        patterns_of(entry)


def greeting(name):
    context, said = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.check_hostname = False
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), said, server_hostname=name).do_handshake()
    return said.read()


@pytest.mark.parametrize("cut", [0, 20])
@pytest.mark.parametrize(
    ("name", "refused"),
    [("Registry.example", ()), ("other.example", ("other.example:443",)), (None, ("unnamed.invalid:443",))],
)
def test_an_allowed_host_is_no_way_to_another_site_at_its_address(monkeypatch, name, refused, cut):
    hello, heard = greeting(name), []

    async def users_proxy(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        heard.append(await reader.read())
        writer.close()
        ended.set()

    async def talk():
        async with await asyncio.start_server(users_proxy, "127.0.0.1", 0) as upstream:
            monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{upstream.sockets[0].getsockname()[1]}")
            proxy = Proxy({"registry.example:443"})
            async with open_door(proxy, "", bridged=True) as door:
                reader, writer = await asyncio.open_connection("127.0.0.1", door.proxy_port)
                writer.write(b"CONNECT registry.example:443 HTTP/1.1\r\nHost: any\r\n\r\n" + hello[:cut])
                await reader.readuntil(b"\r\n\r\n")
                writer.write(hello[cut:])
                writer.write_eof()
                await ended.wait()
                writer.close()
        return proxy.traffic

    ended = asyncio.Event()
    assert asyncio.run(talk()).refused == refused
    assert heard == [b"" if refused else hello]
