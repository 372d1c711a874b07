import json
from contextlib import closing

import pytest

from stateplane_core.base.errors import CorruptLogError, InvalidInputError
from stateplane_core.log.deletion import prune_evidence
from stateplane_core.log.verification import verify
from stateplane_core.store import open_store
from tests.store.stores import exported, found, import_lines, journal, record, run_sql

OUTPUTS = ["text one", "text \0 \u2028 \ud800 日本語", "text one", "text four"]


@pytest.fixture
def source(tmp_path):
    with closing(open_store(tmp_path / "source.db", create=True)) as source:
        record(journal(source), *OUTPUTS)
        yield source


def test_a_copy_is_the_same_in_every_way(source, store):
    lines = exported(source)
    assert lines[0] == '{"stateplane_export":1,"session":"s","events":4}'
    assert import_lines(store, lines) == ("s", 4, 4)
    assert journal(store).state() == journal(source).state()
    assert store.search("s", ["text"], 9) == source.search("s", ["text"], 9)
    assert verify(store, "s") == (4, [])
    assert exported(store) == lines


def test_importing_again_adds_only_what_is_new(source, store):
    early = exported(source)
    import_lines(store, early, "copy")
    assert import_lines(store, early, "copy") == ("copy", 4, 0)
    record(journal(source), "text five", "text one")
    assert import_lines(store, exported(source), "copy") == ("copy", 6, 2)
    assert import_lines(store, early, "copy") == ("copy", 4, 0)
    assert verify(store, "copy") == (6, [])
    assert found(store, "text", session="copy") == found(source, "text")


def test_a_different_log_under_the_name_is_refused(source, store):
    record(journal(store), "mine")
    with pytest.raises(InvalidInputError, match="holds a different log"):
        import_lines(store, exported(source))
    assert verify(store, "s") == (1, [])


def test_pruned_and_empty_sessions_travel_too(source, store):
    prune_evidence(source, "s", 4)
    source.create_session("empty")
    for session in ("s", "empty"):
        import_lines(store, exported(source, session))
    assert store.sessions() == [("empty", 0), ("s", 4)]
    assert found(store, "text") == ["text four"]


def edited(line, **changes):
    return json.dumps({**json.loads(line), **changes})


SPOILED = [
    (lambda lines: [], "not a StatePlane export"),
    (lambda lines: lines[1:], "not a StatePlane export"),
    (lambda lines: ["[" * 100_000], "not a StatePlane export"),
    (lambda lines: [edited(lines[0], stateplane_export=2), *lines[1:]], "newer StatePlane"),
    (lambda lines: [edited(lines[0], session="a\0"), *lines[1:]], "cannot name a session"),
    (lambda lines: lines[:-1], "cut short"),
    (lambda lines: [*lines[:-1], lines[-1][:40]], "line 5 .* not an event"),
    (lambda lines: [*lines[:2], *lines[3:]], "line 3 .* event 2 is missing"),
    (lambda lines: [line.replace("bash", "dash") for line in lines], "event 1 was changed"),
    (lambda lines: [line.replace("four", "five") for line in lines], "text of event 4"),
    (lambda lines: [*lines[:-1], edited(lines[-1], texts=[1])], "text of event 4"),
    (lambda lines: [*lines[:-1], edited(lines[-1], keys=[2**63])], "keys or blobs of event 4"),
]


def test_a_spoiled_export_imports_nothing(source, store):
    for spoil, complaint in SPOILED:
        with pytest.raises(InvalidInputError, match=complaint):
            import_lines(store, spoil(exported(source)))
    assert store.sessions() == []


@pytest.mark.parametrize("number", [2, 4])
def test_a_damaged_log_is_not_exported_as_if_whole(source, number):
    run_sql(source.label, "DELETE FROM @events WHERE number = ?", number)
    with pytest.raises(CorruptLogError, match=f"event {number} is missing"):
        exported(source)
