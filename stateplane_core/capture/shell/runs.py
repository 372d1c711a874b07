"""Matching the test runs in an output with the steps that made them."""

import re
from collections.abc import Iterator
from dataclasses import replace

from stateplane_core.capture.console.pytest_report import read_pytest
from stateplane_core.capture.console.pytest_runs import as_plain_pytest, split_runs
from stateplane_core.capture.console.report import Report
from stateplane_core.capture.console.sympy_report import read_sympy
from stateplane_core.capture.console.unittest_report import (
    Modules,
    read_unittest,
    split_unittest_runs,
)
from stateplane_core.capture.paths import Paths, is_absolute, is_temporary
from stateplane_core.capture.reading import ConsoleRun
from stateplane_core.capture.runners.table import RUNNERS
from stateplane_core.capture.runs.ids import file_of
from stateplane_core.capture.runs.scope import Scope, pytest_scope, scope_of
from stateplane_core.capture.shell.options import names
from stateplane_core.capture.shell.roles import Role, files_read, output_files
from stateplane_core.capture.shell.steps import Step
from stateplane_core.capture.wrappers import CUT, Unwrapped

_KEEP_THE_END = names("tail tee cat")
_KEEP_A_STRETCH = _KEEP_THE_END | {"head"}
_READS_A_FILE = re.compile(r"\bopen\(|read_text\(")
# Cheap to look for, and in every output that a parser could read.
_SIGNS = {
    "pytest": (" in ", "====", "FAILED", "ERROR", "PASSED", "%]", "conftest", "stateplane: "),
    "unittest": ("\nRan ", "FAIL: ", "ERROR: ", " ... FAIL", " ... ERROR"),
    "sympy": ("tests finished:", "test process starts"),
}


def filters_of(step: Step, steps: list[Step]) -> list[str] | None:
    """The programs between this step's output and ours. None if its output went elsewhere."""
    filters = [later.program for later in step.filters]
    files = {path for each in (step, *step.filters) for path, _ in output_files(each)}
    if not files:
        return filters
    for reader in steps:
        if files.intersection(files_read(reader)):
            return [*filters, reader.program, *(later.program for later in reader.filters)]
    return None


def runs_in(
    steps: list[Step], roles: list[Role], result: Unwrapped, paths: Paths
) -> dict[int, list[ConsoleRun]]:
    """The runs of each step, by its index."""
    programs = [at for at, role in enumerate(roles) if role == "program"]
    scopes = {at: scope_of(steps[at]) for at in programs}
    runs: dict[int, list[ConsoleRun]] = {}
    if programs:
        result = result._replace(output=as_plain_pytest(result.output))
    for framework, signs in _SIGNS.items():
        if not programs or not any(sign in f"\n{result.output}" for sign in signs):
            continue
        known = [at for at, scope in scopes.items() if scope and scope.framework == framework]
        unknown = [at for at in programs if not scopes[at] and _may_run_tests(steps[at])]
        if (
            not known
            and ".py" not in result.output
            and any(r.is_in(result.output) for r in RUNNERS)
        ):
            continue
        makers = [at for at in known or unknown if _is_heard(steps[at], steps, framework)]
        logs = logs_shown(steps, roles)
        if not makers or (logs and not known):
            continue
        only_one = len(makers) == 1 and bool(known) and not (logs or steps[makers[0]].repeats)
        is_whole = not result.unfinished and _keeps_the_end(steps[makers[0]], steps)
        texts = _texts(framework, result.output, only_one, is_whole)
        for at, text, is_sure in _paired(texts, makers, logs, steps, result.output):
            step = steps[at]
            scope = (scopes[at] or _guessed_scope(step, framework)) if is_sure else None
            run = _read(step, steps, text, scope or Scope(framework, None), result, paths)
            if run and (known or not _ran_elsewhere(run)):
                runs.setdefault(at, []).append(run if is_sure else replace(run, command=""))
        if runs and not known:
            break
    return runs


def _keeps_the_end(step: Step, steps: list[Step]) -> bool:
    return _KEEP_THE_END.issuperset(filters_of(step, steps) or ())


def _may_run_tests(step: Step) -> bool:
    if step.program != "python":
        return True
    code = step.stdin or " ".join(step.arguments)
    return "pytest" in code or "unittest" in code or not _READS_A_FILE.search(code)


