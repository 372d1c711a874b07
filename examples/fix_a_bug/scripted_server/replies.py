"""A turn in each API's form: whole, and as the events of a stream."""

from collections.abc import Iterator

from examples.fix_a_bug.scripted_server.script import Json, Tokens, Turn

_BEFORE_DELTAS: dict[str, Json] = {"message": {"content": []}, "function_call": {"arguments": ""}}


def response(turn: Turn, response_id: str, model: str) -> Json:
    return {
        "id": response_id,
        "object": "response",
        "created_at": 0,
        "model": model,
        "status": "completed",
        "output": list(turn),
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }


def response_events(whole: Json) -> Iterator[Json]:
    for number, event in enumerate(_response_events(whole)):
        yield {**event, "sequence_number": number}


def _response_events(whole: Json) -> Iterator[Json]:
    yield {"type": "response.created", "response": {**whole, "status": "in_progress", "output": []}}
    for index, item in enumerate(whole["output"]):
        start = item | _BEFORE_DELTAS.get(item["type"], {})
        yield {"type": "response.output_item.added", "output_index": index, "item": start}
        place = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            text = {"delta": _text(item), "content_index": 0, "logprobs": []}
            yield {"type": "response.output_text.delta", **place, **text}
        elif item["type"] == "function_call":
            arguments = {"delta": item["arguments"]}
            yield {"type": "response.function_call_arguments.delta", **place, **arguments}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": whole}


def completion(turn: Turn, completion_id: str, model: str) -> Json:
    """Chat has only text and function calls, so the turn's other items are left out."""
    text = "".join(_text(item) for item in turn if item["type"] == "message")
    calls = [
        {
            "id": item["call_id"],
            "type": "function",
            "function": {"name": item["name"], "arguments": item["arguments"]},
        }
        for item in turn
        if item["type"] == "function_call"
    ]
    message: Json = {"role": "assistant", "content": text or None}
    if calls:
        message["tool_calls"] = calls
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    return {
        "id": completion_id,
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [choice],
    }


def completion_chunks(whole: Json) -> Iterator[Json]:
    choice = whole["choices"][0]
    message = choice["message"]
    deltas = [
        {"role": "assistant", "content": message["content"]},
        *({"tool_calls": [{"index": n, **c}]} for n, c in enumerate(message.get("tool_calls", ()))),
    ]
    parts = [{"delta": delta, "finish_reason": None} for delta in deltas]
    chunk = {**whole, "object": "chat.completion.chunk"}
    for part in (*parts, {"delta": {}, "finish_reason": choice["finish_reason"]}):
        yield {**chunk, "usage": None, "choices": [{"index": 0, **part}]}
    if "usage" in whole:
        yield {**chunk, "choices": []}


def usage(whole: Json, tokens: Tokens) -> Json:
    given, made = ("prompt", "completion") if "choices" in whole else ("input", "output")
    return {
        f"{given}_tokens": tokens.input,
        f"{given}_tokens_details": {"cached_tokens": tokens.cached, "cache_write_tokens": 0},
        f"{made}_tokens": tokens.output,
        f"{made}_tokens_details": {"reasoning_tokens": tokens.reasoning},
        "total_tokens": tokens.input + tokens.output,
    }


def _text(message: Json) -> str:
    return "".join(part.get("text", "") for part in message["content"])
