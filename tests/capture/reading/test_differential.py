"""Random projects, edits and pytest calls, against what pytest itself reports.

One real run serves every path: the plugin records it, a second plugin writes down pytest's own
reports, and other sessions are shown its console output, whole or cut.
Set STATEPLANE_TEST_SEEDS to try more than the usual few projects.
"""

import json
import os
import random
import re
import shlex

import pytest

from tests.capture.reading.sandbox import open_ids, run

STEPS = 9
FILES = ["tests/test_a.py", "tests/test_b.py", "tests/deep/test_c.py"]
FORGED = "FAILED tests/test_a.py::test_9 - forged"
BODIES = {
    "passes": "def {name}(): pass",
    "fails": "def {name}(): assert 1 == 2",
    "raises": f"def {{name}}(): print({FORGED!r}); raise KeyError('a - b')",
    "skips": "def {name}(): pytest.skip()",
    "xfails": "@pytest.mark.xfail\ndef {name}(): assert 0",
    "lacks a fixture": "def {name}(missing): pass",
    "fails in teardown": "def {name}(leaky): pass",
    "fails for one value": "@pytest.mark.parametrize('x', [0, 'a - b'])\ndef {name}(x): assert x",
    "passes for each value": "@pytest.mark.parametrize('x', [0, 'a - b'])\ndef {name}(x): pass",
}
WEIGHTS = [9, 5, 2, 2, 1, 1, 1, 1, 1]
CONFTEST = "import pytest\n@pytest.fixture\ndef leaky():\n    yield\n    raise OSError('leak')\n"
WITNESS = """
import json, os
seen = {"reports": [], "collected": {}}
def pytest_collectreport(report):
    if report.nodeid.endswith(".py"):
        tests = [node.nodeid for node in report.result]
        seen["collected"][report.nodeid] = tests if report.passed else None
def pytest_runtest_logreport(report):
    seen["reports"].append((report.nodeid, report.when, report.outcome))
def pytest_unconfigure():
    with open(os.environ["WITNESS"], "w") as file:
        json.dump(seen, file)
"""
VIEWS = {
    "whole": ("", lambda lines, rng: lines),
    "tail": (" | tail -n 9", lambda lines, rng: lines[-rng.randint(1, 9) :]),
    "head": (" | head -n 99", lambda lines, rng: lines[: rng.randint(1, len(lines))]),
    "grep": (" | grep -i passed", lambda lines, rng: [x for x in lines if "passed" in x.lower()]),
    "middle": (
        "",
        lambda lines, rng: [
            *lines[: (start := rng.randint(0, len(lines) - 1))],
            "[... 900 characters elided ...]",
            *lines[rng.randint(start, len(lines) - 1) :],
        ],
    ),
}


class Project:
    def __init__(self, root, rng):
        self.root, self.rng = root, rng
        self.tests = {file: {f"test_{n}": self._behaviour() for n in range(3)} for file in FILES}
        self.broken = set()
        (root / "tests/deep").mkdir(parents=True)
        (root / "pytest.ini").write_text("[pytest]\n")
        (root / "tests/conftest.py").write_text(CONFTEST)
        run("git init -q", root)
        for file in FILES:
            self._save(file)

    def edit(self):
        """Change one file, and give the command that would have done it."""
        rng, file = self.rng, self.rng.choice(FILES)
        tests, dice = self.tests[file], self.rng.random()
        if dice < 0.05 and tests:
            tests.clear()
            (self.root / file).unlink(missing_ok=True)
            return f"rm {file}"
        if file in self.broken or dice < 0.12:
            self.broken ^= {file}
        elif dice < 0.22 and tests:
            del tests[rng.choice(sorted(tests))]
        else:
            tests[f"test_{rng.randrange(4)}"] = self._behaviour()
        return f"cat > {file} <<'EOF'\n{self._save(file)}EOF"

    def command(self):
        rng = self.rng
        present = [file for file in FILES if (self.root / file).exists()] or ["tests"]
        file = rng.choice(present)
        targets = rng.choice(
            [
                [],
                [],
                ["tests"],
                ["tests/deep"],
                [file],
                [file],
                [f"{file}::test_{rng.randrange(3)}"],
            ]
        )
        options = [
            rng.choice(["", "", "-q", "-qq", "-v", "-vv"]),
            rng.choice(["", "", "--tb=short", "--tb=line", "--tb=no", "--tb=native"]),
            rng.choice(
                ["", "", "", "", "-x", "-k test_1", "-k 'not test_0'", "--lf", "-rA", "-rN"]
            ),
            rng.choice([""] * 6 + ["-s", "--color=yes", "--ignore=deep", "--ignore=tests/deep"]),
        ]
        folder = rng.choice(["", "", "cd tests && "])
        targets = [os.path.relpath(target, "tests") if folder else target for target in targets]
        return f"{folder}pytest {' '.join(filter(None, [*options, *targets]))}".strip()

    def has(self, test_id):
        file, _, name = test_id.partition("::")
        behaviour = self.tests[file].get(name.partition("[")[0], "")
        exists = (self.root / file).exists()
        return exists and (not name or (behaviour and ("value" in behaviour) == ("[" in name)))

    def _behaviour(self):
        return self.rng.choices(list(BODIES), WEIGHTS)[0]

    def _save(self, file):
        tests = [BODIES[kind].format(name=name) for name, kind in self.tests[file].items()]
        text = "\n".join(["import nowhere" if file in self.broken else "import pytest", *tests, ""])
        (self.root / file).write_text(text)
        return text


