"""A fleet upgrades one machine at a time, so this release meets the events of later ones."""

import json
import warnings
from contextlib import closing
from typing import Literal

import pytest

from stateplane.cli import main
from stateplane_core.base.errors import CorruptLogError, StoreError
from stateplane_core.base.text import fingerprint
from stateplane_core.events import payloads as p
from stateplane_core.events.envelope import Event
from stateplane_core.events.stored import StoredEvent, chain_hash, encode
from stateplane_core.log import snapshots
from stateplane_core.log.deletion import prune_evidence
from stateplane_core.log.journal import batch_of
from stateplane_core.log.verification import verify
from stateplane_core.state.ledger import Ledger
from stateplane_core.store import open_store
from stateplane_core.store.packing import compress
from stateplane_core.store.records import Batch
from tests.store.stores import exported, found, import_lines, journal, record, run_sql

pytestmark = pytest.mark.filterwarnings("ignore:stateplane. session .* newer StatePlane")


class Reviewed(p.Payload):
    type = "reviewed"
    authority = "tool"
    report: str = fingerprint("the review")

    def lookup_keys(self):
        return ("review:1",)

    def blob_hashes(self):
        return (self.report,)


class Embargo(Reviewed):
    unsafe_to_skip = True


class TracedCall(p.ToolCalled):
    trace: str

    def lookup_keys(self):
        return (*super().lookup_keys(), "trace:1")

    def blob_hashes(self):
        return (*super().blob_hashes(), self.trace)


class LaterRule(p.ConstraintSet):
    unsafe_to_skip = ("until", "strength")
    until: str | None = None
    colour: str | None = None
    strength: Literal["hard", "soft", "absolute"] = "hard"


def write(store, *payloads):
    """As a later release would, whose reducer knows these payloads."""
    texts = {fingerprint(text): text for text in ("the review", "the trace", "the output")}
    for payload in payloads:
        last, previous = store.head("s")
        event = Event(number=last + 1, type=payload.type, authority="user", payload=payload)
        batch = batch_of([event], [encode(event, previous)], texts)
        store.append("s", last, lambda _, batch=batch: batch)


def write_raw(store, type, payload, **envelope):
    number, previous = store.head("s")
    fields = {"number": number + 1, "version": 1, "type": type, "authority": "user"}
    body = json.dumps({**fields, **envelope, "payload": payload})
    stored = StoredEvent(number + 1, body, chain_hash(previous, body))
    store.append("s", number, lambda _: Batch([stored], [], {}))


@pytest.fixture
def mixed(store):
    record(journal(store), "the first")
    output, trace = fingerprint("the output"), fingerprint("the trace")
    write(store, Reviewed(), TracedCall(name="bash", key="k", evidence=output, trace=trace))
    return store


def test_unknown_parts_are_skipped_with_one_warning_and_the_rest_is_read(store):
    write_raw(store, "reviewed", {"by": "Ada"})
    write_raw(store, "goal_set", {"title": "Ship", "owner": "Ada"})
    write_raw(store, "goal_set", {"title": "Test"}, region="eu")
    write_raw(store, "plan_set", {"subtasks": [{"title": "Read", "status": "done", "size": 3}]})
    write_raw(store, "risk_raised", {"id": "r", "title": "Rain", "severity": "dire"})
    write_raw(store, "goal_set", {"title": "From nobody we know"}, authority="reviewer")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert record(journal(store), "goes on") == 7
        state = journal(store).state()
    [warning] = caught
    assert "event 1 (reviewed) is from a newer StatePlane" in str(warning.message)
    assert [goal.title for goal in state.goals] == ["Ship", "Test"]
    assert [(task.title, task.status) for task in state.subtasks] == [("Read", "done")]
    assert [(risk.title, risk.severity) for risk in state.risks] == [("Rain", "medium")]


