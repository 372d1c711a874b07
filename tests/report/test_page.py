"""Getting about the page in real Chromium, and the sessions that have little to show."""

import re
import shutil

from stateplane import StatePlaneContextPolicy, StatePlaneSession
from stateplane.cli import main
from tests.chat import blocks
from tests.cli.shell import failure
from tests.report.browser import current, every_view, tab
from tests.report.sample_run import TESTS, step_of
from tests.shared_data import REPOSITORY


def test_every_step_shows_exactly_the_blocks_that_were_sent(show, sample):
    page = show(sample.store, step=2)
    page.keyboard.press("3")
    for request in sample.requests:
        assert page.locator("#panel .block pre").all_text_contents() == blocks(request)[::-1]
        page.keyboard.press("j")


def test_keys_links_and_charts_choose_a_step(show, sample):
    page = show(sample.store)
    last = len(sample.requests) + 1
    for key, expected in [("End", last), ("j", last), ("Home", 1), ("k", 1), ("ArrowRight", 2)]:
        page.keyboard.press(key)
        assert current(page) == expected
    page.locator(".chart").click(position={"x": 2, "y": 50})
    page.wait_for_url("**#step=1")
    page.locator(".step", has_text="git ls-files").click()
    page.get_by_text("Step 2 of").wait_for()
    page.go_back()
    page.get_by_text("Step 1 of").wait_for()
    history = page.locator(".history", has_text="test_rounds_up").locator("svg")
    history.click(position={"x": 70, "y": 7})
    assert current(page) == step_of(TESTS, 4)


def test_test_runs_alone_make_a_timeline(show, session):
    session.record_test_run("pytest one", 1, failures=[failure("t.py::a")])
    session.record_file_patch("a.py")
    session.record_test_run("pytest two", 0, passed=["t.py::a"])
    page = show()
    assert page.locator(".step .title").all_inner_texts() == ["pytest one", "pytest two"]
    assert page.inner_text("#legend") == "Failing tests"
    assert re.search(r"Fixed\s+t.py::a", tab(page, "What happened"))
    assert session.context().text in tab(page, "Prompt")


def test_an_empty_session_says_so(show, session):
    assert "Nothing is recorded" in show().inner_text("main")


def test_observed_and_pruned_prompts_are_named_so(show, tmp_path):
    store, policy = tmp_path / "state.db", StatePlaneContextPolicy(observe_only=True)
    with StatePlaneSession.local(store, workspace=None, policy=policy) as session:
        session.prepare_messages([{"role": "user", "content": "Go"}])
    assert main(["prune", "--before", "99", "--db", str(store)]) == 0
    page = show()
    assert "Would have sent" in page.inner_text("#tokens")
    assert "would have been sent" in tab(page, "Prompt")
    assert "pruned" in tab(page, "Prompt") and "pruned" in tab(page, "Receipt")


def test_long_lists_make_few_elements(show, session):
    session.record_test_run("pytest", 1, failures=[failure(f"t.py::t{n}") for n in range(2_000)])
    for run in range(300):
        session.record_test_run(f"pytest -k other{run}", 0, passed=[])
    page = show(step=200)
    tab(page, "State")
    assert page.locator("*").count() < 1_500
    assert page.inner_text(".step[aria-current] .number") == "200"
    page.locator("#panel .more").first.click()
    assert "t.py::t400" in page.inner_text("#panel")


def test_a_workspace_with_nothing_in_it_is_not_the_one_shown(show, tmp_path):
    with StatePlaneSession.local(tmp_path / "state.db", workspace=None, workspace_id="ci") as ci:
        ci.record_test_run("pytest", 1, failures=[failure("t.py::a")])
    assert "1 test failing" in show().inner_text("#problems")


def test_a_store_of_the_first_release_opens_at_every_step(show, tmp_path):
    store = shutil.copyfile(REPOSITORY / "tests/releases/0.1.0/state.db", tmp_path / "old.db")
    page = show(store, step=1, flags=["--session", "shop"])
    assert "1 protected file changed, 1 test failing" in page.inner_text("#problems")
    seen = every_view(page)
    for text in ("No module named 'tables'", "No diff was recorded", "did not say which"):
        assert text in seen
