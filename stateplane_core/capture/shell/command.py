"""Reading a shell command together with its output."""

import re
import shlex

from stateplane_core.base.text import shorten
from stateplane_core.capture.background import process_writing
from stateplane_core.capture.call import Edited, Polled, Ran
from stateplane_core.capture.edits import claim_of, written_by
from stateplane_core.capture.paths import Paths, guess_root, is_absolute, is_source, is_within
from stateplane_core.capture.reading import (
    CommandResult,
    ConsoleRun,
    Fact,
    Kind,
    Progress,
    Reading,
    Written,
)
from stateplane_core.capture.runners.sightings import ToolRun
from stateplane_core.capture.shell.edits import edits_of, printed, staged_by
from stateplane_core.capture.shell.outcomes import CANNOT_OPEN, Fates, fates_of
from stateplane_core.capture.shell.roles import (
    GREPS,
    Role,
    files_read,
    git_command,
    may_write,
    output_files,
    role_of,
)
from stateplane_core.capture.shell.steps import Step, steps_of
from stateplane_core.capture.shell.syntax import Script, parse
from stateplane_core.capture.wrappers import Unwrapped
from stateplane_core.events.payloads import FileChanged

_ROOTDIR = re.compile(r"^rootdir: ([^,\n]++)", re.M)
_MATCHED_FILE = re.compile(r"([^\s:]{1,300}?\.\w{1,8}+)(?:[:-]|$)")
_DIFFED_FILE = re.compile(r"^diff --git \S++ (\S++)", re.M)
_SEPARATOR = re.compile(r"&&|\|\||[;\n]")
_LONGEST_COMMAND = 2000
_SHOW_END = frozenset({"cat", "tail"})


def read_command(
    ran: Ran, result: Unwrapped, root: str | None, *, is_resumed: bool = False
) -> Reading:
    """The edits up to its first program are made at once, and the rest only when that has ended."""
    script = parse(ran.command or "_")
    steps = steps_of(script.commands, ran.cwd or ".")
    paths = paths_for(root, steps, result.output)
    is_elsewhere = ran.cwd and paths.spell(ran.cwd) != "."
    for step in steps:
        prefix = f"cd {shlex.quote(ran.cwd or '')} && " if is_elsewhere else ""
        step.command = shorten(prefix + step.command, _LONGEST_COMMAND) if ran.command else ""
    roles = [role_of(step) for step in steps]
    fates = fates_of(steps, roles, result, paths)

    elsewhere = _on_other_code(
        {at: s for at, s in enumerate(steps) if fates.outcomes[at] != "skipped"}
    )
    facts: list[Fact] = []
    written: list[Written] = []
    viewed: dict[str, None] = {}
    failed_edits: dict[str, None] = {}
    staged: list[str] = []
    commits = False
    current_file = piped = None
    first_program = roles.index("program") if "program" in roles else len(steps)
    for at, step in enumerate(steps[: first_program + 1] if result.running else steps):
        piped = piped if step.after == "|" else None
        if fates.outcomes[at] == "skipped" or step.cwd is None:
            continue
        if step.program == "mv" and at in elsewhere:
            continue
        if at not in elsewhere[1:-1]:
            facts += fates.results.get(at, ())
        for edit in () if is_resumed and at <= first_program else edits_of(step, piped):
            claim = claim_of(edit, paths, step.cwd)
            if _was_refused(edit, step, roles[at], fates, at):
                failed_edits[claim.path] = None
            else:
                facts.append(claim)
                written += written_by(edit, claim)
                current_file = claim.path if _is_one_file(claim) else current_file
        if step.program == "git" and fates.outcomes[at] != "failed":
            staged += [paths.spell(path, step.cwd) for path in staged_by(step)]
            commits = commits or git_command(step)[0] == "commit"
        piped = printed(step, piped)
        for path in _files_shown(step, roles[at], fates, at):
            current_file = paths.spell(path, step.cwd)
            viewed[current_file] = None

    kind = _kind(steps, roles)
    found_nothing = result.exit_code == 1 and kind == "search" and not result.output.strip()
    has_failed = "failed" in fates.outcomes or bool(result.exit_code)
    outline = script.outline.strip().replace("\\\n", " ") if ran.command else ""
    return Reading(
        kind=kind,
        summary=outline.replace("\n", "; "),
        is_compound=bool(_SEPARATOR.search(outline)),
        shell_folder=_folder_after(script) if any(s.program == "cd" for s in steps) else None,
        outcome=_outcome(facts),
        output=result.output,
        exit_code=result.exit_code,
        failed=has_failed and not found_nothing,
        viewed=tuple(viewed),
        shows_source=script.is_plain and _shows_source(steps, roles, result.output),
        is_recall=_only_recalls(steps, roles),
        failed_edits=tuple(failed_edits),
        current_file=current_file,
        may_write=not script.is_plain or any(map(may_write, steps, roles)),
        written=tuple(written),
        facts=_without_stashed_results(facts),
        staged=tuple(staged),
        commits=commits,
        progress=_look_at_output_file(steps, roles, result),
    )


