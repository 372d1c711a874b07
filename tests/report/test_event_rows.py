"""Each type of event reads in the user's words, in `stateplane log` and on the page."""

import re

import pytest

from stateplane.report.event_rows import LATER_RELEASE, entry_of
from stateplane.report.labels import Labels
from stateplane_core.events import payloads as p
from stateplane_core.events.envelope import Event
from stateplane_core.session import engine_of
from stateplane_core.state.ledger import Ledger
from tests.report.browser import every_view

SAID = {"conversation": "c", "key": "k", "text": "0" * 32}
# A new type of event needs an example here, with words that its row must hold.
EXAMPLES = [
    (p.GoalSet(title="Ship it"), "Ship it"),
    (p.GoalCompleted(title="Ship it"), "completed"),
    (p.ConstraintSet(key="k", text="Keep the API"), "Keep the API"),
    (p.RulesRead(), "read the rules file"),
    (p.RulesRead(failed=True), "could not be read"),
    (p.Dismissed(kind="violation", key="k", name="a.py"), "the user dismissed this broken rule"),
    (p.ConstraintRevoked(key="k"), "revoked"),
    (p.RiskRaised(id="r", title="Slow disk"), "Slow disk"),
    (p.RiskReleased(id="r"), "released"),
    (p.DecisionMade(title="Use cents"), "Use cents"),
    (p.PlanSet(subtasks=(p.Subtask(title="Round", status="in_progress"),)), "remaining: Round"),
    (p.SubtaskChanged(id="1", status="in_progress"), "in progress"),
    (p.UserSaid(**SAID), "a message"),
    (p.AgentSaid(**SAID), "an answer"),
    (p.HostCompacted(**SAID), "compacted the conversation"),
    (p.ProcedureSet(name="Build", command="make"), "make"),
    (p.Observed(text="Port 80 is taken"), "Port 80"),
    (p.TestsStarted(command="pytest"), "started"),
    (p.TestsRan(command="go test", framework="go", failed_count=2), "2 failed"),
    (p.TestsRemoved(test_ids=("old",)), "removed"),
    (p.CommandFailed(command="tsc", message="no such type"), "no such type"),
    (p.CommandCleared(command="tsc"), "cleared"),
    (p.FileChanged(path="a.py", incoming=True), "by others' commits"),
    (p.DiskSeen(), "looked at the workspace"),
    (p.ToolCalled(name="bash", summary="make", failed=True), "failed"),
    (p.BranchForked(parent="main", at_event=0), "back to"),
    (p.PromptSent(sent_tokens=5), "5 tokens sent"),
    (p.UsageReported(prompt=1, estimated_tokens=5, input_tokens=7), "7 input tokens"),
    (p.GapNoted(reason="The store was down"), "The store was down"),
]
INTERNAL = re.compile(r"[a-z]_[a-z]|\w=|\bNone\b|\bundefined\b|\bNaN\b")


def event_of(payload, type=None):
    return Event(number=1, type=type or payload.type, authority="system", payload=payload)


def test_every_type_of_event_has_an_example():
    assert {payload.type for payload, _ in EXAMPLES} == set(p.PAYLOADS)


@pytest.mark.parametrize(("payload", "words"), EXAMPLES, ids=[p.type for p, _ in EXAMPLES])
def test_an_event_reads_in_the_users_words(payload, words):
    event = event_of(payload)
    for entry in (entry_of(event), Labels(Ledger(), outputs=True).event(event)):
        text = " ".join([entry.kind, *entry.row])
        assert words in text and not INTERNAL.search(text)


def test_an_event_of_a_later_release_is_named_so():
    assert entry_of(event_of(p.Payload(), "wish_made")).row == (LATER_RELEASE, "wish_made")


def test_no_tab_of_any_step_has_an_internal_name(show, session):
    known = (p.UserSaid, p.AgentSaid, p.HostCompacted)
    for payload, _ in EXAMPLES:
        blobs = {SAID["text"]: "Some words"} if isinstance(payload, known) else None
        engine_of(session).journal.write(lambda _, payload=payload: [payload], blobs=blobs)
    seen = every_view(show(step=1))
    assert INTERNAL.findall(seen) == [] and "the user dismissed this broken rule" in seen
