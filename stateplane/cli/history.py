"""What a session knows and how it came to: `state`, `log`, `diff` and `recall`."""

import time
from collections.abc import Iterator

from stateplane.cli.invocation import Invocation
from stateplane.cli.terminal import Line, Result, Toned, heading, section, spans
from stateplane.report.event_rows import entry_of, reported, sent
from stateplane.report.rows import CHANGE_PARTS, STATE_PARTS, row, row_of, rows_in, saving
from stateplane_core.base.text import counted
from stateplane_core.engine.arguments import in_order
from stateplane_core.events.envelope import DEFAULT_WORKSPACE, Event
from stateplane_core.log.journal import Journal
from stateplane_core.log.recall import recall as recalled
from stateplane_core.state.diff import StateDiff
from stateplane_core.state.diff import diff as difference
from stateplane_core.state.records import State, Usage
from stateplane_core.window.layout import prompt_at


def state(call: Invocation) -> Result:
    journal = call.journal()
    then = journal.state(call.arguments.at)
    return Result(then, _state_lines(journal, then))


def log(call: Invocation) -> Result:
    journal = call.journal()
    width = len(str(journal.store.head(journal.session_id)[0]))
    return Result(journal.events(), (_log_line(event, width) for event in journal.events()))


def diff(call: Invocation) -> Result:
    journal = call.journal()
    states = journal.state(call.arguments.start), journal.state(call.arguments.end)
    change = difference(*in_order(*states))
    return Result(change, _diff_lines(change))


def recall(call: Invocation) -> Result:
    query = " ".join(call.arguments.query)
    # An agent with a shell can run this too, so quarantined lines stay hidden.
    text = recalled(call.journal(), query, screen=True, page=call.arguments.page)
    return Result({"query": query, "text": text}, [text])


def usage_lines(journal: Journal, usage: Usage) -> Iterator[str]:
    if not usage.prompts:
        return
    _, last = prompt_at(journal, usage.last_prompt_event)
    yield (
        f"{counted(usage.prompts, 'prompt')}, estimated: {usage.sent_tokens:,} tokens "
        f"{sent(observe_only=last.observe_only)}, against {usage.full_tokens:,} for a full replay "
        f"({saving(usage.sent_tokens, usage.full_tokens)})"
    )
    if usage.reported_prompts:
        is_all = usage.reported_prompts == usage.prompts
        share = "" if is_all else f", for {usage.reported_prompts:,} of them"
        counts = reported(usage.input_tokens, usage.cached_tokens, usage.output_tokens)
        yield f"The provider counted{share}: {counts}"


def _state_lines(journal: Journal, state: State) -> Iterator[Line]:
    yield heading(f'Session "{journal.session_id}" after event {state.event}')
    yield from usage_lines(journal, state.usage)
    for part, rows in rows_in(state, STATE_PARTS):
        yield from section(part.heading, rows, part.tone)
    yield from section("Current file", [row(state.current_file)] if state.current_file else [])
    yield from section("Last test run", [row_of(run) for run in state.test_runs[-1:]])


def _log_line(event: Event, width: int) -> Line:
    entry = entry_of(event)
    when = time.strftime("%m-%d %H:%M:%S", time.localtime(event.time))
    where = "" if event.workspace == DEFAULT_WORKSPACE else f"[{event.workspace}] "
    number, kind = f"{event.number:>{width}} ", Toned(f" {entry.kind:<9}", entry.tone)
    return [number, Toned(when, "faint"), kind, where, *spans(entry.row)]


def _diff_lines(change: StateDiff) -> Iterator[Line]:
    yield heading(f"After event {change.start}, up to event {change.end}")
    parts = list(rows_in(change, CHANGE_PARTS))
    for part, rows in parts:
        yield from section(part.heading, rows, part.tone)
    yield from section("Test runs", list(map(row_of, change.test_runs)))
    yield from section("Tool calls", [row(a.summary, a.outcome) for a in change.actions])
    if not (parts or change.test_runs or change.actions):
        yield "Nothing changed."
