"""A conversation in no vendor's form. It is also the checkpoint, so another model can carry it on."""

import json
from contextlib import suppress
from typing import Any

from msgspec import Struct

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
    """The response as its vendor wants it back, with its signed reasoning. Only the same model can read it."""
    results: list[str] = []
    note: str = ""
    typed: bool = False
    """Whether the server was asked to hold the response to the schema."""


class Conversation(Struct):
    speaker: str = ""
    """The API and model that wrote the turns' `native`."""
    digest: str = ""
    """What is left of the turns that were compacted."""
    turns: list[Turn] = []
    taken: int = 0
    """Turns in all, compacted ones too."""
    tokens: int = 0
    """Its size at the last response, by the vendor's count; 0 if unknown."""
    snapshot: str | None = None
    """The files after the last turn that has its results."""

    def hand_to(self, speaker: str) -> None:
        if speaker != self.speaker:
            self.speaker = speaker
            for turn in self.turns:
                turn.native = []

    def next_tokens(self, prompt_chars: int) -> int:
        """About how large the next request is."""
        if self.tokens and self.turns:
            return self.tokens + sum(map(len, self.turns[-1].results)) // CHARS_A_TOKEN
        return (prompt_chars + len(self._told())) // CHARS_A_TOKEN

    def compact(self, room_chars: int) -> bool:
        """Retell the turns in about so many characters, the latest in full. False if that would save nothing.

        It costs no request, and leaves no turn whose signed reasoning would no longer match what came before it.
        """
        if len(self._told()) <= room_chars:
            return False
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
