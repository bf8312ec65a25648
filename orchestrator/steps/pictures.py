"""Chooses and fetches the pictures of one agent call, within the limits. Blocking."""

import base64
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from orchestrator.agents.call import Picture
from orchestrator.core.secrets.redaction import one_line, redact
from orchestrator.core.stored.start import Start
from orchestrator.forge.attachments import NOT_ATTACHED, Attachments, NotFetched
from orchestrator.planning.text.pictures import picture_addresses

# Each costs up to about 1,600 tokens in every call.
MOST_PICTURES = 8
# Anthropic takes 5 MB of base64 a picture, and Gemini 20 MB a request.
MOST_BYTES, MOST_BYTES_TOGETHER = 3_500_000, 10_000_000
# Temporal takes 2 MB a job, the prompt included.
_MOST_BYTES_TO_A_WORKER = 1_000_000
# Those that every vendor takes, by their first bytes.
_TYPES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8",
    "image/webp": rb"RIFF....WEBP",
}
# The pictures of as many leaves as there are lanes, so that a leaf's calls fetch each once.
_KEPT = 4 * MOST_PICTURES


@dataclass(frozen=True)
class Unseen:
    issue: int
    name: str
    why: str

    @property
    def line(self) -> str:
        return f"`{self.name}`: {self.why}"


def texts_in(values: Mapping[str, Any]) -> dict[int, tuple[str, ...]]:
    """What people wrote among a prompt's values, by issue. The leaf's own come first."""
    start = values.get("issue")
    if not isinstance(start, Start):
        return {}
    answers = [asked.answer for asked in values.get("questions", ())]
    later = [*answers, values.get("note"), *values.get("requests", ()), values.get("request")]
    own = [start.body, *(comment.body for comment in start.comments), *filter(None, later)]
    return {values["leaf"]: tuple(own)} | {above.number: (above.text,) for above in reversed(start.above)}


class Album:
    def __init__(
        self, attachments: Attachments, pulls_of: Callable[[int], Iterable[int]] = lambda leaf: (), *, travels: bool
    ) -> None:
        """`travels`: whether the calls go to a worker."""
        self._attachments, self._pulls_of = attachments, pulls_of
        self._most_bytes = _MOST_BYTES_TO_A_WORKER if travels else MOST_BYTES_TOGETHER
        self._addresses = lru_cache(_KEPT)(self._find)
        self._picture = lru_cache(_KEPT)(self._fetch)

    def gather(
        self, texts: Mapping[int, Sequence[str]], blindness: str
    ) -> tuple[tuple[Picture, ...], tuple[Unseen, ...]]:
        """With a `blindness`, the reason why the agent sees no picture, none is fetched."""
        found = [(number, address) for number, own in texts.items() for address in self._addresses(number, tuple(own))]
        pictures, unseen, room = [], [], self._most_bytes
        for number, address in found[:MOST_PICTURES]:
            got = blindness or self._picture(number, address, tuple(texts))
            if isinstance(got, str):
                unseen.append(Unseen(number, _name(address), got))
            elif got.size > room:
                why = f"the pictures would be over {self._most_bytes / 1e6:g} MB together"
                unseen.append(Unseen(number, _name(address), why))
            else:
                pictures.append(got)
                room -= got.size
        if rest := found[MOST_PICTURES:]:
            why = f"agents get only the first {MOST_PICTURES} pictures, which leaves out {len(rest)} from this one on"
            unseen.append(Unseen(rest[0][0], _name(rest[0][1]), why))
        return tuple(pictures), tuple(unseen)

    def _find(self, number: int, texts: tuple[str, ...]) -> list[str]:
        named = dict.fromkeys(address for text in texts for address in picture_addresses(text))
        return [*named, *(self._attachments.unplaced_pictures(number) if number else ())]

    def _places(self, number: int, issues: tuple[int, ...]) -> Iterator[int]:
        """What was said on the umbrellas above a leaf, and on its pull requests, is among its own texts."""
        yield number
        if number and number == issues[0]:
            yield from issues[1:]
            yield from self._pulls_of(number)

    def _fetch(self, number: int, address: str, issues: tuple[int, ...]) -> Picture | str:
        """The picture, or why there is none."""
        why = NOT_ATTACHED
        for place in self._places(number, issues):
            try:
                content = self._attachments.attachment(place, address, MOST_BYTES + 1)
                break
            except NotFetched as error:
                why = str(error) if why == NOT_ATTACHED else why
        else:
            return why
        if len(content) > MOST_BYTES:
            return f"it is over {MOST_BYTES / 1e6:g} MB"
        for media_type, opening in _TYPES.items():
            if re.match(opening, content, re.DOTALL):
                return Picture(_name(address), media_type, base64.b64encode(content).decode())
        return "it is no PNG, JPEG, GIF or WebP"


def _name(address: str) -> str:
    """Without its query, which may hold a signature."""
    return one_line(redact(address.partition("?")[0])).replace("`", "'")[:200]
