"""Each release's stores, as a user would bring them to this one. Never change those files."""

import json
import shutil
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import pytest

from stateplane import StatePlaneContextPolicy, StatePlaneSession
from stateplane_core.events.payloads import PAYLOADS
from stateplane_core.log import snapshots
from stateplane_core.log.deletion import prune_evidence
from stateplane_core.log.transfer import import_session
from stateplane_core.log.verification import verify
from stateplane_core.store import open_store
from tests.chat import Chat, blocks, unpaired
from tests.postgres_server import postgres
from tests.releases.contents import contents, differences
from tests.store.stores import found, run_sql

__all__ = ["postgres"]

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/expected.json"))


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
                import_session(store, export.read_text().splitlines())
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


def test_this_release_has_a_store_with_every_kind_of_event():
    export = Path(__file__).with_name(version("stateplane-agents")) / "shop.jsonl"
    _, *lines = export.read_text().splitlines()
    assert {json.loads(json.loads(line)["body"])["type"] for line in lines} == PAYLOADS.keys()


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