def _only_recalls(steps: list[Step], roles: list[Role]) -> bool:
    pairs = zip(steps, roles, strict=True)
    sources = [step for step, role in pairs if role != "quiet" and step.after != "|"]
    return {(step.program, *step.arguments[:1]) for step in sources} == {("stateplane", "recall")}


def _look_at_output_file(
    steps: list[Step], roles: list[Role], result: Unwrapped
) -> tuple[Progress, ...]:
    """As with `sleep 30; tail -50 tasks/b1.output`."""
    shown = [step for step, role in zip(steps, roles, strict=True) if role != "quiet"]
    programs = {step.program for step in shown}
    files = [path for step in shown for path in files_read(step)] if programs <= _SHOW_END else []
    if len(files) != 1 or result.exit_code or not (process := process_writing(files[0])):
        return ()
    poll = Polled(process, "part" if "tail" in programs else "all")
    return (Progress(poll, Unwrapped(result.output, running=None)),)


def paths_for(root: str | None, steps: list[Step], output: str = "") -> Paths:
    """Without a workspace, the root is pytest's rootdir or the first folder named in full."""
    if root:
        return Paths(root, remote=False)
    folder = next((step.cwd for step in steps if step.cwd and is_absolute(step.cwd)), None)
    stated = _ROOTDIR.search(output) if "rootdir: " in output else None
    rootdir = stated[1].strip() if stated else None
    if rootdir and folder and is_within(folder, rootdir):
        return Paths(guess_root(rootdir))
    if rootdir and not folder and any(step.program in ("pytest", "py.test") for step in steps):
        return Paths(guess_root(rootdir.removesuffix(f"/{steps[-1].cwd}")))
    return Paths(guess_root(folder) if folder else None)


def _folder_after(script: Script) -> str:
    last = steps_of(script.commands + parse("pwd").commands)[-1]
    return shorten(last.cwd or ".", _LONGEST_COMMAND)


def _was_refused(edit: Edited, step: Step, role: Role, fates: Fates, at: int) -> bool:
    if fates.outcomes[at] == "succeeded":
        return False
    complaints = fates.complaints.about(step)
    if any(edit.path == path for path, _ in output_files(step)):
        # The shell opens the file first, whatever becomes of the program.
        return fates.was_refused or any(line.startswith(CANNOT_OPEN) for line in complaints)
    if fates.outcomes[at] != "failed":
        return False
    # `rm a b` and `sed -i … a b` go on after a missing file.
    missing = [line for line in complaints if "No such file" in line]
    if role == "edit" and missing and step.program != "git":
        return any(
            re.search(rf"(?<![\w./-]){re.escape(path)}(?![\w./-])", line)
            for line in missing
            for path in (edit.path, edit.old_path)
            if path
        )
    return True


