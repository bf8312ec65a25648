"""A conversation in no vendor's form. It is also the checkpoint, so another model can carry it on."""

import hashlib
import json
from contextlib import suppress
from typing import Any

from msgspec import Struct, to_builtins

# Code runs to three or four characters a token. The lower figure errs towards compacting early.
CHARS_A_TOKEN = 3
# Enough of an old call or result to recognise it.
_GIST_CHARS = 200


class ToolCall(Struct):
    id: str
    name: str
    arguments: str
    """JSON, if the model got it right."""

    def given(self) -> dict[str, Any]:
        """The arguments as an object; an empty one if they are none."""
        with suppress(ValueError):
            if isinstance(given := json.loads(self.arguments), dict):
                return given
        return {}


class Turn(Struct):
    """One response, and what we answered."""

    text: str = ""
    calls: list[ToolCall] = []
    native: list[dict[str, Any]] = []
    """The response as its vendor wants it back, with its signed reasoning. It is bound to all that came before."""
    results: list[str] = []
    note: str = ""
    typed: bool = False
    """Whether the server was asked to hold the response to the schema."""


class Conversation(Struct):
    seal: str = ""
    """A hash of all that the turns' `native` is bound to."""
    digest: str = ""
    """What is left of the turns that were compacted."""
    turns: list[Turn] = []
    taken: int = 0
    """Turns in all, compacted ones too."""
    tokens: int = 0
    """Its size at the last response, by the vendor's count; 0 if unknown."""
    snapshot: str | None = None
    """The files after the last turn that has its results."""

    @property
    def has_reasoning(self) -> bool:
        return any(turn.native for turn in self.turns)

    def fingerprint(self, opening: object) -> str:
        """Of the opening and the turns up to the last response. What we answered to that binds nothing yet."""
        last = [(turn.text, turn.calls, turn.native) for turn in self.turns[-1:]]
        bound = json.dumps(to_builtins([opening, self.turns[:-1], last]), sort_keys=True)
        return hashlib.sha256(bound.encode()).hexdigest()

    def drop_reasoning(self) -> None:
        for turn in self.turns:
            turn.native = []
        self.tokens = 0

    def retell(self) -> None:
        """Put the turns into the digest in full, so that none is sent as a turn."""
        self.digest, self.turns, self.tokens = self._told(), [], 0

    def next_tokens(self, prompt_chars: int) -> int:
        """About how large the next request is."""
        if self.tokens and self.turns:
            return self.tokens + sum(map(len, self.turns[-1].results)) // CHARS_A_TOKEN
        native_chars = sum(len(json.dumps(turn.native)) for turn in self.turns if turn.native)
        return (prompt_chars + len(self._told()) + native_chars) // CHARS_A_TOKEN

    def compact(self, room_chars: int) -> bool:
        """Retell the turns in about so many characters, the latest in full. False if that would save nothing.

        It costs no request, and leaves no turn whose signed reasoning would no longer match what came before it.
        """
        if len(self._told()) <= room_chars:
            if not self.has_reasoning:
                return False
            self.retell()  # Reasoning fills the window though it may have no visible text.
            return True
        parts, left = [], room_chars // 2
        for turn in reversed(self.turns):
            whole = _retold(turn, None)
            left -= len(whole)
            parts.append(whole if left >= 0 else _retold(turn, _GIST_CHARS))
        digest = self.digest + "".join(reversed(parts))
        self.digest, self.turns, self.tokens = digest[max(len(digest) - room_chars, 0) :], [], 0
        return True

    def _told(self) -> str:
        return self.digest + "".join(_retold(turn, None) for turn in self.turns)


def _retold(turn: Turn, keep_chars: int | None) -> str:
    def gist(text: str) -> str:
        return text if keep_chars is None or len(text) <= keep_chars else f"{text[:keep_chars]} […]"

    lines = [f"You said: {turn.text}"] if turn.text else []
    for call, result in zip(turn.calls, turn.results, strict=False):
        lines += [f"You called {call.name} {gist(call.arguments)}", f"It gave: {gist(result)}"]
    if turn.note:
        lines.append(f"You were told: {turn.note}")
    return "\n".join(lines) + "\n\n"
