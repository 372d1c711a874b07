"""Which paths a rule protects."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from stateplane_core.state.records import Constraint

_GLOB_PART = re.compile(r"\*\*/|\*\*|\*|\?|\[!?\w[\w.-]*\]|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def rules_protecting(
    path: str, rules: Iterable[Constraint], links: Mapping[str, str], *, is_new: bool
) -> list[Constraint]:
    """`is_new` if the file was not there when the work began."""
    names = names_of(path, links)
    strict = (rule for rule in rules if not (is_new and rule.allow_new))
    return [r for r in strict if any(matches(glob, name) for glob in r.protects for name in names)]


def names_of(path: str, links: Mapping[str, str]) -> list[str]:
    """A file's own name, and those that lead to it through one or two symbolic links."""
    names = [path]
    for _ in range(2 if links else 0):
        names += [
            link + name[len(target) :]
            for link, target in links.items()
            for name in names
            if f"{name}/".startswith(f"{target}/")
        ]
    return names


def matches(glob: str, path: str) -> bool:
    return bool(_glob(glob).fullmatch(path))


@lru_cache(maxsize=1024)
def _glob(pattern: str) -> re.Pattern[str]:
    """As in .gitignore: a name without a slash matches at any depth, and a folder covers its files.

    Ours and not a library's, because replay must not change with what is installed.
    """
    pattern = pattern.rstrip("/")
    anywhere = "" if "/" in pattern else "(?:.*/)?"
    parts = _GLOB_PART.findall(pattern.removeprefix("./").removeprefix("/"))
    try:
        return re.compile(f"/?{anywhere}{''.join(map(_translate, parts))}(?:/.*)?", re.DOTALL)
    except re.error:
        return re.compile(re.escape(pattern))


def _translate(part: str) -> str:
    if len(part) > 1 and part.startswith("["):
        return part.replace("[!", "[^")
    return _WILDCARDS.get(part) or re.escape(part)
