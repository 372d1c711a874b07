"""Reading a folder of chat transcripts."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from evals.errors import EvalError
from evals.messages import Message


class Trace(NamedTuple):
    name: str
    messages: list[Message]
    # Whose run it is, where the file says.
    source: str = ""
    model: str = ""


class _Function(BaseModel):
    name: str
    arguments: str | dict[str, Any]


class _Call(BaseModel):
    id: str
    function: _Function


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Any] | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None


def traces_in(folder: Path) -> list[Trace]:
    if not folder.is_dir():
        raise EvalError(f"{folder} is not a folder. Pass --traces a folder of chat transcripts.")
    paths = sorted(path for path in folder.iterdir() if path.suffix.lower() in (".json", ".jsonl"))
    if not paths:
        raise EvalError(f"{folder} holds no .json or .jsonl file. Put one transcript in each.")
    for name, count in Counter(path.stem for path in paths).items():
        if count > 1:
            raise EvalError(f"{folder} holds {count} transcripts named {name}. Rename one.")
    return [_trace(path) for path in paths]


def _trace(path: Path) -> Trace:
    def refused(cause: str) -> EvalError:
        return EvalError(
            f"{path} is not a chat transcript: {cause}. Expected OpenAI chat messages as a JSON "
            'list, an object with "messages", or JSON Lines.'
        )

    try:
        content = _decoded(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise refused(str(error)) from None
    fields = content if isinstance(content, dict) else {"messages": content}
    if not isinstance(messages := fields.get("messages"), list):
        raise refused("it holds no list of messages")
    for number, message in enumerate(messages, 1):
        try:
            _Message.model_validate(message)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"])) or "its form"
            raise refused(f"message {number}, {where}: {problem['msg']}") from None
    if not any(message["role"] == "assistant" for message in messages[1:]):
        raise refused("no assistant message follows the first message")
    # Without these no step could be blind, and every prompt would look perfect.
    if not any(message.get("tool_calls") for message in messages):
        raise refused('no message has "tool_calls"')
    return Trace(path.stem, messages, *(str(fields.get(key) or "") for key in ("source", "model")))


def _decoded(data: bytes) -> Any:
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        return [json.loads(line) for line in error.doc.split("\n") if line.strip()]
