"""Which agents can see a picture."""

import re

from orchestrator.core.settings import AgentSettings

# A server may drop a picture in silence, so only families that are known to take them count.
_SEEING = re.compile(r"claude|^(?:sonnet|opus|haiku|fable)\b|gemini|gpt-(?:4o|4\.1|[5-9])", re.IGNORECASE)
_PROGRAMS = ("claude-code", "codex")
_APIS = ("anthropic", "openai", "litellm")


def blindness(agent: AgentSettings) -> str:
    """Why it is given no picture, or nothing."""
    if agent.pictures is not None:
        return "" if agent.pictures else "the agent's settings have `pictures = false`"
    if agent.backend in _PROGRAMS and not (agent.model or agent.base_url):
        return ""
    if agent.backend in (*_PROGRAMS, *_APIS) and _SEEING.search(agent.model or ""):
        return ""
    name = agent.model or f"the {agent.backend} back end"
    return f"{name} is not known to see pictures. If it does, set `pictures = true` beside `backend`"
