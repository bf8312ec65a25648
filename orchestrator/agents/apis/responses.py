"""OpenAI's Responses API. Nothing is stored there: each request carries the whole conversation."""

import hashlib
import re
from typing import Any

import openai
from openai.types.responses import Response

from orchestrator.agents.apis.api import CACHED, Api, Request, Truncated, may_be_claude
from orchestrator.agents.apis.chat import usage_of
from orchestrator.agents.apis.conversation import ToolCall, Turn
from orchestrator.agents.backend import Job
from orchestrator.agents.failures import Failure, Kind, from_vendor

# From GPT-5.6 on a prefix is shared only up to a breakpoint. Older models find it by themselves, and take none.
_TAKES_BREAKPOINTS = re.compile(r"gpt-(5\.[6-9]|[6-9])")


class Responses(Api):
    def __init__(self, client: openai.AsyncOpenAI) -> None:
        self._client = client

    async def respond(self, job: Job, request: Request) -> Turn:
        tools = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in request.tools]
        body: dict[str, Any] = {
            "model": job.model,
            "tools": [{"type": "function", "strict": False, **tool} for tool in tools],
            "text": {"format": {"type": "json_schema", "name": "answer", "schema": job.schema, "strict": True}},
            "input": _items(request, job.model or ""),
            "max_output_tokens": job.agent.max_output_tokens or openai.omit,
            "reasoning": {"effort": job.agent.effort} if job.agent.effort else openai.omit,
            "service_tier": job.agent.service_tier or openai.omit,
            "store": False,
            "include": ["reasoning.encrypted_content"],
        }
        if not may_be_claude(job.model or ""):  # A proxy refuses to pass it on to Claude.
            body["prompt_cache_key"] = hashlib.sha256(request.shared.encode()).hexdigest()[:32]
        turn = None
        async with await self._client.responses.create(stream=True, **body) as stream:
            async for event in stream:
                if event.type == "response.output_item.added":
                    job.begun()
                elif event.type == "error":
                    raise _failure(event.code, event.message)
                elif event.type in ("response.completed", "response.incomplete", "response.failed"):
                    turn = _turn(job, event.response)
        if not turn:
            raise Failure(Kind.CUT, "the stream ended early")
        return turn


def _turn(job: Job, response: Response) -> Turn:
    if used := response.usage:
        job.bill(
            usage_of(used.input_tokens, used.output_tokens, used.input_tokens_details),
            flex=response.service_tier == "flex",
        )
    if response.error:
        raise _failure(response.error.code, response.error.message)
    reason = response.incomplete_details and response.incomplete_details.reason
    parts = [part for item in response.output if item.type == "message" for part in item.content]
    refusals = [part.refusal for part in parts if part.type == "refusal"]
    if refusals or reason == "content_filter":
        raise Failure(Kind.REFUSAL, " ".join(refusals) or "the content filter stopped the response")
    if reason == "max_output_tokens":
        raise Truncated
    if response.status != "completed":
        raise Failure(Kind.CUT, f"the response is {response.status}: {reason}")
    calls = [
        ToolCall(item.call_id, item.name, item.arguments) for item in response.output if item.type == "function_call"
    ]
    # A model may comment before it answers, in a message of its own.
    texts = [part.text for part in parts if part.type == "output_text"]
    return Turn("\n".join(texts), calls, [item.to_dict(mode="json", exclude_none=True) for item in response.output])


def _failure(code: str | None, message: str) -> Failure:
    return from_vendor(None, f"{code}: {message}", after_work=True, codes=[code])


def _items(request: Request, model: str) -> list[dict[str, Any]]:
    mark = CACHED if request.marked else {}
    if _TAKES_BREAKPOINTS.match(model):
        mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
    texts = [(request.shared, mark), (request.own, {})]
    parts = [{"type": "input_text", "text": text, **extra} for text, extra in texts if text]
    images = [{"type": "input_image", "image_url": picture.url, "detail": "auto"} for picture in request.pictures]
    items: list[dict[str, Any]] = [{"role": "user", "content": [*images, *parts]}]
    for turn in request.turns:
        items += turn.native or _spoken(turn)
        for call, result in zip(turn.calls, turn.results, strict=True):
            items.append({"type": "function_call_output", "call_id": call.id, "output": result})
        if turn.note:
            items.append({"role": "user", "content": turn.note})
    return items


def _spoken(turn: Turn) -> list[dict[str, Any]]:
    calls = [{"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments} for c in turn.calls]
    return [{"role": "assistant", "content": turn.text}, *calls] if turn.text else calls
