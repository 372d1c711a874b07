"""Preparing a model call's messages, once however many of our wrappers are around the call."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from langchain_core.messages import ToolMessage

from stateplane_core.adapter_api import (
    Host,
    Lock,
    Prompt,
    SubAgent,
    fingerprint,
    without_any_thinking,
)
from stateplane_langgraph._internals import Task, running_task
from stateplane_langgraph.actors import acting_as, actor_name, thread_id
from stateplane_langgraph.messages import MESSAGES, codec_for

_prepared: ContextVar[tuple[Host, str] | None] = ContextVar("stateplane_prepared", default=None)
_recent: deque[tuple[object, Prompt[Any]]] = deque(maxlen=32)
_lock = Lock()


def prepare(host: Host, messages: Sequence[Any], model_limit: int | None) -> Prompt[Any]:
    task = running_task()
    if _prepared.get() == (host, task.path):
        return Prompt(list(messages), None)
    in_thread = thread_id() is not None
    # Outside a thread, the retry of an answered call would pass for a new conversation.
    asked = (id(host), task.path, list(messages)) if task.path and not in_thread else None
    with _lock:
        if retried := [prompt for earlier, prompt in _recent if earlier == asked]:
            return Prompt(list(retried[0].messages), retried[0].event)
    codec, actor = codec_for(messages, in_thread=in_thread), acting_as(_actor(task, messages))
    prompt = host.prepare(messages, codec, actor, model_limit=model_limit)
    if asked and prompt.event and not any(isinstance(each, ToolMessage) for each in messages):
        with _lock:
            _recent.append((asked, Prompt(list(prompt.messages), prompt.event)))
    return prompt


def record_reply(host: Host, prompt: int | None, reply: Sequence[Any], usage: object) -> None:
    host.record_usage(prompt, usage)
    host.record_reply(prompt, reply, MESSAGES)


def without_session(messages: Sequence[Any]) -> list[Any]:
    """The blocks that Claude's thinking was signed over are out of reach."""
    return without_any_thinking(messages, codec_for(messages))


def limit_of(model: object) -> int | None:
    profile = getattr(model, "profile", None)
    limit = profile.get("max_input_tokens") if isinstance(profile, dict) else None
    return limit if type(limit) is int and limit > 0 else None


@contextmanager
def already_prepared(host: Host) -> Iterator[None]:
    token = _prepared.set((host, running_task().path))
    try:
        yield
    finally:
        _prepared.reset(token)


def _actor(task: Task, messages: Sequence[Any]) -> str | None:
    """The same for every call in one conversation, across turns, restarts and rewinds."""
    name = actor_name()
    # A sub-agent may be started afresh many times with the same words.
    is_sub_agent = isinstance(acting_as(name), SubAgent)
    opening = getattr(messages[0], "id", None) if messages and is_sub_agent else None
    marks = [*filter(None, [opening]), *_parallel_tasks(task, f"{name} {opening}")]
    return f"{name}#{fingerprint(*marks)[:8]}" if marks else name


def _parallel_tasks(task: Task, conversation: str) -> list[str]:
    """Task ids change with every step, so they count only where nothing else tells two apart.

    A nested node is not told whether `Send` started its graph. So of the tasks that one node has
    in one step, the first to get here goes by the node's name.
    """
    parents, marks = task.path.split("|")[:-1], []
    for depth, parent in enumerate(parents):
        checkpoint = task.checkpoints.get("|".join(parents[:depth]))
        with _lock:
            if _first_tasks(conversation, checkpoint).setdefault(depth, parent) != parent:
                marks.append(parent)
    return [*marks, str(task.branch)] if task.branch else marks


@lru_cache(maxsize=4_096)
def _first_tasks(conversation: str, checkpoint: str | None) -> dict[int, str]:
    """One table for each recent step, which the caller fills: the first task at each depth."""
    return {}
