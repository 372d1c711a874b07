"""Reading a folder of chat transcripts."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from evals.errors import EvalError
from evals.messages import Message
from evals.real_traces.needs import Need, needs_in


class Trace(NamedTuple):
    name: str
    messages: list[Message]
    # Whose run it is, where the file says.
    source: str = ""
    model: str = ""
    # What its steps need, if it has been labelled.
    needs: tuple[Need, ...] = ()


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


def labelled_traces(folders: Sequence[Path], labels: Path) -> list[Trace]:
    """Every run in the folders. One has labels if `labels` holds a JSON file of its name."""
    traces = sorted((t for folder in folders for t in traces_in(folder)), key=lambda t: t.name)
    for name, count in Counter(trace.name for trace in traces).items():
        if count > 1:
            raise EvalError(f"{count} of the transcripts are named {name}. Rename one.")
    for at, trace in enumerate(traces):
        if (path := labels / f"{trace.name}.json").is_file():
            traces[at] = trace._replace(needs=needs_in(path, trace.messages))
    if not any(trace.needs for trace in traces):
        raise EvalError(f"{labels} has labels for none of the runs. Name each file after its run.")
    return traces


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
    source, model = (str(fields.get(key) or "") for key in ("source", "model"))
    return Trace(path.stem, messages, source, model)


def _decoded(data: bytes) -> Any:
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        return [json.loads(line) for line in error.doc.split("\n") if line.strip()]
