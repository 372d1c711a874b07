"""Who is running. Each actor has its own window, and a transcript that branches is a rewind."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.runnables import ensure_config

from stateplane_core.base.text import fingerprint, mend
from stateplane_core.events.envelope import Origin
from stateplane_core.state.ledger import put
from stateplane_langgraph.sessions import thread_id

_STEPS_KEPT = 4_096
_first_tasks: dict[str, str] = {}
_lock = threading.Lock()


def task_path() -> str:
    """`node:task id` for each graph from the outermost in, joined by `|`."""
    return str(ensure_config().get("metadata", {}).get("langgraph_checkpoint_ns", ""))


def tools_origin() -> Origin:
    return Origin(actor=_name())


def model_origin(messages: Sequence[Any]) -> Origin:
    """The same for every call in one conversation, across turns, restarts and rewinds."""
    name, tasks = _name(), task_path().split("|")
    # A nested agent may be started afresh many times with the same words.
    opening = getattr(messages[0], "id", None) if messages and len(tasks) > 1 else None
    marks = [*filter(None, [opening]), *_parallel_tasks(tasks, f"{name} {opening}")]
    return Origin(actor=f"{name}#{fingerprint(*marks)[:8]}" if marks else name)


def _name() -> str | None:
    agent = ensure_config().get("metadata", {}).get("lc_agent_name")
    nodes = [task.partition(":")[0] for task in task_path().split("|")]
    return mend("/".join(str(part) for part in (thread_id(), *nodes, agent) if part)) or None


def _parallel_tasks(tasks: list[str], conversation: str) -> list[str]:
    """Task ids change with every step, so they count only where nothing else tells two apart.

    A nested node is not told whether `Send` started its graph. So of the tasks that one node has
    in one step, the first to get here goes by the node's name.
    """
    config = ensure_config()
    steps: Mapping[str, str] = config.get("configurable", {}).get("checkpoint_map") or {}
    marks = []
    for depth, task in enumerate(tasks[:-1]):
        step = fingerprint(conversation, str(depth), str(steps.get("|".join(tasks[:depth]))))
        with _lock:
            put(_first_tasks, step, _first_tasks.get(step, task), _STEPS_KEPT)
            if _first_tasks[step] != task:
                marks.append(task)
    match config.get("metadata", {}).get("langgraph_path"):
        case ("__pregel_push", int(branch), *_) if branch:
            marks.append(str(branch))
    return marks
