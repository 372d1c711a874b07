"""The files that Python code writes, as far as its text names them."""

import re
from collections import Counter

_NAME = r"""(["'][^"'\n]{1,300}["']|\w{1,60})"""
_WRITES = re.compile(
    rf"""\bopen\(\s*+{_NAME},\s*+(?:mode=)?["'][wa]"""
    rf"|\bPath\({_NAME}\)\.write_text|\b(\w{{1,60}})\.write_text\("
)
_OPENS = re.compile(
    rf"\bopen\(\s*+{_NAME}|\bPath\({_NAME}\)\.\w++_text|\b(\w{{1,60}})\.\w++(?<=_text)\("
)
_CONSTANT = re.compile(
    r"""(?m)(?:^ *+|; ?)(\w{1,60}) ?= ?(?:(?:pathlib\.)?Path\()?"""
    r"""["']([^"'\n]{1,300})["']\)?(?=;|$)"""
)
# A script is often run by a later call, so its patch's summary keeps what it edits.
_EDITOR = "a script that edits "
_MOST_FILES = 5
_LONGEST_SCRIPT = 100_000


def files_written(code: str) -> list[str]:
    return list(_files(_WRITES, code))


def describe_script(code: str) -> str:
    """Empty unless it reads a file and writes it back. Other writes are mostly scratch files."""
    written = _files(_WRITES, code) if len(code) < _LONGEST_SCRIPT else Counter()
    opened = _files(_OPENS, code) if written else written
    edited = [file for file in written if opened[file] > written[file] and ", " not in file]
    return _EDITOR + ", ".join(edited[:_MOST_FILES]) if edited else ""


def files_edited(summary: str) -> list[str]:
    return summary.removeprefix(_EDITOR).split(", ") if summary.startswith(_EDITOR) else []


def _files(uses: re.Pattern[str], code: str) -> Counter[str]:
    names = ["".join(found) for found in uses.findall(code)]
    constants = dict(_CONSTANT.findall(code)) if names else {}
    files = (name[1:-1] if name[0] in "'\"" else constants.get(name) for name in names)
    return Counter(filter(None, files))
