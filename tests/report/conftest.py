from types import SimpleNamespace

import pytest

from stateplane import StatePlaneSession
from stateplane.cli import main
from tests.report.browser import DESKTOP, PHONE, chromium
from tests.report.sample_run import record_sample


# Playwright runs an event loop for as long as it lives, which later async tests must not meet.
@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    store, requests = record_sample(tmp_path_factory.mktemp("sample"))
    return SimpleNamespace(store=store, requests=requests)


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def session(tmp_path):
    with StatePlaneSession.local(tmp_path / "state.db", workspace=None) as session:
        yield session


@pytest.fixture
def show(browser, tmp_path):
    """Opens a store's report. A script error, a refusal by the CSP or a request fails the test."""
    file, faults, pages = tmp_path / "report.html", [], []

    def open_report(store=tmp_path / "state.db", step=None, flags=(), **options):
        assert main(["report", "--db", str(store), "--out", str(file), *flags]) == 0
        pages.append(page := browser.new_page(offline=True, **options))
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda sent: sent.is_navigation_request() or faults.append(sent.url))
        page.goto(file.as_uri() + (f"#step={step}" if step else ""))
        return page

    yield open_report
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture(params=["desktop", "phone"])
def screen(request):
    """A light desktop and a dark phone."""
    return DESKTOP if request.param == "desktop" else {**PHONE, "color_scheme": "dark"}
