"""A scripted model server on loopback: Anthropic Messages, OpenAI Responses and Chat Completions, all streamed.

with ModelServer(lambda request: answer(summary="done")) as server: ...  # server.url, server.requests
"""

from tests.support.models.script import Fault, Reply, answer, in_order, say, use
from tests.support.models.server import ModelServer

__all__ = ["Fault", "ModelServer", "Reply", "answer", "in_order", "say", "use"]
