"""How one event reads to a person."""

from typing import NamedTuple

from stateplane.report.rows import ITEM_KINDS, Row, Tone, row, row_of, run_row
from stateplane_core.base.text import counted, listed
from stateplane_core.events import payloads as p
from stateplane_core.events.envelope import Event
from stateplane_core.state.records import recall_id
from stateplane_core.window.step_forms import CUT_REASONS

# Payloads that read as the record that they become.
_LIKE_RECORDS: dict[type[p.Payload], tuple[str, Tone | None]] = {
    p.ConstraintSet: ("rule", None),
    p.DecisionMade: ("decision", None),
    p.ProcedureSet: ("command", None),
    p.Observed: ("note", None),
    p.CommandFailed: ("error", "bad"),
    p.FileChanged: ("patch", None),
    p.RiskRaised: ("risk", "warn"),
}
_AGENTS_WORDS = {"answer": "an answer", "remark": "a remark", "task": "a task for a sub-agent"}
LATER_RELEASE = "something that only a later release can read"


class Entry(NamedTuple):
    kind: str
    row: Row
    tone: Tone | None = None


def entry_of(event: Event) -> Entry:
    match payload := event.payload:
        case p.GoalSet():
            return Entry("goal", row(payload.title, payload.description))
        case p.GoalCompleted():
            return Entry("goal", row(payload.title, "completed"), "good")
        case p.ConstraintRevoked():
            return Entry("rule", row(payload.key, "revoked"))
        case p.RulesRead(failed=True):
            return Entry("rule", row("the rules file could not be read"), "warn")
        case p.RulesRead():
            return Entry("rule", row("read the rules file"), "faint")
        case p.Dismissed():
            return Entry(
                "dismiss", row(payload.name, f"the user dismissed this {ITEM_KINDS[payload.kind]}")
            )
        case p.UserSaid():
            return Entry("user", row("a message", recall_id(event.number)), "strong")
        case p.AgentSaid():
            return Entry("agent", row(_AGENTS_WORDS[payload.kind], recall_id(event.number)))
        case p.HostCompacted():
            summary = payload.text and recall_id(event.number)
            return Entry("host", row("compacted the conversation", summary), "warn")
        case p.RiskReleased():
            return Entry("risk", row(payload.id, "released"))
        case p.PlanSet():
            left = [subtask.title for subtask in payload.subtasks if subtask.status != "done"]
            done = f"{len(payload.subtasks) - len(left)} of {len(payload.subtasks)} subtasks done"
            return Entry("plan", row(done, left and f"remaining: {listed(left)}"))
        case p.SubtaskChanged():
            status = "deleted" if payload.is_deleted else (payload.status or "").replace("_", " ")
            return Entry("plan", row(payload.title or f"Step {payload.id}", status))
        case p.TestsStarted():
            return Entry("tests", row(payload.command, "started"), "faint")
        case p.TestsRan():
            failed = payload.failed_count or len(payload.failures)
            return Entry("tests", run_row(payload, payload.passed_count, failed), run_tone(payload))
        case p.TestsRemoved():
            return Entry("tests", row(listed(payload.test_ids), "removed"))
        case p.CommandCleared():
            return Entry("error", row(payload.command, "cleared"), "good")
        case p.DiskSeen():
            at = payload.head and f"at commit {payload.head[:8]}"
            return Entry("disk", row("looked at the workspace", at), "faint")
        case p.ToolCalled():
            stored = payload.evidence and recall_id(event.number)
            failed_call = payload.failed and "failed"
            return Entry(
                "tool", row(payload.summary or payload.name, stored, failed_call, payload.outcome)
            )
        case p.BranchForked():
            return Entry("rewind", row(f"back to event {payload.at_event}", event.branch), "warn")
        case p.PromptSent():
            news = (payload.update or payload.rules) and "with an update"
            block = cut_summary(payload.cut) if payload.cut else news
            return Entry("prompt", row(_size(payload), block), "strong")
        case p.UsageReported():
            counts = reported(payload.input_tokens, payload.cached_tokens, payload.output_tokens)
            return Entry("usage", row(counts, f"for the prompt at event {payload.prompt}"), "faint")
        case p.GapNoted():
            return Entry("gap", row(payload.reason), "warn")
    if type(payload) not in _LIKE_RECORDS:
        return Entry("unknown", row(LATER_RELEASE, event.type), "warn")
    kind, tone = _LIKE_RECORDS[type(payload)]
    return Entry(kind, row_of(payload), tone)


def run_tone(run: p.TestsRan) -> Tone:
    if run.failures or run.failed_count or run.error:
        return "bad"
    return "good" if run.finished and (run.passed_count or not run.exit_code) else "warn"


def cut_summary(cut: p.Cut) -> str:
    left_out = f"; {counted(cut.dropped_steps, 'step')} left out" if cut.dropped_steps else ""
    return f"a fresh context, because {CUT_REASONS.get(cut.reason, cut.reason)}{left_out}"


def sent(*, observe_only: bool) -> str:
    return "would have been sent" if observe_only else "sent"


def reported(input: int, cached: int, output: int) -> str:
    hits = f"{cached:,} from the cache ({cached / (input or 1):.0%})" if cached else "no cache hit"
    return f"{input:,} input tokens, {hits}, {output:,} output tokens"


def _size(prompt: p.PromptSent) -> str:
    verb = sent(observe_only=prompt.observe_only)
    against = f"against {prompt.full_tokens:,} for a full replay"
    return f"about {prompt.sent_tokens:,} tokens {verb}, {against}"
