"""Each release's stores, as a user would bring them to this one. Never change those files."""

import hashlib
import json
import shutil
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import pytest

from stateplane import StatePlaneContextPolicy, StatePlaneSession
from stateplane_core.events.stored import PartlyRead, decode
from stateplane_core.log import snapshots
from stateplane_core.log.deletion import prune_evidence
from stateplane_core.log.verification import verify
from stateplane_core.store import open_store
from tests.chat import Chat, blocks, unpaired
from tests.postgres_server import postgres
from tests.releases.contents import contents, differences
from tests.store.stores import found, import_lines, run_sql

__all__ = ["postgres"]

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/expected.json"))
# The start of each file's SHA-256. Lines are only ever added.
CHECKSUMS = {
    "0.1.0/expected.json": "14895479e9d002965ea5c317c8a732ac",
    "0.1.0/postgres.sql": "833b9bd4811c1652f16b6e5b9b6570cd",
    "0.1.0/pruned.jsonl": "956954f4dfdcf92d441f770ec7350a1d",
    "0.1.0/shop.jsonl": "bd9acb30c57438f099673f14de304d6a",
    "0.1.0/state.db": "340619dfe2c2a1f33b939b98d0574d25",
    "0.1.0/transcript.json": "5e033ed3cc9e81c6c124e0cf92266c55",
    "0.2.0/expected.json": "606b52caddcb3ce149ba3872623063f9",
    "0.2.0/postgres.sql": "5f434c789d5340071aaf50cc26621ddb",
    "0.2.0/pruned.jsonl": "4e163da68d57fe1a1a38e383288b412a",
    "0.2.0/shop.jsonl": "c2af6b9f61dbf5f0eb4f44b5dbf69e68",
    "0.2.0/state.db": "ae3bf29112f0f99caf55bd708b8319ab",
    "0.2.0/transcript.json": "5e033ed3cc9e81c6c124e0cf92266c55",
}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture(params=["file", "export", "server"])
def target(request, release, tmp_path):
    path = str(tmp_path / "state.db")
    if request.param == "file":
        return shutil.copyfile(release / "state.db", path)
    if request.param == "export":
        with closing(open_store(path, create=True)) as store:
            for export in release.glob("*.jsonl"):
                import_lines(store, export.read_text().splitlines())
        return path
    url = request.getfixturevalue("postgres").new_database()
    import psycopg

    with psycopg.connect(url) as connection:
        connection.execute((release / "postgres.sql").read_text("utf-8"))
    return url


@pytest.fixture
def store(target):
    with closing(open_store(target, create=False)) as store:
        yield store


def read(release, name):
    return json.loads((release / f"{name}.json").read_text())


def test_what_a_release_wrote_never_changes():
    assert {
        f"{release.name}/{file.name}": hashlib.sha256(file.read_bytes()).hexdigest()[:32]
        for release in RELEASES
        for file in release.iterdir()
    } == CHECKSUMS


def test_this_release_has_a_store():
    assert version("stateplane-agents") in [release.name for release in RELEASES]


def test_all_of_every_event_is_still_known(store):
    events = [decode(stored) for name, _ in store.sessions() for stored in store.read(name)]
    assert [event for event in events if isinstance(event, PartlyRead)] == []
    # The first release had this many kinds, and `write_store` demands one event of each.
    assert len({event.type for event in events}) >= 21


@pytest.mark.parametrize("from_snapshots", [True, False])
def test_it_means_what_it_meant(release, store, monkeypatch, from_snapshots):
    if not from_snapshots:
        monkeypatch.setattr(snapshots, "REDUCER_VERSION", "0")
    assert list(differences(read(release, "expected"), contents(store))) == []
    assert [verify(store, name).problems for name in ("shop", "pruned")] == [[], []]


def test_its_outputs_are_found_and_can_be_pruned(store, target):
    for word in ("zebra", "ConnectionErr", "小さな"):
        [text] = found(store, word, session="shop")
        assert word in text
    assert found(store, "walrus", session="pruned") == ["the last walrus", "a late walrus"]
    assert prune_evidence(store, "shop", 10**6) > 0
    assert found(store, "zebra", session="shop") == []
    if "://" not in target:
        # The index forgets only the terms that it is told, so they must be the ones it was given.
        assert run_sql(target, 'SELECT * FROM blob_terms(\'"1_zebra" OR "1_connectioner"\')') == []


def test_its_conversation_goes_on_where_it_stopped(release, store, target):
    opener = StatePlaneSession.connect if "://" in target else StatePlaneSession.local
    policy = StatePlaneContextPolicy(history_tokens=900)
    with opener(target, session_id="shop", workspace=None, policy=policy) as session:
        before = session.state()
        chat = Chat(session)
        chat.messages, chat.calls = read(release, "transcript"), 100
        chat.shell("echo hello", "hello")
        request = chat.send()
        after = session.state()
    assert after.branch == before.branch
    assert after.actions[:-1] == before.actions and after.actions[-1].summary == "echo hello"
    assert "Leave the tests." in "".join(blocks(request)) and not unpaired(request)
    assert verify(store, "shop").problems == []


def test_only_an_added_field_is_no_difference():
    old = {"goals": [{"title": "a"}]}
    assert not list(differences(old, {"goals": [{"title": "a", "owner": "b"}], "more": 1}))
    for goals in ([{"title": "b"}], [{}], [], [{"title": "a"}] * 2, None):
        assert list(differences(old, {"goals": goals}))
