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
    def output_tokens(self, model: str) -> int | None:
        """Given none, litellm sends Bedrock none, and Bedrock stops at 4,096 tokens."""
        import litellm

        try:
            listed = litellm.get_model_info(model)
        except Exception:  # It raises no narrower class for a model that it does not list.
            return super().output_tokens(model)
        output, window = listed.get("max_output_tokens"), listed.get("max_input_tokens")
        # Where the list gives most of the window for the output, that would leave no room for the prompt.
        return output if output and window and output <= window // 2 else super().output_tokens(model)

    def ended(self, stream: Any) -> bool:
        """litellm makes up a `stop` for a stream that ends without one."""
        return bool(stream.received_finish_reason or stream.intermittent_finish_reason)
