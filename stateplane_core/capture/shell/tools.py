"""The runners and checkers that a script's steps started."""

import re
from collections.abc import Collection
from dataclasses import replace

from stateplane_core.capture.paths import Paths, is_source
from stateplane_core.capture.runners.checkers import Checker
from stateplane_core.capture.runners.scripts import task_of
from stateplane_core.capture.runners.sightings import (
    Checked,
    Tested,
    ToolRun,
    View,
    sightings_in,
    started_by,
)
from stateplane_core.capture.runs.scope import scope_of
from stateplane_core.capture.shell.roles import Role, files_read
from stateplane_core.capture.shell.runs import filters_of, logs_shown
from stateplane_core.capture.shell.steps import Step
from stateplane_core.capture.wrappers import CUT, Unwrapped

# What these print about tests is about code elsewhere, or is some file's text.
_BYSTANDERS = frozenset({"git", "python", "ssh", "glab", "xargs"})
_TROUBLE = re.compile(
    r"(?<![\w,])[1-9][\d,]*+ (?:errors?|issues?)\b|^(?:npm (?:error|ERR!)|error\b|\[ERROR\]|FAIL)"
    r"|^g?make\S*+ \*\*\*|ELIFECYCLE|ERR_PNPM|not remade|^[ |]*+[\^~]++$",
    re.M,
)
_ALL_IS_WELL = re.compile(
    r"\b0 (?:errors(?! and)|issues)|^ *+(?:Finished|Checked) |BUILD SUCCESS|^Success: "
    r"|^All checks passed",
    re.M,
)


def tool_runs_in(
    steps: list[Step],
    roles: list[Role],
    programs: list[int],
    python_runs: Collection[int],
    proven: set[int],
    result: Unwrapped,
    paths: Paths,
) -> dict[int, ToolRun]:
    """By the step's index. `programs` are the steps that may have run."""
    # A file that is printed beside a script may hold the output of any run.
    shown = (path for at in logs_shown(steps, roles) for path in files_read(steps[at]))
    shows_log = not all(map(is_source, shown))
    heard = {
        at: step
        for at in programs
        if (step := steps[at]).cwd is not None and step.command and step.after != "|"
        if not scope_of(step) and step.program not in _BYSTANDERS
        if started_by(step) or task_of(step) or not (shows_log or at in python_runs)
        if filters_of(step, steps) is not None or at in proven
    }
    if not heard:
        return {}
    views = {at: _view_of(step, steps, result) for at, step in heard.items()}
    return {
        at: ToolRun(
            steps[at].command,
            paths.spell(steps[at].cwd or "."),
            paths,
            views[at],
            script=_script_of(steps[at]),
            tested=tuple(each for each in found if isinstance(each, Tested)),
            checked=tuple(each for each in found if isinstance(each, Checked)),
            finished=not result.unfinished,
        )
        for at, found in sightings_in(heard, views, proven, result.output).items()
    }


def concluded(run: ToolRun, exit_code: int | None, reason: str, *, is_clean: bool) -> ToolRun:
    """`is_clean`: the step is known to have passed, so its checkers have no more to say."""
    is_clean = is_clean and not run.is_red
    checked = tuple(replace(each, is_complete=each.is_complete or is_clean) for each in run.checked)
    return replace(run, checked=checked, exit_code=exit_code, reason=reason)


def tail_may_hide_errors(step: Step, output: str) -> bool:
    """A program that crashes says so last. A checker's errors may be anywhere above."""
    limit = min((_limit(each) for each in step.filters if each.program == "tail"), default=0)
    text = output.strip()
    # A harness may trim the blank lines with which some checkers end.
    length = text.count("\n") + 1 if text else 0
    if not limit or length + 2 < limit:
        return False
    if any(isinstance(tool, Checker) for tool in started_by(step)):
        return bool(_TROUBLE.search(text) or not _ALL_IS_WELL.search(text))
    # An indented line goes on from one above.
    goes_on = text.rpartition("\n")[2].startswith("  ") and not _ALL_IS_WELL.search(text)
    return bool(task_of(step) and (_TROUBLE.search(text) or goes_on or not text))


def grep_shows_errors(step: Step, output: str) -> bool:
    """As in `tsc | grep error`, which prints nothing if all is well."""
    if ("2>&", "1") not in step.redirects or output.strip():
        return False
    checkers = [tool for tool in started_by(step) if isinstance(tool, Checker)]
    words = set(_sought(step))
    return bool(checkers) and all(not words.isdisjoint(each.error_words) for each in checkers)


def _script_of(step: Step) -> str:
    """The name of the script that it starts, unless that is the usual one."""
    if started_by(step):
        return ""
    task = task_of(step)
    name = task.name if task else step.program
    return "" if name == "test" else name


def _view_of(step: Step, steps: list[Step], result: Unwrapped) -> View:
    filters = filters_of(step, steps)
    if filters is None or any(op == "2>" for op, _ in step.redirects):
        return View(has_end=False, is_whole=False)
    is_sifted = not {"tail", "head", "tee", "cat"}.issuperset(filters)
    length = result.output.rstrip("\n").count("\n") + 1
    # A harness may trim blank lines, so an output a little under the limit may be cut too.
    cutting = {each.program for each in step.filters if length + 3 >= _limit(each) > 0}
    cutting |= {name for name in filters[len(step.filters) :] if name in ("head", "tail")}
    has_end = not (is_sifted or result.unfinished or "head" in cutting)
    has_end = has_end and not CUT.search(result.output[-300:])
    is_whole = has_end and not cutting and not CUT.search(result.output)
    is_cut = result.unfinished or "head" in cutting or CUT.search(result.output[-300:])
    seeks_failures = not is_cut and not {"fail", "failing"}.isdisjoint(_sought(step))
    return View(has_end, is_whole, is_sifted, seeks_failures)


def _sought(step: Step) -> list[str]:
    """The words of which a line needs one, if a single plain grep sifts the step's output."""
    sifters = [each for each in step.filters if each.program not in ("tail", "head", "tee", "cat")]
    if len(sifters) != 1 or sifters[0].program not in ("grep", "egrep", "rg"):
        return []
    options = "".join(word for word in sifters[0].arguments if word.startswith("-"))
    if not set(options) <= set("-iEenaABC0123456789"):
        return []
    patterns = " | ".join(word for word in sifters[0].arguments if not word.startswith("-"))
    patterns = patterns.lower() if "i" in options else patterns
    return [word.strip(" ()\\") for word in patterns.split("|")]


def _limit(step: Step) -> int:
    """The lines that `head` or `tail` lets through: 1 if we cannot tell, 0 for other programs."""
    if step.program not in ("head", "tail"):
        return 0
    count = re.fullmatch(r"(?:-n ?|-|--lines[= ])(\d{1,9})|", " ".join(step.arguments))
    return max(int(count[1] or 10), 1) if count else 1
