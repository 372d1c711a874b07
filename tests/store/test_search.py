"""Both stores find the same texts, whether or not the index has caught up."""

import random

import pytest

from stateplane_core.base.text import fingerprint
from stateplane_core.events.payloads import Cut, PromptSent
from tests.store.stores import found, journal, record

FAILURE = "FAILED tests/unit/test_cart.py::test_total[a-1] - HTTPConnectionError: foo-bar"
JAPANESE = "設定ファイルが見つかりません"
SOURCE = 'if a <= b: raise Ünïcode("it\'s") # NOT near\0AND Straße'
FILLER = [f"filler {number}" for number in range(40)]

QUERIES = {
    ("foo-bar",): [FAILURE],
    ("tests/unit/test_cart.py::test_total[a-1]",): [FAILURE],
    ("unit/test_cart",): [FAILURE],
    ("total", "FAILED"): [FAILURE],
    ("httpconnectionerror",): [FAILURE],
    ("ConnectionErr",): [FAILURE],
    ("error",): [FAILURE],
    ("ファイル",): [JAPANESE],
    ("ünïcode",): [SOURCE],
    ("straße",): [SOURCE],
    ('"it\'s")',): [SOURCE],
    ("NOT", "AND"): [SOURCE],
    ("near\0",): [SOURCE],
    ("<=",): [SOURCE],
    ("bar-foo",): [],
    ("total", "absent"): [],
    ("total", "OR", "raise"): [],
    ("ルイァフ",): [],
    ("otal",): [],
    ("tot*",): [],
    ("'", "\\", ":*", "\ud800"): [],
    ("", " "): [],
    (): [],
}


@pytest.mark.parametrize("later", [[], FILLER], ids=["fresh", "indexed"])
def test_words_are_text_and_never_syntax(store, later):
    record(journal(store), FAILURE, JAPANESE, SOURCE, *later)
    assert {words: found(store, *words) for words in QUERIES} == QUERIES


def test_the_newest_matches_come_first(store):
    record(log := journal(store), *FILLER)
    record(log, "filler new", "filler 3")
    assert found(store, "filler", limit=3) == ["filler 3", "filler new", "filler 39"]
    assert len(found(store, "filler")) == 41


def test_our_own_blocks_are_found_only_once_a_tool_prints_them(store):
    block = "STATEPLANE CONTEXT"
    sent = PromptSent(cut=Cut(reason="first", context=fingerprint(block)))
    log = journal(store)
    log.write(lambda ledger: [sent], blobs={fingerprint(block): block})
    record(log, *FILLER)
    assert found(store, "context") == []
    record(log, block)
    log.write(lambda ledger: [sent], blobs={fingerprint(block): block})
    assert found(store, "context") == [block]


def test_the_last_word_of_the_largest_text_is_found(store):
    noise = random.Random(1).randbytes(400_000).hex(" ", 4)
    text = (noise * 18)[:15_999_990] + "\0 needle"
    record(journal(store), text)
    assert found(store, "needle") == [text]
    assert found(store, "haystack") == []


def test_a_word_across_the_seam_of_a_long_text_is_found(store):
    texts = [" " * (2**18 - shift) + "needlework" for shift in (0, 1, 5, 10)]
    record(journal(store), *texts, "x" * 5000, *FILLER)
    assert len(found(store, "needlework")) == 4
    assert found(store, "x" * 5000) == ["x" * 5000]


def test_texts_recorded_after_a_prune_are_found(store):
    record(log := journal(store), *FILLER)
    store.prune("s", 41)
    record(log, "fresh")
    assert (found(store, "fresh"), found(store, "filler")) == (["fresh"], [])
