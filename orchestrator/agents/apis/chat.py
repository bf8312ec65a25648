"""Chat Completions, as OpenAI-compatible servers and litellm speak it."""

from collections.abc import Awaitable, Callable
from typing import Any

from orchestrator.agents.apis.api import CACHED, Api, Request, claude_output_tokens
from orchestrator.agents.apis.chat_stream import Heard, spoken
from orchestrator.agents.apis.conversation import Turn
from orchestrator.agents.backend import Job
from orchestrator.core.usage import Usage


class Chat(Api):
    # llama.cpp, for one, makes no tool call in a request that has a schema.
    types_beside_tools = False
    # DeepSeek and Gemini refuse an earlier tool call that comes without its reasoning.
    calls_need_reasoning = True

    def __init__(self, create: Callable[..., Awaitable[Any]]) -> None:
        self._create = create

    async def respond(self, job: Job, request: Request) -> Turn:
        heard = Heard()
        stream = await self._create(stream=True, stream_options={"include_usage": True}, **self._body(job, request))
        try:
            async for chunk in stream:
                heard.add(chunk)
                if heard.begun:
                    job.begun()
        finally:
            if used := heard.usage:
                usage = usage_of(used.prompt_tokens, used.completion_tokens, used.prompt_tokens_details)
                job.bill(usage, flex=heard.tier == "flex")
            await stream.aclose()
        return heard.turn(whole=self.ended(stream))

    def output_tokens(self, model: str) -> int | None:
        """None leaves the limit to the server. Claude has to be given one, and a proxy would choose 4,096."""
        return claude_output_tokens(model) if "claude" in model else None

    def ended(self, stream: Any) -> bool:
        """Whether the stream's finish reason is the server's own."""
        return True

    def _body(self, job: Job, request: Request) -> dict[str, Any]:
        model = job.model or ""
        tools = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in request.tools]
        body: dict[str, Any] = {
            "model": model,
            "tools": [{"type": "function", "function": tool} for tool in tools],
            "messages": _messages(request, marked=request.marked),
            "max_tokens": job.agent.max_output_tokens or self.output_tokens(model),
            "reasoning_effort": job.agent.effort,
            "service_tier": job.agent.service_tier,
        }
        if request.typed:
            body["tool_choice"] = "none"
            body["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": job.schema}}
        return {name: value for name, value in body.items() if value is not None}


def usage_of(prompt: int | None, output: int | None, details: object) -> Usage:
    """From OpenAI's figures, in which the prompt's count includes the cache's."""
    read = getattr(details, "cached_tokens", None) or 0
    written = getattr(details, "cache_write_tokens", None) or getattr(details, "cache_creation_tokens", None) or 0
    return Usage(max((prompt or 0) - read - written, 0), output or 0, read, written)


def _messages(request: Request, *, marked: bool) -> list[dict[str, Any]]:
    """Claude, through litellm or a proxy, caches only what is `marked`."""
    texts = [(request.shared, CACHED if marked else {}), (request.own, {})]
    parts = [{"type": "text", "text": text, **extra} for text, extra in texts if text.strip()]
    images = [{"type": "image_url", "image_url": {"url": picture.url}} for picture in request.pictures]
    opening = [*images, *parts] if marked or images else request.shared + request.own
    messages: list[dict[str, Any]] = [{"role": "user", "content": opening}]
    for turn in request.turns:
        messages += turn.native or [spoken(turn)]
        for call, result in zip(turn.calls, turn.results, strict=True):
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        if turn.note:
            messages.append({"role": "user", "content": turn.note})
    if marked and request.turns:
        messages[-1] |= CACHED
    return messages
