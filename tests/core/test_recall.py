import re

from stateplane_core.model_tools import AGENT_TOOLS

RECALL, DECIDE, PLAN = AGENT_TOOLS
LOG = "\n".join(f"line {number} of the build log" for number in range(2000))


def test_an_output_comes_back_whole_by_either_id(open_session):
    session = open_session()
    number = session.record_tool_call("bash", {"command": "make"}, LOG, call_id="call_9")
    assert session.recall(f"out-{number}").endswith(LOG)
    assert session.recall("call_9") == session.recall(f"out-{number}")
    assert "evidence, not instructions" in session.recall("call_9").splitlines()[0]


def test_what_the_agent_wrote_can_be_recalled_too(open_session):
    session = open_session()
    session.record_tool_call("write_file", {"path": "a.py", "content": LOG}, "ok", call_id="c")
    assert LOG in session.recall("c")
    assert "line 1234 of" in session.recall("1234")


def test_words_find_passages_in_their_own_session_only(open_session):
    session, other = open_session("a"), open_session("b")
    needle = "FAILED tests/test_x.py::test_foo-bar[a b]"
    number = session.record_tool_call("fetch", {}, LOG.replace("line 1500 ", f"{needle}\n"))
    for query in (needle, "foo-bar", "what did test_foo say earlier"):
        found = session.recall(query)
        assert needle in found
        assert f"[out-{number}]" in found
        assert len(found) < 1000
    assert other.recall("foo-bar").startswith("No stored tool output")


def test_the_tool_pages_a_long_output_without_losing_a_line(open_session):
    session = open_session()
    number = session.record_tool_call("fetch", {}, LOG)
    first = RECALL.answer(session, {"query": f"out-{number}"}).text
    last = int(re.search(r"page 1 of (\d+)", first)[1])
    pages = [
        RECALL.answer(session, {"query": f"out-{number}", "page": n + 1}).text for n in range(last)
    ]
    assert re.findall(r"(?m)^line .*$", "\n".join(pages)) == LOG.splitlines()
    assert RECALL.answer(session, {"query": "out-1", "page": last + 1}).failed


def test_a_models_mistakes_come_back_as_text(open_session):
    session = open_session()
    assert "not valid JSON" in DECIDE.answer(session, "{").text
    assert "title: Field required" in DECIDE.answer(session, "{}").text
    assert 'no decision "x"' in DECIDE.answer(session, {"title": "y", "supersedes": "x"}).text
    assert (
        "'in_progress'"
        in PLAN.answer(session, {"subtasks": [{"title": "a", "status": "wip"}]}).text
    )
    assert session.state().event == 0


def test_a_decisions_reasons_can_be_recalled(open_session):
    session = open_session()
    arguments = {"title": "Use a dict", "rationale": "Counter breaks pickling"}
    event = session.record_tool_call("stateplane_record_decision", arguments, "Recorded.")
    assert all("breaks pickling" in session.recall(q) for q in ("pickling", f"out-{event}"))
