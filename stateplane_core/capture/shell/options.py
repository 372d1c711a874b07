"""Telling a program's options from its operands."""

from collections.abc import Container, Sequence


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


def names(text: str) -> frozenset[str]:
    """A table of names, written with spaces between them."""
    return frozenset(text.split())
