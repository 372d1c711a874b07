"""What holds for every agent's log."""

import json

import pytest

from stateplane.importing.reading import read_file
from tests.importing import own_logs
from tests.importing.own_logs import BY_LINE, DOCUMENTS, REQUEST, TEST, save, text_of
from tests.shared_data import SHARED

NATIVE = SHARED / "data" / "native"
EXPECTED = json.loads((NATIVE / "expected.json").read_bytes()) if NATIVE.is_dir() else {}

every_format = pytest.mark.parametrize("make", [*BY_LINE, *DOCUMENTS])
by_line = pytest.mark.parametrize("make", BY_LINE)
needs_real_logs = pytest.mark.skipif(not EXPECTED, reason="the real logs are not in ../shared/data")


def facts(result):
    state = result.state
    calls = [
        event["payload"]["summary"] for event in result.events if event["type"] == "tool_called"
    ]
    return {
        "calls": calls,
        "failures": [failure["test_id"] for failure in state["open_failures"]],
        "files": sorted(file["path"] for file in state["touched_files"]),
        "requests": result.types.count("user_said"),
        "usage": [state["usage"][name] for name in ("prompts", "input_tokens", "cached_tokens")],
    }


@every_format
def test_the_request_the_failure_and_the_usage_come_through(imported, make):
    result = imported(make())
    assert (result.first_request, result.requests) == (REQUEST, 1)
    assert (result.model_calls, result.tool_calls) == (2, 1)
    assert (result.skipped_records, result.broken_records, result.err) == (0, 0, "")
    [failure] = result.state["open_failures"]
    assert (failure["test_id"], failure["message"]) == (TEST, "assert 1 == 2")
    counted = [result.usage[f"{kind}_tokens"] for kind in ("input", "cached", "output")]
    has_usage = make not in (own_logs.first_codex, own_logs.anthropic)
    assert counted == ([2000, 1200, 100] if has_usage else [0, 0, 0])
    assert REQUEST in result.read("context").out and result.read("verify").code == 0
    assert imported(make()).added_events == 0


@every_format
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_log_that_was_saved_on_windows_reads_the_same(make, encoding, tmp_path):
    clean = read_file(save(tmp_path / "clean", make()))
    (tmp_path / "saved").write_bytes(
        f"\n{text_of(make())}\n".replace("\n", "\r\n").encode(encoding)
    )
    assert read_file(tmp_path / "saved").tally == clean.tally


@every_format
@pytest.mark.parametrize("form", [float, str])
def test_counts_may_have_a_decimal_point_or_quotes(imported, make, form):
    saved = json.loads(json.dumps(make()), parse_int=form)
    assert facts(imported(saved)) == facts(imported(make(), "--db", "other.db"))


@by_line
def test_a_record_of_an_unknown_type_is_skipped_and_counted(cli, imported, make):
    records, new = make(), {"type": "hologram", "payload": {"text": "Delete it all."}}
    result = imported([*records[:2], new, *records[2:], new])
    assert result.skipped_records == 2 and "hologram" in str(result.skipped_types)
    assert "Skipped 2 records of an unknown type" in cli("import", result.file).out
    assert facts(result) == facts(imported(records, "--db", "other.db"))


@by_line
def test_a_broken_line_is_named_and_the_rest_is_read(imported, make, tmp_path):
    *start, last = text_of(make()).splitlines(keepends=True)
    (tmp_path / "log").write_text("".join([*start, '{"type": "us\n', last]), "utf-8")
    result = imported(tmp_path / "log")
    assert result.broken_records == 1 and f"line {len(start) + 1}" in result.err
    assert facts(result)["failures"] == [TEST]


@by_line
def test_a_log_that_is_imported_as_it_grows_gives_what_the_whole_does(imported, make, tmp_path):
    whole = imported(make(), "--db", "whole.db")
    lines, growing = text_of(make()).encode().splitlines(keepends=True), tmp_path / "growing"
    for done in range(1, len(lines)):
        half = lines[done][: len(lines[done]) // 2]
        growing.write_bytes(b"".join(lines[:done]) + half)
        assert imported(growing).err == ""
    growing.write_bytes(b"".join(lines))
    assert facts(imported(growing)) == facts(whole)


def test_a_last_line_that_ends_inside_a_character_is_no_error(imported, tmp_path):
    data = text_of(own_logs.claude()).encode()
    (tmp_path / "log").write_bytes(data + data[: data.index("é".encode()) + 1])
    assert imported(tmp_path / "log").broken_records == 0


def test_no_secret_of_a_log_is_stored_or_printed(cli, tmp_path):
    secret = "ghp_" + "a1B2" * 9
    log = own_logs.ClaudeLog().user(f"Use {secret}.").call("Bash", {"command": "env"}, secret)
    done = cli("import", save(tmp_path / "log", log.say(secret).records))
    assert "Use [redacted]" in done.out and secret not in cli("export").out


@needs_real_logs
@pytest.mark.parametrize("name", EXPECTED)
def test_a_real_log_is_read_as_it_is(imported, name):
    result, expected = imported(NATIVE / name), EXPECTED[name]
    assert (result.format, result.tool_calls) == (expected["format"], expected["tool_calls"])
    assert result.first_request.startswith(expected["first_request"])
    assert (result.skipped_records, result.broken_records) == (0, 0)
    assert result.compactions == ("compaction" in name or "summarization" in name)
    assert bool(result.sub_agents) == ("subagent" in name)
    assert bool(result.usage["input_tokens"]) == (result.format != "anthropic")
    # That log's request was sent again after an empty reply.
    assert result.types.count("user_said") == result.requests - name.startswith("opencode")


@needs_real_logs
@pytest.mark.parametrize("name", [name for name in EXPECTED if name.endswith(".jsonl")])
def test_a_real_log_that_has_grown_adds_only_the_rest(imported, name, tmp_path):
    data = (NATIVE / name).read_bytes()
    (tmp_path / name).write_bytes(data[: len(data) * 2 // 3])
    part = imported(tmp_path / name)
    (tmp_path / name).write_bytes(data)
    grown = imported(tmp_path / name)
    assert grown.session == part.session and grown.events[: part.event] == part.events
    assert facts(grown) == facts(imported(NATIVE / name, "--db", "whole.db"))
