"""Which steps of a script ran, and how each fared. One exit code has to serve them all."""

import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

from stateplane_core.base.text import one_line, shorten
from stateplane_core.capture.console.errors import (
    crash_in,
    diagnostic_in,
    find_error,
    frame_files,
    traceback_in,
)
from stateplane_core.capture.console.report import Fault, Report
from stateplane_core.capture.paths import Paths
from stateplane_core.capture.reading import CommandResult, ConsoleRun, Fact
from stateplane_core.capture.refusals import is_refusal
from stateplane_core.capture.runs.scope import Scope, scope_of
from stateplane_core.capture.shell.roles import Role, output_files
from stateplane_core.capture.shell.runs import filters_of, logs_shown, runs_in
from stateplane_core.capture.shell.steps import Step
from stateplane_core.capture.shell.tools import (
    concluded,
    grep_shows_errors,
    tail_may_hide_errors,
    tool_runs_in,
)
from stateplane_core.capture.wrappers import CUT, Unwrapped

# "ran" is all that we know of most steps.
Outcome = Literal["succeeded", "failed", "ran", "skipped"]

_COMPLAINT = re.compile(
    r"^(?:(?:zsh|\(eval\)):(?:\d++: )?|\S{0,40}sh: (?:line \d++: |\d++: )?(?:cannot create )?"
    r"|/(?:usr/)?bin/)?(no matches found|[^\s:]{1,300}+):(?:\d++:)? (.*+)",
    re.M,
)
_NOT_APPLIED = re.compile(
    r"FAILED|can't find file|malformed patch|Only garbage|verification failed"
)
CANNOT_OPEN = (
    "No such file",
    "Permission denied",
    "Is a directory",
    "Read-only",
    "Directory nonex",
)
_NO_MATCH = "no matches found"
_MOST_COMPLAINTS = 200
_OTHER_TEST_COMMAND = re.compile(
    r"(?:(?:npm|pnpm|yarn|bun)(?: run)?|go|cargo|dotnet|make|just|mvn|gradlew?|mix|swift) test\b"
    r"|(?:jest|vitest|mocha|rspec|phpunit|ctest)\b"
)
_LONGEST_CHAIN = 4000


class Complaints:
    """Lines like `rm: cannot remove 'a.py'`, by the name before the colon."""

    def __init__(self, output: str, steps: list[Step]) -> None:
        self._lines: dict[str, list[str]] = {}
        programs = {step.program for step in steps}
        wanted = programs | {"error", "fatal", _NO_MATCH}
        wanted |= {path for step in steps for path, _ in output_files(step)}
        for name, text in _COMPLAINT.findall(output) if ": " in output else ():
            if name in wanted and len(lines := self._lines.setdefault(name, [])) < _MOST_COMPLAINTS:
                lines.append(text[:1000])
        has_patch = programs & {"patch", "apply_patch", "applypatch"}
        self._patch_failed = bool(has_patch and _NOT_APPLIED.search(output))

    def about(self, step: Step) -> list[str]:
        lines = list(self._lines.get(step.program, ()))
        if step.program == "git":
            lines += self._lines.get("error", []) + self._lines.get("fatal", [])
        # zsh does not start a program if a pattern matches nothing.
        lines += [word for word in self._lines.get(_NO_MATCH, ()) if word in step.arguments]
        if "patch" in step.program and self._patch_failed:
            lines.append("failed")
        for path, _ in output_files(step):
            lines += [line for line in self._lines.get(path, ()) if line.startswith(CANNOT_OPEN)]
        return [line for line in lines if not line.startswith("warning")]


def outcomes_of(
    steps: list[Step], failed: Collection[int], passed: Collection[int], exit_code: int | None
) -> list[Outcome]:
    """`failed` and `passed` are the steps whose own output tells."""
    decisive = deciding_steps(steps)
    outcomes: list[Outcome] = []
    # That of the list of pipelines so far, which is what && and || look at.
    status: Outcome = "ran"
    for at, step in enumerate(steps):
        outcome: Outcome = "failed" if at in failed else "ran"
        if exit_code == 0 and at in decisive:
            outcome = "succeeded"
        is_passed_over = (
            (step.after == "&&" and status == "failed")
            or (step.after == "||" and status == "succeeded")
            or (step.after == "|" and outcomes[-1:] == ["skipped"])
        )
        if is_passed_over and outcome == "ran" and at not in passed:
            outcomes.append("skipped")
        else:
            outcomes.append(outcome)
            status = "succeeded" if at in passed and outcome == "ran" else outcome
    return outcomes


def deciding_steps(steps: list[Step]) -> list[int]:
    """The steps that must all have succeeded for the script to exit with 0."""
    options = " ".join(" ".join(step.arguments) for step in steps if step.program == "set")
    stops_at_error = bool(re.search(r"(?:^| )-[a-z]{0,5}e|errexit", options))
    decisive = []
    is_tested = False
    for at in reversed(range(len(steps))):
        step = steps[at]
        is_tested = is_tested or step.after == "||"
        if not (is_tested or step.detached or (step.filters and "pipefail" not in options)):
            decisive.append(at)
        if step.after in (";", "&"):
            if not stops_at_error:
                break
            is_tested = False
    return decisive[::-1]


