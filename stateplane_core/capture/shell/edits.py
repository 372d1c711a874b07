"""The edits that a step's own words describe."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import replace

from stateplane_core.capture.call import Edited
from stateplane_core.capture.edits import edits_in_patch, files_written
from stateplane_core.capture.shell.options import names, split_options, without_braces
from stateplane_core.capture.shell.roles import edits_in_place, git_command, output_files
from stateplane_core.capture.shell.steps import Step

_DRAFT = re.compile(r"^/tmp/|(?:^|[/._])(?:tmp|temp|new)$|(?:^|/)te?mp\.\w++$")


def edits_of(step: Step, piped: str | None) -> list[Edited]:
    """Paths are as typed. `piped` is the text that the step before sends in, if known."""
    text = piped if step.stdin is None else step.stdin
    edits = [_put(path, printed(step, piped), appends) for path, appends in output_files(step)]
    if edits_in_place(step):
        edits += _in_place(step)
    elif read := _READERS.get(step.program):
        edits += read(step, text)
    return [edit for edit in edits if _is_file(edit.path)]


def printed(step: Step, piped: str | None) -> str | None:
    """What the step prints, where its words tell."""
    if step.program == "tee" or (step.program == "cat" and step.arguments in ([], ["-"])):
        return piped if step.stdin is None else step.stdin
    if step.program == "echo":
        flags = [word for word in step.arguments[:1] if word in ("-e", "-n")]
        text = " ".join(step.arguments[len(flags) :])
        return (text.replace("\\n", "\n") if "-e" in flags else text) + "\n" * ("-n" not in flags)
    if step.program == "printf" and len(step.arguments) == 1:
        return step.arguments[0].replace("\\n", "\n")
    return None


def _is_file(path: str) -> bool:
    return bool(path.strip()) and not path.startswith("/dev/") and not re.search("[$`\n]", path)


def _put(path: str, text: str | None, appends: bool) -> Edited:
    return Edited(path, "modified" if appends else "created", new=text, whole=not appends)


def _operands(arguments: list[str], valued: str = "") -> list[str]:
    return without_braces(split_options(arguments, names(valued))[1])


def _in_place(step: Step) -> list[Edited]:
    # A backup suffix is no bundle of options, and BSD's empty one is no script.
    words = [w for w in step.arguments if w and not re.fullmatch(r"-[a-zA-Z0-9]{0,4}i[.~].*", w)]
    options, operands = split_options(words, names("-e -f --expression --file"))
    scripts = options.get("-e", []) + options.get("--expression", [])
    if not scripts and not options.keys() & {"-f", "--file"}:
        scripts, operands = operands[:1], operands[1:]
    summary = f"{step.program} -i {'; '.join(scripts)[:200]}"
    return [Edited(path, summary=summary) for path in _operands(["--", *operands])]


def _removed(step: Step, text: str | None) -> list[Edited]:
    return [Edited(path, "deleted") for path in _operands(step.arguments)]


def _destinations(arguments: list[str]) -> list[tuple[str, str]]:
    folder = split_options(arguments, {"-t"})[0].get("-t", [])
    *sources, target = [*_operands(arguments, "-t"), *folder] or [""]
    is_folder = bool(folder) or len(sources) > 1 or target.endswith("/") or target in (".", "..")
    moves = []
    for source in sources:
        name = posixpath.basename(source.rstrip("/"))
        into = is_folder or ("." in name[1:] and "." not in posixpath.basename(target))
        moves.append((source, f"{target.rstrip('/')}/{name}" if into else target))
    return moves


def _moved(step: Step, text: str | None) -> list[Edited]:
    edits = []
    for old, new in _destinations(step.arguments):
        # `sed … a.py > a.tmp && mv a.tmp a.py` is an edit of a.py.
        is_draft = _DRAFT.search(old) and not _DRAFT.search(new)
        edits += (
            [Edited(old, "deleted"), Edited(new)] if is_draft else [Edited(new, "renamed", old)]
        )
    return edits


def _copied(step: Step, text: str | None) -> list[Edited]:
    moves = _destinations(step.arguments)
    return [Edited(new, "created", summary=f"copied from {old}") for old, new in moves]


def _teed(step: Step, text: str | None) -> list[Edited]:
    appends = "-a" in step.arguments or "--append" in step.arguments
    return [_put(path, text, appends) for path in _operands(step.arguments)]


def _patched(step: Step, text: str | None) -> list[Edited]:
    if {"--dry-run", "--check", "--stat", "--cached"}.intersection(step.arguments):
        return []
    return edits_in_patch(text or "".join(step.arguments[-1:]))


def _scripted(step: Step, text: str | None) -> list[Edited]:
    """Files that inline Python opens for writing, by a literal name."""
    code = "".join(step.arguments[1:2]) if step.arguments[:1] == ["-c"] else text or ""
    return [Edited(path) for path in files_written(code)]


def _by_git(step: Step, text: str | None) -> list[Edited]:
    command, arguments, folder = git_command(step)
    operands = _operands(arguments, "-s --source -b -B -m")
    edits: list[Edited] = []
    if command == "rm" and "--cached" not in arguments:
        edits = [Edited(path, "deleted") for path in operands]
    elif command == "mv":
        edits = [Edited(new, "renamed", old) for old, new in _destinations(arguments)]
    elif command == "apply":
        edits = _patched(step, text)
    elif command == "reset" and "--hard" in arguments:
        # Another commit than the last also undoes what was committed since.
        summary = "" if operands in ([], ["HEAD"]) else f"git reset --hard {operands[0]}"
        edits = [Edited(".", "reverted", summary=summary)]
    elif command == "stash" and operands[:1] in ([], ["push"], ["save"]):
        paths = operands[1:] if operands[:1] == ["push"] else []
        edits = [
            Edited(path, "reverted", summary="git stash", summary_kind="stash")
            for path in paths or ["."]
        ]
    elif command == "stash" and operands[0] in ("pop", "apply"):
        edits = [Edited(".", summary="git stash pop", summary_kind="unstash")]
    elif command == "restore" and ("--staged" not in arguments or "--worktree" in arguments):
        edits = [Edited(path, "reverted") for path in operands]
    elif command == "checkout":
        edits = _checked_out(arguments, operands)
    return [
        replace(
            edit,
            path=posixpath.join(folder, edit.path),
            old_path=edit.old_path and posixpath.join(folder, edit.old_path),
        )
        for edit in edits
    ]


def staged_by(step: Step) -> list[str]:
    """The paths that it gives to git for a commit."""
    command, arguments, folder = git_command(step)
    if step.program != "git" or command not in ("add", "commit"):
        return []
    options, paths = split_options(arguments, names("-m -F -C -c --message --author --fixup"))
    if not paths and options.keys() & {"-a", "-A", "-u", "--all", "--update"}:
        return ["."]
    return [posixpath.join(folder, path) for path in paths if _is_file(path)]


def _output_of(*options: str) -> Callable[[Step, str | None], list[Edited]]:
    def read(step: Step, text: str | None) -> list[Edited]:
        given = split_options(step.arguments, frozenset(options))[0]
        paths = [path for option in options for path in given.get(option, ())]
        return [Edited(path, "created") for path in paths if posixpath.splitext(path)[1]]

    return read


def _checked_out(arguments: list[str], operands: list[str]) -> list[Edited]:
    if "--" in arguments:
        paths = arguments[arguments.index("--") + 1 :]
    else:
        # Anything else may be a branch or a version's tag.
        paths = [word for word in operands if re.search(r"(?:^\.|/|\.[A-Za-z]\w{0,9})$", word)]
    is_from_head = set(operands) - set(paths) <= {"HEAD"}
    return [Edited(path, "reverted" if is_from_head else "modified") for path in paths]


_READERS: dict[str, Callable[[Step, str | None], list[Edited]]] = {
    "rm": _removed,
    "unlink": _removed,
    "mv": _moved,
    "cp": _copied,
    "tee": _teed,
    "touch": lambda step, _: [Edited(p, "created") for p in _operands(step.arguments, "-d -t -r")],
    "truncate": lambda step, _: [Edited(path) for path in _operands(step.arguments, "-s")],
    "ed": lambda step, _: [Edited(path) for path in _operands(step.arguments, "-p")],
    "patch": _patched,
    "apply_patch": _patched,
    "applypatch": _patched,
    "python": _scripted,
    "git": _by_git,
    # Converters and downloads.
    "sips": _output_of("--out", "-o"),
    "wget": _output_of("-O", "--output-document"),
    "inkscape": _output_of("-o", "--export-filename"),
    **dict.fromkeys(
        names("curl pandoc rsvg-convert dot mmdc cwebp svgo"), _output_of("-o", "--output")
    ),
}
