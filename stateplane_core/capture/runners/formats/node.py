"""`node --test`, with its TAP, spec and dot reporters. Only a failure says which file it is in."""

import re

from stateplane_core.capture.console.report import Fault, Totals
from stateplane_core.capture.runners.formats.javascript import fault_in, file_of_test
from stateplane_core.capture.runners.formats.lines import blocks, indent_of, message_of, untimed
from stateplane_core.capture.runners.results import WITHIN, Outline, Results, Test

_LINE = re.compile(
    r"(?P<indent> *+)(?:(?:# Subtest:|▶) (?P<suite>.++)"
    r"|(?P<mark>not ok|ok|[✔✖\ufe63⚠])(?: \d++ -)? (?P<title>.++))"
)
_DIRECTIVE = re.compile(r"(?<!\\) # (?:SKIP|TODO)\b.*+|(?<=ms\)) # .*+")
_COUNT = re.compile(r"[#\u2139] (pass|fail|cancelled|skipped|todo) (\d{1,9})$")
_KINDS = {"pass": "passed", "fail": "failed", "cancelled": "failed"}
_END = re.compile(r"[#\u2139] tests \d| *+1\.\.\d|test at ")
_PLACE = re.compile(r"test at (?:file://)?(.+):(\d++):\d++$")
_KEY = re.compile(r" ++(\w++): ?(.*+)")
_SCRIPT = re.compile(r"\S+\.[cm]?[jt]s$")
_CRASH = re.compile(r"\w*?Error(?: \[\w++\])?: ")
_CRASH_OR_TEST = re.compile(f"{_CRASH.pattern}|# Subtest: |✖ ")
_SUBTESTS = re.compile(r"\d++ subtests? failed$")
_BY_ANOTHER = re.compile(f"{_SUBTESTS.pattern}|test did not finish before its parent")
_TREE = re.compile(r" *+(?:[▶✔]|# Subtest: |(?:not )?ok \d)|[#\u2139] tests \d")
_RECAP = "✖ failing tests:"
# The spec reporter's closing list: the files and faults of each title, last first.
_Recap = dict[str, list[tuple[str, Fault]]]


def read(lines: list[str]) -> Results:
    results = Results()
    end = lines.index(_RECAP) if _RECAP in lines else None
    if end is None and not any(map(_COUNT.match, lines)):
        end = next((at for at, line in enumerate(lines) if _PLACE.match(line)), None)
    recap = _recap(lines[end:]) if end is not None else {}
    # The dot reporter has no totals, and lists failures without their suites.
    is_dotted = "Failed tests:" in lines or not any(map(_TREE.match, lines))
    _read_tree(lines[:end], recap, results, shows_suites=not is_dotted)
    for title, rest in recap.items():
        for file, fault in rest:
            if _BY_ANOTHER.match(fault.message):
                results.named_failures += 1
            else:
                results.fail(Test(file, "" if _SCRIPT.match(title) else WITHIN + title), fault)
    for count in filter(None, map(_COUNT.match, lines)):
        results.count(Totals(**{_KINDS.get(count[1], "skipped"): int(count[2])}), "")
    if results.totals:
        results.summary = f"pass {results.totals.passed}, fail {results.totals.failed}"
    return results


def _read_tree(lines: list[str], recap: _Recap, results: Results, *, shows_suites: bool) -> None:
    outline, crashes = Outline(), _crashes(lines)
    last_indent = -1
    for head, body in blocks(lines, _LINE, _END):
        indent = len(head["indent"])
        if head["suite"] and untimed(head["suite"]) == head["suite"]:
            outline.enter(indent, head["suite"].replace("\\#", "#"))
            continue
        whole = head["title"] or head["suite"]
        title = untimed(_DIRECTIVE.sub("", whole)).replace("\\#", "#")
        name = outline.name(indent, title)
        is_suite, is_first, last_indent = last_indent > indent, last_indent < 0, indent
        if _DIRECTIVE.search(whole) or head["mark"] in ("\ufe63", "⚠"):
            results.skipped.add(Test("", name))
        elif head["mark"] in ("ok", "✔"):
            results.passed.add(Test("", name))
            results.named_passes += not is_suite
            if _SCRIPT.match(title) and not is_suite and not indent:
                results.silent.add(title)
        elif head["mark"]:
            file, fault = _from_tap(body) if head["mark"] == "not ok" else _from_spec(body)
            # `| tail` may have cut off the members that show it to be a suite.
            is_suite = is_suite or bool(_SUBTESTS.match(fault.message))
            if recap.get(title) and not _SUBTESTS.match(fault.message):
                file, fault = recap[title].pop()
            elif not any(fault) and ((recap and is_first) or not shows_suites):
                is_suite = True
            is_own = (fault.message or not is_suite) and not _BY_ANOTHER.match(fault.message)
            if _SCRIPT.match(title) and not is_suite:
                results.fail(Test(title), crashes.get(title.rpartition("/")[2], fault))
            elif not is_own:
                results.failed_within.add(Test(file, name))
                results.named_failures += not is_suite
            else:
                # Where `| tail` cut the suites off, the name is only the end of the real one.
                is_partial = not shows_suites or (indent and name == title)
                test = Test(file, WITHIN + name if is_partial else name)
                results.fail(test, fault, counted=not is_suite)
            # A test with subtests is counted, and a suite is not.
            is_test = head["mark"] == "not ok" and not any("type: 'suite'" in each for each in body)
            results.named_failures += is_suite and is_test


def _from_tap(body: list[str]) -> tuple[str, Fault]:
    fields: dict[str, list[str]] = {}
    value: list[str] = []
    depth = indent_of(body[0]) if body else 0
    for line in body:
        if indent_of(line) == depth and (key := _KEY.match(line)):
            value = fields[key[1]] = [] if key[2] == "|-" else [_unquoted(key[2])]
        elif indent_of(line) > depth:
            value.append(line.strip())
    declared = "".join(fields.get("location", ())).removeprefix("file://").rpartition(":")[0]
    stack = [f"at {frame}" for frame in fields.get("stack", ())]
    place = fault_in(stack).location or declared or None
    fault = Fault("".join(fields.get("name", ())), message_of(fields.get("error", [])), place)
    return declared.rpartition(":")[0] or file_of_test(stack), fault


def _from_spec(body: list[str]) -> tuple[str, Fault]:
    own = next((at for at, line in enumerate(body) if line[:1].strip()), None)
    fault = fault_in(body[:own])
    return file_of_test(body[:own]), fault._replace(message=_unquoted(fault.message))


def _recap(lines: list[str]) -> _Recap:
    recap: _Recap = {}
    for place, body in reversed(list(blocks(lines, _PLACE, _PLACE))):
        fault = _from_spec(body[1:])[1]
        if body and body[0].startswith("✖ ") and not _SUBTESTS.match(fault.message):
            fault = fault._replace(location=fault.location or f"{place[1]}:{place[2]}")
            recap.setdefault(untimed(body[0][2:]), []).append((place[1], fault))
    return recap


def _crashes(lines: list[str]) -> dict[str, Fault]:
    """What each file that died printed, by the file's own name."""
    crashes: dict[str, Fault] = {}
    fault = None
    plain = [line if line.startswith("# Subtest") else line.removeprefix("# ") for line in lines]
    for head, body in blocks(plain, _CRASH_OR_TEST, _END):
        if _CRASH.match(head.string):
            fault = fault_in([head.string, *body])
        elif fault:
            crashes[untimed(head.string).rpartition("/")[2].removeprefix(head[0])] = fault
            fault = None
    return crashes


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"`" else text
