"""Reads which site a TLS client asks for. Many sites share a CDN's addresses, and that name picks one of them."""

import asyncio
import ssl
from contextlib import suppress

_CHUNK = 2**16
# The kinds of TLS record. A server may pass over others that come before the greeting.
_RECORDS = range(20, 25)


async def read_greeting(early: bytes, client: asyncio.StreamReader) -> tuple[bytes, str | None]:
    """A client's first bytes, and the name in them: None if they are not TLS, and empty if they name nothing."""
    data = early or await client.read(_CHUNK)
    if not data or data[0] not in _RECORDS:
        return data, None
    names: list[str | None] = []
    context, incoming = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO()
    context.sni_callback = lambda _session, name, _context: names.append(name)
    session = context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True)
    incoming.write(data)
    # With no certificate, the handshake fails once the greeting has been read.
    with suppress(ssl.SSLError):
        while _wants_more(session) and len(data) < _CHUNK and (more := await client.read(_CHUNK)):
            incoming.write(more)
            data += more
    return data, "".join(filter(None, names[:1]))


def _wants_more(session: ssl.SSLObject) -> bool:
    try:
        session.do_handshake()
    except ssl.SSLWantReadError:
        return True
    return False
