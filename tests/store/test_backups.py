"""The backups that the docs describe, taken while the store is open."""

import subprocess
from contextlib import closing

from stateplane_core.log.verification import verify
from stateplane_core.store import open_store
from tests.store.stores import found, journal, record, run_sql


def backed_up(target, request, folder):
    if "://" not in target:
        run_sql(target, "VACUUM INTO ?", str(folder / "backup.db"))
        return folder / "backup.db"
    server = request.getfixturevalue("postgres")
    [(schema,)] = run_sql(target, "SELECT current_schema()")
    dump, restored = folder / "stateplane.dump", server.new_database()
    run_sql(restored, f"CREATE SCHEMA {schema}")
    for program, *options in (
        ("pg_dump", "--format=custom", f"--file={dump}", f"--table={schema}.*", target),
        ("pg_restore", f"--dbname={restored}", dump),
    ):
        subprocess.run([server.binaries / program, *options], check=True)
    return f"{restored}?{target.partition('?')[2]}"


def test_a_backup_verifies_and_takes_new_events_and_sessions(store, target, request, tmp_path):
    record(journal(store), "a zebra", "a walrus")
    with closing(open_store(backed_up(target, request, tmp_path), create=False)) as copy:
        assert found(copy, "zebra") == ["a zebra"]
        record(journal(copy), "a third")
        record(journal(copy, "new"), "a first")
        assert (verify(copy, "s"), verify(copy, "new")) == ((3, []), (1, []))
