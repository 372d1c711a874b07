"""Labels that say what someone taking over a run would have to see, and from when to when."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel, NonNegativeInt, ValidationError

from evals.errors import EvalError
from evals.messages import Message, text_of

Kind = Literal["brief", "finding", "dead_end", "change", "check", "code"]
KINDS: tuple[Kind, ...] = get_args(Kind)
# An agent can read code again. The rest it cannot know to ask for.
UNASKABLE = tuple(kind for kind in KINDS if kind != "code")

# Line numbers, and the marks of lists, quotations and diffs.
_BEFORE_THE_WORDS = re.compile(r"(?:\d+(?:[\s:|→-]|$)|[\s*+>|-])*")
_TAKEN_OUT = ("-", " -", "|-", "| -", ">-", "> -")


class Need(NamedTuple):
    kind: Kind
    # It is due at each call that has more messages than `after`, and no more than `until`.
    after: int
    until: int
    # Any one of these meets it. Each comes with the message that it is from.
    quotes: tuple[tuple[int, str], ...]

    def is_due(self, messages: int) -> bool:
        return self.after < messages <= self.until

    def is_in(self, read: str) -> bool:
        return any(quote in read for _, quote in self.quotes)


class _Label(BaseModel):
    kind: Kind
    after: int
    until: int
    spans: list[tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt]]


class _Labels(BaseModel):
    needs: list[_Label]


def as_read(text: str) -> str:
    """A text's words, whatever its margins: all of them, then those that a diff leaves standing.

    The offsets in a label count in this form.
    """
    everything, standing = list[str](), list[str]()
    for line in text.splitlines():
        words = _BEFORE_THE_WORDS.sub("", line, count=1).split()
        everything += words
        if not line.startswith(_TAKEN_OUT):
            standing += words
    return " ".join(everything) + "\0" + " ".join(standing)


def needs_in(path: Path, messages: Sequence[Message]) -> tuple[Need, ...]:
    try:
        labels = _Labels.model_validate_json(path.read_text(encoding="utf-8-sig")).needs
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "its form"
        raise EvalError(f"{path} is not a file of labels: {where}: {problem['msg']}.") from None
    except (OSError, UnicodeError) as error:
        raise EvalError(f"cannot read {path}: {error}.") from None
    needs = []
    for number, label in enumerate(labels, 1):
        quotes = tuple(
            (at, as_read(text_of(messages[at]))[start:end] if at < len(messages) else "")
            for at, start, end in label.spans
        )
        if not quotes or not all(quote for _, quote in quotes):
            raise EvalError(f"{path}: need {number} points at no text. Was its run edited?")
        needs.append(Need(label.kind, label.after, label.until, quotes))
    return tuple(needs)
