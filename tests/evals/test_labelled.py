"""The scorecard, and the training of the ranker of passages."""

import json
import runpy
import sys

import pytest

from evals import regenerate
from evals.passages import run as passages
from evals.real_traces.measures import Run
from evals.real_traces.needs import as_read
from evals.real_traces.peers import PEERS
from evals.real_traces.traces import labelled_traces
from evals.scorecard import run as scorecard
from stateplane import StatePlaneContextPolicy
from tests.chat import assistant, tool
from tests.evals.commands import bytes_in, json_in, refusal
from tests.shared_data import SHARED, needs_shared_data

FINDING = "The marmalade_price is rounded twice."


def write_run(folder, name, steps, span=None):
    """Its first output holds a finding, which is needed to the end."""
    messages = [{"role": "user", "content": f"Tidy shelf {name}."}]
    for step in range(steps):
        output = f"marmalade_{step} is in jar_{step}" if step else FINDING
        messages += [assistant((f"c{step}", "bash", {"command": f"ls marmalade_{step // 2}"}))]
        messages += [tool(f"c{step}", output)]
    span = span or [2, 0, as_read(FINDING).index("\0")]
    need = {"kind": "finding", "after": 2, "until": len(messages), "spans": [span]}
    for part, content in (("runs", messages), ("needs", {"needs": [need]})):
        (folder / part).mkdir(exist_ok=True)
        (folder / part / f"{name}.json").write_text(json.dumps(content))
    return [str(folder / "runs"), f"--needs={folder / 'needs'}", f"--out={folder / 'out'}"]


def test_the_scorecard_counts_the_calls_at_which_a_need_is_not_shown(tmp_path, in_this_process):
    assert scorecard.main(write_run(tmp_path, "a", 41)) == 0
    scores = json_in(tmp_path / "out" / "scores.json")
    assert scores.keys() == {"0.1", "0.025"}
    forgot = {name: row["forgot"] for name, row in scores["0.1"].items()}
    # It is due at 40 calls, and masking starts with the 30th output.
    assert forgot.pop("masked outputs, 20 at a time") == 11 / 40
    assert "StatePlane" in forgot and set(forgot.values()) == {0}
    assert not any(b"marmalade" in data for data in bytes_in(tmp_path / "out").values())


def test_training_writes_weights_that_a_policy_takes(tmp_path, in_this_process):
    write_run(tmp_path, "a", 10)
    assert passages.main(write_run(tmp_path, "b", 10)) == 0
    weights = StatePlaneContextPolicy(selector=tmp_path / "out" / "selector.json").selector.passages
    # The need is in a command's output at the start of the run.
    assert weights["needed"]["ran"]["age"] > 0
    assert {"learned", "hand-set"} < json_in(tmp_path / "out" / "scores.json").keys()


@pytest.mark.parametrize(
    ("span", "cause"),
    [([99, 0, 5], "need 1 points at no text"), ([2, -1, 5], "is not a file of labels")],
)
def test_bad_labels_are_named_before_any_report_is_replaced(capsys, tmp_path, span, cause):
    runs, needs, out = write_run(tmp_path, "a", 3, span)
    assert cause in refusal(scorecard.main, capsys, runs, needs, out)
    assert cause in refusal(regenerate.main, capsys, "--traces", runs, needs)


def test_one_labelled_run_cannot_both_train_and_score(capsys, tmp_path):
    assert "Label at least two" in refusal(passages.main, capsys, *write_run(tmp_path, "a", 10))


@needs_shared_data
def test_what_is_lost_agrees_with_the_reference_script(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(SHARED)
    reference = runpy.run_path(str(SHARED / "scorecard.py"))
    folder = SHARED / "data" / "interactive"
    [trace] = [t for t in labelled_traces([folder], folder.parent / "needs") if "wal" in t.name]
    messages, needs = reference["load"](folder / f"{trace.name}.json")
    expected = reference["score_run"](messages, needs, reference["PEERS"]["batched tail 24k"]())
    usage = Run(trace.messages, trace.needs).replay(PEERS["batched tail, 24k"]())
    assert usage.lost and (usage.due, usage.lost) == (expected.needed, +expected.lost)
