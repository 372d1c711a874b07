"""Whether a test's source shows that it is not skipped. Most runs only count their skips."""

import re

# Any word of skipping but `it.skip('title'` and the like.
_SKIPS_SEVERAL = re.compile(
    r"(?<!\bit\.)(?<!\btest\.)\b(?:skip|todo|skipIf|runIf)\b|\.(?:skip|todo)(?!\(\s*+['\"`])"
    r"|\bonly[(:.]|\b(?:[xf]describe|xcontext|fit)\b"
)
_LONGEST_ATTRIBUTES = 500


def in_javascript(source: str, title: str) -> bool:
    quoted = f"['\"`]{re.escape(title)}['\"`]"
    declared = re.findall(rf"(?<![\w.])(?:it|test)\(\s*+{quoted}", source)
    is_plain = 0 < len(declared) == len(re.findall(quoted, source))
    return is_plain and not _SKIPS_SEVERAL.search(source)


def in_rust(source: str, title: str) -> bool:
    starts = [each.start() for each in re.finditer(rf"\bfn {re.escape(title)}\b", source)]
    above = (source[max(at - _LONGEST_ATTRIBUTES, 0) : at].rpartition("}")[2] for at in starts)
    return bool(starts) and not any("ignore" in attributes for attributes in above)


def in_java(source: str, title: str) -> bool:
    return not re.search(r"@(?:Disabled|Ignore|Enabled)|[Aa]ssum|enabled *=|\bextends\b", source)


def in_go(source: str, title: str) -> bool:
    return "skip" not in source.lower()
