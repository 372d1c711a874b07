"""Other people's stories of a fix in steps, told as a harness tells them."""

import json

import pytest

from tests.shared_data import SHARED

STORIES = SHARED / "data" / "runners"


@pytest.mark.skipif(not STORIES.is_dir(), reason="the runners' stories are not in ../shared/data")
@pytest.mark.parametrize("name", ["cargo", "go", "jest", "mocha", "node-test", "ruff", "tsc"])
def test_what_is_open_after_each_step(name, open_session):
    session = open_session()
    for step in json.loads((STORIES / f"{name}.json").read_text(encoding="utf-8"))["steps"]:
        arguments = {"command": step["command"]}
        session.record_tool_call("bash", arguments, step["output"], exit_code=step["exit_code"])
        state = session.state()
        is_checker = name in ("ruff", "tsc")
        items = state.command_errors if is_checker else state.open_failures
        names = [each.location if is_checker else each.test_id for each in items]
        assert all(sum(word in each for each in names) == 1 for word in step["open"])
        # A file that does not load is one more failure.
        others = [each for each in names if not any(word in each for word in step["open"])]
        assert not any("::" in each or is_checker for each in others)
        assert not [word for word in step["closed"] if any(word in each for each in names)]
        assert all(each.message for each in items)
        assert sum(bool(each.location) for each in items) >= len(step["open"])
    assert not state.open_failures and not state.command_errors