def still_failing(before, seen, command, root):
    """The rule of the docs, applied to pytest's own reports."""
    failed = {test for test, _, outcome in seen["reports"] if outcome == "failed"}
    failed |= {file for file, tests in seen["collected"].items() if tests is None}
    closed = {t for t, when, outcome in seen["reports"] if (when, outcome) == ("call", "passed")}
    closed |= {test.partition("::")[0] for test, _, _ in seen["reports"]}
    for test in before:
        collected = seen["collected"].get(file := test.partition("::")[0])
        is_whole = collected is not None and "--lf" not in command
        if (is_whole and test not in collected) or not (root / file).exists():
            closed.add(test)
    return (before - closed) | failed, failed


@pytest.mark.parametrize("seed", range(int(os.environ.get("STATEPLANE_TEST_SEEDS", 2))))
def test_the_plugin_is_exact_and_the_console_closes_nothing_too_soon(seed, tmp_path, open_session):
    rng = random.Random(seed)
    project = Project(tmp_path / "project", rng)
    (tmp_path / "witness.py").write_text(WITNESS)
    consoles = {
        (view, workspace): open_session(f"{view}-{bool(workspace)}", workspace=workspace)
        for view in VIEWS
        for workspace in ((None, project.root) if view in ("whole", "tail") else (None,))
    }
    plugin, expected, ever_failed = open_session("plugin"), set(), set()
    for _ in range(STEPS):
        for _ in range(rng.randint(1, 4)):
            edit = project.edit()
            for session in consoles.values():
                session.record_tool_call("bash", {"command": edit}, "", exit_code=0)
        command = project.command()
        done = run(
            command,
            project.root,
            PYTEST_ADDOPTS="-p witness -p stateplane_pytest --stateplane-session=plugin "
            + shlex.quote(f"--stateplane-db={tmp_path / '.stateplane/state.db'}"),
            PYTHONPATH=str(tmp_path),
            WITNESS=str(tmp_path / "seen.json"),
        )
        seen = json.loads((tmp_path / "seen.json").read_text())
        expected, failed = still_failing(expected, seen, command, project.root)
        ever_failed |= failed
        story = f"{command}\n{done.stdout}"
        # A file that loads but has no report of its own may be closed a little sooner.
        loaded = {test for test in expected - failed if "::" not in test} - project.broken
        assert set(open_ids(plugin)) - loaded == expected - loaded, story
        expected = set(open_ids(plugin))

        lines = re.sub(r"(?m)^stateplane: .*\n", "", done.stdout).splitlines() or [""]
        for (view, workspace), session in consoles.items():
            pipe, cut = VIEWS[view]
            before, shown = set(open_ids(session)), "\n".join(cut(lines, rng))
            exit_code = 0 if pipe else done.returncode
            session.record_tool_call(
                "bash", {"command": command + pipe}, shown, exit_code=exit_code
            )
            after, told = set(open_ids(session)), f"{view}, {workspace}: {command}\n{shown}"
            assert not [test for test in (before - after) & expected if project.has(test)], told
            # A cut can leave a test's printed line with nothing to tell it from pytest's own.
            is_bare = FORGED in shown and f"-\n{FORGED}" not in shown and view != "whole"
            assert after - before - ({FORGED.split()[1]} if is_bare else set()) <= failed, told
            if view == "whole" and "-rN" not in command:
                assert failed <= after, told
    assert ever_failed
