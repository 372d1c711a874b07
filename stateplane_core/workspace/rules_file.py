"""`stateplane.toml`: the rules that a repository states for its agents."""

import os
import re
from itertools import product
from pathlib import Path
from typing import Self

from pydantic import Field, StrictBool, model_validator

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.locations import repository_root
from stateplane_core.base.models import Frozen, Name, checking
from stateplane_core.base.text import fingerprint, one_line
from stateplane_core.events.payloads import ConstraintSet
from stateplane_core.workspace.git import Git

RULES_FILE = "stateplane.toml"
# The keys of the rules that came from the file start with this.
KEY_PREFIX = "repo:"

_MOST_BYTES = 1_000_000
# Other tools know these forms. Here each would be taken letter for letter, and match nothing.
_UNKNOWN_FORMS = {
    r"^!": "there are no exceptions. Name only what is protected",
    r"\\": "use / between folders, and ? for a special character",
    r"\{[^{}]*,[^{}]*\}": "braces are not expanded. Write one pattern for each",
    r"\[\^": "write [!...] for the characters to leave out",
}


class RulesFileError(InvalidInputError):
    """The file cannot be used, and none of its rules was taken."""


class _Rule(Frozen):
    text: Name
    protects: list[Name] = Field(default_factory=list)
    allow_new: StrictBool = False

    @model_validator(mode="after")
    def _allows_somewhere(self) -> Self:
        if self.allow_new and not self.protects:
            raise ValueError("allow_new needs protects")
        return self


class _File(Frozen):
    rules: list[_Rule] = Field(default_factory=list)


def rules_in(content: bytes, name: str) -> list[ConstraintSet]:
    """`name` is how errors speak of the file."""
    if not content:
        return []
    # Every pytest run comes here, and most repositories have no such file.
    import tomllib

    try:
        with checking(name):
            file = _File.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise RulesFileError(f"{name}: it is not UTF-8, as TOML must be. Save it so.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise RulesFileError(f"{name}: broken TOML: {error}") from None
    except InvalidInputError as error:
        hint = "Each [[rules]] has text, and may have protects and allow_new."
        raise RulesFileError(f"{error}. {hint}") from None
    rules: dict[str, ConstraintSet] = {}
    for place, rule in enumerate(file.rules, 1):
        text = rule.text.replace("\r\n", "\n").strip()
        key = KEY_PREFIX + fingerprint(text)[:8]
        key = f"{key}-{place}" if key in rules else key
        protects = tuple(glob.strip() for glob in rule.protects)
        for glob, (form, cause) in product(protects, _UNKNOWN_FORMS.items()):
            if re.search(form, glob):
                raise RulesFileError(f'{name}: in the pattern "{one_line(glob, 100)}", {cause}.')
        rules[key] = ConstraintSet(key=key, text=text, protects=protects, allow_new=rule.allow_new)
    return list(rules.values())


def hash_of(rules: list[ConstraintSet]) -> str:
    """Comments, spacing and order do not count."""
    return fingerprint(*sorted(rule.model_dump_json() for rule in rules)) if rules else ""


def rules_root(folder: Path) -> Path:
    return repository_root(folder) or folder.resolve()


def on_disk(root: Path) -> bytes | None:
    file = root / RULES_FILE
    if not os.path.lexists(file):
        return None
    if not file.is_file() or not file.resolve().is_relative_to(root):
        raise RulesFileError(f"{file}: it is not a file inside the repository")
    if file.stat().st_size > _MOST_BYTES:
        raise RulesFileError(f"{file}: it is larger than {_MOST_BYTES:,} bytes")
    try:
        return file.read_bytes()
    except OSError as error:
        raise RulesFileError(f"{file}: {error.strerror}") from None


def in_commit(git: Git, commit: str) -> bytes | None:
    """None if the commit has no such file, or there is no commit."""
    asked = f"{commit}:{RULES_FILE}\n".encode()
    head = git.ask("cat-file", "--batch-check", "--follow-symlinks", input=asked).decode().split()
    if head[1:2] != ["blob"]:
        return None
    if int(head[2]) > _MOST_BYTES:
        raise RulesFileError(f"{RULES_FILE} in {commit}: it is larger than {_MOST_BYTES:,} bytes")
    return git.ask("cat-file", "blob", head[0])
