"""The `openai` back end: Responses for OpenAI itself, Chat Completions for a compatible server."""

import openai

from orchestrator.agents import catalog
from orchestrator.agents.apis.api import NO_KEY, SILENCE_S, Api
from orchestrator.agents.apis.chat import Chat
from orchestrator.agents.apis.loop import ToolLoop
from orchestrator.agents.apis.responses import Responses
from orchestrator.core.settings import AgentSettings


class OpenAI(ToolLoop):
    def __init__(self) -> None:
        self._clients: dict[tuple[str | None, str], openai.AsyncOpenAI] = {}

    def api(self, agent: AgentSettings) -> Api:
        url, key = agent.base_url, catalog.api_key(agent) or NO_KEY
        if (url, key) not in self._clients:
            timeout = openai.Timeout(SILENCE_S, connect=30)
            self._clients[url, key] = openai.AsyncOpenAI(api_key=key, base_url=url, max_retries=0, timeout=timeout)
        client = self._clients[url, key]
        # OpenAI's own newer models take tools only on Responses, which few other servers have.
        default = "responses" if client.base_url.host.endswith(("openai.com", "openai.azure.com")) else "chat"
        return Responses(client) if (agent.api or default) == "responses" else Chat(client.chat.completions.create)

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()
