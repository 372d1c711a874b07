"""Bytes as people save them, to text with plain line ends."""

import codecs
import json
import re
from contextlib import suppress

from stateplane_core.base.errors import InvalidInputError

_DECLARED = re.compile(rb"""\s*+<\?xml[^>]{0,100}?encoding\s*=\s*["']([\w.-]{1,40})["']""")
_UTF8_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{3}|[\x81\x8d\x8f\x90\x9d]")
BOM = "\ufeff"


def decode(data: bytes) -> str:
    form = json.detect_encoding(data)
    try:
        text = data.decode(form)
    except UnicodeDecodeError:
        if not form.startswith("utf-8") or not (text := _legacy(data)):
            raise
    if "\0" in text[:1000]:
        raise InvalidInputError("it is not text. If it is an archive, unpack it first")
    # A line end that was converted twice has two returns.
    return text.lstrip(BOM).replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _legacy(data: bytes) -> str:
    """What the first release imported. charset-normalizer reads some of it as other letters."""
    data = data.removeprefix(codecs.BOM_UTF8)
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