def culprit(steps: list[Step], roles: list[Role], suspects: list[int], output: str) -> int | None:
    """The program that printed the error in this output."""
    programs = [at for at in suspects if roles[at] == "program"]
    if len(programs) > 1 and (frames := frame_files(output)):
        files = {posixpath.basename(file) for file in frames}
        named = [at for at in programs if steps[at].program in files]
        inline = [at for at in programs if steps[at].program == "python"]
        return (named or (inline if files & {"<stdin>", "<string>"} else []) or programs)[-1]
    if len(programs) > 1 and not diagnostic_in(output) and crash_in(output):
        # In `build && run`, code that ran has been built.
        programs.reverse()
    named = [at for at in programs if f"{steps[at].program}: " in output[-2000:]]
    return next(iter(named or programs), None)


@dataclass
class Fates:
    outcomes: list[Outcome]
    complaints: Complaints
    results: dict[int, list[Fact]]
    was_refused: bool


def fates_of(steps: list[Step], roles: list[Role], result: Unwrapped, paths: Paths) -> Fates:
    if result.refused and is_refusal(result.output):
        return Fates(["failed"] * len(steps), Complaints("", steps), {}, was_refused=True)
    output, exit_code = result.output, result.exit_code
    decisive = deciding_steps(steps)
    is_proven = set(decisive) if exit_code == 0 else set()
    in_doubt = [at for at in range(len(steps)) if at not in is_proven]
    complaints = Complaints(output if in_doubt else "", steps)
    failed = {at for at in in_doubt if roles[at] != "program" and complaints.about(steps[at])}
    runs = runs_in(steps, roles, result, paths)
    never_started = [at for at, found in runs.items() if _never_started(found[-1].report)]
    suspects = [at for at in in_doubt if roles[at] == "program"]
    suspects = [at for at in suspects if at not in runs or at in never_started]
    failed |= {at for at, found in runs.items() if _has_failures(found[-1].report)}
    started = outcomes_of(steps, failed, runs.keys() - failed - set(never_started), exit_code)
    heard = [at for at, role in enumerate(roles) if role == "program" and started[at] != "skipped"]
    tools = tool_runs_in(steps, roles, heard, runs.keys(), is_proven, result, paths)
    red = {at for at, run in tools.items() if run.is_red}
    tested = {at for at, run in tools.items() if run.tested}
    suspects = [at for at in suspects if at not in red | tested]
    failed |= red
    passed = (runs.keys() | tested) - failed - set(never_started)
    reached = outcomes_of(steps, failed, passed, exit_code)
    suspects = [at for at in suspects if reached[at] != "skipped"]

    # Tracebacks of failing tests, and the contents of viewed files, are no program's error.
    is_explained = bool(red) or any(at in failed for at in runs if at not in never_started)
    is_mixed = is_explained or (
        exit_code == 0
        and any(r == "view" and s.after != "|" for r, s in zip(roles, steps, strict=True))
    )
    is_mixed = is_mixed and not any(filters_of(steps[at], steps) for at in suspects)
    fault = find_error(output) if suspects and not (is_mixed or is_explained) else None
    if suspects and is_mixed and not is_explained and not logs_shown(steps, roles):
        fault = _own_traceback(output, [steps[at] for at in suspects])
    fault = next(filter(None, (runs[at][-1].report.crash for at in never_started)), fault)
    if fault and fault.message.startswith(tuple(f"{steps[at].program}: " for at in failed)):
        fault = None
    # Had a step failed whose exit code no pipe hides, the host would have said so.
    piped = [at for at in suspects if steps[at].filters and not exit_code]
    is_chain = all(steps[at].after == "&&" for at in suspects[1:])
    blamed = culprit(steps, roles, (is_chain and piped) or suspects, output) if fault else None
    chain = None
    # Nothing shows that any of it ran.
    if was_refused := result.refused and not (failed or fault or runs or tested):
        failed.update(range(len(steps)))
    elif exit_code and not failed.intersection(decisive) and blamed not in decisive:
        fallible = [at for at in decisive if roles[at] != "quiet" and at not in passed]
        failed.update([at for at in fallible if roles[at] == "program"][:1] or fallible[-1:])
        # An edit or a view that fails says so.
        silent = [at for at in fallible if roles[at] not in ("edit", "view")]
        if not fault and silent and set(silent) <= set(suspects):
            blamed, fault = silent[0], Fault("", _last_words(output, exit_code))
            chain = _chain([steps[at] for at in silent])
    if blamed is not None:
        failed.add(blamed)
    fates = Fates(outcomes_of(steps, failed, passed, exit_code), complaints, {}, was_refused)

    # The tests passed, and nothing else accounts for the exit code.
    is_unexplained = exit_code and not failed and decisive and decisive[-1] in passed
    reason = _reason(output, exit_code) if exit_code and is_unexplained else ""

    for at, step in enumerate(steps):
        outcome = fates.outcomes[at]
        own_code = exit_code if at in is_proven or decisive == [at] else None
        own_reason = reason if decisive[-1:] == [at] else ""
        is_over = not (result.unfinished or result.refused)
        is_told = roles[at] == "program" and bool(step.command) and is_over
        is_clean = outcome == "succeeded" or (
            outcome == "ran" and not (fault or is_explained) and _shows_errors(step, steps, output)
        )
        facts = fates.results[at] = []
        if tool := tools.get(at):
            is_sure = (is_told and is_clean) or _led_to_tests(at, steps, runs.keys() | tested)
            facts.append(concluded(tool, own_code, own_reason, is_clean=is_sure))
        if at == blamed and fault and step.command:
            facts.append(CommandResult(chain or step.command, _placed(fault, step, paths)))
        elif at in runs:
            facts += [replace(run, exit_code=own_code, reason=own_reason) for run in runs[at]]
        elif not is_told or at in red | tested:
            continue
        elif outcome == "succeeded" and _OTHER_TEST_COMMAND.match(_start_of(step)):
            report = Report(step.program)
            scope = Scope(step.program, None, is_unpredictable=True)
            facts += [
                CommandResult(step.command),
                ConsoleRun(step.command, ".", paths, scope, report, 0),
            ]
        elif result.is_unseen and outcome == "succeeded" and (unseen := _unseen(step, paths)):
            facts.append(unseen)
        elif is_clean:
            facts.append(CommandResult(step.command))
    return fates


