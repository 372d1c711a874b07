"""Other ways to shorten a transcript: the frameworks' own code, and two simple recipes."""

import json
from collections.abc import Callable, Sequence
from typing import Any, cast

from agents import Agent
from agents.extensions import ToolOutputTrimmer
from agents.run_config import CallModelData, ModelInputData
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    ModelRequest,
    ModelResponse,
    SummarizationMiddleware,
)
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    trim_messages,
)
from langchain_core.messages.utils import count_tokens_approximately
from langgraph.runtime import Runtime

from evals.messages import (
    CHARS_PER_TOKEN,
    Message,
    arguments_of,
    strings_in,
    text_of,
    tokens_in,
)
from evals.real_traces.measures import Shortener

SUMMARY_TOKENS = 2_000
_ACTION_CHARS = 200
# The middleware wants a model, and is given no reason to call it.
_NO_MODEL = FakeListChatModel(responses=[""])


class LangChainPeer:
    """Hands LangChain the transcript, and maps what it keeps back to the original messages."""

    def __init__(self) -> None:
        self._converted: list[AnyMessage] = []

    def __call__(self, messages: list[Message]) -> list[Message]:
        start = len(self._converted)
        new = [
            _for_langchain(message, str(at)) for at, message in enumerate(messages[start:], start)
        ]
        self._converted += new
        return [self._back(kept, messages) for kept in self.shorten(self._converted, new)]

    def shorten(self, history: list[AnyMessage], new: list[AnyMessage]) -> Sequence[AnyMessage]:
        raise NotImplementedError

    def _back(self, kept: AnyMessage, messages: list[Message]) -> Message:
        if not (kept.id and kept.id.isdigit()):
            return {"role": "user", "content": kept.content}
        at = int(kept.id)
        unchanged = kept.content == self._converted[at].content
        return messages[at] if unchanged else {**messages[at], "content": kept.content}


class Trimming(LangChainPeer):
    def __init__(self, tokens: int) -> None:
        super().__init__()
        self._tokens = tokens

    def shorten(self, history: list[AnyMessage], new: list[AnyMessage]) -> Sequence[AnyMessage]:
        kept = trim_messages(
            history,
            max_tokens=self._tokens,
            token_counter=count_tokens_approximately,
            include_system=True,
            # With "human" alone, a run that has one user message would lose every step.
            start_on=("human", "ai"),
        )
        return cast(list[AnyMessage], kept)


class ContextEditing(LangChainPeer):
    def __init__(self, edit: ClearToolUsesEdit) -> None:
        super().__init__()
        self._middleware: ContextEditingMiddleware = ContextEditingMiddleware(edits=[edit])

    def shorten(self, history: list[AnyMessage], new: list[AnyMessage]) -> Sequence[AnyMessage]:
        sent: list[AnyMessage] = []

        def model(request: ModelRequest) -> ModelResponse:
            sent.extend(request.messages)
            return ModelResponse(result=[])

        self._middleware.wrap_model_call(ModelRequest(model=_NO_MODEL, messages=history), model)
        return sent