@pytest.mark.parametrize("payload", [{"title": 7, "owner": "Ada"}, {"owner": "Ada"}, None])
def test_a_broken_event_is_not_taken_for_a_later_one(store, payload):
    write_raw(store, "goal_set", payload)
    with pytest.raises(CorruptLogError, match="event 1 cannot be read"):
        journal(store).state()


@pytest.mark.parametrize(
    ("payload", "part"),
    [
        (Embargo(), "its kind"),
        (LaterRule(key="k", text="Wait.", until="May"), "until"),
        (LaterRule(key="k", text="Wait.", strength="absolute"), "strength"),
    ],
)
def test_what_is_unsafe_to_skip_is_refused_but_still_verified_and_exported(store, payload, part):
    record(log := journal(store), "before")
    write(store, payload)
    lines = exported(store)
    for use in (log.state, lambda: record(log, "after"), lambda: import_lines(store, lines, "b")):
        with pytest.raises(StoreError, match=f"event 2 .* know {part}. That is unsafe .* upgrade"):
            use()
    assert (verify(store, "s"), len(lines), store.sessions()) == ((2, []), 3, [("s", 2)])


def test_a_later_schema_is_refused(store):
    write_raw(store, "goal_set", {"title": "Ship"}, version=2)
    with pytest.raises(StoreError, match="does not know schema 2"):
        journal(store).state()


def test_a_rule_is_refused_only_for_an_option_that_is_used_and_unknown(store):
    write(store, LaterRule(key="a", text="A."), LaterRule(key="b", text="B.", colour="red"))
    assert not any("unsafe_to_skip" in event.body for event in store.read("s"))
    write(store, LaterRule(key="c", text="C.", strength="soft", colour="red"))
    assert [rule.key for rule in journal(store).state().constraints] == ["a", "b", "c"]


def test_a_copy_keeps_the_keys_and_texts_of_unknown_parts(mixed, new_target):
    with closing(open_store(new_target(), create=True)) as copy:
        import_lines(copy, exported(mixed))
        assert list(copy.read("s")) == list(mixed.read("s"))
        keys = {"review:1": 2, "trace:1": 3, "call:k": 3}
        assert copy.find("s", list(keys)) == keys
        assert sorted(found(copy, "the")) == ["the first", "the output", "the review", "the trace"]
        assert copy.index("s") == mixed.index("s")
        assert verify(copy, "s") == (3, [])
        assert copy.load_snapshot("s") is None


def test_pruning_keeps_the_texts_of_later_events(mixed):
    assert prune_evidence(mixed, "s", 2) == 1
    assert sorted(found(mixed, "the")) == ["the output", "the review", "the trace"]
    assert verify(mixed, "s") == (3, [])


def test_verify_accepts_a_later_snapshot_and_still_finds_damage(mixed, target):
    snapshots.save(mixed, "s", Ledger(event=3), mixed.head("s")[1])
    with pytest.warns(RuntimeWarning, match="has 2 events from a newer StatePlane"):
        assert verify(mixed, "s") == (3, [])
    run_sql(target, "UPDATE @blobs SET data = ? WHERE number = 2", compress("another"))
    assert verify(mixed, "s").problems == ["the text stored with event 2 was changed"]


def test_a_reader_that_skipped_something_leaves_no_snapshot(mixed):
    for session in ("s", "plain"):
        record(journal(mixed, session), *map(str, range(300)))
    assert mixed.load_snapshot("plain") and not mixed.load_snapshot("s")


def test_the_commands_work_on_a_mixed_log_and_list_a_refused_one(mixed, target, tmp_path, capsys):
    def run(*words):
        return main([*words, "--db", target])

    assert run("state") == run("context") == run("report", "--out", str(tmp_path / "page")) == 0
    write(mixed, Embargo())
    assert run("sessions") == run("verify") == run("export") == 0
    assert "needs a newer StatePlane" in capsys.readouterr().out
    assert run("state") != 0
    assert "unsafe to skip: upgrade StatePlane" in capsys.readouterr().err
