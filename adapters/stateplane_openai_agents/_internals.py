"""All that we use of the SDK beyond its documented interface. Without it a run still goes on.

The SDK has some facts at hand when it calls a hook or a filter, but does not pass them on. They
are read from the caller's frame, and so only while the SDK's call is on the stack.
"""

import inspect
import sys
from collections.abc import Callable, Iterator
from functools import cache
from types import CodeType
from typing import Any, NamedTuple

from agents import Agent
from agents import __version__ as sdk_version
from agents.models import get_default_model

from stateplane_core.adapter_api import Host

_RUNNER = "agents.run_internal."
_TRACKER, _OUTPUT = "server_conversation_tracker", "output_item"


class HeldHistory(NamedTuple):
    """Where the provider keeps the conversation. Before its first response, both may be None."""

    conversation_id: str | None
    previous_response_id: str | None


def check_sdk(host: Host) -> None:
    needs = {
        "held history gets whole contexts": _has_at_hand("run_loop", "on_llm_start", _TRACKER),
        "shell results are recorded late": _has_at_hand("tool_actions", "on_tool_end", _OUTPUT),
        "a patch called as a function may escape protect=True": _patch_converter(),
    }
    if losses := [loss for loss, is_met in needs.items() if not is_met]:
        host.warn_once(
            "internals",
            f"openai-agents {sdk_version} has changed what this adapter relies on. Runs go on, "
            f"but {'; '.join(losses)}. Upgrade StatePlane, or install an earlier openai-agents.",
        )


def held_history() -> HeldHistory | None:
    tracker = _sdk_variable(_TRACKER)
    return HeldHistory(tracker.conversation_id, tracker.previous_response_id) if tracker else None


def model_limit(agent: Agent[Any]) -> int | None:
    """The context window of the model that is about to be called, if the SDK has it listed."""
    model = getattr(_sdk_variable("run_config"), "model", None) or agent.model
    name = getattr(model, "model", model) if model else get_default_model()
    known = getattr(sys.modules.get("agents.sandbox.capabilities"), "CompactionModelInfo", None)
    found = known.maybe_for_model(name) if known and isinstance(name, str) else None
    return found.context_window if found else None


def run_context() -> object:
    """A filter is given only the user's part of it."""
    return _sdk_variable("context_wrapper")


def tool_output_item() -> Any:
    """The item for the tool that just ended, with its call id, exit codes and status."""
    return getattr(_sdk_variable(_OUTPUT), "raw_item", None)


def as_patch_call(item: Any) -> Any:
    convert = _patch_converter()
    return convert(item) if convert else item


def _sdk_variable(name: str) -> Any:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        in_runner = frame.f_globals.get("__name__", "").startswith(_RUNNER)
        if in_runner and name in frame.f_locals:
            return frame.f_locals[name]
    return None


def _patch_converter() -> Callable[[Any], Any] | None:
    module = sys.modules.get(_RUNNER + "tool_execution")
    return getattr(module, "normalize_apply_patch_fallback_call", None)


@cache
def _has_at_hand(module: str, hook: str, variable: str) -> bool:
    """Whether the module calls the hook, and only with the variable somewhere up the stack."""
    loader: Any = getattr(sys.modules.get(_RUNNER + module), "__loader__", None)
    code = loader.get_code(_RUNNER + module) if hasattr(loader, "get_code") else None
    return _callers_have(variable, hook, [part for part in _code_in(code) if part is not code])


def _callers_have(variable: str, callee: str, functions: list[CodeType]) -> bool:
    callers = [each for each in functions if callee in each.co_names]
    others = [each for each in functions if callee not in each.co_names]
    return bool(callers) and all(
        variable in caller.co_varnames + caller.co_cellvars + caller.co_freevars
        or _callers_have(variable, caller.co_name, others)
        for caller in callers
    )


def _code_in(code: object) -> Iterator[CodeType]:
    if isinstance(code, CodeType):
        yield code
        for constant in code.co_consts:
            yield from _code_in(constant)
