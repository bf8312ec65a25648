"""One request, read alike from all three APIs."""

import json
import time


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

    def mistake(self):
        """Why the vendor would refuse it, as far as its documentation says."""
        asked = [block.get("call_id") or block["id"] for _, block in self.blocks if block.get("type") in _CALLS]
        asked += [call["id"] for _, block in self.blocks for call in block.get("tool_calls") or ()]
        if sorted(asked) != sorted(filter(None, (_answers(block) for _, block in self.blocks))):
            return "every tool call needs exactly one result"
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
        return ""


_CALLS = ("tool_use", "function_call", "custom_tool_call")
_FIELDS = {"text": {"text", "citations"}, "tool_use": {"id", "name", "input", "caller"}}


def _answers(block):
    """The id of the call that this block is the result of."""
    is_output = str(block.get("type")).endswith("_output")
    return block.get("tool_use_id") or block.get("tool_call_id") or (is_output and block["call_id"])


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or ())
