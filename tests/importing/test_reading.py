import json
import os
import random

import pytest

from stateplane.importing.reading import Export, read_file
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.transcript.chat import CHAT
from tests.shared_data import messages_in, needs_shared_data, trajectory_paths

REPORT = """<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="s">
  <testcase name="café"><failure message="a
b">one
two</failure></testcase>
</testsuite>
"""
CALL = {"id": "1", "type": "function", "function": {"name": "bash", "arguments": "{}"}}
MESSAGES = [
    {"role": "user", "content": "Fix café.py"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": [{"type": "text", "text": "a\nb"}]},
]
TRANSCRIPTS = {
    "list": json.dumps(MESSAGES, indent=2, ensure_ascii=False),
    "object": json.dumps({"model": "m", "messages": MESSAGES}, ensure_ascii=False),
    "lines": "\n\n".join(json.dumps(message, ensure_ascii=False) for message in MESSAGES),
}
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"]
BROKEN = [
    (b"", "it is empty"),
    (b"3 passed", "not a JUnit XML report"),
    (b"PK\x03\x04\x00\x00", "not text"),
    ("[1]".encode("utf-16")[:-1], "not UTF-16"),
    ('[{"role": "user", "content": "日本語"}]'.encode("shift-jis"), "Save it as UTF-8"),
    (REPORT[:90].encode(), "ends too early"),
    (b"\n\n<testsuite>\n<testcase></testsuite>", "line 4: mismatched tag"),
    (b"<html></html>", "its root is <html>"),
    (b'<!DOCTYPE a [<!ENTITY b "c">]><testsuite>&b;</testsuite>', "entity"),
    ('<!DOCTYPE a [<!ENTITY b "c">]><testsuite/>'.encode("utf-16"), "entity"),
    (b"<testsuite>" * 5000, "100 levels"),
    (b"[" * 100_000, "100 levels"),
    (b'[{"role": "user", "content": "", "x": ' + b"[" * 200 + b"]" * 200 + b"}]", "100 levels"),
    (b"[" + b"1" * 5000 + b"]", "number that is too long"),
    (b"[]", "no messages"),
    (b'{"name": "package"}', 'without a "messages" list'),
    (b'{"role": "user", "content": "a"}\n{"role": "user"\n{"role": "user"}', "starts on line 2"),
    (b'{"role": "user", "content": "a"}\n\n{"role": "robot"}', "line 3: its role is 'robot'"),
    (b'{"messages": []}\n{"messages": []}', "one conversation at a time"),
    (b'[{"role": "user", "content": "a"}, 7]', "message 2: expected a message"),
    (b'[{"role": "user", "content": 7}]', "message 1: its content"),
    (b'[{"role": "tool", "content": "a"}]', "tool_call_id"),
    (b'[{"role": "assistant", "tool_calls": [{"function": {"name": ""}}]}]', "function name"),
    (b'[{"role": "user", "content": [{"type": "tool_result"}]}]', "tool_use_id"),
]


def items(log):
    return [message.item for _, message in log.entries()]


@pytest.fixture
def read(tmp_path):
    def read_bytes(data):
        (tmp_path / "input").write_bytes(data)
        return read_file(tmp_path / "input")

    return read_bytes


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(read, encoding, newline):
    def saved(text):
        return read(f"\n  \n{text}".replace("\n", newline).encode(encoding))

    assert saved(REPORT) == read(REPORT.encode())
    assert saved(REPORT).cases[0].problem.text == "one\ntwo"
    for text in TRANSCRIPTS.values():
        assert items(saved(text)) == list(map(CHAT.read, MESSAGES))


@pytest.mark.parametrize(
    ("declared", "real"), [("UTF-16", "utf-8"), ("ISO-8859-1", "utf-8"), ("koi8-r", "koi8-r")]
)
def test_a_declaration_counts_only_where_the_bytes_are_not_unicode(read, declared, real):
    text = REPORT.replace("UTF-8", declared).replace("café", "тест")
    assert read(text.encode(real)).cases[0].name == "тест"


def test_colours_and_stray_bytes_from_a_test_do_not_break_a_report(read):
    data = REPORT.encode().replace(b"one", b"\x1b[31mo\x07n&#27;[0me&#x1;\xff")
    case = read(data).cases[0]
    assert (case.name, case.problem.text) == ("café", "one\ufffd\ntwo")


@pytest.mark.parametrize("encoding", UNICODE)
def test_an_export_is_handed_over_line_by_line(read, encoding):
    lines = ['{"stateplane_export":1}', '{"text":"a\u2028é"}']
    export = read("\r\n".join(lines).encode(encoding))
    assert list(export.lines) == lines


def test_an_export_with_broken_text_names_the_file(read):
    with pytest.raises(InvalidInputError, match=r"input: it is not UTF-8"):
        list(read(b'{"stateplane_export":1}\n\xff').lines)


@pytest.mark.parametrize(("data", "cause"), BROKEN, ids=[cause for _, cause in BROKEN])
def test_a_broken_file_is_refused_in_one_line(read, data, cause):
    with pytest.raises(InvalidInputError, match=rf"\Acannot import \S+input: .*{cause}.*\Z"):
        read(data)


def test_what_is_not_a_file_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in {"": "folder", "pipe": "pipe or a device", "absent": "No such"}.items():
        with pytest.raises(InvalidInputError, match=cause):
            read_file(tmp_path / name)


def test_an_export_may_be_larger_than_a_report(tmp_path):
    def sparse(head, megabytes):
        (tmp_path / "big").write_bytes(head)
        os.truncate(tmp_path / "big", megabytes * 10**6)
        return read_file(tmp_path / "big")

    assert isinstance(sparse(b'{"stateplane_export":1}', 129), Export)
    with pytest.raises(InvalidInputError, match="limit is 128 MB"):
        sparse(b"<testsuite>", 129)
    with pytest.raises(InvalidInputError, match="limit is 4,096 MB"):
        sparse(b'{"stateplane_export":1}', 4097)


def test_a_damaged_file_is_read_or_refused_and_never_crashes(read):
    rng = random.Random(0)
    outcomes = set()
    for _ in range(1500):
        data = bytearray(rng.choice([REPORT, *TRANSCRIPTS.values()]).encode(rng.choice(UNICODE)))
        at = rng.randrange(len(data))
        data[at : at + rng.randrange(4)] = rng.choice([b"", b'"', b"<", b"[]", rng.randbytes(2)])
        try:
            outcomes.add(type(read(data)).__name__)
        except InvalidInputError:
            outcomes.add("refused")
    assert outcomes == {"JunitReport", "Log", "refused"}


@needs_shared_data
def test_real_transcripts_are_read_as_they_are():
    for path in trajectory_paths():
        assert items(read_file(path)) == list(map(CHAT.read, messages_in(path)))
