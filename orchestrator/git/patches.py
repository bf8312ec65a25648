"""A change as reviewers read it. Only content decides what is binary, so no attribute or stray byte hides code.

Git's own diff comes first. Each file that it calls binary is then judged by its start, and never held whole if it is.
"""

import codecs
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from orchestrator.git.blobs import BlobReader, blob_reader

BINARY = "\nBinary files differ\n"
"""How the patch of a file ends if its content is not shown."""

# Git calls a larger file binary without loading it.
GIT_OPTIONS = ("-c", "core.bigFileThreshold=1m")
_HEAD_BYTES = 2**16
_GIT_SAYS_BINARY = re.compile(rb"\nBinary files [^\n]* differ\n\Z")
# The mark of UTF-32 starts with that of UTF-16, so it comes first.
WIDE_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}

RunGit = Callable[[tuple[str, ...], bytes | None], bytes]


def is_binary(content: bytes) -> bool:
    text = content[:_HEAD_BYTES].decode(errors="replace")
    # Source in a legacy encoding has some undecodable bytes. Compressed data has about half.
    return "\0" in text and text.count("\0") + text.count("\ufffd") > max(1, len(text) // 10)


def readable(output: bytes, root: Path, run: RunGit) -> dict[str, str]:
    """Each path's patch, from the output of `diff-tree -z --raw --patch`."""
    listing, _, body = output.partition(b"\0\0")
    fields = listing.split(b"\0")
    pieces = iter(re.split(rb"(?:^|(?<=\n))(?=diff --git )", body)[1:])
    patches: dict[str, bytes] = {}
    withheld: dict[str, list[str]] = {}
    for status, name in zip(fields[::2], fields[1::2], strict=False):
        path = os.fsdecode(name)
        # A file that becomes a link has two patches.
        own = [next(pieces) for _ in range(2 if status.endswith(b"T") else 1)]
        patches[path] = b"".join(own)
        if any(map(_GIT_SAYS_BINARY.search, own)):
            patches[path] = re.split(rb"\n(?:--- |Binary files )", own[0])[0]
            withheld[path] = status.decode().split()[2:4]
    if withheld:
        with blob_reader(root) as reader:
            for path, (old, new) in withheld.items():
                patches[path] += _hunks(reader, run, old, new)
    return {path: patch.decode(errors="replace").replace("\0", "␀") for path, patch in patches.items()}


def count_lines(patches: Iterable[str]) -> tuple[int, int]:
    """Added and removed. A file that becomes a link has two patches, each with a heading."""
    parts = (part for patch in patches for part in patch.split("\ndiff --git "))
    bodies = [part.partition("\n@@")[2] for part in parts]
    return sum(body.count("\n+") for body in bodies), sum(body.count("\n-") for body in bodies)


def _hunks(reader: BlobReader, run: RunGit, old: str, new: str) -> bytes:
    is_deleted = not new.strip("0")
    (before, was), (after, now) = _as_text(reader, old), _as_text(reader, new)
    if after is None or (is_deleted and before is None):
        return BINARY.encode()
    sides = [run(("hash-object", "-w", "--stdin"), text or b"").decode().strip() for text in (before, after)]
    patch = run(("diff", "--text", "--no-color", "--no-ext-diff", "--no-textconv", *sides), None)
    _, start, hunks = patch.partition(b"\n@@")
    note = f"\nencoding: {was} before, {now} after" if {was, now} - {"plain", "absent"} else ""
    return note.encode() + (start + hunks or b"\n")


def _as_text(reader: BlobReader, blob: str) -> tuple[bytes | None, str]:
    """A blob's content in a form that git can compare, or None if it is binary; and a word for what it is."""
    if not blob.strip("0"):
        return b"", "absent"
    head = reader.read(blob, _HEAD_BYTES)
    if head is not None and not is_binary(head):
        return reader.read(blob), "plain"
    for mark, encoding in WIDE_ENCODINGS.items():
        if head and head.startswith(mark):
            try:
                return (reader.read(blob) or b"").decode(encoding).encode(), encoding
            except UnicodeError:
                break
    return None, "binary"
