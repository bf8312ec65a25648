"""A reply as each API streams it: the events up to its first content, the rest, and an overload in mid-stream."""

import json
import uuid

from tests.support.models.request import SIGNED_CALL, THOUGHT


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def _content(request, reply):
    calls = [(name, given if isinstance(given, str) else json.dumps(given)) for name, given in reply.calls]
    if reply.output is None:
        return reply.text, calls
    if "StructuredOutput" in request.tools:  # Claude Code's way to a typed answer.
        return reply.text, [("StructuredOutput", json.dumps(reply.output))]
    return json.dumps(reply.output), calls


def messages(request, reply):
    text, calls = _content(request, reply)
    bill = request.bill
    usage = {
        "input_tokens": bill.plain,
        "cache_read_input_tokens": bill.read,
        "cache_creation_input_tokens": bill.written,
    }
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": request.model, "content": []}
    events = [
        {"type": "message_start", "message": message | {"stop_reason": None, "usage": usage | {"output_tokens": 1}}}
    ]
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})] if text or not calls else []
    if calls and reply.output is None:
        thinking = {"type": "thinking", "thinking": "", "signature": ""}
        pieces = [{"type": "thinking_delta", "thinking": piece} for piece in (THOUGHT[:5], THOUGHT[5:])]
        blocks.insert(0, (thinking, *pieces, {"type": "signature_delta", "signature": request.signature()}))
    for name, given in calls:
        start = {"type": "tool_use", "id": _id("toolu"), "name": name, "input": {}}
        blocks.append((start, {"type": "input_json_delta", "partial_json": given}))
    for index, (start, *deltas) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": start},
            *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": index},
        ]
    stop = {"end": "tool_use" if calls else "end_turn", "length": "max_tokens"}.get(reply.stop, reply.stop)
    details = {"type": "refusal", "category": reply.category, "explanation": None} if stop == "refusal" else None
    ending = {"stop_reason": stop, "stop_details": details}
    last = {"type": "message_delta", "delta": ending, "usage": usage | {"output_tokens": bill.output}}
    events += [last, {"type": "message_stop"}]
    return events[:3], events[3:], {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}


def responses(request, reply):
    text, calls = _content(request, reply)
    bill, items = request.bill, []
    if calls:
        items.append(
            {"type": "reasoning", "id": _id("rs"), "summary": [], "encrypted_content": f"signed-by-{request.model}"}
        )
    if text or not calls:
        part = {"type": "output_text", "text": text, "annotations": []}
        part = {"type": "refusal", "refusal": "I cannot help with that."} if reply.stop == "refusal" else part
        items.append(
            {"type": "message", "id": _id("msg"), "role": "assistant", "status": "completed", "content": [part]}
        )
    for name, given in calls:
        namespace, _, name = name.rpartition(".")
        call = {"type": "function_call", "id": _id("fc"), "call_id": _id("call"), "name": name, "arguments": given}
        if name == "apply_patch":  # Codex's patches are free text.
            call |= {"type": "custom_tool_call", "input": json.loads(call.pop("arguments"))["patch"]}
        items.append(call | ({"namespace": namespace} if namespace else {}))
    response = {"id": _id("resp"), "object": "response", "model": request.model, "status": "in_progress", "output": []}
    events = [{"type": "response.created", "response": response}]
    for index, item in enumerate(items):
        events += [
            {"type": f"response.output_item.{at}", "output_index": index, "item": item} for at in ("added", "done")
        ]
    usage = {
        "input_tokens": bill.prompt,
        "input_tokens_details": {"cached_tokens": bill.read, "cache_write_tokens": bill.written},
        "output_tokens": bill.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": bill.prompt + bill.output,
    }
    final = response | {"status": "completed", "output": items, "usage": usage if reply.usage else None}
    final["service_tier"] = request.body.get("service_tier", "default")
    if reply.stop == "length":
        final |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    events.append({"type": f"response.{final['status']}", "response": final})
    error = {"code": "server_is_overloaded", "message": "Our servers are currently overloaded."}
    return (
        events[:2],
        events[2:],
        {"type": "response.failed", "response": response | {"status": "failed", "error": error}},
    )


def chat(request, reply):
    text, calls = _content(request, reply)
    bill, head = (
        request.bill,
        {"id": _id("chat"), "object": "chat.completion.chunk", "created": 1, "model": request.model},
    )
    deltas = [{"role": "assistant", "content": text[:5]}, {"content": text[5:]}]
    head["service_tier"] = request.body.get("service_tier", "default")
    if calls and request.model.startswith("deepseek"):
        deltas[:0] = [{"reasoning_content": THOUGHT[:5]}, {"reasoning_content": THOUGHT[5:]}]
    for index, (name, given) in enumerate(calls):
        start = {
            "index": index,
            "id": _id("call"),
            "type": "function",
            "function": {"name": name, "arguments": given[:5]},
        }
        if request.model.startswith("gemini") and not index:
            start["extra_content"] = SIGNED_CALL
        deltas += [{"tool_calls": [start]}, {"tool_calls": [{"index": index, "function": {"arguments": given[5:]}}]}]
    events = [head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    finish = {"end": "tool_calls" if calls else "stop", "refusal": "content_filter"}.get(reply.stop, reply.stop)
    events.append(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    usage = {
        "prompt_tokens": bill.prompt,
        "prompt_tokens_details": {"cached_tokens": bill.read, "cache_write_tokens": bill.written},
        "completion_tokens": bill.output,
        "total_tokens": bill.prompt + bill.output,
    }
    if reply.usage:
        events.append(head | {"choices": [], "usage": usage})
    return (
        events[:1],
        [*events[1:], "[DONE]"],
        {"error": {"type": "server_error", "message": "The server is overloaded."}},
    )
