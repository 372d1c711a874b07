"""Whole pytest processes, with and without the plugin.

Other installed plugins would add the same time to both sides and flatter us, so none is loaded.
"""

from collections.abc import Callable
from pathlib import Path

from benchmarks.speed.bench import Bench, Row, require
from benchmarks.speed.processes import python, repository
from stateplane import StatePlaneSession

_ONE_TEST = {"test_it.py": "def test_it(): pass\n"}
_INSTALLED = ("-p", "stateplane")
# Any pytest run scans the installed packages for plugins. With autoload off only `-p` makes it, so
# the peer names a module that has no hooks.
_BARE = ("-p", "keyword")
_RECORDED = (*_INSTALLED, "--stateplane-session=bench")
_MODEL = """
class Model{0}(BaseModel):
    id: str
    number: int
    text: str = ""
    path: str | None = None
    tags: list[str] = []
"""
_MODELS = "from pydantic import BaseModel\n" + "".join(map(_MODEL.format, range(15)))


def switched_off(bench: Bench) -> list[Row]:
    test = "import sys\ndef test_it(): assert 'pydantic' not in sys.modules\n"
    project = repository(bench.folder("plugin-off"), {"test_it.py": test})
    installed, bare = (_pytest(bench, project, *flags) for flags in (_INSTALLED, _BARE))
    sides = bench.paired(installed, bare, rounds=40)
    return [
        Row("pytest, plugin off; pydantic is not imported", "Bare pytest", *sides, at_most=1.03)
    ]


def many_tests(bench: Bench) -> list[Row]:
    tests = "".join(f"def test_{number}(): pass\n" for number in range(100))
    project = repository(bench.folder("many-tests"), {f"test_{n}.py": tests for n in range(50)})
    recorded, junit, bare = bench.paired(
        _pytest(bench, project, *_RECORDED),
        _pytest(bench, project, *_BARE, f"--junitxml={bench.root / 'junit.xml'}"),
        _pytest(bench, project, *_BARE),
        rounds=9,
    )
    _require_recorded(project, runs=10, passed=5_000)
    return [
        Row("5,000 trivial tests, recorded", "`--junitxml`", recorded, junit, at_most=0.97),
        Row("The same", "Bare pytest", recorded, bare),
    ]


def one_test(bench: Bench) -> list[Row]:
    project = repository(bench.folder("one-test"), _ONE_TEST)
    peer = repository(bench.folder("one-test-peer"), {**_ONE_TEST, "conftest.py": _MODELS})
    recorded, bare = _pytest(bench, project, *_RECORDED), _pytest(bench, peer, *_BARE)
    sides = bench.paired(recorded, bare, rounds=30)
    _require_recorded(project, runs=31, passed=1)
    return [Row("One test, recorded", "Bare pytest and 15 pydantic models", *sides, at_most=1.1)]


def _pytest(bench: Bench, project: Path, *flags: str) -> Callable[[], object]:
    command = ("-m", "pytest", "-q", *flags)
    return lambda: python(bench, project, *command, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")


def _require_recorded(project: Path, *, runs: int, passed: int) -> None:
    store = project / ".stateplane" / "state.db"
    with StatePlaneSession.local(store, session_id="bench", workspace=None) as session:
        recorded = [run.passed for run in session.state().test_runs]
    require(recorded == [passed] * runs, f"{runs} runs of {passed} tests, not {recorded}")
