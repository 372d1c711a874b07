import random
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from stateplane_core.base.errors import InvalidInputError, StoreError
from stateplane_core.base.text import fingerprint
from stateplane_core.events.payloads import GoalSet
from stateplane_core.log.deletion import delete_session, prune_evidence
from stateplane_core.log.verification import verify
from stateplane_core.store import open_store, sqlite_upkeep
from stateplane_core.store.packing import compress
from tests.store.stores import exported, found, import_lines, journal, key_of, record, run_sql

OUTPUTS = [f"output {number}" for number in range(260)]


def test_deleting_a_session_leaves_the_others_whole(store, target):
    record(journal(store), *OUTPUTS)
    record(journal(store, "gone"), *OUTPUTS)
    assert delete_session(store, "gone") == 260
    assert store.sessions() == [("s", 260)]
    assert verify(store, "s") == (260, [])
    assert found(store, "output", "259") == ["output 259"]
    for table in ("events", "lookups", "blobs", "snapshots"):
        assert run_sql(target, f"SELECT count(DISTINCT session) FROM @{table}") == [(1,)]
    assert record(journal(store, "gone"), "afresh") == 1
    assert found(store, "output", session="gone") == []


def test_pruning_keeps_the_state_and_what_later_events_name(store):
    record(log := journal(store), "old text", "repeated text", "repeated text", "new text")
    record(journal(store, "other"), "old text")
    state = log.state()
    assert prune_evidence(store, "s", 3) == 1
    assert prune_evidence(store, "s", 3) == 0
    assert found(store, "text") == ["new text", "repeated text"]
    assert store.blob("s", fingerprint("old text")) is None
    assert found(store, "text", session="other") == ["old text"]
    assert journal(store).state() == state


def test_a_damaged_text_can_be_pruned(store, target):
    record(journal(store), *OUTPUTS)
    run_sql(target, "UPDATE @blobs SET data = ? WHERE number = 2", b"junk")
    assert prune_evidence(store, "s", 3) == 2
    assert len(found(store, "output", limit=300)) == 258


def test_a_wrong_name_or_number_deletes_nothing(store):
    record(journal(store), "text")
    with pytest.raises(InvalidInputError, match="no session"):
        delete_session(store, "x")
    with pytest.raises(InvalidInputError, match="count from 1"):
        prune_evidence(store, "s", -1)
    assert found(store, "text") == ["text"]


@pytest.mark.parametrize("whole_session", [False, True])
def test_deleted_text_leaves_the_file_and_the_space_comes_back(tmp_path, whole_session):
    def on_disk():
        return b"".join(path.read_bytes() for path in tmp_path.iterdir())

    store = open_store(tmp_path / "state.db", create=True)
    secret = "the word is zqxjkvwpt"
    record(log := journal(store), secret, *OUTPUTS[:40])
    record(log, random.Random(1).randbytes(500_000).hex())
    log.write(lambda ledger: [GoalSet(title="a private goal")])
    record(journal(store, "other"), *OUTPUTS[:40])
    # The index shares a term's first letters with the term before it.
    traces = [compress(secret), b"qxjkvwpt"] + [b"a private goal"] * whole_session
    assert all(trace in on_disk() for trace in traces)
    if whole_session:
        delete_session(store, "s")
    else:
        prune_evidence(store, "s", 10**30)
    assert not any(trace in on_disk() for trace in traces)
    assert len(on_disk()) < 250_000


@pytest.fixture
def file(tmp_path, monkeypatch):
    """A file whose upkeep takes many turns, and a way to act between them."""
    for name, value in {"_TURN_SECONDS": 0, "_ROWS_AT_ONCE": 60, "_EVENTS_IN_A_PIECE": 60}.items():
        monkeypatch.setattr(sqlite_upkeep, name, value)

    def between_turns(act):
        clock = SimpleNamespace(time=time.time, monotonic=time.monotonic, sleep=lambda _: act())
        monkeypatch.setattr(sqlite_upkeep, "time", clock)

    with closing(open_store(tmp_path / "state.db", create=True)) as store:
        record(journal(store), *OUTPUTS[:130])
        yield store, between_turns


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("job", ["import", "delete", "prune"])
def test_others_write_during_upkeep_and_never_see_half_a_session(file, job):
    store, between_turns = file
    other = open_store(store.label, create=False)
    beside, seen = journal(other, "beside"), []

    def act():
        record(beside, f"meanwhile {len(seen)}")
        seen.append({name: events for name, events in other.sessions() if name != "beside"})

    between_turns(act)
    if job == "import":
        import_lines(store, exported(store), "copy")
        assert verify(store, "copy") == (130, [])
        assert found(store, "output", "129", session="copy") == ["output 129"]
    elif job == "delete":
        delete_session(store, "s")
    else:
        assert prune_evidence(store, "s", 130) == 129
    assert len(seen) >= 2
    assert seen == [{} if job == "delete" else {"s": 130}] * len(seen)
    assert len(found(store, "meanwhile", session="beside", limit=999)) == len(seen)


def test_a_text_that_is_named_again_during_a_prune_stays(file):
    store, between_turns = file
    log = journal(open_store(store.label, create=False))
    between_turns(lambda: log.state().event > 130 or record(log, "output 100"))
    assert prune_evidence(store, "s", 131) == 129
    assert found(store, "output") == ["output 100"]


def test_an_interrupted_deletion_is_finished_by_the_next(file):
    store, between_turns = file
    between_turns(interrupt)
    with pytest.raises(KeyboardInterrupt):
        delete_session(store, "s")
    assert (store.sessions(), store.has_key(key_of("output 129"))) == ([], False)
    between_turns(lambda: None)
    with pytest.raises(InvalidInputError, match="no session"):
        delete_session(store, "s")
    for table in ("sessions", "events", "lookups", "blobs"):
        assert run_sql(store.label, f"SELECT count(*) FROM {table}") == [(0,)]


def test_an_import_that_is_overtaken_leaves_nothing_of_its_own(file):
    store, between_turns = file
    rival = journal(open_store(store.label, create=False), "copy")
    between_turns(lambda: rival.state().event or record(rival, "its own"))
    with pytest.raises(StoreError, match="written to during the import"):
        import_lines(store, exported(store), "copy")
    assert run_sql(store.label, "SELECT name, head FROM sessions") == [("s", 130), ("copy", 1)]
    assert run_sql(store.label, "SELECT count(*) FROM events") == [(131,)]


def test_an_interrupted_import_of_a_longer_log_is_finished_by_the_next(file):
    store, between_turns = file
    import_lines(store, exported(store), "copy")
    record(journal(store), *OUTPUTS[100:])
    between_turns(interrupt)
    with pytest.raises(KeyboardInterrupt):
        import_lines(store, exported(store), "copy")
    between_turns(lambda: None)
    assert import_lines(store, exported(store), "copy").added == 100
    assert exported(store, "copy")[1:] == exported(store)[1:]
