"""One response of Chat Completions, put together from its chunks, with the reasoning that its server wants back."""

import json
import uuid
from collections import defaultdict
from typing import Any

from orchestrator.agents.apis.api import Truncated
from orchestrator.agents.apis.conversation import ToolCall, Turn
from orchestrator.agents.failures import Failure, Kind

# DeepSeek's and litellm's name, and vLLM's.
_REASONING_TEXTS = ("reasoning_content", "reasoning")
# Gemini signs each tool call: directly, and through litellm.
_CALL_SIGNATURES = ("extra_content", "provider_specific_fields")


class Heard:
    def __init__(self) -> None:
        self.usage: Any = None
        self.tier: str | None = None
        self._text = self._refusal = ""
        self._finish: str | None = None
        self._calls: list[ToolCall] = []
        self._by_index: dict[int | None, ToolCall] = {}
        self._reasoning: dict[str, Any] = {}
        self._signatures: dict[str, dict[str, Any]] = defaultdict(dict)

    @property
    def begun(self) -> bool:
        return bool(self._text or self._calls or self._reasoning)

    def add(self, chunk: Any) -> None:
        self.usage = getattr(chunk, "usage", None) or self.usage
        self.tier = getattr(chunk, "service_tier", None) or self.tier
        for choice in chunk.choices or ():
            self._finish = choice.finish_reason or self._finish
            self._text += getattr(choice.delta, "content", None) or ""
            self._refusal += getattr(choice.delta, "refusal", None) or ""
            self._add_reasoning(choice.delta)
            for part in getattr(choice.delta, "tool_calls", None) or ():
                self._add_call(part)

    def turn(self, *, whole: bool) -> Turn:
        if self._refusal or self._finish == "content_filter":
            raise Failure(Kind.REFUSAL, self._refusal or "the model or its content filter declined the task")
        if self._finish == "length":
            raise Truncated
        if not (self._finish and whole):
            raise Failure(Kind.CUT, "the stream ended early")
        turn = Turn(self._text, self._calls)
        if self._reasoning or self._signatures:
            message = spoken(turn) | self._reasoning
            for call in message.get("tool_calls", ()):
                call.update(self._signatures[call["id"]])
            turn.native = [message]
        return turn

    def _add_call(self, part: Any) -> None:
        call = self._by_index.get(part.index)
        if not call or (part.id and part.id != call.id):  # Some servers give every call the same index.
            call = self._by_index[part.index] = ToolCall(part.id or f"call_{uuid.uuid4().hex}", "", "")
            self._calls.append(call)
        call.name = getattr(part.function, "name", None) or call.name
        call.arguments += getattr(part.function, "arguments", None) or ""
        for name in _CALL_SIGNATURES:
            if signature := getattr(part, name, None):
                self._signatures[call.id][name] = signature

    def _add_reasoning(self, delta: Any) -> None:
        for name in _REASONING_TEXTS:
            # An empty one counts: DeepSeek wants the field back even from a turn without thought.
            if isinstance(text := getattr(delta, name, None), str):
                self._reasoning[name] = self._reasoning.get(name, "") + text
        if details := getattr(delta, "reasoning_details", None):  # OpenRouter's.
            self._reasoning.setdefault("reasoning_details", []).extend(details)
        for piece in getattr(delta, "thinking_blocks", None) or ():
            _add_thinking(self._reasoning.setdefault("thinking_blocks", []), dict(piece))


def _add_thinking(blocks: list[dict[str, Any]], piece: dict[str, Any]) -> None:
    """Claude's block comes in pieces, and its signature ends it. The signed piece may repeat the whole text."""
    is_open = bool(blocks) and blocks[-1]["type"] == "thinking" and not blocks[-1].get("signature")
    if not is_open or piece["type"] != "thinking":
        blocks.append(piece)
        return
    so_far, more = blocks[-1].get("thinking") or "", piece.get("thinking") or ""
    repeats = piece.get("signature") and more == so_far
    blocks[-1] = piece | {"thinking": so_far if repeats else so_far + more}


def spoken(turn: Turn) -> dict[str, Any]:
    """The turn as an assistant's message, without its reasoning."""
    # Servers parse the arguments of earlier calls, and refuse the whole request if a model once broke them.
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": json.dumps(call.given())}}
        for call in turn.calls
    ]
    if calls:
        return {"role": "assistant", "content": turn.text or None, "tool_calls": calls}
    return {"role": "assistant", "content": turn.text or "(Nothing.)"}
