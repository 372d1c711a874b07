"""What pytest prints while the tests run: a letter, or a line, for each."""

import re
from dataclasses import dataclass, field

_WORDS = r"PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|RERUN|SUB[A-Z]{4,9}"
_PERCENT = r"\[ *+\d++(?:%|/\d++)\]"
_LETTERS = re.compile(
    rf"(?:(?P<file>\S.{{0,500}}?\.\w{{1,8}}) )?(?P<letters>[.FEsxXRu,y-]*+) *+"
    rf"(?P<end>{_PERCENT}|[\d.]++[mu]?s)?"
)
_VERDICT = re.compile(
    rf"(?P<id>[^\s:][^:]{{0,500}}+::.{{1,2000}}?)(?: <- \S++)? (?P<word>{_WORDS})(?:$|[ \[(].*+)"
)
_WORKER_VERDICT = re.compile(
    rf"\[gw\d++\] (?:{_PERCENT} )?(?P<word>{_WORDS})(?:[\[(].{{0,300}}?[\])])? (?P<id>\S++::.*+)"
)
_STARTED = re.compile(r"[^\s:.]{0,500}+\.[^\s:]{1,500}+::[^\s\[]++(?:\[.*?\](?= |$))?")
# With -s or live logs, what a test prints comes between its name and its verdict.
_LATE_VERDICT = re.compile(
    rf"(?P<word>PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|RERUN)(?: \(.*)? *+(?:{_PERCENT})?"
)
_LETTER_OF = {
    "PASSED": ".",
    "XPASS": "X",
    "SKIPPED": "s",
    "XFAIL": "x",
    "FAILED": "F",
    "ERROR": "E",
}


@dataclass
class Progress:
    letters: dict[str, list[str]] = field(default_factory=dict)
    verdicts: list[tuple[str, str]] = field(default_factory=list)
    # Passes after which the next test began, so that no teardown error can follow.
    settled: set[str] = field(default_factory=set)
    running: str | None = None
    reached_end: bool = False
    has_workers: bool = False
    # The last verdict that stood on a line of its own after each test's name.
    late_verdicts: dict[str, str] = field(default_factory=dict)


def read_progress(text: str) -> Progress:
    progress = Progress()
    file, just_passed = "", None
    unexplained: set[str] = set()
    awaited: str | None = None
    for line in text.split("\n"):
        line = line.rstrip()
        passed, just_passed = just_passed, None
        progress.reached_end = progress.reached_end or line.endswith("[100%]")
        if awaited and (late := _LATE_VERDICT.fullmatch(line)):
            progress.late_verdicts[awaited] = late["word"]
        elif "::" in line:
            verdict = _WORKER_VERDICT.fullmatch(line) or _VERDICT.fullmatch(line)
            if not verdict:
                # A failing subtest's verdict can be swallowed, leaving only the test's name.
                if started := _STARTED.match(line):
                    unexplained.add(started[0])
                    progress.running = awaited = started[0]
                continue
            test_id, word = verdict["id"].rstrip(), verdict["word"]
            progress.verdicts.append((test_id, word))
            progress.running = None
            # Without a percentage, the word may be the first thing that the test printed.
            awaited = None if line.endswith("%]") or word != "PASSED" else test_id
            if word in _LETTER_OF:
                progress.letters.setdefault(test_id.partition("::")[0], []).append(_LETTER_OF[word])
            if line.startswith("[gw"):
                progress.has_workers = True
            elif passed and passed != test_id:
                progress.settled.add(passed)
            if word == "PASSED" and test_id not in unexplained:
                just_passed = test_id
        elif line and (found := _LETTERS.fullmatch(line)) and found["letters"].strip("-"):
            file = found["file"] or file
            progress.letters.setdefault(file, []).append(re.sub("[Ru,y-]", "", found["letters"]))
        elif line.startswith(("bringing up nodes", "created: ")):
            progress.has_workers = True
    return progress
