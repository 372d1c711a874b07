"""Reading the signs that a passage will be needed again."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from math import fsum, log, log1p

from stateplane_core.context.passage_signs import BearingSigns, CallSigns, TextSigns, TimeSigns
from stateplane_core.transcript.transcript import Transcript
from stateplane_core.window.thinning.changes import Changes
from stateplane_core.window.thinning.deeds import Deed, file_name, paths_in
from stateplane_core.window.thinning.passages import Passage, names_in
from stateplane_core.window.thinning.past import Part, PastStep

_LATELY = 8
_OPENING_STEPS = 4
_LONG_LINE = 200
_COMMAND_CHARS = 400
_MOST_REQUESTS = 30
_REQUEST_CHARS = 20_000
_ERROR = re.compile(r"[Ee]rror\b|Exception\b|ERROR|FAIL|Traceback|panic|No such|not found|illegal")
_IMPORT = re.compile(r"\n[+\s]{0,9}(?:import|from|use|#include|package) ")
_HIT = re.compile(r"\n[\w./-]{3,200}[:-]\d+[:-]")
_DEMAND = re.compile(r" (?:must|should|never|always|require|MUST|Never|Always|[Dd]o not)")
_BRANCHES = ("if ", "for ", "return", "else", "match ", "case ")
_CHECK = re.compile(r"(?:tests?|lint|check|build|tsc|mypy|ruff|vet|clippy|compile)\b")
_VERSION_CONTROL = re.compile(r"\b(?:git|gh) ")
_DEPENDENCY = re.compile(r"node_modules|site-packages|/registry/|/pkg/mod/|/vendor/")
_TEST_FILE = re.compile(r"(?i)test|spec\.")
_DOCUMENT = (".md", ".rst", ".txt", ".mdx")


def text_signs(part: Part, at: int) -> TextSigns:
    passage = part.passages[at]
    text = f"\n{passage.text}"
    lines = text.count("\n")
    return TextSigns(
        bias=1,
        size=log((4 + part.tokens_of(passage)) / 150),
        passages=log(len(part.passages)),
        first=at == 0,
        last=at == len(part.passages) - 1,
        depth=log1p(at),
        defines=bool(passage.defined),
        names=log((1 + len(passage.names)) / 5),
        errors=bool(_ERROR.search(text)),
        demands=bool(_DEMAND.search(text)),
        branches=log1p(sum(map(text.count, _BRANCHES))),
        long_lines=len(text) > _LONG_LINE * lines,
        imports=len(_IMPORT.findall(text)) / lines,
        hits=len(_HIT.findall(text)) / lines,
        code=min(1, 20 * sum(map(text.count, "(){}=;")) / len(text)),
    )


def call_signs(deed: Deed | None) -> CallSigns:
    if deed is None:
        return CallSigns()
    reading, command = deed.reading, deed.command[:_COMMAND_CHARS]
    runs = reading.kind in ("shell", "other") and not deed.writes
    return CallSigns(
        failed=reading.failed or bool(reading.failed_edits),
        writes=deed.writes,
        creates=any(written.whole for written in reading.written),
        looks=reading.kind in ("view", "search"),
        checks=runs and bool(_CHECK.search(command)),
        version_control=bool(_VERSION_CONTROL.search(command)),
        fetches="://" in command,
        briefs=deed.role is not None,
        document=any(path.endswith(_DOCUMENT) for path in deed.files),
        test_file=any(_TEST_FILE.search(file_name(path)) for path in deed.files),
        dependency=bool(_DEPENDENCY.search(command)),
    )


class Attention:
    """What the agent has on its mind after these steps, judged by its words and calls."""

    def __init__(self, transcript: Transcript, steps: Sequence[PastStep], changes: Changes) -> None:
        self._now = steps[-1].index + 1
        self._changes = changes
        self._read_requests(transcript)
        self._file_used = {name: step.index for step in steps for name in step.files}
        self._file_uses = Counter(chain.from_iterable(step.files for step in steps))
        self._asks = Counter(deed.identity for step in steps for deed in step.deeds)
        self._edits = [step.index for step in steps if any(deed.writes for deed in step.deeds)]
        parts = [part for step in steps for part in step.parts]
        passages = [passage for part in parts for passage in part.passages]
        self._line_spread = Counter(chain.from_iterable(each.lines for each in passages))
        own = [(s.index, part) for s in steps for part in s.parts if part.is_fixed or part.place]
        self._used = {n: index for index, part in own for each in part.passages for n in each.names}
        spread = Counter(chain.from_iterable(each.names for each in passages))
        self._rarity = {name: spread[name] ** -0.5 for name in self._used}
        self._known = frozenset(self._used)
        self._lately = frozenset(n for n, at in self._used.items() if self._now - at <= _LATELY)
        self._said = _names_of(part for part in parts if part.kind in ("said", "noted"))
        self._sought = _names_of(p for _, p in own if p.deed and p.deed.reading.kind == "search")
        edits = (each for _, p in own if p.deed and p.deed.writes for each in p.passages)
        self._typed = frozenset[str]().union(*(each.lines for each in edits))

    def time_signs(self, step: PastStep, deed: Deed | None) -> TimeSigns:
        age = self._now - step.index
        requests = len(self._requests) - bisect_right(self._requests, step.step.start)
        edits = len(self._edits) - bisect_right(self._edits, step.index)
        signs = TimeSigns(
            age=log(age / 20),
            fresh=age <= _LATELY,
            opening=step.index < _OPENING_STEPS,
            requests_since=log1p(requests),
            this_request=not requests,
            edits_since=log1p(edits),
            no_edit_since=not edits,
        )
        if deed is None:
            return signs
        files = list(map(file_name, deed.files))
        used = max(map(self._file_used.__getitem__, files), default=step.index)
        return signs._replace(
            idle=log((self._now - used) / 20),
            file_uses=log(max(map(self._file_uses.__getitem__, files), default=1)),
            file_edited=any(map(self._changes.is_edited, files)),
            file_asked=not self._asked_files.isdisjoint(files),
            changed=bool(self._changes.since(deed, deed.files)),
            repeated=self._changes.repeat_of(deed) is not None,
            habit=log(self._asks[deed.identity]),
        )

    def bearing_signs(
        self, step: PastStep, part: Part, passage: Passage, removed: frozenset[str]
    ) -> BearingSigns:
        known, lines = passage.names & self._known, len(passage.lines) or 1
        is_result = not part.place and not part.is_fixed
        return BearingSigns(
            names_known=len(known) / (1 + len(passage.names)),
            names_since=self._weight([name for name in known if self._used[name] > step.index]),
            names_lately=self._weight(known & self._lately),
            names_said=self._weight(known & self._said),
            names_sought=self._weight(known & self._sought),
            names_asked=log1p(len(passage.names & self._asked_names)),
            defines_known=not known.isdisjoint(passage.defined),
            defines_said=not self._said.isdisjoint(passage.defined),
            replaced=len(passage.lines & removed) / lines,
            typed=len(passage.lines & self._typed) / lines if is_result else 0,
            seen_often=log(max(1, sum(map(self._line_spread.__getitem__, passage.lines)) / lines)),
        )

    def _read_requests(self, transcript: Transcript) -> None:
        items = transcript.items
        end = transcript.steps[self._now].start if self._now < len(transcript.steps) else len(items)
        last = bisect_right(transcript.pinned, end)
        pinned = transcript.pinned[max(0, last - _MOST_REQUESTS) : last]
        self._requests = [at for at in pinned if items[at].role == "user"]
        asked = "\n".join(items[at].text[:_REQUEST_CHARS] for at in self._requests[-2:])
        self._asked_names = names_in(asked)
        self._asked_files = frozenset(map(file_name, paths_in(asked)))

    def _weight(self, names: Iterable[str]) -> float:
        # fsum makes a set's order irrelevant.
        return log1p(fsum(map(self._rarity.__getitem__, names)))


def _names_of(parts: Iterable[Part]) -> frozenset[str]:
    return frozenset[str]().union(*(each.names for part in parts for each in part.passages))
