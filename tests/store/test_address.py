import subprocess
import sys
import traceback

import pytest

from stateplane_core.base.errors import InvalidInputError, MissingExtraError, StatePlaneError
from stateplane_core.store import label_of, open_store, pending_folders
from tests.postgres_server import free_port


@pytest.mark.parametrize(
    ("url", "label"),
    [
        ("postgresql://ann:hunter2@db:5432/app", "postgresql://ann@db:5432/app"),
        ("postgres://ann:hun:t?er%402@[::1],db2/app", "postgres://ann@[::1],db2/app"),
        ("postgresql://:hunter2@db", "postgresql://db"),
        ("postgresql://db/a?password=hunter2&sslmode=require", "postgresql://db/a?sslmode=require"),
        ("postgresql://db/app?%70assword=hunter2&sslpassword=hunter2", "postgresql://db/app"),
        ("postgresql:///a?host=/run/pg&passfile=/p", "postgresql:///a?host=/run/pg&passfile=/p"),
        (" postgresql://ann:hunter2@db/app\n", "postgresql://ann@db/app"),
    ],
)
def test_a_label_is_the_url_without_its_passwords(url, label):
    assert label_of(url) == label
    assert pending_folders(url) == pending_folders(label)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hunter2@{here}/app",
        "postgresql://ann:hunter2@{here}/app?nonsense=1",
        "postgresql://ann:hunter2@{here}/app?connect_timeout=soon",
        "postgresql://ann:hunter2%zz@{here}/app",
        "postgresql://ann:hunter2%ff@{here}/app",
        "postgresql://ann:x@hunter2@{here}/app",
        "postgresql://ann:12/hunter2@{here}/app",
        "postgresql://ann:12/x?hunter2=y@{here}/app",
        "postgresql://ann:hunter2",
        "postgresql://ann:hunter2@[::1/app",
        "postgresql://{here}/app?password=hunter2",
        "postgresql://{here}/app?password=x&hunter2",
        "postgresql://{here}/app?password=x=hunter2",
        "postgresql://{here}/app&password=hunter2",
        "postgresql://{here}?password=x@hunter2",
        "postgresql:/ann:hunter2@{here}/app",
        "postgresql//ann:hunter2@{here}/app",
        "'postgresql://ann:hunter2@{here}/app'",
        "postgresql+psycopg://ann:hunter2@{here}/app",
        "jdbc:postgresql://{here}/app?password=hunter2",
        "mysql://ann:hunter2@{here}/app",
        "user=ann password=hunter2",
    ],
)
def test_no_error_shows_the_password(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StatePlaneError) as caught:
        open_store(url.format(here=f"127.0.0.1:{free_port()}"), create=True)
    error = caught.value
    assert "\n" not in str(error)
    while error:
        assert "hunter2" not in "".join(traceback.format_exception(error))
        error = error.__context__
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("target", ["", " ", "a\0b", ":memory:", None, b"x", "sqlite:///x.db"])
def test_what_is_neither_a_path_nor_a_postgres_url_is_refused(target):
    with pytest.raises(InvalidInputError, match="path or a postgresql:// URL"):
        open_store(target, create=True)


def test_the_pending_folder_is_named_but_not_created(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    beside = pending_folders(open_store("a.db", create=True).label)
    assert beside == pending_folders("a.db") == [tmp_path / "a.db.pending"]
    one, other = (pending_folders(f"postgresql://db/{name}")[0] for name in ("one", "other"))
    assert one != other
    assert one.is_relative_to(tmp_path / "cache")
    assert not beside[0].exists()
    assert not (tmp_path / "cache").exists()


def test_without_psycopg_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    for name in ("postgres", "postgres_pool"):
        monkeypatch.delitem(sys.modules, f"stateplane_core.store.{name}", raising=False)
    with pytest.raises(MissingExtraError, match=r"stateplane-agents\[postgres\]"):
        open_store(f"postgresql://127.0.0.1:{free_port()}/app", create=True)


def test_a_file_store_does_not_import_psycopg(tmp_path):
    code = (
        "import sys; from stateplane_core.store import open_store;"
        "open_store(sys.argv[1], create=True); print('psycopg' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.db"]) == b"False\n"
