"""Counting tokens: an offline estimate that errs high, or tiktoken."""

import re
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from functools import cache, partial
from typing import TYPE_CHECKING

from stateplane_core.base.errors import InvalidInputError, StatePlaneError
from stateplane_core.base.text import one_line

if TYPE_CHECKING:
    from tiktoken import Encoding

# Tokens end where the kind of character changes, and between letters that seldom meet. So the
# estimate adds up a cost for each pair of neighbours, from two tables of 16 by 16 groups.
# The last group holds every other character. `python -m benchmarks.tokens --fit` prints the costs.
UNITS_PER_TOKEN = 64
_LOWER = "abcdefghijklmnopqrstuvwxyz"
KINDS = (
    *("\n", " ", "\t\r", "0123456789", _LOWER.upper(), _LOWER, "_", ".", "-=*#", ",:;"),
    *("([{", ")]}", "\"'`", "/\\", "!$%&+<>?@^|~"),
)
LETTERS = tuple(
    group + group.upper()
    for group in (
        "a",
        "e",
        "i",
        "o",
        "uy",
        "t",
        "n",
        "r",
        "s",
        "l",
        "cp",
        "dm",
        "bfg",
        "hw",
        "jkqvxz",
    )
)
_KIND_COSTS = """
09 45 3a 20 60 5f 60 25 36 1d 22 55 0a 13 48 20
23 02 40 5d 00 00 10 2f 20 1b 03 1c 00 18 1f 20
15 00 0b 60 15 00 60 20 60 60 60 60 22 20 60 20
60 48 4b 1a 60 50 45 40 59 4f 55 34 4d 27 57 60
60 00 60 3b 0b 00 00 0b 0e 09 0c 60 02 00 60 19
31 0c 23 00 18 02 12 04 00 19 00 1f 24 00 00 1b
00 33 20 3c 00 03 04 60 60 00 58 4b 60 60 60 60
1c 24 60 48 00 08 37 06 44 22 41 60 1f 11 60 60
45 2a 20 27 1b 18 00 00 03 38 22 60 0a 25 4e 60
24 25 20 31 00 43 40 60 09 10 00 40 14 16 60 20
31 3d 20 57 57 14 60 00 51 60 10 27 03 60 3a 3f
1f 24 20 60 60 3d 60 14 60 00 19 10 5b 60 17 20
36 57 5f 33 0d 1e 00 21 60 2c 2a 3c 20 40 28 24
2e 28 60 5a 1b 25 1e 5f 26 5f 60 00 15 31 60 4f
0a 26 20 60 4f 42 60 25 4c 47 19 34 51 11 10 60
60 60 60 60 60 26 21 20 60 60 41 60 5d 32 24 40
"""
_LETTER_COSTS = """
40 40 0a 24 0f 03 00 03 17 13 00 04 00 40 25 2d
1c 3c 1e 40 40 1a 0b 00 00 0d 00 0c 1b 3a 00 0c
3f 0a 1e 00 40 01 04 10 0b 03 02 00 0d 40 2e 36
02 40 18 24 00 05 00 00 1e 25 28 03 14 00 25 02
00 01 0a 29 40 02 00 00 00 00 0d 05 32 40 40 00
00 0a 0c 01 0a 1e 40 10 17 00 00 3d 35 00 40 02
06 06 19 1b 00 00 1e 40 0c 40 07 12 00 40 17 02
00 00 01 00 20 00 0f 1e 04 13 0f 20 00 40 06 03
00 00 04 00 0f 00 40 21 1e 40 10 40 00 12 3f 01
00 01 00 00 00 0a 40 40 11 1e 0e 00 28 40 40 00
19 00 00 00 32 00 40 03 1f 00 1e 40 40 1b 1a 1e
02 00 00 07 19 2b 17 05 0f 27 32 3d 2a 40 40 00
00 0f 09 00 0e 40 14 0e 25 00 40 40 32 3a 40 0d
03 00 11 0d 40 00 06 26 40 27 40 40 40 1e 40 06
00 0a 0c 40 2c 1d 40 40 20 40 40 40 40 40 40 1a
13 21 24 0e 1d 19 1e 1e 07 14 00 12 12 0a 21 00
"""
# Tokens for a character outside ASCII, by its first byte in UTF-8, from that byte on. They cover
# the rare characters of each script too, so ordinary text in these scripts counts well over.
_LEAD_TOKENS = {
    0xC2: 1.5,  # Latin
    0xC6: 2.0,
    0xCE: 1.6,  # Greek
    0xD0: 1.1,  # Cyrillic
    0xD2: 2.0,
    0xD7: 1.4,  # Hebrew, Arabic
    0xDA: 2.0,
    0xE0: 2.2,  # Indic, Thai
    0xE1: 3.0,
    0xE3: 1.6,  # Kana
    0xE4: 2.5,  # Han
    0xEA: 2.7,  # Hangul
    0xEE: 3.0,
    0xF0: 4.0,
}
# Common sequences, and the tokens by which they cost less than their first bytes say.
_DISCOUNTS = {
    b"\xf0\x9f": 0.9,  # Emoji
    b"\xe2\x80": 1.0,  # Dashes, quotes and dots
    b"\xe2\x94": 1.0,  # Box drawing
    b"\xef\xbc": 1.0,  # Full-width punctuation
    "──".encode(): 3.5,
    "━━".encode(): 3.0,
    "══".encode(): 5.0,
    "██".encode(): 5.0,
}
_CONTINUATION = bytes(range(0x80, 0xC0))
_CHUNK = 1 << 16

