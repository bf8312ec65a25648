"""Tells source text from generated, vendored and binary files, and decodes it. Pure, and no content makes it raise."""

import io
import re
import tokenize
from collections.abc import Mapping
from typing import Literal

from orchestrator.git.patches import WIDE_ENCODINGS

ScannedKind = Literal["source", "generated", "vendored", "binary", "huge", "link", "submodule", "unreadable"]
"""`source` is any text that people write, prose and data too."""

ATTRIBUTES = ("linguist-generated", "linguist-vendored", "binary")
# About 25,000 lines. A syntax tree takes some hundred times the memory of its source.
MAX_BYTES = 1_000_000
# As much as git reads to call a file binary.
HEAD_BYTES = 8000
# A generator signs at the top, at most below a short licence.
_HEADER_LINES = 10
# Scripts and style sheets that people write average under a fifth of this.
_MINIFIED_LINE_BYTES = 300

_VENDORED = re.compile(r"(?:^|/)(?:_?vendor(?:ed)?|third[_-]?party|node_modules|site-packages|\.venv|\.yarn)/")
_GENERATED = re.compile(
    r"(?:\.lock|-lock\.(?:json|yaml)|(?:^|/)go\.sum|[.-]min\.(?:js|css)|\.(?:js|css)\.map|_pb2(?:_grpc)?\.pyi?|\.pb\.\w+)$"
)
_SIGNED = re.compile(
    rb"\s*(?:#|//|/\*|\*|--|;|<!--)[\s#/*!<-]*"
    rb"(?:@generated\b|(?:Code |This (?:file|code) (?:is|was|has been) )?(?:auto(?:matically)?[ -]?)?generated "
    rb"(?:by|with|from)\b|auto-?generated\b.*do not edit)",
    re.IGNORECASE,
)


def classify(path: str, head: bytes, size: int, attributes: Mapping[str, bool]) -> ScannedKind:
    """The kind of a regular file, from its first bytes. An attribute, set or unset, overrules the guess."""
    head = head[:HEAD_BYTES]
    if attributes.get("binary") or (b"\0" in head and not head.startswith(tuple(WIDE_ENCODINGS))):
        return "binary"
    if attributes.get("linguist-vendored", bool(_VENDORED.search(path))):
        return "vendored"
    if attributes.get("linguist-generated", _looks_generated(path, head)):
        return "generated"
    return "huge" if size > MAX_BYTES else "source"


def _looks_generated(path: str, head: bytes) -> bool:
    if path.endswith((".js", ".css")) and len(head) > _MINIFIED_LINE_BYTES * (head.count(b"\n") + 1):
        return True
    header = head.split(b"\n", _HEADER_LINES)[:_HEADER_LINES]
    return bool(_GENERATED.search(path)) or any(_SIGNED.match(line) for line in header)


def decode(path: str, data: bytes) -> str:
    """The text, with every line ending as a line feed. What fits no declared encoding is read as Latin-1."""
    encoding = next((name for mark, name in WIDE_ENCODINGS.items() if data.startswith(mark)), "utf-8-sig")
    try:
        if encoding == "utf-8-sig" and path.endswith(".py"):
            encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0]
        text = data.decode(encoding)
    except (SyntaxError, LookupError, ValueError):
        text = data.decode("latin-1")
    return text.replace("\r\n", "\n").replace("\r", "\n")
