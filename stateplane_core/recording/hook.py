"""The one hook through which a tool call is understood."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

import pluggy

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.text import one_line
from stateplane_core.base.warn import warn
from stateplane_core.capture.call import Effect, ToolCall, started_in
from stateplane_core.capture.code_mode import script_of
from stateplane_core.capture.known_tools import known_effects
from stateplane_core.capture.reader import bare_reading, read_call
from stateplane_core.capture.reading import Reading
from stateplane_core.capture.script_reader import read_script

_PROJECT = "stateplane"
_HOOK = "stateplane_read_tool_call"

hookimpl = pluggy.HookimplMarker(_PROJECT)


class _Specification:
    @pluggy.HookspecMarker(_PROJECT)(firstresult=True)
    def stateplane_read_tool_call(self, call: ToolCall) -> Effect | Sequence[Effect] | None:
        """Say what the call did with `call.ran(...)` and the like, or return None to pass."""


class _BuiltIn:
    @hookimpl(trylast=True)
    def stateplane_read_tool_call(self, call: ToolCall) -> Sequence[Effect] | None:
        return known_effects(call)


class Reader:
    """Asks the given plugins in order, then the installed ones, then our own readers."""

    def __init__(self, plugins: Sequence[object] = (), start: str = ".") -> None:
        """`start` is the folder, under the root, in which the agent's tools work."""
        if not isinstance(plugins, list | tuple):
            raise InvalidInputError("plugins: give a list, as in plugins=[my_plugin]")
        self._given, self._start = plugins, start
        # A faulty plugin is refused now. Installed ones are looked for only when a call is read.
        _registered(plugins, ())
        self._caller: pluggy.HookCaller | None = None

    def read(self, call: ToolCall, root: Path | None) -> Reading:
        def placed_effects(call: ToolCall) -> Sequence[Effect]:
            effects = self._effects_of(call)
            is_moved = root and self._start != "."
            return [started_in(self._start, each) for each in effects] if is_moved else effects

        folder = root.as_posix() if root else None
        try:
            effects = placed_effects(call)
            if not effects and (script := script_of(call)):
                return read_script(call, script, placed_effects, folder)
            return read_call(call, effects, folder)
        except Exception as error:
            _warn_of(error, f"a call of {call.name} is recorded without being understood")
            return bare_reading(call)

    def _effects_of(self, call: ToolCall) -> Sequence[Effect]:
        self._caller = self._caller or _registered(self._given, _installed())
        try:
            answer = self._caller(call=call)
            effects = answer if isinstance(answer, list | tuple) else [answer]
            if answer is None:
                return []
            if not all(isinstance(effect, Effect) for effect in effects):
                raise TypeError("it must return None, or what call.ran() and the like give")
        except Exception as error:
            _warn_of(error, f"a plugin could not read a call of {call.name}, so it was left out")
            return known_effects(call) or []
        return effects


def _registered(given: Sequence[object], installed: Sequence[object]) -> pluggy.HookCaller:
    registry = pluggy.PluginManager(_PROJECT)
    registry.add_hookspecs(_Specification)
    registry.register(_BuiltIn())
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
            _warn_of(error, f"the installed plugin {entry_point.name} was left out")
        else:
            plugins.append(plugin)
    return plugins


def _warn_of(error: Exception, what: str) -> None:
    warn(one_line(f"{what}: {type(error).__name__}: {error}"))
