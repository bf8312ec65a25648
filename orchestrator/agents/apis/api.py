"""What the tool loop needs of a model's API, and what the SDKs' errors mean."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from time import time
from typing import Any

from orchestrator.agents.apis.conversation import Turn
from orchestrator.agents.apis.tools import Tool
from orchestrator.agents.backend import Job
from orchestrator.agents.call import Picture
from orchestrator.agents.failures import Failure, Kind, from_vendor

# A model may think in silence for minutes. A stream that says nothing for ten is dead.
SILENCE_S = 600.0
# For a server that wants no key. Given none at all, an SDK refuses to start or looks for another credential.
NO_KEY = "none"
CACHED = {"cache_control": {"type": "ephemeral"}}
_OTHER_FAMILIES = re.compile(r"gpt|\bo\d|gemini|gemma|deepseek|qwen|llama|stral|grok|kimi|glm|minimax", re.I)
_CLAUDE_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d)(?!\d))?")
# From each version of Claude on, the most tokens that all its models write in one response.
_CLAUDE_OUTPUT_TOKENS = {(4, 6): 128_000, (4, 5): 64_000, (4, 0): 32_000, (0, 0): 4_096}


@dataclass(frozen=True)
class Request:
    shared: str
    own: str
    turns: Sequence[Turn]
    tools: Sequence[Tool]
    typed: bool
    """Have the server hold the answer to the schema."""
    marked: bool = False
    """Give it Claude's cache marks, on an API that is not Claude's own."""
    pictures: Sequence[Picture] = ()


class Truncated(Failure):
    def __init__(self) -> None:
        super().__init__(Kind.CUT, "the response reached its limit (`max_output_tokens`)", bare=True)


class Api(ABC):
    """One way of talking to a model."""

    types_beside_tools = True
    """False if a request with a schema may get no tool call, so that the typed answer needs a turn of its own."""
    calls_need_reasoning = False
    """True if turns that have lost their reasoning cannot be sent as turns."""
    marks_are_native = False
    """True if every server of this API takes Claude's cache marks."""

    @abstractmethod
    async def respond(self, job: Job, request: Request) -> Turn:
        """Stream one whole response. Call `job.begun` at its first content, and `job.bill` whatever it used."""


def claude_images(pictures: Sequence[Picture]) -> list[dict[str, Any]]:
    sources = [{"type": "base64", "media_type": each.media_type, "data": each.base64} for each in pictures]
    return [{"type": "image", "source": source} for source in sources]


def may_be_claude(model: str) -> bool:
    """A proxy's alias says nothing of the model behind it."""
    return "claude" in model or not _OTHER_FAMILIES.search(model)


def claude_output_tokens(model: str) -> int:
    """By the name, for a server that does not tell a model's limit. An alias gets what every Claude 4 takes."""
    named = _CLAUDE_VERSION.search(model)
    version = (int(named[1]), int(named[2] or 0)) if named else (4, 0)
    return next(tokens for since, tokens in _CLAUDE_OUTPUT_TOKENS.items() if version >= since)


def failure_of(error: Exception) -> Failure:
    """An error of any of the SDKs, or of the HTTP library beneath. They agree on attributes, not on classes."""
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    names = " ".join(type(cause).__name__ for cause in causes)
    said = f"{error} {getattr(error, 'code', None) or ''}".strip() or names
    status = getattr(error, "status_code", None)
    if "ConnectError" in names or "ConnectTimeout" in names or "ClientConnector" in names:
        return Failure(Kind.UNREACHABLE, f"{said} ({causes[-1]})")
    if "ReadTimeout" in names or "SocketTimeout" in names:
        return Failure(Kind.HANG, f"nothing came for {SILENCE_S:g} s")
    if any(name in names for name in ("ProtocolError", "ReadError", "PayloadError", "Disconnected")):
        return Failure(Kind.CUT, f"the connection broke: {causes[-1]}")
    if "Stream ended before" in said:  # litellm's words, under the status of an overload.
        return Failure(Kind.CUT, "the stream ended early")
    if "APIConnectionError" in names and not status:
        return Failure(Kind.UNREACHABLE, f"{said} ({causes[-1]})")
    if not hasattr(error, "body"):
        return Failure(Kind.CRASH, f"{type(error).__name__}: {error}")
    headers = getattr(error, "litellm_response_headers", None) or getattr(
        getattr(error, "response", None), "headers", {}
    )
    in_stream = status in (None, 200) or "MidStream" in names
    codes = [getattr(error, name, None) for name in ("code", "type")]
    return from_vendor(status, said, _retry_after_s(headers), after_work=in_stream, codes=codes)


def _retry_after_s(headers: Mapping[str, Any]) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time())
    return None
