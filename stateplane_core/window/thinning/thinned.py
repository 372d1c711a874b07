"""How a thinned step reads."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import groupby
from typing import Any, NamedTuple

from stateplane_core.base.text import listed, one_line
from stateplane_core.safety.storable import as_text
from stateplane_core.window.thinning.changes import SOME_FILES, Changes, files_shown
from stateplane_core.window.thinning.deeds import Deed, Place, file_name
from stateplane_core.window.thinning.essentials import AS_ROOM_ALLOWS
from stateplane_core.window.thinning.inputs import Sources
from stateplane_core.window.thinning.outcome import KeptStep, WhyKept
from stateplane_core.window.thinning.passages import Passage, lines_in
from stateplane_core.window.thinning.past import MARKER_TOKENS, Part, PastStep
from stateplane_core.window.thinning.roles import Role

# A model copies the look of its own calls, so this says whose gaps they are.
ARGUMENT_NOTICE = "[stateplane shortened this old argument; you sent it in full]"
_GAP = "[…]"
_REPLACED = "[… since replaced]\n"
_OUTCOME_CHARS = 100
_MOST_CHANGED = 8


class Thinned(NamedTuple):
    kept: KeptStep
    tokens: int


class _Shown(NamedTuple):
    text: str
    changed: Sequence[str]
    # It tells what the output cannot, so it goes even where it saves nothing.
    warns: bool


class Writer:
    def __init__(
        self,
        sources: Sources,
        changes: Changes,
        chosen: Collection[Passage],
        entire: Mapping[Deed, Role],
    ) -> None:
        self._sources = sources
        self._changes = changes
        self._chosen = chosen
        self._entire = entire

    def thin(self, step: PastStep, reason: WhyKept, changed_before: Sequence[str]) -> Thinned:
        if step.is_rigid:
            return Thinned(
                KeptStep(step=step.index, form="whole", reason=reason), step.frame_tokens
            )
        count, tokens = self._sources.count, step.own_tokens
        arguments = [self._arguments(step, step.deed_of(call)) for call in step.calls]
        for call, text in zip(step.calls, arguments, strict=True):
            tokens += count(text) - count(as_text(call.arguments)) if text else 0
        shortened = dict(zip(map(step.deed_of, step.calls), arguments, strict=True))
        results: list[str | None] = []
        changed = list(changed_before)
        for deed, part in zip(step.deeds, step.results, strict=True):
            shown = self._result(
                deed, part, changed_before, step.sent_tokens[deed], shortened.get(deed)
            )
            changed += shown.changed
            size, as_sent = count(shown.text), step.sent_tokens[deed]
            is_better = shown.warns or (deed not in self._entire and size < as_sent)
            is_better &= not deed.exchange.result.is_fixed
            results.append(shown.text if is_better else None)
            tokens += size if is_better else as_sent
        is_whole = not (any(arguments) or any(results) or step.step.attachment_tokens)
        kept = KeptStep(
            step=step.index,
            form="whole" if is_whole else "thinned",
            reason=reason,
            results=() if is_whole else tuple(results),
            arguments=tuple(arguments) if any(arguments) else (),
            changed=tuple(dict.fromkeys(changed))[:_MOST_CHANGED],
        )
        return Thinned(kept, tokens)

    def _arguments(self, step: PastStep, deed: Deed | None) -> str | None:
        if deed is None or self._entire.get(deed, "report") not in AS_ROOM_ALLOWS:
            return None
        texts = {}
        for part in step.parts:
            if part.place and part.deed is deed and not self._is_all_chosen(part):
                text = "\n".join([ARGUMENT_NOTICE, *self._excerpts(part, frozenset())])
                if len(text) < len(part.text):
                    texts[part.place] = text
        return _with_texts(deed.arguments, texts) if texts else None

    def _result(
        self,
        deed: Deed,
        part: Part,
        changed_before: Sequence[str],
        as_sent: int,
        shortened: str | None,
    ) -> _Shown:
        """`shortened` is its call's arguments, if they are not sent as they were."""
        reading = deed.reading
        # An output that was clipped when it was first sent must not come back longer.
        is_entire = (
            deed in self._entire and part.tokens <= as_sent
        ) or part.tokens <= MARKER_TOKENS
        if deed in self._entire and not is_entire:
            return _Shown("", (), warns=False)
        removed = self._changes.removed_since(deed)
        body = part.text if is_entire else "\n".join(self._excerpts(part, removed))
        notes = [f"exit {reading.exit_code}"] if reading.exit_code else ["failed"] * reading.failed
        if not body and not is_entire:
            # The outcome of a command that printed a file is one line of that file.
            if reading.outcome and (notes or (reading.kind == "shell" and not reading.viewed)):
                notes.append(self._outcome(deed))
            notes.append("output left out")
        elif not body.strip():
            notes.append("no output")
        elif not is_entire and not self._is_all_chosen(part):
            notes.append("excerpts")
        # A patch names its files in the very text that was shortened.
        edited = deed.files if shortened and deed.writes and not reading.failed else ()
        if unnamed := [name for name in map(file_name, edited) if name not in (shortened or "")]:
            notes.append(f"edit of {listed(unnamed, 2)}")
        is_receipt = reading.kind in ("other", "plan") and part.tokens <= 2 * MARKER_TOKENS
        paths = files_shown(deed, body) if deed.writes or (body and not is_receipt) else []
        changed = self._changes.since(deed, paths)
        changed += [path for path in paths if path in changed_before and path not in changed]
        warnings = self._warnings(deed, changed, body)
        recall = [f"recall {deed.recall_id}"] if deed.recall_id else []
        marker = f"[stateplane: {'; '.join([*notes, *warnings, *recall]) or 'in full'}]"
        return _Shown(f"{marker}\n{body}" if body else marker, changed, bool(warnings or unnamed))

    def _outcome(self, deed: Deed) -> str:
        """Quoted, or a tool's words would read as ours."""
        outcome = self._sources.screened(deed.exchange, deed.reading.outcome)
        return json.dumps(one_line(outcome, _OUTCOME_CHARS), ensure_ascii=False)

    def _warnings(self, deed: Deed, changed: Sequence[str], body: str) -> list[str]:
        warnings = []
        if changed:
            names = [file_name(path) for path in changed if path != SOME_FILES]
            names = list(dict.fromkeys(names))
            warnings.append(f"{listed(names, 2) or 'files'} changed {'again ' * deed.writes}since")
        if deed.reading.is_recall and body:
            warnings.append("an earlier output, which may be outdated")
        repeat = self._changes.repeat_of(deed)
        # A command's outcome is shown even where its output is left out.
        shows_some = not deed.writes and (body or deed.reading.kind == "shell")
        # A second look at instructions may only say that they are unchanged.
        shows_some = shows_some and self._entire.get(deed) != "instructions"
        if shows_some and repeat and repeat.reading.output != deed.reading.output:
            warnings.append(f"a newer result is {repeat.recall_id or 'known'}")
        return warnings

    def _is_all_chosen(self, part: Part) -> bool:
        return all(passage in self._chosen for passage in part.passages)

    def _excerpts(self, part: Part, removed: frozenset[str]) -> Iterator[str]:
        """Runs of chosen passages, with a mark for each gap."""
        run, end = "", 0
        for at, passage in enumerate(part.passages):
            if passage not in self._chosen:
                continue
            if at > end or (passage.number is not None and not passage.follows_on):
                if run:
                    yield run.rstrip("\n")
                run = ""
                yield _GAP if passage.number is None else f"[from line {passage.number}]"
            run += _without(passage, removed)
            end = at + 1
        if run:
            yield run.rstrip("\n")
            if end < len(part.passages):
                yield _GAP


def _without(passage: Passage, removed: frozenset[str]) -> str:
    if passage.lines.isdisjoint(removed):
        return passage.text
    runs = groupby(
        passage.text.splitlines(keepends=True), lambda line: removed.isdisjoint(lines_in(line))
    )
    return "".join("".join(lines) if stands else _REPLACED for stands, lines in runs)


def _with_texts(arguments: Mapping[str, Any], texts: Mapping[Place, str]) -> str:
    copy = deepcopy(arguments)
    for place, text in texts.items():
        holder: Any = copy
        for key in place[:-1]:
            holder = holder[key]
        holder[place[-1]] = text
    return json.dumps(copy, ensure_ascii=False)
