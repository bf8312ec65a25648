"""The `anthropic` back end: the Messages API."""

import json
from typing import Any

import anthropic
from anthropic.types import Message

from orchestrator.agents import catalog
from orchestrator.agents.apis.api import (
    CACHED,
    NO_KEY,
    SILENCE_S,
    Api,
    Request,
    Truncated,
    claude_images,
    claude_output_tokens,
)
from orchestrator.agents.apis.conversation import ToolCall, Turn
from orchestrator.agents.apis.loop import ToolLoop
from orchestrator.agents.backend import Job
from orchestrator.agents.failures import Failure, Kind, refusal
from orchestrator.core.settings import AgentSettings
from orchestrator.core.usage import Usage

# A model's facts come at once. A gateway that lacks them must not hold up the call.
_LOOK_UP_S = 10


class Anthropic(ToolLoop):
    def __init__(self) -> None:
        self._clients: dict[tuple[str | None, str], Messages] = {}

    def api(self, agent: AgentSettings) -> Api:
        url, key = agent.base_url, catalog.api_key(agent) or NO_KEY
        if (url, key) not in self._clients:
            timeout = anthropic.Timeout(SILENCE_S, connect=30)
            self._clients[url, key] = Messages(
                anthropic.AsyncAnthropic(api_key=key, base_url=url, max_retries=0, timeout=timeout)
            )
        return self._clients[url, key]

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()


class Messages(Api):
    marks_are_native = True

    def __init__(self, client: anthropic.AsyncAnthropic) -> None:
        self._client = client
        self._output_tokens: dict[str, int] = {}

    async def close(self) -> None:
        await self._client.close()

    async def respond(self, job: Job, request: Request) -> Turn:
        body: dict[str, Any] = {
            "model": job.model,
            "max_tokens": job.agent.max_output_tokens or await self._most_output(job.model or ""),
            "tools": [
                {"name": t.name, "description": t.description, "input_schema": t.parameters} for t in request.tools
            ],
            "output_config": {"format": {"type": "json_schema", "schema": job.schema}},
            "messages": _messages(request),
        }
        if job.agent.effort:
            body["output_config"]["effort"] = job.agent.effort
        message = None
        async with self._client.messages.stream(**body) as stream:
            try:
                async for event in stream:
                    message = stream.current_message_snapshot
                    if event.type == "content_block_start":
                        job.begun()
            finally:
                if message:  # The prompt's tokens come first, so a response that breaks off is billed too.
                    used = message.usage
                    read, written = used.cache_read_input_tokens or 0, used.cache_creation_input_tokens or 0
                    job.bill(Usage(used.input_tokens, used.output_tokens, read, written))
        if not message:
            raise Failure(Kind.CUT, "the stream was empty")
        _check(message)
        blocks = [block for block in message.content if block.type != "text" or block.text.strip()]
        return Turn(
            "".join(block.text for block in blocks if block.type == "text"),
            [ToolCall(block.id, block.name, json.dumps(block.input)) for block in blocks if block.type == "tool_use"],
            [block.model_dump(mode="json", exclude_none=True, exclude={"parsed_output"}) for block in blocks],
        )

    async def _most_output(self, model: str) -> int:
        """The API wants a figure. It is the model's own, where the server tells it."""
        if model not in self._output_tokens:
            try:
                told = getattr(await self._client.models.retrieve(model, timeout=_LOOK_UP_S), "max_tokens", None)
            except anthropic.APIError:
                told = None
            self._output_tokens[model] = told or claude_output_tokens(model)
        return self._output_tokens[model]


def _check(message: Message) -> None:
    stop = message.stop_reason
    match stop:
        case "end_turn" | "tool_use" | "stop_sequence":
            return
        case "max_tokens":
            raise Truncated
        case "refusal":
            raise refusal(message.stop_details.to_dict() if message.stop_details else {})
        case "model_context_window_exceeded":
            raise Failure(Kind.OVERFLOW, "the response filled the model's window")
    raise Failure(Kind.CUT, f"it stopped with `{stop}`" if stop else "the stream ended early")


def _messages(request: Request) -> list[dict[str, Any]]:
    said = [claude_images(request.pictures) + _text(request.shared, CACHED) + _text(request.own)]
    messages = [{"role": "user", "content": said[0]}]
    for turn in request.turns:
        results = zip(turn.calls, turn.results, strict=True)
        blocks = [{"type": "tool_result", "tool_use_id": call.id, "content": result} for call, result in results]
        said.append(blocks + _text(turn.note))
        messages += [
            {"role": "assistant", "content": turn.native or _spoken(turn)},
            {"role": "user", "content": said[-1]},
        ]
    # The last mark writes the cache. The one before finds the last request's entry, however many blocks lie between.
    for content in said[-2:]:
        content[-1] |= CACHED
    return messages


def _spoken(turn: Turn) -> list[dict[str, Any]]:
    calls = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.given()} for call in turn.calls]
    return _text(turn.text) + calls or _text("(Nothing.)")


def _text(text: str, extra: dict[str, Any] | None = None) -> list[dict[str, Any]]:
    """The API refuses a blank block."""
    return [{"type": "text", "text": text, **(extra or {})}] if text.strip() else []
