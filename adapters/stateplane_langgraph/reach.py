"""What a node's code can reach, found without running it."""

import functools
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.pregel.protocol import PregelProtocol

_MOST_OBJECTS = 2_000
_LIBRARIES = ("langgraph.", "langchain_core.", "pydantic.", "stateplane")


class Reach(NamedTuple):
    model: bool
    graph: bool
    # The names and strings in the node's own function.
    words: frozenset[str]


def reach_of(node: object) -> Reach:
    model = graph = False
    own_words: frozenset[str] | None = None
    seen: dict[tuple[int, frozenset[str]], object] = {}
    waiting: deque[tuple[object, frozenset[str]]] = deque([(node, frozenset())])
    while waiting and len(seen) < _MOST_OBJECTS:
        value, words = waiting.popleft()
        if isinstance(value, MethodType):
            words = frozenset(_words_in(getattr(value.__func__, "__code__", None)))
            waiting += [(value.__func__, words), (value.__self__, words)]
            continue
        if isinstance(value, FunctionType):
            words = frozenset(_words_in(value.__code__))
            if own_words is None and not _is_library(value):
                own_words = words
        if (id(value), words) in seen:
            continue
        seen[id(value), words] = value
        model |= isinstance(value, BaseLanguageModel)
        graph |= isinstance(value, PregelProtocol)
        # What a tool or another graph calls is not this node's doing.
        if not isinstance(value, (BaseLanguageModel, PregelProtocol, BaseTool)):
            waiting += ((part, words) for part in _parts_of(value, words))
    return Reach(model, graph, own_words or frozenset())


def _parts_of(value: Any, words: frozenset[str]) -> Iterator[object]:
    """Of an object's attributes, those that the code which led to it names."""
    if isinstance(value, FunctionType):
        for cell in value.__closure__ or ():
            with suppress(ValueError):
                yield cell.cell_contents
        yield from (*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values())
        if not _is_library(value):
            yield from (value.__globals__[w] for w in sorted(words) if w in value.__globals__)
    elif isinstance(value, functools.partial):
        yield from (value.func, *value.args, *value.keywords.values())
    elif isinstance(value, (list, tuple, dict)):
        parts = value.values() if isinstance(value, dict) else value
        yield from (part for part in parts if isinstance(part, Runnable))
    elif isinstance(value, Runnable):
        yield from vars(value).values()
    elif not isinstance(value, type):
        attributes = getattr(value, "__dict__", {})
        yield from (attributes[word] for word in sorted(words) if word in attributes)
        if not isinstance(value, ModuleType):
            methods = (getattr(type(value), word, None) for word in ("__call__", *sorted(words)))
            yield from (MethodType(m, value) for m in methods if isinstance(m, FunctionType))


def _words_in(code: CodeType | None) -> Iterator[str]:
    if code is None:
        return
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _words_in(constant)
        elif isinstance(constant, str):
            yield constant


def _is_library(function: FunctionType) -> bool:
    return str(function.__globals__.get("__name__")).startswith(_LIBRARIES)
