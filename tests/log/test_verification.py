import threading

import pytest

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.events.stored import chain_hash
from stateplane_core.log import snapshots
from stateplane_core.log.deletion import prune_evidence
from stateplane_core.log.verification import verify
from stateplane_core.state.ledger import Ledger
from stateplane_core.store.packing import compress
from stateplane_core.store.records import Snapshot
from tests.store.stores import journal, record, run_sql


@pytest.fixture
def log(store):
    log = journal(store)
    record(log, *"abcde")
    snapshots.save(store, "s", log.ledger(), store.head("s")[1])
    record(log, "f", "g")
    return log


DAMAGE = {
    "changed": (
        ["UPDATE @events SET body = replace(body, 'bash', 'dash') WHERE number = 3"],
        "event 3 was changed",
    ),
    "first missing": (["DELETE FROM @events WHERE number = 1"], "event 1 is missing"),
    "middle missing": (["DELETE FROM @events WHERE number = 3"], "event 3 is missing"),
    "last missing": (["DELETE FROM @events WHERE number = 7"], "event 7 is missing from the end"),
    "all missing": (["DELETE FROM @events"], "events 1 to 7 are missing from the end"),
    "reordered": (
        [
            "UPDATE @events SET number = -number WHERE number IN (2, 3)",
            "UPDATE @events SET number = 5 + number WHERE number < 0",
        ],
        "event 2 was changed or moved",
    ),
    "head": (["UPDATE @sessions SET head = 0"], "goes on past event 0"),
    "key moved": (["UPDATE @lookups SET number = 1 WHERE number = 4"], "key of event 4"),
    "key past the end": (["UPDATE @lookups SET number = 9 WHERE number = 4"], "key of event 4"),
    "key missing": (["DELETE FROM @lookups WHERE number = 4"], "key of event 4"),
    "key added": (["INSERT INTO @lookups SELECT id, 1, 1 FROM @sessions"], "1 lookup key that no"),
    "snapshot moved": (["UPDATE @snapshots SET number = 4"], "snapshot at event 4 disagrees"),
    "snapshot past the end": (["UPDATE @snapshots SET number = 9"], "event 9 has no event"),
}


@pytest.mark.parametrize("case", DAMAGE)
def test_damage_is_found_and_named(store, target, log, case):
    statements, problem = DAMAGE[case]
    assert verify(store, "s") == (7, [])
    for statement in statements:
        run_sql(target, statement)
    assert problem in verify(store, "s").problems[0]


@pytest.mark.parametrize("data", [compress("another text"), b"junk"])
def test_a_changed_text_is_found(store, target, log, data):
    run_sql(target, "UPDATE @blobs SET data = ? WHERE number = 2", data)
    assert verify(store, "s").problems == ["the text stored with event 2 was changed"]


def test_a_last_event_rewritten_with_a_fitting_hash_is_found(store, target, log):
    before, last = store.read("s", 5)
    body = last.body.replace("bash", "dash")
    sql = "UPDATE @events SET body = ?, hash = ? WHERE number = 7"
    run_sql(target, sql, body, chain_hash(before.hash, body))
    assert "event 7 was replaced" in verify(store, "s").problems[0]


def test_a_well_formed_snapshot_of_another_state_is_found(store, log):
    snapshots.save(store, "s", Ledger(event=7), store.head("s")[1])
    assert verify(store, "s").problems == ["the snapshot at event 7 disagrees with the log"]


def test_pruned_texts_and_another_releases_snapshot_are_no_problem(store, log):
    assert prune_evidence(store, "s", 6) == 5
    store.save_snapshot("s", Snapshot(6, "999 checksum {}"))
    assert verify(store, "s") == (7, [])


def test_a_flood_of_problems_is_cut_short(store, target):
    record(journal(store), *map(str, range(150)))
    run_sql(target, "DELETE FROM @lookups")
    assert verify(store, "s").problems[100:] == ["and 50 more"]


def test_a_busy_writer_causes_no_false_alarm(store, log):
    def write():
        for number in range(300):
            record(log, str(number % 7))

    (writer := threading.Thread(target=write)).start()
    problems = []
    while writer.is_alive():
        problems += verify(store, "s").problems
    assert (problems, verify(store, "s").events) == ([], 307)


def test_an_unknown_session_is_an_error_that_lists_the_others(store, log):
    with pytest.raises(InvalidInputError, match=r'no session "x" in .* \(it has: s\)'):
        verify(store, "x")
