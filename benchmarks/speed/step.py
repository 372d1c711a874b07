"""One step of a long conversation, beside LangGraph's cheapest durable step."""

import statistics
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, TypedDict

from langgraph.channels import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

from benchmarks.speed.bench import Bench, Row, require
from benchmarks.speed.workload import OPENING, calls
from stateplane import StatePlaneSession

_RUNS = 5
# Enough steps to hold each side's occasional work: cuts, indexing and snapshots.
_FIRST, _LAST = 900, 1_100


def _extended(messages: list[Any], writes: Sequence[list[Any]]) -> list[Any]:
    return [*messages, *chain.from_iterable(writes)]


class _Conversation(TypedDict):
    messages: Annotated[list[Any], DeltaChannel(_extended)]


def measure(bench: Bench) -> list[Row]:
    runs = [_run(bench, bench.folder(f"step-{seed}"), seed) for seed in range(_RUNS)]
    means, medians = (
        [[average(side) for side in sides] for sides in zip(*runs, strict=True)]
        for average in (statistics.mean, statistics.median)
    )
    peer = "A LangGraph step with `SqliteSaver` and `DeltaChannel`"
    return [
        Row("One step at step 1,000: the mean, cuts included", peer, *means, at_most=2.5),
        Row("The median step", "The same", *medians),
    ]


def _run(bench: Bench, folder: Path, seed: int) -> tuple[list[float], list[float]]:
    """Our step runs inside the graph's one node. The time between two visits is the graph's."""
    steps = iter([call.messages() for call in islice(calls(seed), _LAST + 1)])
    transcript: list[Any] = list(OPENING)
    entered, left = [], []

    def node(state: _Conversation) -> dict[str, Any]:
        entered.append(bench.clock())
        transcript.extend(step := next(steps))
        session.prepare_messages(transcript)
        left.append(bench.clock())
        return {"messages": step}

    graph = StateGraph(_Conversation).add_node(node).add_edge(START, "node")
    graph.add_conditional_edges("node", lambda _: END if len(left) > _LAST else "node")
    with (
        StatePlaneSession.local(folder / "state.db", workspace=None) as session,
        SqliteSaver.from_conn_string(str(folder / "graph.db")) as saver,
    ):
        config: Any = {"configurable": {"thread_id": "bench"}, "recursion_limit": 2 * _LAST}
        final = graph.compile(saver).invoke({"messages": list(OPENING)}, config, durability="sync")
        usage = session.state().usage
    require(len(final["messages"]) == len(transcript), "the whole conversation in the graph")
    require(usage.prompts == len(left), "a recorded prompt for each step")
    require(usage.sent_tokens < usage.full_tokens / 5, "prompts that were cut")
    timed = range(_FIRST, _LAST)
    return [left[n] - entered[n] for n in timed], [entered[n + 1] - left[n] for n in timed]