class Summarizing(LangChainPeer):
    def __init__(self, trigger: int, keep: int) -> None:
        super().__init__()
        self.tokens_read = 0.0
        self._system: list[AnyMessage] = []
        self._state: list[AnyMessage] = []
        self._requests: list[str] = []
        self._actions: list[str] = []
        self._middleware: SummarizationMiddleware = SummarizationMiddleware(
            _NO_MODEL,
            trigger=("tokens", trigger),
            keep=("tokens", keep),
            trim_tokens_to_summarize=None,
            summarizer=self._stand_in,
        )

    def shorten(self, history: list[AnyMessage], new: list[AnyMessage]) -> Sequence[AnyMessage]:
        # An agent holds its system prompt outside the state that is summarised.
        for message in new:
            (self._system if isinstance(message, SystemMessage) else self._state).append(message)
        if update := self._middleware.before_model({"messages": self._state}, Runtime()):
            self._state = update["messages"][1:]
        return [*self._system, *self._state]

    def _stand_in(self, dropped: list[AnyMessage]) -> str:
        """The user's words in up to half the room, then the start of each of the newest actions."""
        self.tokens_read += count_tokens_approximately(dropped)
        for message in dropped:
            if isinstance(message, HumanMessage) and (message.id or "").isdigit():
                self._requests.append(message.text)
            for call in getattr(message, "tool_calls", []):
                self._actions.append(" ".join(strings_in(call["args"]))[:_ACTION_CHARS])
        room = SUMMARY_TOKENS * CHARS_PER_TOKEN
        requests = "\n".join(self._requests)[: room // 2]
        return requests + "\n" + "\n".join(self._actions)[len(requests) - room :]


def output_trimmer(messages: list[Message]) -> list[Message]:
    """The trimmer looks only at user messages and tool outputs, and keeps each item's place."""
    items: list[Any] = [
        {"type": "function_call_output", "call_id": str(at), "output": _content(message)}
        if message["role"] == "tool"
        else {"role": message["role"], "content": ""}
        for at, message in enumerate(messages)
    ]
    data = CallModelData(ModelInputData(items, None), Agent(name="replay"), None)
    trimmed: list[Any] = ToolOutputTrimmer()(data).input
    return [
        message if after is before else {**message, "content": after["output"]}
        for message, before, after in zip(messages, items, trimmed, strict=True)
    ]


def masking(keep: int, batch: int) -> Shortener:
    """Blank old tool outputs a batch at a time, so that the cache lasts between batches."""

    def shorten(messages: list[Message]) -> list[Message]:
        outputs = [at for at, message in enumerate(messages) if message["role"] == "tool"]
        old = max(0, len(outputs) - keep)
        shown = list(messages)
        for at in outputs[: old - old % batch]:
            shown[at] = {**messages[at], "content": "[omitted]"}
        return shown

    return shorten


class BatchedTail:
    """Every message of the user's, and recent steps: cut to `low` tokens when they pass `high`."""

    def __init__(self, high: int, low: int) -> None:
        self._high, self._low = high, low
        self._start = 0
        self._sizes: list[float] = []

    def __call__(self, messages: list[Message]) -> list[Message]:
        is_step = [message["role"] in ("assistant", "tool") for message in messages]
        for at in range(len(self._sizes), len(messages)):
            self._sizes.append(tokens_in(text_of(messages[at])) if is_step[at] else 0)
        if sum(self._sizes[self._start :]) > self._high:
            for at in range(self._start, len(messages)):
                if messages[at]["role"] == "assistant":
                    self._start = at
                    if sum(self._sizes[at:]) <= self._low:
                        break
        return [m for at, m in enumerate(messages) if at >= self._start or not is_step[at]]


PEERS: dict[str, Callable[[], Shortener]] = {
    "trim_messages, 48k": lambda: Trimming(48_000),
    "ContextEditingMiddleware, defaults": lambda: ContextEditing(ClearToolUsesEdit()),
    "SummarizationMiddleware, 48k": lambda: Summarizing(48_000, keep=20_000),
    "ToolOutputTrimmer, defaults": lambda: output_trimmer,
    "masked outputs, 20 at a time": lambda: masking(keep=10, batch=20),
    "batched tail, 24k": lambda: BatchedTail(24_000, 10_000),
    "batched tail, 48k": lambda: BatchedTail(48_000, 20_000),
}


def _content(message: Message) -> str:
    return "\n".join(strings_in(message.get("content")))


def _for_langchain(message: Message, id: str) -> AnyMessage:
    content = _content(message)
    match message["role"]:
        case "assistant":
            calls = [
                {"name": call["function"]["name"], "args": _as_dict(call), "id": call["id"]}
                for call in message.get("tool_calls") or []
            ]
            return AIMessage(content, tool_calls=calls, id=id)
        case "tool":
            return ToolMessage(content, tool_call_id=message.get("tool_call_id") or "", id=id)
        case "user":
            return HumanMessage(content, id=id)
    return SystemMessage(content, id=id)


def _as_dict(call: Message) -> dict[str, Any]:
    arguments = arguments_of(call)
    return arguments if isinstance(arguments, dict) else {"input": json.dumps(arguments)}
