"""The base of our pydantic models, and their errors in one line."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.text import mend, one_line


class Frozen(BaseModel):
    # A pytest run uses few of our models, so each schema is built on first use.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
    __test__ = False


def _mended(value: object) -> object:
    return mend(value) if isinstance(value, str) else value


def _filled(value: object) -> object:
    if isinstance(value, str) and not value.strip():
        raise ValueError("must not be empty")
    return _mended(value)


Text = Annotated[str, BeforeValidator(_mended)]
Name = Annotated[str, BeforeValidator(_filled)]


def explain(error: ValidationError) -> str:
    problems = []
    for problem in error.errors(include_url=False)[:3]:
        where = ".".join(str(part) for part in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] not in ("missing", "extra_forbidden", "value_error"):
            message += f" (got {one_line(repr(problem['input']), 60)})"
        problems.append(f"{where}: {message}" if where else message)
    return one_line("; ".join(problems), 600)


@contextmanager
def checking(what: str) -> Iterator[None]:
    """Turn pydantic's report on a caller's arguments into one of our errors."""
    try:
        yield
    except ValidationError as error:
        raise InvalidInputError(f"{what}: {explain(error)}") from None
