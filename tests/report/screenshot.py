"""Makes docs/images/report.png. Usage: python -m tests.report.screenshot"""

import tempfile
from pathlib import Path

from stateplane.cli import main
from tests.report.browser import chromium
from tests.report.sample_run import TESTS, record_sample, step_of
from tests.shared_data import REPOSITORY

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        store, _ = record_sample(Path(folder))
        file = Path(folder, "report.html")
        assert main(["report", "--db", str(store), "--out", str(file)]) == 0
        page = browser.new_page(viewport={"width": 1120, "height": 600})
        page.goto(f"{file.as_uri()}#step={step_of(TESTS, 4)}")
        page.screenshot(path=REPOSITORY / "docs" / "images" / "report.png", full_page=True)
