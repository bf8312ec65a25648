"""One request, read alike from all three APIs."""

import hashlib
import json
import time

ALIAS = "team-coder"
"""Claude, under the name that a proxy gives it."""
OUTPUT_TOKENS = {"claude-haiku-4-5": 64_000, ALIAS: 48_000}
THOUGHT = "Let me look first."
SIGNED_CALL = {"google": {"thought_signature": "c2lnbmVk"}}


class Request:
    def __init__(self, wire, body, headers):
        self.wire, self.body, self.headers = wire, body, headers
        self.at = time.monotonic()
        self.model = body["model"]
        self.key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        self.tools = [tool.get("function", tool).get("name") for tool in body.get("tools", [])]
        self.bill = None
        """Set once a response has begun."""
        self.blocks = []
        """The messages, flattened to pairs of a role and a block."""
        for message in body.get("messages") or body["input"]:
            role, content = message.get("role", "assistant"), message.get("content")
            if role == "tool" or content is None or "tool_calls" in message:
                self.blocks.append((role, message))
            else:
                parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
                self.blocks += [(role, part) for part in parts]
        self.prompt = "".join(block.get("text", "") for role, block in self.blocks if role == "user")
        self.results = [_text(block.get("output", block.get("content"))) for _, block in self.blocks if _answers(block)]

    @property
    def schema(self):
        body = self.body
        given = body.get("output_config", {}).get("format") or body.get("output_format")
        given = given or body.get("text", {}).get("format") or body.get("response_format", {}).get("json_schema")
        return given and given.get("schema")

    def signature(self, before=None):
        """What the vendor signs reasoning with. Claude's binds it to the tools and every earlier message."""
        bound = [self.body.get("tools"), self.body.get("messages", [])[:before]] if self.wire == "messages" else []
        seal = hashlib.sha256(json.dumps(_unmarked(bound), sort_keys=True).encode()).hexdigest()
        return f"signed-by-{self.model}-{seal}"

    def reasoning_mistake(self):
        for at, message in enumerate(self.body.get("messages", [])):
            if message.get("tool_calls") and self.model.startswith("deepseek"):
                if message.get("reasoning_content") != THOUGHT:
                    return "The `reasoning_content` in the thinking mode must be passed back to the API."
            elif message.get("tool_calls") and self.model.startswith("gemini"):
                if message["tool_calls"][0].get("extra_content") != SIGNED_CALL:
                    return "Function call is missing a thought_signature in functionCall parts."
            elif isinstance(message.get("content"), list) and "drop_block" not in str(self.body.get("thinking")):
                for block in message["content"]:
                    signed = (THOUGHT, self.signature(at))
                    if block["type"] == "thinking" and (block["thinking"], block["signature"]) != signed:
                        return f"messages.{at}.content.0: Invalid `signature` in `thinking` block."
        return ""

    def mistake(self):
        """Why the vendor would refuse it, as far as its documentation says."""
        asked = [block.get("call_id") or block["id"] for _, block in self.blocks if block.get("type") in _CALLS]
        asked += [call["id"] for _, block in self.blocks for call in block.get("tool_calls") or ()]
        if sorted(asked) != sorted(filter(None, (_answers(block) for _, block in self.blocks))):
            return "every tool call needs exactly one result"
        if self.body.get("max_tokens", 0) > OUTPUT_TOKENS.get(self.model, 128_000):
            return "max_tokens is above the maximum allowed number of output tokens for this model"
        if "prompt_cache_key" in self.body and self.model == ALIAS:
            return "prompt_cache_key: Extra inputs are not permitted"
        if self.wire == "messages":
            if json.dumps(self.body).count('"cache_control":') > 4:
                return "at most 4 blocks may have cache_control"
            if any(block.get("type") == "text" and not block["text"].strip() for _, block in self.blocks):
                return "text blocks must not be blank"
            if self.blocks[-1][0] == "assistant":
                return "the conversation must end with a user message"
            for _, block in self.blocks:
                if extra := block.keys() - _FIELDS.get(block.get("type"), block.keys()) - {"type", "cache_control"}:
                    return f"extra inputs are not permitted: {extra}"
        return self.reasoning_mistake()


_CALLS = ("tool_use", "function_call", "custom_tool_call")
_FIELDS = {"text": {"text", "citations"}, "tool_use": {"id", "name", "input", "caller"}}
_FIELDS["thinking"] = {"thinking", "signature"}


def _unmarked(value):
    """Without cache marks, and with a message's text as the one block that it stands for."""
    if isinstance(value, list):
        return [_unmarked(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "role" in value and isinstance(value["content"], str):
        value = value | {"content": [{"type": "text", "text": value["content"]}]}
    return {key: _unmarked(item) for key, item in value.items() if key != "cache_control"}


def _answers(block):
    """The id of the call that this block is the result of."""
    is_output = str(block.get("type")).endswith("_output")
    return block.get("tool_use_id") or block.get("tool_call_id") or (is_output and block["call_id"])


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or ())