def _is_heard(step: Step, steps: list[Step], framework: str) -> bool:
    # unittest writes to the standard error stream.
    return framework == "unittest" or filters_of(step, steps) is not None


def logs_shown(steps: list[Step], roles: list[Role]) -> list[int]:
    """Steps that print a file which may hold some other run's output."""
    made = {path for step in steps for path, _ in output_files(step)}
    return [
        at
        for at, step in enumerate(steps)
        if roles[at] in ("view", "search")
        and any(path not in made and not path.endswith(".py") for path in files_read(step))
    ]


def _texts(framework: str, output: str, only_one: bool, is_whole: bool) -> list[str]:
    if framework == "pytest":
        return split_runs(output, only_one=only_one, is_whole=is_whole)
    if framework == "unittest":
        texts = split_unittest_runs(output)
        return texts[-1:] if only_one else texts
    return [output]


def _paired(
    texts: list[str], makers: list[int], logs: list[int], steps: list[Step], output: str
) -> Iterator[tuple[int, str, bool]]:
    """Each run's step, and whether we are sure of it."""
    if logs and len(texts) > len(makers):
        is_log_last, is_log_first = min(logs) > max(makers), max(logs) < min(makers)
        texts = texts[: len(makers)] if is_log_last else texts[-len(makers) :] * is_log_first
    is_chain = all(steps[at].after == "&&" for at in makers[1:]) and not CUT.search(output)
    repeats = any(steps[at].repeats for at in makers)
    if len(makers) == 1:
        yield from ((makers[0], text, len(texts) == 1) for text in texts)
    elif not repeats and (len(texts) == len(makers) or (len(texts) < len(makers) and is_chain)):
        yield from ((at, text, True) for at, text in zip(makers, texts, strict=False))
    elif len({steps[at].cwd for at in makers}) == 1:
        yield from ((makers[-1], text, False) for text in texts)


def _guessed_scope(step: Step, framework: str) -> Scope | None:
    if step.program == "run_tests" and framework == "pytest":
        scope = pytest_scope(step.arguments)
        is_filtered = any(word.startswith("--only-") for word in step.arguments)
        return None if is_filtered or (scope.is_default and step.arguments) else scope
    if framework == "unittest" and (main := _main_file(step)):
        # A module that ends with `unittest.main()`.
        labels = [word.replace(".", "::") for word in step.arguments if word not in ("-v", "-q")]
        if not any(label.startswith("-") for label in labels):
            targets = [f"{main}::{label}" for label in labels] or [main]
            return Scope(framework, frozenset(targets))
    return None


def _main_file(step: Step) -> str | None:
    if step.script:
        return step.script if step.script.endswith(".py") else None
    is_module = re.fullmatch(r"(?:\w++\.)*+test_\w++", step.program)
    return step.program.replace(".", "/") + ".py" if is_module else None


def _read(
    step: Step, steps: list[Step], text: str, scope: Scope, result: Unwrapped, paths: Paths
) -> ConsoleRun | None:
    if step.cwd is None or scope.runs_nothing:
        return None
    filters = set(filters_of(step, steps) or ())
    is_whole = _keeps_the_end(step, steps)
    report: Report | None
    if scope.framework == "pytest":
        files = {file_of(target) for target in scope.targets or ()}
        only_file = files.pop() if len(files) == 1 else ""
        report = read_pytest(
            text,
            only_file=only_file if re.fullmatch(r"[^*?[]++(?<=\.py)", only_file) else None,
            is_whole=is_whole and not result.unfinished,
            is_filtered=not filters <= _KEEP_A_STRETCH,
        )
    elif scope.framework == "unittest":
        modules = Modules(
            scope.base, _main_file(step), lambda f: not is_absolute(paths.spell_test_file(f))
        )
        report = read_unittest(text, modules)
    else:
        report = read_sympy(text)
    if not report:
        return None
    # A pipe or the harness can hide the end of a run that did finish.
    is_hidden = not result.unfinished and not (is_whole and report.shows_end)
    finished = bool(report.totals or report.stopped or report.plugin_event or is_hidden)
    return ConsoleRun(step.command, paths.spell(step.cwd), paths, scope, report, None, finished)


def _ran_elsewhere(run: ConsoleRun) -> bool:
    """A script may run pytest on a throwaway project, whose tests are not ours."""
    rootdir = run.paths.spell(run.report.rootdir or ".")
    return is_temporary(rootdir) and not is_temporary(run.cwd)
