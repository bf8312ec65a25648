"""Chat Completions, as OpenAI-compatible servers and litellm speak it."""

import json
import uuid
from collections.abc import Awaitable, Callable
from typing import Any

from orchestrator.agents.apis.api import Api, Request, Truncated
from orchestrator.agents.apis.conversation import ToolCall, Turn
from orchestrator.agents.backend import Job
from orchestrator.agents.failures import Failure, Kind
from orchestrator.core.settings import AgentSettings
from orchestrator.core.usage import Usage


class Chat(Api):
    # llama.cpp, for one, makes no tool call in a request that has a schema.
    types_beside_tools = False

    def __init__(self, create: Callable[..., Awaitable[Any]]) -> None:
        self._create = create

    async def respond(self, job: Job, request: Request) -> Turn:
        tools = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in request.tools]
        body: dict[str, Any] = {
            "model": job.model,
            "tools": [{"type": "function", "function": tool} for tool in tools],
            "messages": _messages(request, marked="claude" in (job.model or "")),
        }
        if job.agent.max_output_tokens:
            body["max_tokens"] = job.agent.max_output_tokens
        if request.typed:
            body["tool_choice"] = "none"
            body["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": job.schema}}
        heard = _Heard()
        stream = await self._create(stream=True, stream_options={"include_usage": True}, **body)
        try:
            async for chunk in stream:
                heard.add(chunk)
                if heard.text or heard.calls:
                    job.begun()
        finally:
            if used := heard.usage:
                job.bill(usage_of(used.prompt_tokens, used.completion_tokens, used.prompt_tokens_details))
            await stream.aclose()
        return heard.turn(whole=self.ended(stream))

    def ended(self, stream: Any) -> bool:
        """Whether the stream's finish reason is the server's own."""
        return True

    async def reach(self, agent: AgentSettings) -> str:
        await self._create(model=agent.model, messages=[{"role": "user", "content": "Say OK."}], max_tokens=16)
        return f"{agent.model} answered a request of a few tokens"


def usage_of(prompt: int | None, output: int | None, details: object) -> Usage:
    """From OpenAI's figures, in which the prompt's count includes the cache's."""
    read = getattr(details, "cached_tokens", None) or 0
    written = getattr(details, "cache_write_tokens", None) or getattr(details, "cache_creation_tokens", None) or 0
    return Usage(max((prompt or 0) - read - written, 0), output or 0, read, written)


class _Heard:
    """A response, put together from its chunks."""

    def __init__(self) -> None:
        self.text = self.refusal = ""
        self.calls: list[ToolCall] = []
        self.finish: str | None = None
        self.usage: Any = None
        self._by_index: dict[int | None, ToolCall] = {}

    def add(self, chunk: Any) -> None:
        self.usage = getattr(chunk, "usage", None) or self.usage
        for choice in chunk.choices or ():
            self.finish = choice.finish_reason or self.finish
            self.text += getattr(choice.delta, "content", None) or ""
            self.refusal += getattr(choice.delta, "refusal", None) or ""
            for part in getattr(choice.delta, "tool_calls", None) or ():
                call = self._by_index.get(part.index)
                if not call or (part.id and part.id != call.id):  # Some servers give every call the same index.
                    call = self._by_index[part.index] = ToolCall(part.id or f"call_{uuid.uuid4().hex}", "", "")
                    self.calls.append(call)
                call.name = getattr(part.function, "name", None) or call.name
                call.arguments += getattr(part.function, "arguments", None) or ""

    def turn(self, *, whole: bool) -> Turn:
        if self.refusal or self.finish == "content_filter":
            raise Failure(Kind.REFUSAL, self.refusal or "the model or its content filter declined the task")
        if self.finish == "length":
            raise Truncated
        if not (self.finish and whole):
            raise Failure(Kind.CUT, "the stream ended early")
        return Turn(self.text, self.calls)


def _messages(request: Request, *, marked: bool) -> list[dict[str, Any]]:
    """Claude, through litellm or a proxy, caches only what is `marked`. Other servers may refuse the marks."""
    mark = {"cache_control": {"type": "ephemeral"}}
    texts = [(request.shared, mark), (request.own, {})]
    parts = [{"type": "text", "text": text, **extra} for text, extra in texts if text.strip()]
    opening = parts if marked else request.shared + request.own
    messages: list[dict[str, Any]] = [{"role": "user", "content": opening}]
    for turn in request.turns:
        # Servers parse the arguments of earlier calls, and refuse the whole request if a model once broke them.
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": json.dumps(call.given())}}
            for call in turn.calls
        ]
        said = {"content": turn.text or None, "tool_calls": calls} if calls else {"content": turn.text or "(Nothing.)"}
        messages.append({"role": "assistant", **said})
        for call, result in zip(turn.calls, turn.results, strict=True):
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        if turn.note:
            messages.append({"role": "user", "content": turn.note})
    if marked and request.turns:
        messages[-1] |= mark
    return messages
