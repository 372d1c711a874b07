"""The store's file: who may read it, and what is refused."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from stateplane_core.base.errors import StoreError
from stateplane_core.store import open_store
from tests.store.stores import found, journal, key_of, record, run_sql


def contents(folder):
    # SQLite's readers note their place in the -shm file, which holds no data.
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".db-shm"}


def test_the_store_is_private_and_unseen_by_git(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    folder = tmp_path / ".stateplane"
    umask = os.umask(0)
    try:
        record(journal(store := open_store(folder / "state.db", create=True)), "output")
    finally:
        os.umask(umask)
    home = tmp_path / ".git" / "stateplane"
    modes = {path.name: path.stat().st_mode & 0o777 for path in [folder, home, *home.iterdir()]}
    files = dict.fromkeys(["state.db", "state.db-wal", "state.db-shm"], 0o600)
    assert modes == {".stateplane": 0o700, "stateplane": 0o700, **files}
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path) == b""
    store.close()


@pytest.mark.parametrize("name", ["state.db", "new/state.db", "odd ?#%41 name.db"])
def test_a_folder_of_the_users_gets_only_the_store(tmp_path, name):
    open_store(tmp_path / name, create=True).close()
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / name]


def test_a_reader_creates_nothing(tmp_path):
    with pytest.raises(StoreError, match="no store at"):
        open_store(tmp_path / ".stateplane" / "state.db", create=False)
    assert list(tmp_path.iterdir()) == []


def test_an_empty_file_becomes_a_private_store(tmp_path):
    (path := tmp_path / "state.db").touch(0o644)
    assert record(journal(open_store(path, create=True)), "output") == 1
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_folder_or_a_path_through_a_file_is_a_clear_error(tmp_path):
    with pytest.raises(StoreError, match="is a folder"):
        open_store(tmp_path, create=True)
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="Not a directory"):
        open_store(tmp_path / "file" / "state.db", create=True)


def crashed(path, *statements):
    """Run the statements, and leave the files as a kill at that moment would."""
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        for statement in statements:
            connection.execute(statement)
        files = contents(path.parent)
    for name, data in files.items():
        (path.parent / name).write_bytes(data)


def ours(path):
    with closing(open_store(path, create=True)) as store:
        record(journal(store), *map(str, range(200)))
    return path


WAL, TABLE = "PRAGMA journal_mode = WAL", "CREATE TABLE events (x)"
REFUSED = {
    "text": (lambda path: path.write_text("notes\n" * 512), "not a StatePlane store"),
    "one byte": (lambda path: path.write_text("\n"), "not a StatePlane store"),
    "another database": (lambda path: run_sql(path, TABLE), "not a StatePlane store"),
    "another, crashed": (lambda path: crashed(path, WAL, TABLE), "not a StatePlane store"),
    "newer": (lambda path: run_sql(ours(path), "PRAGMA user_version = 99"), "format 99"),
    "newer, crashed": (lambda path: crashed(ours(path), "PRAGMA user_version = 99"), "format 99"),
    "cut in half": (lambda path: os.truncate(ours(path), path.stat().st_size // 2), "cut short"),
    "cut in its header": (lambda path: os.truncate(ours(path), 50), "cut short"),
    "cut by a few bytes": (lambda path: os.truncate(ours(path), path.stat().st_size - 9), "short"),
}


@pytest.mark.parametrize("create", [True, False])
@pytest.mark.parametrize("case", REFUSED)
def test_a_file_that_we_cannot_use_is_refused_untouched(tmp_path, case, create):
    make, complaint = REFUSED[case]
    make(path := tmp_path / "state.db")
    before = contents(tmp_path), path.stat().st_mode
    with pytest.raises(StoreError, match=complaint) as caught:
        open_store(path, create=create)
    assert str(path) in str(caught.value)
    assert (contents(tmp_path), path.stat().st_mode) == before


def test_a_write_to_a_deleted_file_is_not_acknowledged(tmp_path):
    record(log := journal(open_store(tmp_path / "gone" / "state.db", create=True)), "one")
    shutil.rmtree(tmp_path / "gone")
    with pytest.raises(StoreError, match="deleted or replaced"):
        record(log, "two")


def test_the_work_of_an_append_a_lookup_and_a_search_does_not_grow_with_the_log(tmp_path):
    def instructions(size):
        store = open_store(tmp_path / f"{size}.db", create=True)
        record(log := journal(store), *(f"old {number}" for number in range(size)))
        steps = []
        store._file._connection.set_progress_handler(lambda: steps.append(1), 1)
        record(log, "new")
        assert store.find("s", [key_of("new"), key_of("absent")]) == {key_of("new"): size + 1}
        assert found(store, "new") == ["new"]
        return len(steps)

    assert instructions(3000) < 1.5 * instructions(300)
