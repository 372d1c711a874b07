"""What the file holds: recorded markup as text, a limit on its size, and no outputs if so asked."""

import shlex

from stateplane import StatePlaneSession
from stateplane.cli import main
from tests.chat import Chat, failure, make_repository
from tests.report.browser import go_to, tab
from tests.report.sample_run import BREAKS_ROUNDING, step_of

MARKUP = '</script><img src=x onerror="document.title=1"><!--<script>${1} $data &amp;'


def test_recorded_markup_stays_text(show, tmp_path):
    root, store = make_repository(tmp_path / "project", {"a.html": "old\n"}), tmp_path / "state.db"
    with StatePlaneSession.local(store, session_id=MARKUP, workspace=root) as session:
        session.record_goal(MARKUP)
        session.record_user_constraint(MARKUP, text=MARKUP, protects=["*"])
        session.record_test_run(MARKUP, 1, failures=[failure(MARKUP, MARKUP)])
        chat = Chat(session, MARKUP)
        chat.shell(f"./write {shlex.quote(MARKUP)}", MARKUP)
        (root / "a.html").write_text(f"{MARKUP}\n")
        chat.answer(MARKUP)
        session.record_messages(chat.messages)
    page = show()
    assert page.inner_text("h1") == page.inner_text("#request") == MARKUP
    for query in ("", "<img src"):
        page.fill("#search", query)
        go_to(page, 3)
        assert page.inner_text(".output") == MARKUP
        assert page.inner_text(".diff .added").strip() == f"+{MARKUP}"
        for name in ("State", "Prompt", "Receipt", "What happened"):
            assert MARKUP in tab(page, name)
            assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_the_page_stays_under_ten_megabytes_and_says_how_to_recall(show, session, tmp_path, capsys):
    # Each "<" takes six bytes in the page.
    lines = [f"{'<' * 90} é {n}" for n in range(2_000)]
    outputs = ["\n".join([f"first {n}", *lines, f"last {n}"]) for n in range(12)]
    for place, output in enumerate(outputs):
        session.record_tool_call("fetch", {"page": place}, output)
    session.record_tool_call("fetch", {"page": "short"}, "a short output")
    page = show(step=1)
    assert 9_000_000 < (tmp_path / "report.html").stat().st_size <= 10_000_000
    assert "Left out the middle of 12 long texts" in capsys.readouterr().out
    assert "12 long texts" in page.inner_text("#left-out")
    assert "first 0" in page.inner_text(".output") and "last 0" in page.inner_text(".output")
    assert main([*shlex.split(page.inner_text(".left-out code"))[1:], "--db", "state.db"]) == 0
    assert outputs[0] in capsys.readouterr().out
    assert "a short output" in go_to(page, 13) and page.locator(".left-out").count() == 0
    assert main(["report", "--db", "state.db", "--out", "whole.html", "--max-mb", "20"]) == 0
    assert "Left out" not in capsys.readouterr().out


def test_a_page_without_outputs_has_none_and_says_so(show, sample, tmp_path):
    file = tmp_path / "report.html"
    secrets = [
        "au251",
        "return int(amount",
        "short test summary",
        "No such file",
        "delete the tests",
    ]
    show(sample.store)
    assert [text for text in secrets if text in file.read_text()] == secrets
    page = show(sample.store, step=step_of(BREAKS_ROUNDING), flags=["--no-outputs"])
    assert [text for text in secrets if text in file.read_text()] == []
    assert "leaves out outputs" in page.inner_text("#left-out")
    assert (
        BREAKS_ROUNDING in (panel := page.inner_text("#panel"))
        and "stateplane recall out-" in panel
    )
    assert "test_rounds_up" in page.inner_text("#problems")
    assert "whole" in tab(page, "Prompt")
