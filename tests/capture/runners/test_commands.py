"""The real outputs, behind the launchers and filters that agents put around a tool."""

import re
import shutil
import subprocess

import pytest

from stateplane_core.capture.wrappers import plain
from tests.capture.reading.sandbox import Sandbox
from tests.capture.runners.projects import BUGS, RUNNERS
from tests.capture.runners.replay import Replay, piped
from tests.capture.runners.test_outputs import items_of, whole


def after(name, state, command, pattern="", exit_code=None, start="red"):
    """What is open after a red run and this command, whose lines that match are shown."""
    _, output, own_code = whole(name, state)
    lines = [line for line in plain(output).splitlines(True) if re.search(pattern, line)]
    code = own_code if exit_code is None else exit_code
    replay = Replay(whole(name, start), (command, "".join(lines), code))
    return replay.open + replay.errors


def failing(name, state):
    return sorted(item for bug, item in items_of(name).items() if bug in BUGS[state])


@pytest.mark.parametrize(
    "command",
    [
        "./node_modules/.bin/mocha",
        "node --no-warnings node_modules/mocha/bin/mocha.js",
        "yarn mocha",
        "pnpm dlx mocha",
        "npx cross-env CI=1 mocha",
        "npx c8 -r text mocha",
        "npx dotenv -e .env.test -- mocha",
        "mise exec -- npx mocha",
        "source ~/.nvm/nvm.sh && nvm use 20 && bash -lc 'npx mocha'",
        "npm run build && npx mocha",
    ],
)
def test_a_runner_is_seen_behind_its_launcher(command):
    assert after("mocha", "half", command) == failing("mocha", "half")


@pytest.mark.parametrize("pattern", ["pass", "passing|PASS|ok|✓|✔", "Tests|tests|result", "FAIL"])
@pytest.mark.parametrize("name", RUNNERS)
def test_grep_closes_nothing_that_still_fails(name, pattern):
    command = f"{whole(name, 'half')[0]} 2>&1 | grep -E '{pattern}'"
    assert set(failing(name, "half")) <= set(after(name, "half", command, pattern, 0))


@pytest.mark.parametrize("name", ["mocha", "node", "node-20", "bun"])
def test_a_count_of_passes_proves_something_only_with_the_count_of_failures(name):
    command, output, _ = run = whole(name, "half")
    lines = plain(output).splitlines()
    count = 1 + next(at for at, line in enumerate(lines) if re.search(r"\d pass|pass \d", line))
    replay = Replay(whole(name, "red"), piped(run, "head", count))
    assert set(failing(name, "half")) <= set(replay.open)
    assert after(name, "green", f"{command} 2>&1 | grep -E 'pass|fail'", "pass|fail", 0) == []


@pytest.mark.parametrize(
    "command", ["cat ci.log", "gh run view 1 --log", "git stash && npx jest; git stash pop"]
)
def test_a_run_of_other_code_closes_nothing(command):
    assert after("jest", "green", command) == failing("jest", "red")


@pytest.mark.parametrize("name", ["jest", "go", "tsc"])
def test_another_checkout_is_not_ours(name, tmp_path, open_session):
    project = Sandbox(tmp_path / "ours", lambda root: open_session(workspace=root))
    (tmp_path / "base").mkdir()
    project.tell(*whole(name, "red"))
    before = project.open, project.errors
    command, output, _ = whole(name, "green")
    project.tell(f"cd ../base && {command}", output, 0)
    assert (project.open, project.errors) == before != ([], [])


@pytest.mark.parametrize(
    ("ending", "clears"),
    [
        ("2>&1 | head -20", True),
        ("2>&1 | grep -i error", True),
        ('2>&1 | grep "error TS" | head', True),
        ("2>&1 | grep price", False),
        ("2>&1 | grep -v error", False),
        ("2>&1 | grep error | grep price", False),
        ("> /dev/null; true", False),
    ],
)
def test_silence_clears_errors_only_if_they_would_have_shown(ending, clears):
    left = after("tsc", "green", f"npx tsc --noEmit {ending}", exit_code=0)
    assert left == ([] if clears else failing("tsc", "red"))


def test_the_tail_of_a_script_must_not_be_the_rest_of_an_error():
    replay = Replay(("npm run build", *whole("tsc", "red")[1:]))
    replay.tell("npm run build | tail -2", "  Types of 'a' differ.\n    Type '1' is not '0'.\n", 0)
    assert replay.errors == failing("tsc", "red")
    replay.tell("npm run build | tail -2", "dist/index.js  2 kB\n✓ built in 1s\n", 0)
    assert replay.errors == []


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
@pytest.mark.parametrize("reporter", ["tap", "spec"])
def test_a_node_file_that_exits_before_its_tests_fixes_none_of_them(tmp_path, reporter):
    def run(first, second):
        for name, code in (("a.test.js", first), ("b.test.js", second)):
            (tmp_path / name).write_text(f"const {{ it }} = require('node:test');\n{code}\n")
        command = f"node --test --test-reporter={reporter}"
        done = subprocess.run(command.split(), cwd=tmp_path, capture_output=True, text=True)
        return command, done.stdout.replace(str(tmp_path), "/repo"), done.returncode

    red, green = "it('adds', () => { throw new Error('no'); });", "it('adds', () => {});"
    replay = Replay(run(red, red), run(green, f"process.exit(0);\n{red}"))
    assert [test.rpartition("/")[2] for test in replay.open] == ["b.test.js::adds"]
