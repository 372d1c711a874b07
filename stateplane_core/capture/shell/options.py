"""Telling a program's options from its operands."""

import re
from collections.abc import Container, Iterable, Sequence

_BRACES = re.compile(r"([^{}]*+)\{([^{}]*+)\}([^{}]*+)")


def split_options(
    arguments: Sequence[str], valued: Container[str] = ()
) -> tuple[dict[str, list[str]], list[str]]:
    """Each option with its values, and the operands. `-xk a` is `-x` and `-k a`."""
    options: dict[str, list[str]] = {}
    operands: list[str] = []
    words = iter(arguments)
    for word in words:
        if word == "--":
            operands += words
        elif word.startswith("--"):
            name, equals, value = word.partition("=")
            takes_next = name in valued and not equals
            options.setdefault(name, []).append(next(words, "") if takes_next else value)
        elif word.startswith("-") and word != "-":
            for at, letter in enumerate(word[1:20], 2):
                if (name := f"-{letter}") in valued:
                    options.setdefault(name, []).append(word[at:] or next(words, ""))
                    break
                options.setdefault(name, []).append("")
        else:
            operands.append(word)
    return options, operands


def without_braces(words: Iterable[str]) -> list[str]:
    """`a{b,c}` is `ab` and `ac`."""
    expanded: list[str] = []
    for word in words:
        braces = _BRACES.fullmatch(word) if "," in word and len(word) < 1000 else None
        parts = braces[2].split(",") if braces and "::" not in word else ()
        expanded += [braces[1] + part + braces[3] for part in parts] if braces and parts else [word]
    return expanded


def names(text: str) -> frozenset[str]:
    """A table of names, written with spaces between them."""
    return frozenset(text.split())
