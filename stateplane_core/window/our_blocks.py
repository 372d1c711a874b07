"""Telling our own blocks from text that only looks like them."""

import re
from contextlib import suppress

from stateplane_core.base.errors import StoreError
from stateplane_core.base.text import fingerprint
from stateplane_core.context.wording import CONTEXT_HEADER, UPDATE_HEADER, is_block
from stateplane_core.log.journal import Journal
from stateplane_core.transcript.items import Item, Result

# Between a result and the block that follows it.
SEPARATOR = "\n\n"

_BREAKS = r"\n\r\v\f\x85\u2028\u2029"
_UNSEEN = rf"(?:[^\S{_BREAKS}]|[\u200b-\u200f\u2060\ufeff])*+"
_HEADER_LINE = re.compile(rf"(?<![^{_BREAKS}])(?={_UNSEEN}(?:{CONTEXT_HEADER}|{UPDATE_HEADER})\b)")
_MOST_LINES = 50
_MARK = "[the tool's own text] "


def marked(output: str) -> str:
    """Blocks share a message with a tool's output, so no line of that may start like one."""
    return _HEADER_LINE.sub(_MARK, output) if "STATEPLANE " in output else output


def without_blocks(journal: Journal, item: Item) -> Item | None:
    """A host that feeds a prepared request back in would pile our blocks up for good."""
    if item.role == "user":
        return None if _is_our_message(journal, item.text) else item
    if item.role == "tool":
        return item._replace(results=tuple(_bare(journal, result) for result in item.results))
    return item


def _is_our_message(journal: Journal, text: str) -> bool:
    """A user may paste a block above their own words, and those must never be dropped."""
    if not is_block(text):
        return False
    if text.startswith(UPDATE_HEADER):
        # No hash finds one that was a message of its own, so its form must do.
        lines = text.split("\n")
        starts = ("\n".join(lines[:end]) for end in range(3, min(len(lines), _MOST_LINES)))
        is_added_to = any(_was_sent(journal, start) for start in starts)
        return not is_added_to and all(line.startswith("- ") for line in lines[2:])
    return _was_sent(journal, text)


def _bare(journal: Journal, result: Result) -> Result:
    while (start := result.text.rfind(f"{SEPARATOR}STATEPLANE ")) >= 0:
        block = result.text[start + len(SEPARATOR) :]
        if not is_block(block) or not _was_sent(journal, block):
            break
        result = result._replace(text=result.text[:start])
    return result


def _was_sent(journal: Journal, block: str) -> bool:
    hash = fingerprint(block)
    with suppress(StoreError):
        return bool(journal.find([f"update:{hash}"])) or journal.blob(hash) is not None
    return False
