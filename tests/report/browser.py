"""Real Chromium, kept off the network, and a reader's moves in it."""

import os
import shutil
from contextlib import contextmanager

import pytest

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


@contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        path = None
    if path is None:
        give_up = (
            pytest.fail if os.environ.get("STATEPLANE_REQUIRE_BROWSER") == "1" else pytest.skip
        )
        give_up("this needs chromium on PATH, and playwright")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_QUIET)
        yield browser
        browser.close()


def current(page):
    return int(page.inner_text("#step-link").split()[1])


def tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.inner_text("#panel")


def go_to(page, step):
    page.evaluate("(step) => { location.hash = `step=${step}`; }", step)
    page.get_by_text(f"Step {step} of").wait_for()
    return page.inner_text("#panel")


def every_view(page):
    """The page's text at each tab of each step, from the chosen one on."""
    return page.evaluate("""() => [..."1234j".repeat(steps.length)].map((key) => {
        dispatchEvent(new KeyboardEvent("keydown", { key }));
        return document.body.innerText;
    }).join()""")
