import random

import pytest

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.text import fingerprint
from stateplane_core.events.payloads import GoalSet
from stateplane_core.log.deletion import delete_session, prune_evidence
from stateplane_core.log.verification import verify
from stateplane_core.store import open_store
from stateplane_core.store.packing import compress
from tests.store.stores import found, journal, record, run_sql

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