def _unseen(step: Step, paths: Paths) -> ConsoleRun | None:
    scope = scope_of(step)
    if not scope or scope.framework != "pytest" or scope.runs_nothing or step.cwd is None:
        return None
    cwd = paths.spell(step.cwd)
    return ConsoleRun(step.command, cwd, paths, scope, Report("pytest"), 0, is_unseen=True)


def _led_to_tests(at: int, steps: list[Step], tested: Collection[int]) -> bool:
    """In `tsc && jest`, the tests ran only because the first step had passed."""
    for later in range(at + 1, len(steps)):
        if steps[later].after != "&&":
            break
        if later in tested:
            return True
    return False


def _reason(output: str, exit_code: int) -> str:
    fault = find_error(output[-_LONGEST_CHAIN:])
    return fault.headline if fault else f"exit code {exit_code}: {_last_words(output, exit_code)}"


def _chain(steps: list[Step]) -> str:
    """One command for programs of which any may have failed. The last one's success clears it."""
    if len({step.cwd for step in steps}) > 1:
        return steps[-1].command
    later = (step.command.rpartition(" && ")[2] for step in steps[1:])
    return shorten(" && ".join([steps[0].command, *later]), _LONGEST_CHAIN)


def _own_traceback(output: str, suspects: list[Step]) -> Fault | None:
    """Beside a viewed file, a traceback counts only if it passes through the script that ran."""
    files = {file.rpartition("/")[2] for file in frame_files(output)}
    return traceback_in(output) if any(step.program in files for step in suspects) else None


def _has_failures(report: Report) -> bool:
    return bool(report.failures or report.objection or (report.totals and report.totals.failed))


def _never_started(report: Report) -> bool:
    """As when a target is misspelt."""
    return report.stopped and not report.failures and not (report.totals and report.totals.passed)


def _start_of(step: Step) -> str:
    return " ".join([step.program, *step.arguments[:2]])


def _shows_errors(step: Step, steps: list[Step], output: str) -> bool:
    """Whether an error of this step would be in the output, although its exit code is hidden."""
    filters = filters_of(step, steps)
    is_muted = any(op[0] in "2&" and target != "1" for op, target in step.redirects)
    if filters is None or step.detached or scope_of(step) or (is_muted and not filters):
        return False
    for later in step.filters:
        limit = (
            re.search(r"\d{1,9}", " ".join(later.arguments)) if later.program == "head" else None
        )
        if later.program == "head" and output.count("\n") + 1 >= (int(limit[0]) if limit else 10):
            return False
    if grep_shows_errors(step, output):
        return True
    if tail_may_hide_errors(step, output):
        return False
    return {"tail", "head", "tee", "cat"}.issuperset(filters) and not CUT.search(output[-300:])


def _last_words(output: str, exit_code: int) -> str:
    last_line = one_line(output.rstrip()[-2000:].rpartition("\n")[2])
    return last_line or f"exit code {exit_code}"


def _placed(fault: Fault, step: Step, paths: Paths) -> Fault:
    if not fault.location:
        return fault
    return fault._replace(location=paths.spell(fault.location, step.cwd or "."))
