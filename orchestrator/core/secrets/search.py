"""Finds known values in bytes, as they are or in a common encoding. Pure. Its time grows with the data alone."""

import base64
import html
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from urllib.parse import quote, quote_plus

SHORTEST = 8
"""Shorter values, such as "true" or "1", are ordinary words."""
BLANK = b"[redacted]"
# Any SHORTEST bytes hold a whole probe that starts at a multiple of the stride.
_STRIDE = 4
_PROBE = SHORTEST - _STRIDE + 1
# `base64` and `xxd -p` break their lines, and a string literal may then escape the breaks.
_BREAK = rb"(?:\s|\\[rn])+"
_WRAPPED = re.compile(rb"(?<![\w+/-])(?:[\w+/-]{40,}+" + _BREAK + rb")++[\w+/-]*+")


@dataclass(frozen=True)
class Secret:
    value: bytes = field(repr=False)
    source: str
    """Where it is from, in words that may be shown."""


class SecretSearch:
    def __init__(self, secrets: Iterable[Secret]) -> None:
        self._by_probe: dict[bytes, list[tuple[int, bytes, Secret]]] = defaultdict(list)
        self.longest = 0
        for secret in secrets:
            for form in _forms(secret.value):
                self.longest = max(self.longest, len(form))
                for offset in range(_STRIDE):
                    self._by_probe[form[offset : offset + _PROBE]].append((offset, form, secret))

    def found_in(self, data: bytes) -> set[Secret]:
        return {secret for _, _, secret in self._places(data)}

    def blanked(self, data: bytes) -> bytes:
        pieces, done = [], 0
        for start, end in sorted((start, end) for start, end, _ in self._places(data)):
            if start >= done:
                pieces += [data[done:start], BLANK]
            done = max(done, end)
        return b"".join([*pieces, data[done:]])

    def _places(self, data: bytes) -> Iterator[tuple[int, int, Secret]]:
        if not self._by_probe:
            return
        yield from self._unbroken(data)
        for block in _WRAPPED.finditer(data):
            joined = re.sub(_BREAK, b"", block[0])
            whole = {secret for _, _, secret in self._unbroken(block[0])}
            for secret in {secret for _, _, secret in self._unbroken(joined)} - whole:
                yield block.start(), block.end(), secret

    def _unbroken(self, data: bytes) -> Iterator[tuple[int, int, Secret]]:
        for place in range(0, len(data), _STRIDE):
            for offset, form, secret in self._by_probe.get(data[place : place + _PROBE], ()):
                start = place - offset
                if start >= 0 and data.startswith(form, start):
                    yield start, start + len(form), secret


def _forms(value: bytes) -> set[bytes]:
    if len(value) < SHORTEST:
        return set()
    text = os.fsdecode(value)
    escaped = json.dumps(text)[1:-1]
    texts = [escaped, escaped.replace("/", "\\/"), html.escape(text), html.escape(text, quote=False)]
    texts += [quote(value), quote(value, safe=""), quote_plus(value), value.hex(), value.hex().upper()]
    # Without its last byte, this is also a part of the value in the other byte order.
    forms = {value, value[::-1], text.encode("utf-16-le", "surrogatepass")[:-1], *map(os.fsencode, texts)}
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        # Inside longer data a value starts at one of three places. These characters depend on it alone.
        for lead, first in ((0, 0), (1, 2), (2, 3)):
            forms.add(encode(bytes(lead) + value)[first : (lead + len(value)) * 4 // 3])
    return forms
