"""Searching, scrolling and linking, in real Chromium."""

import pytest

from tests.report.browser import PHONE, current, tab
from tests.report.sample_run import BREAKS_ROUNDING, TESTS, step_of

# The marked match, if nothing hides it.
MATCH_IN_SIGHT = """() => {
    const mark = document.querySelector("mark[aria-current]");
    const { x, y, width, height } = mark.getClientRects()[0];
    return document.elementFromPoint(x + width / 2, y + height / 2) === mark && mark.textContent;
}"""
IS_DARK = "() => Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]) < 50"
CLIPPED = """() => [...document.querySelectorAll(".title, .name, .label, .chip, #tabs button")]
    .filter((node) => {
        const { left, right, width } = node.getBoundingClientRect();
        const { scrollWidth, clientWidth, scrollHeight, clientHeight } = node;
        const overflows = scrollWidth > clientWidth + 1 || scrollHeight > clientHeight + 1;
        return width && (left < 0 || right > innerWidth || (clientWidth && overflows));
    }).map((node) => node.textContent)"""


def test_enter_goes_to_each_match_opened_on_screen_and_marked(show, sample, screen):
    page = show(sample.store, **screen)
    tab(page, "State")
    reads = [step_of("cat billing/rates/austria.py", time) for time in (1, 2)]
    edit, diff = step_of(BREAKS_ROUNDING), step_of("git diff")
    for query, steps in [("AU251 =", reads), ("+    return int(", [edit, diff])]:
        page.fill("#search", query)
        for step in [*steps, steps[0]]:
            page.keyboard.press("Enter")
            assert (current(page), page.evaluate(MATCH_IN_SIGHT)) == (step, query.lower())
    page.keyboard.press("Shift+Enter")
    assert current(page) == diff


def test_search_narrows_the_steps_and_the_tests(show, sample):
    page = show(sample.store)
    page.keyboard.press("/")
    page.keyboard.type("TEST_standard")
    assert page.locator(".history").count() == 1
    found = list(map(int, page.locator(".step .number").all_inner_texts()))
    assert found == [step_of(TESTS, time) for time in (1, 2, 3)]
    page.fill("#search", "(.*")
    page.keyboard.press("Enter")
    assert page.inner_text("#matches") == "0 steps"
    page.keyboard.press("Escape")
    assert page.locator(".history").count() == 3


def test_a_swipe_scrolls_the_page_and_a_tap_chooses_a_step(show, sample):
    page = show(sample.store, **PHONE)
    before, tools = current(page), page.context.new_cdp_session(page)
    for start in (".chart", "#panel .call"):
        page.eval_on_selector(start, "(node) => node.scrollIntoView({ block: 'center' })")
        box, top = page.locator(start).bounding_box(), page.evaluate("scrollY")
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        for place, kind in enumerate(["touchStart", *["touchMove"] * 6, "touchEnd"]):
            points = [] if kind == "touchEnd" else [{"x": x - 3 * place, "y": y + 25 * place}]
            tools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        assert page.evaluate("scrollY") < top - 50 and current(page) == before
    page.locator(".chart").tap(position={"x": 2, "y": 40})
    page.get_by_text("Step 1 of").wait_for()


@pytest.mark.parametrize("width", [320, 800])
def test_no_name_is_clipped_on_a_small_screen(show, session, width):
    path = "services/billing/src/main/java/com/example/invoices/InvoiceRoundingPolicy.java"
    failed = [{"test_id": f"{path}::rounds_half_up_in_every_currency"}]
    session.record_tool_call("bash", {"command": f"sed -i s/up/down/ {path}"}, "")
    session.record_test_run("mvn test", 1, failures=failed)
    session.prepare_messages([{"role": "user", "content": "Go"}])
    page = show(**{**PHONE, "viewport": {"width": width, "height": 700}})
    assert path in page.inner_text("#files")
    for name in ("What happened", "State", "Prompt", "Receipt"):
        tab(page, name)
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.evaluate(CLIPPED) == []
    page.click("#list-toggle")
    assert page.locator(".step").first.is_visible() and page.evaluate(CLIPPED) == []


def test_a_link_and_a_reload_keep_the_step_the_tab_and_the_theme(show, sample, screen):
    page = show(sample.store, step=9, **screen)
    was_dark = page.evaluate(IS_DARK)
    assert was_dark == ("color_scheme" in screen)
    tab(page, "Prompt")
    page.click("#theme")
    link = page.eval_on_selector("#step-link", "(link) => link.href")

    def seen():
        return current(page), page.inner_text("[aria-selected=true]"), page.evaluate(IS_DARK)

    page.reload()
    assert seen() == (9, "Prompt", not was_dark)
    page.goto("about:blank")
    page.goto(link)
    assert seen() == (9, "Prompt", not was_dark)
