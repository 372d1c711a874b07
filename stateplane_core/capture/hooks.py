"""The one hook through which a tool call is understood."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import entry_points
from types import ModuleType

import pluggy

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.text import one_line
from stateplane_core.capture.call import ToolCall
from stateplane_core.capture.effects import Effect
from stateplane_core.capture.tools import builtin

_PROJECT = "stateplane"
_HOOK = "stateplane_read_tool_call"

hookimpl = builtin.hookimpl


class _Specification:
    @pluggy.HookspecMarker(_PROJECT)(firstresult=True)
    def stateplane_read_tool_call(self, call: ToolCall) -> Effect | Sequence[Effect] | None:
        """Say what the call did with `call.ran(...)` and the like, or return None to pass."""


class Hook:
    """Asks the given plugins in order, then the installed ones, then our own readers."""

    def __init__(self, plugins: Sequence[object]) -> None:
        if not isinstance(plugins, list | tuple):
            raise InvalidInputError("plugins: give a list, as in plugins=[my_plugin]")
        self._given = plugins
        # A faulty plugin is refused now. Installed ones are looked for only when a call is read.
        _registered(plugins, ())
        self._caller: pluggy.HookCaller | None = None

    def effects_of(self, call: ToolCall) -> Sequence[Effect]:
        self._caller = self._caller or _registered(self._given, _installed())
        try:
            answer = self._caller(call=call)
            effects = answer if isinstance(answer, list | tuple) else [answer]
            if answer is None:
                return []
            if not all(isinstance(effect, Effect) for effect in effects):
                raise TypeError("it must return None, or what call.ran() and the like give")
        except Exception as error:
            warn(f"a plugin could not read a call of {call.name}, so it was left out", error)
            return builtin.stateplane_read_tool_call(call) or []
        return effects


def warn(what: str, error: Exception) -> None:
    # Under -Werror a warning raises, and the agent's run must go on.
    with suppress(Warning):
        message = one_line(f"stateplane: {what}: {type(error).__name__}: {error}")
        warnings.warn(message, RuntimeWarning, stacklevel=2)


def _registered(given: Sequence[object], installed: Sequence[object]) -> pluggy.HookCaller:
    registry = pluggy.PluginManager(_PROJECT)
    registry.add_hookspecs(_Specification)
    registry.register(builtin)
    # pluggy asks the last registered first.
    for plugin in reversed({id(plugin): plugin for plugin in (*given, *installed)}.values()):
        holder, name = _holder(plugin), getattr(plugin, "__name__", type(plugin).__name__)
        try:
            registry.register(holder, name=str(id(plugin)))
            registry.check_pending()
        except (pluggy.PluginValidationError, ValueError):
            is_usable = False
        else:
            is_usable = bool(registry.get_hookcallers(holder)) and not isinstance(plugin, type)
        if not is_usable:
            raise InvalidInputError(
                f"plugin {name} cannot be used: it must be a function {_HOOK}(call) marked with "
                "@stateplane.hookimpl, or a module or an instance that has one"
            )
    caller: pluggy.HookCaller = registry.hook.stateplane_read_tool_call
    return caller


def _holder(plugin: object) -> object:
    if not hasattr(plugin, f"{_PROJECT}_impl"):
        return plugin
    module = ModuleType(_HOOK)
    setattr(module, _HOOK, plugin)
    return module


@cache
def _installed() -> list[object]:
    plugins = []
    for entry_point in entry_points(group=_PROJECT):
        try:
            plugin = entry_point.load()
            _registered([plugin], ())
        except Exception as error:
            warn(f"the installed plugin {entry_point.name} was left out", error)
        else:
            plugins.append(plugin)
    return plugins
