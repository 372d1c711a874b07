"""The page in real Chromium."""

import re

from stateplane import StatePlaneContextPolicy, StatePlaneSession
from stateplane.cli import main
from tests.chat import blocks
from tests.cli.shell import failure
from tests.report.sample_run import TESTS, exchange, step_of

MARKUP = '</script><img src=x onerror="document.title=1"><!--<script>${1} $data &amp;'


def current(page):
    return int(page.inner_text("#step-link").split()[1])


def tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.inner_text("#panel")


def test_the_top_says_where_the_session_stands(show, sample):
    page = show(sample.store)
    assert re.search(
        r"1 test failing.*test_never_negative.*2 tests fixed", page.inner_text("#problems"), re.S
    )
    assert "Do not edit the tests." in page.inner_text("#rules")
    assert page.locator("#files a").count() == 3
    assert re.search(r"\d+% less", page.inner_text("#tokens"))
    lanes = page.locator(".lane").all_inner_texts()
    assert {"User messages", "Edits", "Test runs", "Suspect text", "Prompt cuts"} <= set(lanes)


def test_every_step_shows_exactly_the_blocks_that_were_sent(show, sample):
    page = show(sample.store, step=2)
    page.keyboard.press("3")
    for request in sample.requests:
        assert page.locator("#panel .block pre").all_text_contents() == blocks(request)[::-1]
        page.keyboard.press("j")


def test_a_step_shows_its_change_its_state_and_its_receipt(show, sample):
    page = show(sample.store, step=step_of(TESTS, 4))
    assert re.search(
        r"New failure\s+\S+test_rounds_up.*came back", tab(page, "What happened"), re.S
    )
    assert re.search(r"Open failures\s*2", tab(page, "State"))
    page.keyboard.press("ArrowLeft")
    assert re.search(r"Open failures\s*1", page.inner_text("#panel"))
    assert re.search(r"Included.*Do not edit the tests", tab(page, "Receipt"), re.S)


def test_keys_links_and_charts_choose_a_step(show, sample):
    page = show(sample.store)
    last = len(sample.requests) + 1
    for key, expected in [("j", last), ("Home", 1), ("k", 1), ("ArrowRight", 2), ("End", last)]:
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


def test_search_narrows_the_steps_and_the_tests(show, sample):
    page = show(sample.store)
    page.keyboard.press("/")
    page.keyboard.type("TEST_standard")
    assert page.locator(".history").count() == 1
    assert page.inner_text("#panel mark >> nth=0") == "test_standard"
    found = list(map(int, page.locator(".step .number").all_inner_texts()))
    assert step_of(TESTS, 3) in found and step_of("git diff") not in found
    page.fill("#search", "(.*")
    assert page.inner_text("#matches") == "0 steps"
    page.keyboard.press("Escape")
    assert page.locator(".history").count() == 3


def test_it_follows_the_system_theme_and_fits_a_phone(show, sample):
    page = show(sample.store, color_scheme="dark", viewport={"width": 340, "height": 700})
    red = "() => Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    assert page.evaluate(red) < 50
    page.click("#theme")
    assert page.evaluate(red) > 200
    for name in ("What happened", "State", "Prompt", "Receipt"):
        tab(page, name)
        assert page.evaluate("() => document.documentElement.scrollWidth") == 340


def test_recorded_markup_stays_text(show, tmp_path):
    with StatePlaneSession.local(tmp_path / "state.db", session_id=MARKUP, workspace=None) as s:
        s.record_goal(MARKUP)
        s.record_user_constraint(MARKUP, text=MARKUP, protects=["*"])
        s.record_file_patch(MARKUP, MARKUP)
        s.record_test_run(MARKUP, 1, failures=[failure(MARKUP, MARKUP)])
        s.prepare_messages([{"role": "user", "content": MARKUP}, *exchange("1", MARKUP, MARKUP)])
    page = show()
    assert page.inner_text("h1") == MARKUP and "1 protected file" in page.inner_text("#problems")
    page.keyboard.press("End")
    for name in ("State", "Prompt", "Receipt"):
        assert MARKUP in tab(page, name)
        assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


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
    assert "would have sent" in page.inner_text("#tokens")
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
