"""The `stateplane` command. Exit 0 is success, 1 a failed check, and 2 bad input."""

import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module

from stateplane.cli import terminal
from stateplane.cli.commands import COMMANDS, parse
from stateplane.cli.invocation import Invocation
from stateplane_core.base.errors import StatePlaneError

__all__ = ["main"]

_INTERRUPTED = 130
_PASSWORD = re.compile(r"://[^:/]*(:.*@)|(password\s*=\s*[^&]+)", re.DOTALL)


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    terminal.allow_any_text()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: terminal.note(str(message))
            return _run(argv)
    except SystemExit:
        # argparse has printed the help or the version.
        terminal.write([])
        return 0
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:
        terminal.note(_without_passwords(_cause(error), argv))
        return 2


def _run(argv: Sequence[str]) -> int:
    arguments = parse(argv)
    module, function = COMMANDS[arguments.command].handler.split(":")
    handler = getattr(import_module(f"{__name__}.{module}"), function)
    with ExitStack() as cleanup:
        result: terminal.Result = handler(Invocation(arguments, cleanup))
        terminal.show(result, as_json=arguments.json)
    if result.failure:
        terminal.note(result.failure)
    return 1 if result.failure else 0


def _cause(error: Exception) -> str:
    if isinstance(error, StatePlaneError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"a fault in StatePlane itself; please report it: {type(error).__name__}: {error}"


def _without_passwords(message: str, argv: Sequence[str]) -> str:
    """The store hides its own password, but a URL in the wrong place is echoed as typed."""
    for match in (match for argument in argv for match in _PASSWORD.finditer(argument)):
        for form in (secret := match[1] or match[2], repr(secret)[1:-1]):
            message = message.replace(form, ":***@" if match[1] else "password=***")
    return message