_DOWNLOAD_SECONDS = 5.0
# tiktoken is quadratic in a run of like characters, and overflows its stack on a million of them.
_MOST_AT_ONCE = 4000


def counter(tokenizer: str) -> Callable[[str], int]:
    """The count for "estimate", or for a tiktoken encoding or model name."""
    return estimate if tokenizer == "estimate" else partial(_count, _encoding(tokenizer))


def estimate(text: str) -> int:
    """The same on every machine. Two texts joined by a newline cost no more than both, plus one."""
    if not text:
        return 0
    data, units = one_byte_each(text)
    for start in range(0, len(data) - 1, _CHUNK):
        chunk = data[start : start + _CHUNK + 1]
        for groups, costs in _TABLES:
            units += sum(pairs(chunk, groups).translate(costs))
    return max(1, -(-units // UNITS_PER_TOKEN))


def pairs(data: bytes, groups: bytes) -> bytes:
    """A byte for each pair of neighbours: 16 times the first one's group, plus the second one's."""
    # One long integer lets C do the work of a loop over the bytes.
    number = int.from_bytes(data.translate(groups))
    return (number >> 4 | number).to_bytes(len(data))[1:]


def grouping(groups: Sequence[str]) -> bytes:
    places = {ord(member): place for place, group in enumerate(groups) for member in group}
    return bytes(places.get(byte, len(groups)) for byte in range(256))


def one_byte_each(text: str) -> tuple[bytes, int]:
    """Each character's first byte, and what those outside ASCII cost beyond their pairs."""
    # With a newline at each end, joining two texts adds no pair.
    data = b"\n%b\n" % text.encode("utf-8", "surrogatepass")
    if text.isascii():
        return data, 0
    saved = sum(data.count(sequence) * _units(less) for sequence, less in _DISCOUNTS.items())
    data = data.translate(None, _CONTINUATION)
    return data, sum(data.translate(_lead_costs())) - saved


def _units(tokens: float) -> int:
    return round(tokens * UNITS_PER_TOKEN)


@cache
def _lead_costs() -> bytes:
    costs = bytearray(256)
    for lead, tokens in _LEAD_TOKENS.items():
        # The tables already give one token to each character in their last group.
        costs[lead:] = [_units(tokens - 1)] * (256 - lead)
    return bytes(costs)


_TABLES = (
    (grouping(KINDS), bytes.fromhex(_KIND_COSTS)),
    (grouping(LETTERS), bytes.fromhex(_LETTER_COSTS)),
)


def _count(encoding: "Encoding", text: str) -> int:
    return sum(len(encoding.encode_ordinary(part)) for part in _parts(text))


def _parts(text: str) -> Iterable[str]:
    """Short parts, cut where a token ends anyway if the text has such a place."""
    start = 0
    while len(text) - start > _MOST_AT_ONCE:
        end = start + _MOST_AT_ONCE
        if word_end := _last_word_end().match(text, start, end):
            end = word_end.end()
        yield text[start:end]
        start = end
    yield text[start:]


@cache
def _last_word_end() -> re.Pattern[str]:
    return re.compile(r"(?s).*[^\W_](?=\s)")


@cache
def _encoding(tokenizer: str) -> "Encoding":
    import tiktoken

    name = tokenizer
    if name not in tiktoken.list_encoding_names():
        try:
            name = tiktoken.encoding_name_for_model(tokenizer)
        except KeyError:
            raise InvalidInputError(
                f'unknown tokenizer "{one_line(tokenizer, 60)}": use "estimate", an OpenAI '
                f"model's name, or one of {', '.join(tiktoken.list_encoding_names())}"
            ) from None
    return _loaded(name)


def _loaded(name: str) -> "Encoding":
    import tiktoken

    loading: Future[Encoding] = Future()

    def load() -> None:
        try:
            loading.set_result(tiktoken.get_encoding(name))
        except Exception as error:
            loading.set_exception(error)

    # tiktoken downloads with no time-out, and a daemon thread cannot hold up the exit.
    threading.Thread(target=load, name="stateplane-tiktoken", daemon=True).start()
    try:
        return loading.result(_DOWNLOAD_SECONDS)
    except Exception as error:
        cause = one_line(str(error), 120) or f"no answer in {_DOWNLOAD_SECONDS:g} seconds"
        raise StatePlaneError(
            f'the tiktoken vocabulary "{name}" is not cached and could not be fetched ({cause}). '
            'Set TIKTOKEN_CACHE_DIR to a folder that holds it, or use tokenizer="estimate".'
        ) from None
