"""The terms under which a text is indexed. They are part of the stored format.

Both stores index these terms, not the text, so they agree on what a word is, and no word is ever
query syntax. The index only names candidates: `holds` has the last word.
"""

import re
from collections.abc import Sequence

# Stands for all the terms of a text that has too many; every search reads such a text.
ANY = "_"

_MOST_TERMS = 20_000
_MOST_QUERY_TERMS = 32
_TERM_LENGTH = 12
_CHUNK = 1 << 18
_WORDS_ONLY = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256)).lower()
_HUMP = re.compile(
    rf"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]))(?<=(?=([A-Za-z0-9]{{1,{_TERM_LENGTH}}})).)"
)
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")


def index_terms(text: str) -> set[str]:
    """Runs of letters and digits, also from each hump of camelCase, and other characters singly."""
    terms: set[str] = set()
    # Chunks bound the memory; they overlap so that no term is lost at a seam.
    for start in range(0, len(text), _CHUNK):
        chunk = text[start : start + _CHUNK + _TERM_LENGTH]
        terms.update(" ".join(_HUMP.findall(chunk)).lower().split())
        words = set(_words(chunk))
        terms.update([word[:_TERM_LENGTH] for word in words], _characters(chunk))
        if len(terms) > _MOST_TERMS:
            return {ANY}
    return terms


def query_terms(words: Sequence[str]) -> list[str]:
    """Each of these starts a term of any text that holds the words."""
    text = " ".join(words)
    terms = {word[:_TERM_LENGTH] for word in _words(text)} | _characters(text)
    return sorted(terms, key=lambda term: (-len(term), term))[:_MOST_QUERY_TERMS]


def is_candidate(text: str, terms: Sequence[str]) -> bool:
    """What the index would say of this text."""
    # This settles most texts, in a tenth of the time.
    lower = text.lower()
    if text.isascii() and len(text) < _MOST_TERMS and not all(term in lower for term in terms):
        return False
    own = index_terms(text)
    starts = " ".join(["", *own])
    return ANY in own or all(f" {term}" in starts for term in terms)


def holds(text: str, words: Sequence[str]) -> bool:
    folded = text.casefold()
    return all(word.casefold() in folded for word in words)


def _words(text: str) -> list[str]:
    return text.encode("ascii", "replace").translate(_WORDS_ONLY).decode().split()


def _characters(text: str) -> set[str]:
    # Chinese and Japanese put no spaces between words.
    if text.isascii():
        return set()
    folded = "".join(set(text)).casefold()
    return {f"u{ord(character):05x}" for character in _NOT_ASCII.findall(folded)}
