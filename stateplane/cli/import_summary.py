"""What `import` says of an agent's run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stateplane.cli.terminal import Line, heading
from stateplane.importing.logs import Log, Tally
from stateplane.importing.savings import Savings
from stateplane.report.event_rows import reported
from stateplane.report.rows import saving
from stateplane_core.base.text import counted, listed, one_line
from stateplane_core.safety.storable import storable
from stateplane_core.state.records import State, Usage


def data(log: Log, path: Path, usage: Usage, savings: Savings) -> dict[str, Any]:
    tally = log.tally
    return {
        "file": str(path),
        "format": log.format,
        "first_request": storable(tally.first_request),
        "requests": tally.requests,
        "model_calls": tally.replies,
        "tool_calls": tally.tool_calls,
        "sub_agents": len(tally.sub_agents),
        "sub_agent_tool_calls": tally.sub_agent_tool_calls,
        "compactions": tally.compactions,
        "rewinds": tally.rewinds,
        "skipped_records": tally.skipped.total(),
        "skipped_types": dict(tally.skipped),
        "broken_records": tally.damaged,
        "usage": usage,
        "estimated_input_cost": savings._asdict(),
    }


def outcome(state: State) -> str:
    return (
        f"{counted(len(state.open_failures), 'open failure')}, "
        f"{len(state.resolved_failures):,} fixed, "
        f"{counted(len(state.touched_files), 'file')} changed"
    )


def lines(log: Log, found: Path | None, state: State, savings: Savings) -> Iterator[Line]:
    tally, usage = log.tally, state.usage
    if found:
        yield heading(one_line(str(found), 1_000), "faint")
    if tally.first_request:
        yield f"First request: {one_line(storable(tally.first_request), 84)}"
    yield ", ".join(_contents(tally))
    yield outcome(state)
    if tally.skipped:
        kinds = listed([kind for kind, _ in tally.skipped.most_common()], 5)
        yield f"Skipped {counted(tally.skipped.total(), 'record')} of an unknown type: {kinds}"
    if not state.actions:
        yield "It has no tool result, so nothing is known of tests or files."
    if usage.reported_prompts:
        part = f" for {usage.reported_prompts:,} of {counted(usage.prompts, 'model call')}"
        counts = reported(usage.input_tokens, usage.cached_tokens, usage.output_tokens)
        yield f"The provider counted{part * (usage.reported_prompts < usage.prompts)}: {counts}"
    if savings.as_run:
        yield from _saved(savings, is_hosted=log.format in ("claudecode", "codex"))


def _contents(tally: Tally) -> Iterator[str]:
    yield counted(tally.requests, "request")
    yield counted(tally.replies, "model call")
    yield counted(tally.tool_calls, "tool call")
    if tally.sub_agents:
        calls = f"{tally.sub_agent_tool_calls:,} more"
        yield f"{counted(len(tally.sub_agents), 'sub-agent')} with {calls}"
    for count, noun in ((tally.compactions, "compaction"), (tally.rewinds, "rewind")):
        if count:
            yield counted(count, noun)


def _saved(savings: Savings, *, is_hosted: bool) -> Iterator[Line]:
    ours, theirs = savings.with_stateplane, savings.as_run
    why = "" if savings.cuts or ours < theirs else " No cut would have paid yet."
    yield f"Estimate: through StatePlane the input would have cost {saving(ours, theirs)}.{why}"
    yield heading(
        f"  {ours:,} against {theirs:,} plain tokens, if the agent took the same steps "
        f"(cache reads at {savings.cache_read_price:g}, writes at {savings.cache_write_price:g}).",
        "faint",
    )
    if is_hosted:
        yield heading(
            "  That is for a loop of your own. In this host, hooks save no tokens.",
            "faint",
        )
