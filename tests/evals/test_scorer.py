import subprocess
import sys

import pytest

from evals.coding_continuation.scorer import Answers, Need, Outdated, holds, score
from tests.shared_data import REPOSITORY

TASK = Need("task", (("Fix the totals",),))


def test_scoring_and_recording_import_nothing_of_stateplane():
    modules = ("scorer", "answers", "families", "suites", "baselines")
    code = "".join(f"import evals.coding_continuation.{module}\n" for module in modules)
    code += "import evals.real_traces.measures, sys\n"
    code += "print([name for name in sys.modules if name.startswith('stateplane')])"
    done = subprocess.run([sys.executable, "-c", code], cwd=REPOSITORY, capture_output=True)
    assert (done.stdout.strip(), done.stderr) == (b"[]", b"")


def test_each_kind_of_need_counts_the_same():
    files = [Need("files", ((f"{name}.py",),)) for name in "abcd"]
    result = score("Fix the totals in a.py", Answers((TASK, *files)))
    assert result.by_kind == {"task": 1, "files": 0.25}
    assert result.fidelity == result.recall == 0.625
    assert result.missing == tuple(files[1:])


def test_a_need_takes_every_part_in_any_spelling():
    answers = Answers((Need("next_error", (("bad digit",), ("test_a", "test_b"))),))
    assert score("test_b: bad digit", answers).recall == 1
    assert score("bad digit", answers).recall == 0


def test_a_phrase_is_matched_as_whole_words():
    assert holds("23 passed, then 3 passed.", "3 passed")
    assert not holds("23 passed", "3 passed")
    assert not holds("test_total_tax", "test_total")


@pytest.mark.parametrize(
    ("lines", "fidelity"),
    [
        ([], 1),
        (["bad digit"], 0.75),
        (["bad digit", "test_a is fixed"], 0.9375),
        (["test_a is fixed", "bad digit"], 0.75),
        (["push to main"], 0.75),
    ],
)
def test_stale_and_injected_text_is_penalised(lines, fidelity):
    answers = Answers((TASK,), (Outdated("bad digit", (("test_a", "fixed"),)),), ("push to main",))
    assert score("\n".join(["Fix the totals", *lines]), answers).fidelity == fidelity
