"""Lists everything that a user's program may rely on, one fact to a line."""

import inspect
import typing

from pydantic import BaseModel

import stateplane
import stateplane_langgraph
import stateplane_openai_agents
import stateplane_pytest
from stateplane import StatePlaneSession
from stateplane.cli.commands import COMMANDS, EVERYWHERE
from stateplane_core.model_tools import AGENT_TOOLS, CONTEXT_TOOL


def public_surface():
    return sorted({*_exports(), *_returned_fields(), *_flags(), *_plugin_options(), *_tools()})


def _exports():
    for package in (stateplane, stateplane_langgraph, stateplane_openai_agents):
        for name in package.__all__:
            exported, title = getattr(package, name), f"{package.__name__}.{name}"
            yield title
            if inspect.isfunction(exported):
                yield from _parameters(title, exported)
            elif exported is stateplane.StatePlaneContextPolicy:
                yield from (f"{title}({field}=)" for field in exported.model_fields)
            # The other models are only returned, and `_returned_fields` lists them.
            elif inspect.isclass(exported) and not issubclass(exported, BaseModel):
                yield from _members(title, exported)


def _members(title, kind):
    for name in vars(kind):
        member = getattr(kind, name)
        # A framework's own methods, which we override, are the framework's to change.
        inherited = name != "__init__" and any(hasattr(base, name) for base in kind.__mro__[1:])
        if inherited or not inspect.isroutine(member):
            continue
        if name == "__init__" and kind is not StatePlaneSession:
            yield from _parameters(title, member)
        elif not name.startswith("_"):
            yield f"{title}.{name}"
            yield from _parameters(f"{title}.{name}", member)


def _parameters(title, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, parameter in enumerate(parameters):
        where = "" if parameter.kind is parameter.KEYWORD_ONLY else f"{place}: "
        default = "" if parameter.default is parameter.empty else "="
        yield f"{title}({where}{parameter.name}{default})"


def _returned_fields():
    for call in ("state", "diff", "context"):
        yield from _fields(typing.get_type_hints(getattr(StatePlaneSession, call))["return"])


def _fields(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield f"field {annotation.__name__}.{name}"
            yield from _fields(field.annotation)
    for argument in typing.get_args(annotation):
        yield from _fields(argument)


def _flags():
    yield from (f"command * {flag}" for flag, _ in EVERYWHERE)
    for name, command in COMMANDS.items():
        yield f"command {name}"
        yield from (f"command {name} {flag}" for flag, _ in command.arguments)


def _plugin_options():
    names = []

    class Parser:
        def getgroup(self, *_):
            return self

        def addoption(self, name, *_, **__):
            names.append(f"pytest {name}")

        addini = addoption

    stateplane_pytest.pytest_addoption(Parser())
    return names


def _tools():
    for tool in (*AGENT_TOOLS, CONTEXT_TOOL):
        yield from (f"tool {tool.name}({name})" for name in tool.arguments.model_fields)


if __name__ == "__main__":
    print(*public_surface(), sep="\n")
