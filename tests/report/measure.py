"""Times the report on a transcript, and on ten of it end to end.

Usage: python -m tests.report.measure TRANSCRIPT.json
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from stateplane.cli import main
from tests.report.browser import chromium
from tests.shared_data import messages_in

REPEATS = 5
TURNS = 40
# Each resolves once the browser has drawn the result.
FRAME = "await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));"
DRAWN = f"async () => {{ {FRAME} return performance.now(); }}"
SEARCH = f"async () => {{ search('theme'); {FRAME} }}"
# A stride of 37 lands far from the step before, and each tab has its turn.
STEP_THROUGH = f"""async () => {{
    for (let turn = 0; turn < {TURNS}; turn++) {{
        const tab = Object.keys(TABS)[turn % 4];
        goTo({{ step: (turn * 37) % steps.length, tab }}, {{ isRepeat: true }});
        {FRAME}
    }}
}}"""


def repeated(messages, times):
    """Each copy gets its own call ids and outputs, so that they count and are stored again."""
    copies = [json.loads(json.dumps(messages)) for _ in range(times)]
    for place, copy in enumerate(copies):
        for message in copy:
            for call in message.get("tool_calls") or ():
                call["id"] += f"-{place}"
            if "tool_call_id" in message:
                message["tool_call_id"] += f"-{place}"
                message["content"] += " " * place
    return [message for copy in copies for message in copy]


def write_report(folder, messages):
    transcript, page = folder / "run.json", folder / "run.html"
    transcript.write_text(json.dumps(messages))
    store = ["--db", str(folder / "state.db")]
    assert main(["import", str(transcript), *store]) == 0
    start = time.process_time()
    assert main(["report", "--out", str(page), *store]) == 0
    return page, time.process_time() - start


def time_once(browser, file):
    """Milliseconds: the load by the clock, and then each part by the page's own thread."""
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})
    page.goto(file.as_uri())
    used, drawn_at = [], page.evaluate(DRAWN)
    for script in ("0", STEP_THROUGH, SEARCH):
        page.evaluate(script)
        metrics = tools.send("Performance.getMetrics")["metrics"]
        used += [1000 * metric["value"] for metric in metrics if metric["name"] == "ThreadTime"]
    page.close()
    return drawn_at, used[0], (used[1] - used[0]) / TURNS, used[2] - used[1]


def time_page(browser, file):
    runs = [time_once(browser, file) for _ in range(REPEATS)]
    clock, load, step, search = map(min, zip(*runs, strict=True))
    size = f"{file.stat().st_size / 1e6:.2f} MB"
    loaded = f"load {clock:.0f} ms by the clock and {load:.0f} ms of CPU"
    return f"{size}, {loaded}, step change {step:.1f} ms, search {search:.0f} ms"


if __name__ == "__main__":
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            file, seconds = write_report(
                Path(folder), repeated(messages_in(Path(sys.argv[1])), times)
            )
            with chromium() as browser:
                print(f"{times}x: written in {seconds:.1f} s of CPU, {time_page(browser, file)}")
