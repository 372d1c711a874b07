"""Which steps of a script ran, and which failed. One exit code has to serve them all."""

import posixpath
import re
from collections.abc import Collection
from typing import Literal

from stateplane_core.capture.console.errors import frame_files
from stateplane_core.capture.console.other_languages import crash_in, diagnostic_in
from stateplane_core.capture.shell.roles import Role, output_files
from stateplane_core.capture.shell.steps import Step

# "ran" is all that we know of most steps.
Outcome = Literal["succeeded", "failed", "ran", "skipped"]

_COMPLAINT = re.compile(
    r"^(?:\S{0,40}sh: (?:line \d++: |\d++: )?(?:cannot create )?|/(?:usr/)?bin/)?"
    r"([^\s:]{1,300}+): (.*+)",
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
_MOST_COMPLAINTS = 200


class Complaints:
    """Lines like `rm: cannot remove 'a.py'`, by the name before the colon."""

    def __init__(self, output: str, steps: list[Step]) -> None:
        self._lines: dict[str, list[str]] = {}
        programs = {step.program for step in steps}
        wanted = programs | {"error", "fatal"} | {p for s in steps for p, _ in output_files(s)}
        for name, text in _COMPLAINT.findall(output) if ": " in output else ():
            if name in wanted and len(lines := self._lines.setdefault(name, [])) < _MOST_COMPLAINTS:
                lines.append(text[:1000])
        has_patch = programs & {"patch", "apply_patch", "applypatch"}
        self._patch_failed = bool(has_patch and _NOT_APPLIED.search(output))

    def about(self, step: Step) -> list[str]:
        lines = list(self._lines.get(step.program, ()))
        if step.program == "git":
            lines += self._lines.get("error", []) + self._lines.get("fatal", [])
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
