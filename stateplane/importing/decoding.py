"""Bytes as people save them, to text with plain line ends."""

import codecs
import re
from contextlib import suppress

from stateplane_core.base.errors import InvalidInputError

# UTF-32 comes first: its little-endian mark starts with UTF-16's.
_WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_DECLARED = re.compile(rb"""\s*+<\?xml[^>]{0,100}?encoding\s*=\s*["']([\w.-]{1,40})["']""")
_UTF8_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{3}|[\x81\x8d\x8f\x90\x9d]")
BOM = "\ufeff"


def unicode_form(head: bytes) -> str:
    """Which UTF a file would be in, from its mark or from the zeros in its first character."""
    for form in _WIDE:
        with suppress(UnicodeDecodeError):
            first = head[: len(BOM.encode(form))].decode(form)
            if first == BOM or "\t" <= first <= "~":
                return form
    return "utf-8"


def decode(data: bytes) -> str:
    """The bytes decide. An XML declaration is heard only when they are not Unicode."""
    form = unicode_form(data)
    try:
        text = data.decode(form)
    except UnicodeDecodeError as error:
        text = _legacy(data.removeprefix(codecs.BOM_UTF8)) if form == "utf-8" else ""
        if not text:
            raise undecodable(error) from None
    if "\0" in text[:1000]:
        raise InvalidInputError("it is not text. If it is an archive, unpack it first")
    # A line end that was converted twice has two returns.
    return text.lstrip(BOM).replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def undecodable(error: UnicodeDecodeError) -> InvalidInputError:
    return InvalidInputError(
        f"it is not {error.encoding.upper()} text ({error.reason}). Save it as UTF-8"
    )


def _legacy(data: bytes) -> str:
    declared = _DECLARED.match(data)
    if declared and not declared[1].lower().startswith((b"utf", b"ucs", b"unicode", b"puny")):
        with suppress(LookupError, ValueError):
            return data.decode(declared[1].decode())
    # A runner may copy a test's stray bytes into a report that is otherwise UTF-8.
    is_xml = data.lstrip().startswith(b"<")
    if is_xml and _UTF8_CHARACTER.search(data):
        return data.decode("utf-8", "replace")
    if not _NOT_WESTERN.search(data) and not _UTF8_CHARACTER.search(data):
        return data.decode("cp1252")
    return ""
