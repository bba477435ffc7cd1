"""OpenAI Responses, for clients that store nothing on the server."""

import contextlib
import itertools
import json
import secrets
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from . import openai_wire
from .openai_wire import array, function_name, required, string
from .views import Json, Message, Reply, Request, Tool, ToolCall, ToolResult
from .wire import Event, Refusal, sign

error = openai_wire.error
_REASONED = "r"  # Ends the id of an item that may only come back after its reasoning.


def read(request: Request, context_window: int) -> None:
    body = request.body
    required(body, "model")
    for name in sorted(body.keys() & {"messages", "max_tokens", "stream_options"}):
        raise Refusal(f"Unknown parameter: '{name}'.", name, "unknown_parameter")
    for index, raw in enumerate(body.get("tools") or ()):
        name = function_name(raw, f"tools[{index}]")
        request.tools.append(Tool(name, raw.get("description") or "", raw["parameters"]))
    request.system = body.get("instructions") or ""
    request.messages = _read_items(array(required(body, "input"), "input"), request.model)
    if request.tokens > context_window:
        message = "Your input exceeds the context window of this model."
        raise Refusal(message, "input", "context_length_exceeded")


def _read_items(items: list[Any], model: str) -> list[Message]:
    messages: list[Message] = []
    awaited: dict[str, str] = {}

    def advice() -> Message:
        continued = messages and messages[-1].role == "assistant"
        return messages.pop() if continued else Message("assistant")

    for index, item in enumerate(items):
        path, kind = f"input[{index}]", item.get("type", "message")
        thought = messages and messages[-1].role == "assistant" and messages[-1].reasoning
        if item.get("id", "").endswith(_REASONED) and not thought:
            raise Refusal(
                f"Item '{item['id']}' was provided without its required 'reasoning' item."
            )
        if kind == "reasoning":
            following = items[index + 1] if index + 1 < len(items) else {}
            if not following.get("id"):
                raise Refusal("Item of type 'reasoning' was provided without its following item.")
            messages.append(replace(advice(), reasoning=_decrypt(item, model)))
        elif kind == "function_call":
            arguments: Json | str = string(item, "arguments", path)
            with contextlib.suppress(ValueError):
                arguments = json.loads(str(arguments))
            call = ToolCall(function_name(item, path), arguments, string(item, "call_id", path, 64))
            awaited[call.id] = call.name
            last = advice()
            messages.append(replace(last, tool_calls=(*last.tool_calls, call)))
        elif kind == "function_call_output":
            if (call_id := string(item, "call_id", path)) not in awaited:
                raise Refusal(
                    f"No tool call found for function call output with call_id {call_id}."
                )
            result = ToolResult(call_id, awaited.pop(call_id), string(item, "output", path))
            messages.append(Message("tool", tool_results=(result,)))
        elif required(item, "role", path) == "assistant":
            messages.append(replace(advice(), text=_text(item, "output_text", path)))
        else:
            messages.append(Message(item["role"], _text(item, "input_text", path)))
    for call_id in awaited:
        raise Refusal(f"No tool output found for function call {call_id}.", "input")
    return messages


def _text(item: Json, kind: str, path: str) -> str:
    if isinstance(content := required(item, "content", path), str):
        return content
    if kind == "input_text":
        image = {"type", "image_url", "detail"}
        content = [p for p in content if not (p.get("type") == "input_image" and image <= p.keys())]
    if any(part.get("type") != kind for part in content):
        raise Refusal(f"Invalid value in {path}.content. Supported values are: '{kind}'.")
    return "".join(part["text"] for part in content)


def _decrypt(item: Json, model: str) -> str:
    if not item.get("encrypted_content"):
        raise Refusal("Items are not persisted when `store` is set to false.", status=404)
    seal, _, text = item["encrypted_content"].partition(":")
    if seal != sign(model, text):
        message = f"The encrypted content for item {item.get('id')} could not be verified."
        raise Refusal(message, code="invalid_encrypted_content")
    return str(text)


def _output(request: Request, reply: Reply) -> list[Json]:
    def identifier(prefix: str) -> str:
        return f"{prefix}_{secrets.token_hex(12)}" + _REASONED * bool(reply.reasoning)

    items: list[Json] = []
    if reply.reasoning:
        items.append({"type": "reasoning", "id": f"rs_{secrets.token_hex(12)}", "summary": []})
        if "reasoning.encrypted_content" in request.body.get("include", ()):
            seal = sign(request.model, reply.reasoning)
            items[0]["encrypted_content"] = f"{seal}:{reply.reasoning}"
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        message = {"type": "message", "id": identifier("msg"), "role": "assistant"}
        items.append(message | {"status": "completed", "content": content})
    for call in reply.tool_calls:
        item = {"type": "function_call", "id": identifier("fc"), "call_id": call.id}
        items.append(item | {"name": call.name, "arguments": call.arguments_json})
    return items


def complete(request: Request, reply: Reply) -> Json:
    return {
        "id": f"resp_{secrets.token_hex(12)}",
        "object": "response",
        "created_at": time.time(),
        "model": request.model,
        "status": "incomplete" if reply.truncated else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if reply.truncated else None,
        "output": _output(request, reply),
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": request.tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": reply.tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": request.tokens + reply.tokens,
        },
    }


def stream(request: Request, reply: Reply) -> Iterator[Event]:
    numbers, response = itertools.count(), complete(request, reply)

    def event(name: str, fragment: bool = False, **fields: Any) -> Event:
        kind = f"response.{name}"
        return Event({"type": kind, "sequence_number": next(numbers), **fields}, kind, fragment)

    opening = {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield event("created", response=response | opening)
    for index, item in enumerate(response["output"]):
        blank = {key: type(item[key])() for key in ("content", "arguments") if key in item}
        yield event("output_item.added", output_index=index, item=item | blank)
        place = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            place["content_index"] = 0
            yield event("content_part.added", **place, part=item["content"][0] | {"text": ""})
            for piece in reply.fragments(reply.text):
                yield event("output_text.delta", True, **place, delta=piece, logprobs=[])
        for piece in reply.fragments(item.get("arguments", "")):
            yield event("function_call_arguments.delta", True, **place, delta=piece)
        yield event("output_item.done", output_index=index, item=item)
    yield event(response["status"], response=response)


def stream_error() -> Event:
    fault = {"code": "server_error", "message": "The server had an error.", "param": None}
    return Event({"type": "error", "sequence_number": 0, **fault}, "error")
