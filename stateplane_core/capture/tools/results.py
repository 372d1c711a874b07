"""Reading the result of a tool that is not a shell."""

import re
from collections.abc import Sequence

from stateplane_core.base.text import counted
from stateplane_core.capture.call import ToolCall
from stateplane_core.capture.claims import claim_of, written_by
from stateplane_core.capture.effects import Edited, Noted, Searched, Viewed
from stateplane_core.capture.paths import Paths, is_absolute, is_source
from stateplane_core.capture.reading import Reading
from stateplane_core.capture.shell.command import matches_source
from stateplane_core.capture.wrappers import unwrap
from stateplane_core.events.payloads import FileChanged, PlanSet

# A viewed file may start with any words, so only these mean that a view failed.
_ERROR = re.compile(
    r"\s*+(?:(?:Error|ERROR)(?::| (?!\d))|<tool_use_error>|An error occurred|File does not exist"
    r"|ENOENT|EISDIR|File not found|No such file|\[Errno \d|The path .{1,300} does not exist"
    r"|Invalid `|\w{1,40}Error(?::|\())"
)
_EDIT_ERROR = re.compile(
    r"(?i)\b(?:error|errors|failed|failure|invalid|denied|rejected|refused|blocked|cannot|can't"
    r"|could not|couldn't|unable|not found|no match|no replacement|no changes|did not|does not"
    r"|doesn't|not allowed|not unique|already exists|must be|traceback|found \d++ (?:match|occ))"
)
_EDIT_SUCCESS = re.compile(r"(?i)(?<!un)(?<!not )success(?!\W{1,4}false)|has been (?:edit|updat)ed")
_PATH_OR_QUOTE = re.compile(r"(?<!\S)\S{0,300}[/.]\w\S*+|\"error\": ?(?:null|false)")
_LISTING = ("Here's the files and directories", "Here are the files and directories")
# deepagents calls its project's folder "/".
_VIRTUAL_TOOLS = ("read_file", "write_file", "edit_file", "delete")
_SYSTEM_FOLDER = re.compile(
    r"/(?:tmp|var|private|home|Users|root|usr|etc|opt|mnt|srv|dev|proc|sys|media|Volumes|work"
    r"|workspaces?|testbed|repo|large_tool_results|conversation_history|memories)/"
)
_VERBS = {"created": "write", "deleted": "delete", "renamed": "move to"}


def read_view(view: Viewed, call: ToolCall, output: str, paths: Paths) -> Reading:
    path = paths.spell(_real(view.path, call, paths))
    if output.startswith(_LISTING):
        return read_search(Searched("", view.path), call, output, paths)
    failed = _has_failed(call, output)
    return Reading(
        kind="view",
        summary=f"read {path}:{view.lines}" if view.lines else f"read {path}",
        output=output,
        failed=failed,
        viewed=() if failed else (path,),
        shows_source=is_source(path) and not failed,
        current_file=None if failed else path,
        may_write=False,
    )


def read_search(search: Searched, call: ToolCall, output: str, paths: Paths) -> Reading:
    path = paths.spell(search.path) if search.path else ""
    place = f" in {path}" if path else ""
    return Reading(
        kind="search",
        summary=f"search {search.pattern}{place}" if search.pattern else f"list {path or '.'}",
        output=output,
        failed=_has_failed(call, output),
        shows_source=is_source(path) or matches_source(output),
        may_write=False,
    )


def read_edits(edits: Sequence[Edited], call: ToolCall, output: str, paths: Paths) -> Reading:
    output, exit_code, *_ = unwrap(output)
    first_line = _PATH_OR_QUOTE.sub("", output.lstrip()[:1000].partition("\n")[0])
    says_so = _EDIT_ERROR.search(first_line) and not _EDIT_SUCCESS.search(first_line)
    failed = bool(_has_failed(call, output) or exit_code or says_so)
    claims: dict[str, FileChanged] = {}
    written = []
    for edit in edits:
        claim = claim_of(edit, paths).model_copy(
            update={"path": paths.spell(_real(edit.path, call, paths))}
        )
        if claim.change == "created" and "has been updated" in first_line:
            claim = claim.model_copy(update={"change": "modified"})
        claims.setdefault(claim.path, claim)
        written += written_by(edit, claim)
    verbs = {_VERBS.get(edit.change, "edit") for edit in edits}
    remaining = [path for path, claim in claims.items() if claim.change != "deleted"]
    return Reading(
        kind="edit",
        summary=f"{verbs.pop() if len(verbs) == 1 else 'edit'} {', '.join(claims)}",
        output=output,
        exit_code=exit_code,
        failed=failed,
        shows_source=all(map(is_source, claims)),
        failed_edits=tuple(claims) if failed else (),
        current_file=remaining[-1] if remaining and not failed else None,
        written=() if failed else tuple(written),
        happenings=() if failed else tuple(claims.values()),
    )


def read_note(note: Noted, call: ToolCall, output: str) -> Reading:
    failed, payload = _has_failed(call, output) or output.startswith("Error"), note.payload
    if isinstance(payload, PlanSet):
        done = sum(subtask.status == "done" for subtask in payload.subtasks)
        summary = f"plan {counted(len(payload.subtasks), 'step')}, {done} done"
    else:
        summary = f"decide {payload.title}"
    return Reading(
        kind="plan",
        summary=summary,
        output=output,
        failed=failed,
        may_write=False,
        branch_payloads=() if failed else (payload,),
    )


def _has_failed(call: ToolCall, output: str) -> bool:
    return bool(call.failed or call.exit_code or _ERROR.match(output))


def _real(path: str, call: ToolCall, paths: Paths) -> str:
    is_virtual = call.name in _VIRTUAL_TOOLS and "file_path" in call.arguments
    if is_virtual and is_absolute(paths.spell(path)) and not _SYSTEM_FOLDER.match(path):
        return path.lstrip("/")
    return path
