"""Makes docs/images/report.png. Usage: python -m tests.report.screenshot"""

import tempfile
from pathlib import Path

from stateplane.cli import main
from tests.report.browser import chromium
from tests.report.sample_run import BREAKS_ROUNDING, record_sample, step_of
from tests.shared_data import REPOSITORY

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        store, _ = record_sample(Path(folder))
        file = Path(folder, "report.html")
        assert main(["report", "--db", str(store), "--out", str(file)]) == 0
        page = browser.new_page(viewport={"width": 1200, "height": 500})
        page.goto(f"{file.as_uri()}#step={step_of(BREAKS_ROUNDING)}")
        page.evaluate("scrollTo(0, 0)")
        box = page.locator("#explorer").bounding_box()
        top = {"x": 0, "y": 0, "width": 1200, "height": box["y"] + box["height"] + 11}
        page.screenshot(
            path=REPOSITORY / "docs" / "images" / "report.png", full_page=True, clip=top
        )
