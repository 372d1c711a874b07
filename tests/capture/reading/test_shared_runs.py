"""Real agents' calls, replayed."""

import json
import re

import pytest

from stateplane_core.capture.reading import ConsoleRun
from tests.capture.reading.sandbox import open_ids, read
from tests.shared_data import TRAJECTORIES, messages_in, needs_shared_data, trajectory_paths

pytestmark = needs_shared_data


def calls_in(path):
    asked = {}
    for message in messages_in(path):
        asked |= {call["id"]: call["function"] for call in message.get("tool_calls") or ()}
        if call := asked.pop(message.get("tool_call_id"), None):
            yield call["name"], json.loads(call["arguments"]), message["content"]


def test_our_count_agrees_with_pytests_summary_line():
    """Run with -s for the figure and the misses."""
    agreed, misses = 0, []
    for path in trajectory_paths():
        for name, arguments, output in calls_in(path):
            summaries = re.findall(r"(?m)^=+ (.*) in [\d.]+s.* =+\r?$", output)
            counts = re.findall(r"(\d+) (?:failed|error)", "".join(summaries[-1:]))
            if not (stated := sum(map(int, counts))):
                continue
            runs = [h for h in read(name, arguments, output).facts if isinstance(h, ConsoleRun)]
            found = sum(len(run.report.failures) for run in runs)
            if found == stated:
                agreed += 1
            else:
                # Counted apart from our parser: lines of the short summary, or traceback headings.
                patterns = (r"(?m)^(?:FAILED|ERROR) \S+\.py", r"(?m)^_{3,} .* _{3,}\r?$")
                named = max(len(re.findall(pattern, output)) for pattern in patterns)
                misses.append((path.stem, stated, found, named))
    print(
        f"\n{agreed} of {agreed + len(misses)} agree. Run, stated, found, named:", *misses, sep="\n"
    )
    unexplained = [miss for miss in misses if miss[3] >= miss[1]]
    assert agreed / (agreed + len(unexplained)) >= 0.98
    assert all(named <= found < stated for _, stated, found, named in misses)


def test_changed_files_agree_with_the_diff_that_the_agent_submitted(open_session):
    """Run with -s for the figure and the misses."""
    found, missed = 0, []
    for path in trajectory_paths():
        calls = list(calls_in(path))
        if "git diff --cached" not in str(calls[-1][1]):
            continue
        session = open_session(path.stem)
        for call in calls:
            session.record_tool_call(*call)
        submitted = set(re.findall(r"(?m)^diff --git a/(\S+)", calls[-1][2]))
        files = session.state().touched_files
        changed = {file.path for file in files if file.change not in ("deleted", "reverted")}
        assert changed <= submitted
        found += len(changed)
        missed += sorted(submitted - changed)
    print(f"\n{found} of {found + len(missed)} found. Missed:", *missed)
    assert found >= 39


def test_every_tool_is_known():
    calls = [call for path in trajectory_paths() for call in calls_in(path)]
    assert {call[0] for call in calls if read(*call).kind == "other"} == {"submit"}


@pytest.mark.parametrize(
    ("run", "failing", "changed"),
    [
        (
            "sweagent-claude--getmoto__moto.694ce1f4.pr_6055",
            [],
            ["moto/athena/models.py", "moto/athena/responses.py"],
        ),
        (
            "mini-gemini3--django__django-13933",
            [],
            [
                "django/forms/models.py",
                "tests/model_forms/test_modelchoicefield.py",
                "tests/model_forms/tests.py",
            ],
        ),
        (
            "mini-gemini3--pytest-dev__pytest-6202",
            ["test_filter_traceback_path_no_longer_valid", "test_import_prepend_append"],
            ["src/_pytest/python.py"],
        ),
        (
            "mini-gemini3--sympy__sympy-16597",
            ["test_evaluate_false"],
            ["sympy/core/assumptions.py", "sympy/core/tests/test_assumptions.py"],
        ),
        (
            "mini-gemini3--django__django-11138",
            [
                "test_aware_datetime_in_local_timezone",
                "test_aware_datetime_in_other_timezone",
                "test_aware_datetime_with_microsecond",
            ],
            [
                "django/db/backends/mysql/operations.py",
                "django/db/backends/oracle/operations.py",
                "django/db/backends/sqlite3/base.py",
            ],
        ),
        ("mini-gemini3--pytest-dev__pytest-7490", [], ["src/_pytest/skipping.py"]),
        (
            "mini-gemini3--sphinx-doc__sphinx-8459",
            ["test_autodoc"],
            ["sphinx/ext/autodoc/typehints.py"],
        ),
    ],
)
def test_the_final_state_is_what_the_transcript_shows(open_session, run, failing, changed):
    session = open_session()
    for call in calls_in(TRAJECTORIES / f"{run}.json"):
        session.record_tool_call(*call)
    state = session.state()
    assert sorted(test.rpartition("::")[2] for test in open_ids(session)) == failing
    present = [f.path for f in state.touched_files if f.change not in ("deleted", "reverted")]
    assert (sorted(present), state.command_errors) == (changed, [])
