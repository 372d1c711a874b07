"""How the evals' commands end: 0, or 2 with one line that names the cause."""

import argparse
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import NoReturn

from evals.errors import EvalError
from stateplane import StatePlaneError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise EvalError(f"{message}. See --help.")


def versions_of(*packages: str) -> dict[str, str]:
    try:
        return {name: version(name) for name in packages}
    except ModuleNotFoundError as error:
        raise EvalError(f"this eval needs {error.name}. Run: pip install {error.name}") from None


def exit_code(
    parser: Parser, act: Callable[[argparse.Namespace], None], argv: Sequence[str] | None
) -> int:
    try:
        act(parser.parse_args(argv))
    except (EvalError, StatePlaneError) as error:
        print(f"evals: {error}", file=sys.stderr)
        return 2
    return 0
