"""The `litellm` back end: any vendor that litellm knows, as `vendor/model`."""

import os
from functools import partial
from typing import Any

from orchestrator.agents import catalog
from orchestrator.agents.apis.api import SILENCE_S, Api
from orchestrator.agents.apis.chat import Chat
from orchestrator.agents.apis.loop import ToolLoop
from orchestrator.core.settings import AgentSettings

# Without these, litellm fetches files from GitHub and loads the repository's `.env` into our environment.
_QUIET = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}


class LiteLLM(ToolLoop):
    def __init__(self) -> None:
        os.environ.update(_QUIET)
        import litellm

        litellm.suppress_debug_info = True  # It would print to standard output.
        self._litellm = litellm

    def api(self, agent: AgentSettings) -> Api:
        where = {"api_base": agent.base_url, "api_key": catalog.api_key(agent)}
        return _Chat(partial(self._litellm.acompletion, max_retries=0, timeout=SILENCE_S, drop_params=True, **where))

    async def close(self) -> None:
        await self._litellm.close_litellm_async_clients()


class _Chat(Chat):
    def ended(self, stream: Any) -> bool:
        """litellm makes up a `stop` for a stream that ends without one."""
        return bool(stream.received_finish_reason or stream.intermittent_finish_reason)
