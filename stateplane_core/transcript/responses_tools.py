"""The tool call and the result that a Responses item holds, whichever kind of tool it is of."""

import re
from collections.abc import Callable, Mapping

from stateplane_core.capture.wrappers import nth_command
from stateplane_core.safety.storable import as_text
from stateplane_core.transcript.items import Call, Result
from stateplane_core.transcript.parts import Fields, is_by_program, text_in

_PATCH_VERBS = {"create_file": "Add", "update_file": "Update", "delete_file": "Delete"}
# The results whose text is ours to change.
_CHANGEABLE = tuple(
    f"{tool}_call_output"
    for tool in ("function", "custom_tool", "shell", "local_shell", "apply_patch")
)
# What the Agents SDK puts for the output of a tool that raised, was rejected or timed out.
_SDK_FAILURE = re.compile(
    r"An error occurred while running the tool\.|Tool execution was not approved\."
    r"|Tool '[^']{1,200}' timed out after "
)


def call_in(item: Fields) -> Call | None:
    read = _CALLS.get(item.get("type", ""))
    if read is None:
        return None
    is_program = item["type"] == "program"
    return Call(_id_of(item), *read(item), by_provider=is_program, by_program=is_by_program(item))


def result_in(item: Fields) -> Result | None:
    read = _RESULTS.get(item.get("type", ""))
    result = read(item) if read else None
    is_fixed = item.get("type") not in _CHANGEABLE or is_by_program(item)
    return result._replace(is_fixed=is_fixed) if result else None


def _id_of(item: Fields) -> str:
    # An approved MCP call answers the request for its approval.
    return str(item.get("call_id") or item.get("approval_request_id") or item.get("id") or "")


def _output(item: Fields) -> Result:
    text = text_in(item.get("output"))
    failed = item.get("status") == "failed" or bool(_SDK_FAILURE.match(text))
    return Result(_id_of(item), text, failed=failed)


def _shell_output(item: Fields) -> Result:
    """The item has one entry for each command. Any failure among them is the call's."""
    entries = item.get("output") or []
    if isinstance(entries, str):
        return _output(item)
    texts = [_command_output(entry, with_code=len(entries) > 1) for entry in entries]
    if len(texts) > 1:
        texts = [f"{nth_command(number)}\n{text}" for number, text in enumerate(texts, 1)]
    text = "\n".join(texts)
    if item.get("status") == "failed" or _SDK_FAILURE.match(text):
        return Result(_id_of(item), text, failed=True)
    # Only hooks see "shell_output", before the SDK makes up a 0 for an executor that gave no code.
    outcomes = [entry.get("outcome") for entry in item.get("shell_output") or entries]
    known = [outcome if isinstance(outcome, Mapping) else {} for outcome in outcomes]
    codes = [outcome.get("exit_code") for outcome in known]
    code = next(filter(None, codes), 0 if codes and None not in codes else None)
    return Result(_id_of(item), text, code, any(o.get("type") == "timeout" for o in known))


def _command_output(entry: Fields, *, with_code: bool) -> str:
    lines = [entry[name].removesuffix("\n") for name in ("stdout", "stderr") if entry.get(name)]
    outcome = entry.get("outcome") or {}
    if outcome.get("type") == "timeout":
        lines.append("status: timeout")
    elif with_code and outcome.get("exit_code"):
        lines.append(f"exit code: {outcome['exit_code']}")
    return "\n".join(lines)


def _hosted(item: Fields, output: object) -> Result:
    failed = item.get("status") == "failed" or bool(item.get("error"))
    return Result(_id_of(item), as_text(item.get("error") or output), failed=failed)


def _listed(item: Fields, name: str, *keys: str) -> Result:
    lines = (part.get(key) for part in item.get(name) or () for key in keys)
    return _hosted(item, "\n".join(filter(None, lines)))


def _approval(item: Fields) -> Result | None:
    """A refusal ends the call. After an approval, the result comes with the call itself."""
    if item.get("approve"):
        return None
    return Result(_id_of(item), item.get("reason") or "Not approved.", failed=True)


def _patch(item: Fields) -> Fields:
    if not (operations := item.get("operations")):
        return item.get("operation") or {}
    lines = []
    for each in operations:
        lines.append(f"*** {_PATCH_VERBS.get(each.get('type'))} File: {each.get('path')}")
        lines += [f"*** Move to: {each['move_to']}"] if each.get("move_to") else []
        lines.append(each.get("diff") or "")
    return {"patch": "\n".join(lines)}


_CALLS: dict[str, Callable[[Fields], tuple[str, object]]] = {
    "function_call": lambda item: (item["name"], item.get("arguments")),
    "custom_tool_call": lambda item: (item["name"], item.get("input")),
    "shell_call": lambda item: ("shell", {"commands": item["action"].get("commands")}),
    "local_shell_call": lambda item: (
        "shell",
        {"command": item["action"].get("command"), "cwd": item["action"].get("working_directory")},
    ),
    "apply_patch_call": lambda item: ("apply_patch", _patch(item)),
    "computer_call": lambda item: ("computer", {"actions": item.get("actions") or item["action"]}),
    "program": lambda item: ("program", {"code": item.get("code")}),
    "mcp_approval_request": lambda item: (item["name"], item.get("arguments")),
    "mcp_call": lambda item: (item["name"], item.get("arguments")),
    "web_search_call": lambda item: ("web_search", item.get("action")),
    # Named apart from tools that search or run the workspace's own files.
    "file_search_call": lambda item: ("vector_store", {"queries": item.get("queries")}),
    "code_interpreter_call": lambda item: ("code_interpreter", {"code": item.get("code")}),
    "image_generation_call": lambda item: ("image_generation", item.get("revised_prompt")),
}
_RESULTS: dict[str, Callable[[Fields], Result | None]] = {
    "function_call_output": _output,
    "custom_tool_call_output": _output,
    "shell_call_output": _shell_output,
    "local_shell_call_output": _output,
    "apply_patch_call_output": _output,
    "computer_call_output": lambda item: Result(_id_of(item), ""),
    "program_output": lambda item: _hosted(item, item.get("result")),
    "mcp_approval_response": _approval,
    "mcp_call": lambda item: _hosted(item, item.get("output")),
    "web_search_call": lambda item: _listed(item, "results", "title", "url", "snippet"),
    "file_search_call": lambda item: _listed(item, "results", "filename", "text"),
    "code_interpreter_call": lambda item: _listed(item, "outputs", "logs"),
    "image_generation_call": lambda item: _hosted(item, ""),
}
