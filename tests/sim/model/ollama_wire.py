"""Ollama's own chat API. It has no key, and streams one JSON object to a line."""

from collections.abc import Iterator
from datetime import UTC, datetime

from .views import Json, Message, Reply, Request, Tool, ToolCall, ToolResult
from .wire import Line, Refusal

DEFAULT_CONTEXT = 4096


def read(request: Request, context_window: int) -> None:
    body = request.body
    body.setdefault("stream", True)
    if not request.model:
        raise Refusal("model is required")
    for tool in body.get("tools") or ():
        function = tool["function"]
        request.tools.append(
            Tool(function["name"], function["description"], function["parameters"])
        )
    messages = [_read_message(raw) for raw in body.get("messages") or ()]
    request.system = "\n\n".join(m.text for m in messages if m.role == "system")
    request.messages = [message for message in messages if message.role != "system"]
    window = min(context_window, body.get("options", {}).get("num_ctx", DEFAULT_CONTEXT))
    while request.tokens > window and len(request.messages) > 1 and body.get("truncate", True):
        del request.messages[0]  # Ollama says nothing about this.
    if request.tokens > window:
        raise Refusal("the input length exceeds the context length")


def _read_message(raw: Json) -> Message:
    if not isinstance(text := raw.get("content", ""), str):
        raise Refusal("json: cannot unmarshal into Go struct field ChatRequest.messages.content")
    if raw["role"] == "tool":
        result = ToolResult(raw.get("tool_call_id", ""), raw.get("tool_name", ""), text)
        return Message("tool", tool_results=(result,))
    calls = []
    for call in raw.get("tool_calls") or ():
        if not isinstance(arguments := call["function"]["arguments"], dict):
            raise Refusal("json: cannot unmarshal string into Go struct field arguments")
        calls.append(ToolCall(call["function"]["name"], arguments, call.get("id", "")))
    return Message(raw["role"], text, tuple(calls), reasoning=raw.get("thinking", ""))


def _chunk(request: Request, **message: object) -> Json:
    head = {"model": request.model, "created_at": datetime.now(UTC).isoformat(), "done": False}
    return head | {"message": {"role": "assistant", "content": "", **message}}


def _calls(reply: Reply) -> list[Json]:
    """They come whole. Ollama drops one whose arguments it cannot parse."""
    parsed = (call for call in reply.tool_calls if isinstance(call.arguments, dict))
    return [{"id": c.id, "function": {"name": c.name, "arguments": c.arguments}} for c in parsed]


def _ending(request: Request, reply: Reply) -> Json:
    counts = {"prompt_eval_count": request.tokens, "eval_count": reply.tokens}
    return {"done": True, "done_reason": "length" if reply.truncated else "stop", **counts}


def complete(request: Request, reply: Reply) -> Json:
    whole = _chunk(request, content=reply.text, thinking=reply.reasoning, tool_calls=_calls(reply))
    return whole | _ending(request, reply)


def stream(request: Request, reply: Reply) -> Iterator[Line]:
    for piece in reply.fragments(reply.reasoning):
        yield Line(_chunk(request, thinking=piece))
    for piece in reply.fragments(reply.text):
        yield Line(_chunk(request, content=piece), fragment=True)
    for call in _calls(reply):
        yield Line(_chunk(request, tool_calls=[call]), fragment=True)
    yield Line(_chunk(request) | _ending(request, reply))


def error(refusal: Refusal) -> Json:
    return {"error": refusal.message}


def stream_error() -> Line:
    return Line({"error": "an error was encountered while running the model"})