def _is_one_file(claim: FileChanged) -> bool:
    if claim.change == "renamed" and "." not in claim.path.rpartition("/")[2]:
        return False
    return claim.change != "deleted" and claim.path != "." and "*" not in claim.path


def _files_shown(step: Step, role: Role, fates: Fates, at: int) -> list[str]:
    is_diverted = any(output_files(each) for each in (step, *step.filters))
    if role != "view" or is_diverted or any(role_of(later) != "view" for later in step.filters):
        return []
    complaints = "\n".join(fates.complaints.about(step))
    if fates.outcomes[at] == "failed" and "No such file" not in complaints:
        return []
    return [p for p in files_read(step) if not re.search("[$`*]", p) and p not in complaints]


def _kind(steps: list[Step], roles: list[Role]) -> Kind:
    sources = {role for step, role in zip(steps, roles, strict=True) if step.after != "|"}
    if {"program", "edit"}.intersection(roles) or any(map(output_files, steps)):
        return "shell"
    if sources - {"quiet"} == {"view"}:
        return "search" if "search" in roles else "view"
    return "search" if sources - {"quiet", "view"} == {"search"} else "shell"


def _shows_source(steps: list[Step], roles: list[Role], output: str) -> bool:
    shows_any = False
    for step, role in zip(steps, roles, strict=True):
        files = files_read(step)
        if role in ("program", "report") or step.program in ("source", ".", "patch"):
            return False
        if role in ("quiet", "edit") or (not files and (step.after == "|" or step.stdin)):
            continue
        if step.program == "git" and role == "view":
            files = _DIFFED_FILE.findall(output)
        elif step.program in GREPS and not (files and all(map(is_source, files))):
            return len(steps) - roles.count("quiet") == len(step.filters) + 1 and matches_source(
                output
            )
        if not files or not all(map(is_source, files)):
            return False
        shows_any = True
    return shows_any


def matches_source(output: str) -> bool:
    """Whether each line of a search's output starts with the name of a source file."""
    lines = [line for line in output.split("\n") if line not in ("", "--")]
    files = {(found and found[1]) or "" for found in map(_MATCHED_FILE.match, lines)}
    return bool(files) and all(map(is_source, files))


def _outcome(facts: list[Fact]) -> str:
    for each in reversed(facts):
        if isinstance(each, CommandResult) and each.fault:
            return each.fault.headline
    tools = sorted((each for each in facts if isinstance(each, ToolRun)), key=lambda t: t.is_red)
    if outcome := next(filter(None, (each.outcome for each in reversed(tools))), None):
        return outcome
    runs = [each.report for each in facts if isinstance(each, ConsoleRun)]
    faults = [fault.headline for run in runs[-1:] for fault in run.failures.values()]
    return "; ".join(run.summary for run in runs if run.summary) or "".join(faults[:1])


def _on_other_code(steps: dict[int, Step]) -> range:
    """From leaving a branch to coming back, or from moving a file away to moving it back."""
    moves = [at for at, step in steps.items() if _is_checkout(step)]
    if len(moves) < 2:
        renames = {tuple(s.arguments[-2:]): at for at, s in steps.items() if s.program == "mv"}
        moves = [at for paths, at in renames.items() if paths[::-1] in renames]
    return range(min(moves), max(moves) + 1) if moves else range(0)


def _is_checkout(step: Step) -> bool:
    return step.program == "git" and git_command(step)[0] in ("checkout", "switch")


def _without_stashed_results(facts: list[Fact]) -> tuple[Fact, ...]:
    """What ran between `git stash` and `git stash pop` says nothing about the present code."""
    marks = [fact.summary_kind if isinstance(fact, FileChanged) else None for fact in facts]
    if "stash" not in marks or "unstash" not in marks[(start := marks.index("stash")) :]:
        return tuple(facts)
    end = marks.index("unstash", start)
    edits = (fact for fact in facts[start:end] if isinstance(fact, FileChanged))
    kept = (edit for edit in edits if edit.summary_kind != "stash")
    return (*facts[:start], *kept, *facts[end + 1 :])
