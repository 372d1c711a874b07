"""The many names that tools give to the same argument."""

# ruff: noqa: SIM905

import re
from collections.abc import Iterable, Mapping
from typing import Any

PATH = """path file_path filepath filePath filename file_name file target_file absolute_path
    relative_path notebook_path""".split()
NEW = """new_string new_str newText new_text newString new replacement replace insert_text
    new_source""".split()
OLD = "old_string old_str oldText old_text oldString old search find".split()
CONTENT = "content contents file_text text code new_content data source".split()
COMMAND = "command cmd commands command_line script argv args code input".split()
FOLDER = "cwd workdir working_directory working_dir directory dir_path".split()

_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def text_of(arguments: Mapping[str, Any], keys: Iterable[str]) -> str | None:
    return next((arguments[key] for key in keys if isinstance(arguments.get(key), str)), None)


def name_words(name: str) -> list[str]:
    """`mcp__files__readFile` is ["read", "file"]."""
    own_name = re.split(r"__|[.:/]", name[-200:])[-1]
    return [word.lower() for word in _NAME_WORD.findall(own_name)]
