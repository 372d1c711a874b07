"""An exception as a type, a message and a place."""

import os
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pytest

from stateplane_core.capture.console.report import Fault
from stateplane_pytest.naming import Names

_MOST_LEAVES = 20
# Pytest wraps the real error in these.
_WRAPPERS = ("CollectError", "ConftestImportFailure")


def cause_of(error: BaseException, names: Names) -> Fault:
    while type(error).__name__ in _WRAPPERS and error.__cause__:
        error = error.__cause__
    if type(error).__name__ == "MultipleDoctestFailures":
        error = error.failures[0]  # type: ignore[attr-defined]
    if type(error).__module__ == "doctest" and hasattr(error, "example"):
        return _doctest_cause(error, names)
    if isinstance(error, pytest.FixtureLookupError):
        report = error.formatrepr()
        place = f"{names.path(os.fspath(report.filename))}:{report.firstlineno + 1}"
        return Fault("FixtureLookupError", report.errorstring.strip().partition("\n")[0], place)
    if isinstance(error, SyntaxError) and error.lineno and names.is_ours(error.filename or ""):
        place = f"{names.path(error.filename or '')}:{error.lineno}"
        return Fault(type(error).__name__, str(error.msg), place)
    if isinstance(error, BaseExceptionGroup):
        return _group_cause(error, names)
    return Fault(type(error).__name__, _text(error), _deepest_place(error, names))


def _group_cause(group: BaseExceptionGroup[BaseException], names: Names) -> Fault:
    leaves = [cause_of(leaf, names) for leaf in islice(_leaves(group), _MOST_LEAVES)]
    message = "; ".join(f"{leaf.error_type}: {leaf.message}" for leaf in leaves)
    place = leaves[0].location or _deepest_place(group, names)
    return Fault(type(group).__name__, f"{_text(group)}: {message}", place)


def _leaves(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from _leaves(member)
    else:
        yield error


def _doctest_cause(error: Any, names: Names) -> Fault:
    test, example = error.test, error.example
    place = None
    if test.filename and test.lineno is not None:
        place = f"{names.path(test.filename)}:{test.lineno + example.lineno + 1}"
    if hasattr(error, "exc_info"):
        raised = cause_of(error.exc_info[1], names)
        return raised._replace(location=raised.location or place)
    wanted, got = example.want.strip() or "nothing", error.got.strip() or "nothing"
    return Fault("DocTestFailure", f"{example.source.strip()}: expected {wanted}, got {got}", place)


def _text(error: BaseException) -> str:
    try:
        return "\n".join([str(error), *map(str, getattr(error, "__notes__", ()))])
    except Exception:
        return f"<unprintable {type(error).__name__}>"


def _deepest_place(error: BaseException, names: Names) -> str | None:
    # Not `walk_tb`, which works out a line number for each of pytest's own frames.
    entries, entry = [], error.__traceback__
    while entry:
        entries.append(entry)
        entry = entry.tb_next
    for entry in reversed(entries):
        frame = entry.tb_frame
        file = frame.f_code.co_filename
        # In a moved checkout, cached bytecode still names the old folder.
        module_file = str(frame.f_globals.get("__file__"))
        if os.path.basename(module_file) == os.path.basename(file):
            file = module_file
        if names.is_ours(file):
            return f"{names.path(file)}:{entry.tb_lineno}"
    return None
