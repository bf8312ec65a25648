"""The reproductions that an issue of the audit's carries. They are code, so they count only as we filed them."""

import base64
import re
from collections.abc import Mapping
from dataclasses import replace

import msgspec

from orchestrator.core.issues import Draft, Issue, mark, marks
from orchestrator.core.stored.findings import Reproduction
from orchestrator.engine.journal import digest, encode
from orchestrator.forge.protocol import Forge
from orchestrator.forge.text import inert

_KEY = "reproductions:"
# Markdown shows nothing of a link's definition. A released version wrote a sentence in its place.
_LEAD = "[reproductions]: "
_ENCODED = re.compile(r"^> (?:\[reproductions\]|The same, for the program that runs them): ([\w=-]+)\r?$", re.MULTILINE)
# What a forge adds below our text: the footprint, where it has no field for one.
_FOOTPRINT = re.compile(r"\s*(?:## Files\s+(?:- `.*`\s*)*)?")
# GitHub takes 65,536 characters, of which the rest of the issue may take half.
_ROOM_CHARS = 24_000


def with_reproductions(draft: Draft, reproductions: Mapping[str, Reproduction]) -> Draft:
    """The draft with those of these that fit, by finding, and with a key that holds a digest of its whole text."""
    kept: dict[str, Reproduction] = {}
    for finding, reproduction in reproductions.items():
        if len(_section({**kept, finding: reproduction})) <= _ROOM_CHARS:
            kept[finding] = reproduction
    if not kept:
        return draft
    body = f"{draft.body}\n\n{_section(kept)}"
    return replace(draft, body=body, also=(*draft.also, _key(body)))


def reproductions_in(forge: Forge, issue: Issue) -> dict[str, Reproduction]:
    """By finding. None unless we filed the issue, its author is trusted, and nobody has edited its text. Blocking."""
    found = list(_ENCODED.finditer(issue.body))
    if not found or not issue.trusted:
        return {}
    text, below = issue.body[: found[-1].end()], issue.body[found[-1].end() :]
    for key in marks(below):
        below = below.replace(mark(key), "")
    filed = forge.filed(_key(text)).values() if _FOOTPRINT.fullmatch(below) else []
    if not any(ours.number == issue.number for ours in filed):
        return {}
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(found[-1][1]), type=dict[str, Reproduction])
    except (ValueError, msgspec.DecodeError):
        return {}


def _section(reproductions: Mapping[str, Reproduction]) -> str:
    lines = []
    for finding, reproduction in reproductions.items():
        lines += [f"Finding {finding} shows when this command fails and prints: {reproduction.symptom}", ""]
        lines += [*_indented(reproduction.command), ""]
        for file in reproduction.files:
            lines += [f"It adds the file {file.path}:", "", *_indented(file.content), ""]
    lines.append(_LEAD + base64.urlsafe_b64encode(encode(reproductions).encode()).decode())
    quoted = "\n".join(f"> {line}".rstrip() for line in inert("\n".join(lines)).split("\n"))
    return f"### Reproductions\n\n{quoted}"


def _indented(code: str) -> list[str]:
    return [f"    {line}" for line in code.splitlines()]


def _key(text: str) -> str:
    return _KEY + digest(inert(text).replace("\u200b", "").split())[:24]
