"""What both stores promise."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from stateplane_core.base import locks
from stateplane_core.base.errors import CorruptLogError, InvalidInputError, StoreError
from stateplane_core.base.text import fingerprint
from stateplane_core.events.payloads import GoalCompleted, GoalSet, Observed, ToolCalled
from stateplane_core.events.stored import StoredEvent
from stateplane_core.log.verification import verify
from stateplane_core.store import migrations, open_store
from stateplane_core.store.records import Batch, Snapshot
from tests.store.stores import found, journal, key_of, record, run_sql

forks = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def test_events_come_back_in_order_across_pages_and_connections(store, target):
    assert record(journal(store), *map(str, range(1100))) == 1100
    with closing(open_store(target, create=False)) as again:
        assert [event.number for event in again.read("s")] == list(range(1, 1101))
        assert [event.number for event in again.read("s", 498, 502)] == [499, 500, 501, 502]
        assert list(again.read("s", 10**30)) == []
        assert len(again.find("s", [key_of(str(n)) for n in range(1200)])) == 1100


@pytest.mark.parametrize("name", ["it's; --", "100% @home?", "日本語"])
def test_sessions_are_kept_apart_whatever_their_names(store, name):
    record(journal(store), "ours")
    record(journal(store, name), "theirs", "more")
    store.create_session(name)
    assert dict(store.sessions()) == {"s": 1, name: 2}
    assert store.find("s", [key_of("ours"), key_of("theirs")]) == {key_of("ours"): 1}
    assert store.blob("s", fingerprint("theirs")) is None
    assert (found(store, "theirs"), found(store, "theirs", session=name)) == ([], ["theirs"])


def test_reading_an_unknown_session_finds_nothing_and_creates_nothing(store):
    assert list(store.read("x")) == []
    assert store.find("x", ["k"]) == {}
    assert store.blob("x", "\0\ud800") is None
    assert store.search("x", ["word"], 5) == []
    assert store.load_snapshot("x") is None
    assert store.prune("x", 5) == 0
    store.delete_session("x")
    assert store.sessions() == []


def test_a_name_that_cannot_be_stored_is_a_store_error(store):
    with pytest.raises(StoreError, match="surrogate"):
        store.create_session("\ud800")


def test_a_key_and_a_text_move_to_the_newest_event(store):
    record(log := journal(store), "same", "other")
    record(log, "same")
    assert store.find("s", [key_of("same")]) == {key_of("same"): 3}
    assert [blob.number for blob in store.search("s", ["same"], 5)] == [3]
    assert sorted(store.index("s").keys.values()) == [2, 3]


@pytest.mark.parametrize("text", ["", "nul\0byte", "lone \ud800", 'back\\slash "q" \u2028 🙂'])
def test_a_text_comes_back_exactly(store, text):
    record(journal(store), text)
    assert store.blob("s", fingerprint(text)) == text


def test_an_event_comes_back_exactly_wherever_it_is_in_a_batch(store):
    note = Observed(text='nul\0 \\u0000 %s ? @events "🙂"')
    journal(store).write(lambda ledger: [note, note])
    assert [event.payload for event in journal(store).events()] == [note, note]


def test_a_batch_that_fails_part_of_the_way_leaves_nothing(store):
    record(journal(store), "first")
    twice = [StoredEvent(2, "{}", "a"), StoredEvent(2, "{}", "b")]
    with pytest.raises(StoreError):
        store.append("s", 1, lambda missed: Batch(twice, [], {7: 2}))
    assert verify(store, "s") == (1, [])
    assert record(journal(store), "second") == 2


def complete(title):
    def build(ledger):
        if not any(goal.title == title for goal in ledger.goals.values()):
            raise InvalidInputError("no such goal")
        return [GoalCompleted(title=title)]

    return build


def test_a_writer_that_is_behind_is_judged_on_the_whole_log(store):
    behind, ahead = journal(store), journal(store)
    record(behind, "first")
    ahead.write(lambda ledger: [GoalSet(title="ship")])
    assert behind.write(complete("ship")) == 3
    with pytest.raises(InvalidInputError):
        ahead.write(complete("ship"))
    record(behind, "last")
    assert ahead.write(lambda ledger: []) == 4


def test_a_writer_that_is_overtaken_while_building_builds_again(store):
    slow, quick = journal(store), journal(store)
    seen = []

    def build(ledger):
        seen.append(ledger.event)
        if len(seen) == 1:
            record(quick, "overtaking")
        return [Observed(text=f"after {slow.ledger().event}")]

    assert slow.write(build) == 2
    assert seen == [0, 1]
    assert verify(store, "s") == (2, [])


def test_many_writers_of_one_session_record_each_key_once(store):
    def write(_):
        log = journal(store)
        for key in map(str, range(10)):
            call = ToolCalled(name="bash", key=key)
            log.write(lambda ledger, call=call: [] if log.find(call.lookup_keys()) else [call])
            log.write(lambda ledger: [Observed(text="always")])

    # More than a pool holds: a `build` that reads must not wait for a second connection.
    with ThreadPoolExecutor(20) as threads:
        list(threads.map(write, range(20)))
    assert verify(store, "s") == (10 + 20 * 10, [])


def test_many_openers_of_a_new_store_all_succeed(target):
    gate = threading.Barrier(12)

    def write(number):
        gate.wait()
        with closing(open_store(target, create=True)) as store:
            return record(journal(store), str(number))

    with ThreadPoolExecutor(12) as threads:
        assert sorted(threads.map(write, range(12))) == list(range(1, 13))


@forks
def test_a_forked_child_keeps_writing_after_its_parent_closes(store, target):
    record(log := journal(store), "parent")
    wrote, closed = os.pipe(), os.pipe()
    if not (child := os.fork()):
        try:
            record(log, "child, before")
            os.write(wrote[1], b".")
            os.read(closed[0], 1)
            record(log, "child, after")
        finally:
            os._exit(0)
    os.close(wrote[1])
    os.read(wrote[0], 1)
    record(log, "parent again")
    store.close()
    os.write(closed[1], b".")
    os.waitpid(child, 0)
    with closing(open_store(target, create=False)) as again:
        assert verify(again, "s") == (4, [])


@forks
def test_a_child_forked_while_another_thread_holds_the_journal_can_write(store, monkeypatch):
    monkeypatch.setattr(locks, "FORK_WAIT_SECONDS", 0)
    log = journal(store)
    held, done = threading.Event(), threading.Event()

    def hold():
        with log.lock:
            held.set()
            done.wait()

    threading.Thread(target=hold).start()
    held.wait()
    if not (child := os.fork()):
        try:
            signal.alarm(20)
            record(log, "child")
        finally:
            os._exit(0)
    done.set()
    os.waitpid(child, 0)
    assert verify(store, "s") == (1, [])


@pytest.mark.parametrize("regrown", [0, 2, 3])
def test_a_writer_whose_session_was_deleted_cannot_spoil_its_successor(store, regrown):
    record(old := journal(store), "one", "two")
    store.delete_session("s")
    if regrown:
        record(journal(store), *"abc"[:regrown])
    with pytest.raises(StoreError, match='session "s"'):
        record(old, "three")
    assert dict(store.sessions()) == ({"s": regrown} if regrown else {})


def test_nothing_is_appended_to_a_log_that_lost_its_tail(store, target):
    record(journal(store), "one", "two")
    run_sql(target, "DELETE FROM @events WHERE number = 2")
    with pytest.raises(CorruptLogError, match="missing"):
        record(journal(store), "three")


def test_the_last_three_snapshots_are_kept(store):
    store.create_session("s")
    for number in (10, 20, 30, 40, 40):
        store.save_snapshot("s", Snapshot(number, f"at {number}"))
    assert store.load_snapshot("s") == (40, "at 40")
    assert store.load_snapshot("s", 29) == (20, "at 20")
    assert store.load_snapshot("s", 19) is None


def test_a_damaged_snapshot_is_passed_over(store, target):
    record(log := journal(store), *map(str, range(260)))
    assert run_sql(target, "UPDATE @snapshots SET data = ? RETURNING number", b"junk") == [(260,)]
    assert journal(store).state() == log.state()


def test_a_missing_store_is_not_created_by_a_reader(target):
    for _ in range(2):
        with pytest.raises(StoreError, match="no store at"):
            open_store(target, create=False)


def later_release(monkeypatch, *statements):
    steps = [
        migrations.Migration(sql, (sql.replace("@", ""),), (sql.replace("@", "stateplane_"),))
        for sql in statements
    ]
    monkeypatch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, *steps])


def test_missing_migrations_run_once_and_in_order(store, target, monkeypatch):
    record(journal(store), "old")
    steps = ["CREATE TABLE @notes (n integer)", "INSERT INTO @notes VALUES (7)"]
    later_release(monkeypatch, *steps)
    for _ in range(2):
        with closing(open_store(target, create=False)) as upgraded:
            assert verify(upgraded, "s") == (1, [])
    assert run_sql(target, "SELECT n FROM @notes") == [(7,)]
    names = run_sql(target, "SELECT name FROM @migrations ORDER BY version")
    assert [name for (name,) in names[-2:]] == steps


def test_a_failed_migration_leaves_the_old_format(store, target, monkeypatch):
    record(journal(store), "old")
    later_release(monkeypatch, "DROP TABLE @events", "DROP TABLE @nothing")
    with pytest.raises(StoreError, match="nothing"):
        open_store(target, create=True)
    monkeypatch.undo()
    with closing(open_store(target, create=False)) as again:
        assert verify(again, "s") == (1, [])


def test_a_store_from_a_newer_release_is_refused(target, monkeypatch):
    later_release(monkeypatch, "CREATE TABLE @notes (n integer)")
    open_store(target, create=True).close()
    monkeypatch.undo()
    with pytest.raises(StoreError, match=r"newer StatePlane.*Upgrade"):
        open_store(target, create=True)
