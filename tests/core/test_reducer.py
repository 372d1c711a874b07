import os
import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from stateplane_core.events import payloads as p
from stateplane_core.events.envelope import Event
from stateplane_core.events.stored import decode, encode
from stateplane_core.log import snapshots
from stateplane_core.state.ledger import Ledger
from stateplane_core.state.reducer import apply
from tests.chat import Chat, failure

names = st.sampled_from(["a", "b", "c"])
paths = st.sampled_from(["src/a.py", "src/b.py", "tests/test_a.py"])
hashes = st.none() | names
some = st.lists(names, max_size=2).map(tuple)
failures = st.lists(st.builds(p.TestFailure, test_id=names, message=names), max_size=2).map(tuple)
decisions = st.builds(p.DecisionMade, title=names, supersedes=hashes)
spoken = {"conversation": names, "key": names, "text": names}
PAYLOADS = {
    p.GoalSet: {"title": names},
    p.GoalCompleted: {"title": names},
    p.ConstraintSet: {"key": names, "text": names, "protects": st.just(("tests/**",))},
    p.ConstraintRevoked: {"key": names},
    p.RiskRaised: {"id": names, "title": names},
    p.RiskReleased: {"id": names},
    p.DecisionMade: {"title": names, "supersedes": hashes},
    p.PlanSet: {"subtasks": st.tuples(st.builds(p.Subtask, title=names))},
    p.SubtaskChanged: {"id": names, "title": hashes, "is_new": st.booleans()},
    p.ProcedureSet: {"name": names, "command": names},
    p.Observed: {"text": names},
    p.TestsStarted: {"command": names},
    p.TestsRan: {
        "failures": failures,
        "passed": some,
        "skipped": some,
        "gone": some,
        "flaky": some,
    },
    p.TestsRemoved: {"test_ids": some},
    p.CommandFailed: {"command": names, "message": names},
    p.CommandCleared: {"command": names},
    p.FileChanged: {
        "path": paths,
        "old_path": paths,
        "change": st.sampled_from(["created", "modified", "deleted", "renamed", "reverted"]),
        "before_hash": hashes,
        "after_hash": hashes,
    },
    p.DiskSeen: {"head": hashes, "files": st.dictionaries(paths, hashes)},
    p.ToolCalled: {"name": names, "signature": names, "evidence": hashes, "viewed": some},
    p.BranchForked: {"parent": names, "at_event": st.just(1), "decisions": st.tuples(decisions)},
    p.PromptSent: {"sent_tokens": st.integers(0, 9), "conversation": hashes},
    p.UsageReported: dict.fromkeys(("prompt", "estimated_tokens", "input_tokens"), st.just(1)),
    p.UserSaid: spoken,
    p.AgentSaid: spoken,
    p.HostCompacted: spoken,
    p.RulesRead: {"hash": names, "failed": st.booleans()},
    p.Dismissed: {
        "kind": st.sampled_from(["failure", "error", "violation", "file", "risk"]),
        "key": names | paths,
        "name": names,
    },
    p.GapNoted: {"reason": names},
}
payloads = st.one_of([st.fixed_dictionaries(f).map(k.model_validate) for k, f in PAYLOADS.items()])
logs = st.lists(st.tuples(payloads, names, names), min_size=10, max_size=80).map(
    lambda rows: [
        Event(number=n, type=x.type, authority=x.authority, workspace=w, branch=b, payload=x)
        for n, (x, w, b) in enumerate(rows, 1)
    ]
)


def reduce(ledger, events):
    for event in events:
        apply(ledger, event)
    return ledger


def test_the_generated_logs_hold_every_kind_of_event():
    assert set(PAYLOADS) == set(p.PAYLOADS.values())


@given(logs, st.lists(st.integers(0, 80), max_size=4))
def test_any_split_of_a_log_folds_to_the_same_state(events, splits):
    ledger, start = Ledger(), 0
    for end in [*sorted(splits), len(events)]:
        stored = [decode(encode(event, "")) for event in events[start:end]]
        folded = reduce(ledger, stored)
        ledger, start = snapshots.unpack(snapshots.pack(folded, "hash"), "hash"), end
    assert snapshots.pack(ledger, "") == snapshots.pack(reduce(Ledger(), events), "")


def test_state_at_any_event_is_the_same_with_snapshots_as_without(open_session):
    session, states = open_session(), {}
    for number in range(1, 601):
        session.record_test_run("pytest", 1, failures=[failure(f"test_{number % 7}.py::test")])
        states[number] = session.state()
    reopened = open_session()
    for number in (1, 249, 250, 251, 599, 600):
        assert reopened.state(at=number) == states[number]


def test_another_process_with_another_hash_seed_gives_the_same_bytes(open_session, tmp_path):
    session = open_session(token_budget=400)
    for number in range(30):
        session.record_decision(f"Cache the parser tables of grammar {number}")
        session.record_file_patch(f"src/parser/rule_{number}.py", "Reworked the grammar tables.")
        session.record_test_run("x", 1, failures=[failure(f"t{number}.py::test", "ab"[number % 2])])
    Chat(session).busy(5)
    script = (
        "import sys; from stateplane import *\n"
        "policy = StatePlaneContextPolicy(token_budget=400, exclude_groups={'risks', 'episodes'})\n"
        "session = StatePlaneSession.local(sys.argv[1], session_id='s', workspace=None)\n"
        "print(session.context('parser grammar tables', policy).model_dump_json())"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script, tmp_path / ".stateplane" / "state.db"],
            env={**os.environ, "PYTHONHASHSEED": seed},
        )
        for seed in ("1", "2", "3")
    }
    assert len(outputs) == 1
    assert b'"reason":"budget"' in outputs.pop()
