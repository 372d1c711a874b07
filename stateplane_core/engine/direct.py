"""What callers record directly: checked, redacted where a tool may have written it, then logged."""

import os
import posixpath
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from pydantic import StrictBool, StrictInt

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.models import Frozen, Name, Text, checking
from stateplane_core.base.text import fingerprint, listed, mend, one_line, shorten
from stateplane_core.capture.call import tool_call
from stateplane_core.engine import Engine
from stateplane_core.events import payloads as p
from stateplane_core.events.envelope import NOBODY, Origin
from stateplane_core.recording.disk_changes import failures_of_deleted_files
from stateplane_core.recording.runs.reported import ReportedRun, settle_reported_run
from stateplane_core.safety.screening import risks_in
from stateplane_core.safety.storable import as_text, map_strings, storable
from stateplane_core.state.dismissals import Dismissable, dismissables
from stateplane_core.state.ledger import BranchLedger, Ledger, WorkspaceLedger

F = TypeVar("F", bound=Frozen)

MAX_MESSAGE_CHARS = 4_000
# What can be ended: the field that names it, its noun in errors, and the ledger's group.
_ENDINGS: dict[type[p.Payload], tuple[str, str, str]] = {
    p.GoalCompleted: ("title", "active goal", "goals"),
    p.ConstraintRevoked: ("key", "rule", "constraints"),
    p.RiskReleased: ("id", "risk", "risks"),
}


class _ReportedCall(Frozen):
    name: Name
    call_id: Text | None
    exit_code: StrictInt | None
    failed: StrictBool


class DirectCall:
    """One recording call of a session. `call` names it in errors."""

    def __init__(
        self, engine: Engine, call: str, run_id: str | None = None, origin: Origin = NOBODY
    ) -> None:
        if run_id is not None and not isinstance(run_id, str):
            raise InvalidInputError(f"{call}: run_id must be a string (got {run_id!r})")
        self._engine = engine
        self._call = call
        self._origin = origin._replace(run_id=mend(run_id) if run_id else None)

    def add(self, kind: type[p.Payload], **fields: Any) -> int:
        return self._write([self._make(kind, fields)])

    def constraint(self, **fields: Any) -> int:
        rule = self._make(p.ConstraintSet, fields)
        if rule.allow_new and not rule.protects:
            raise InvalidInputError(f"{self._call}: allow_new needs the paths in protects")
        if not rule.protects:
            return self._write([rule])
        rule = rule.model_copy(update={"protects": tuple(map(self._relative, rule.protects))})
        self._engine.settled()
        # Edits from before the rule do not break it, and later ones need something to differ from.
        return self._engine.recorder.sync_disk(self._origin, [rule]) or 0

    def end(self, kind: type[p.Payload], name: str) -> int:
        """Record the end of something that must exist."""
        field, noun, group = _ENDINGS[kind]
        payload = self._make(kind, {field: name})
        self._require(noun, getattr(payload, field), attrgetter(group))
        return self._write([payload])

    def dismiss(self, name: str) -> int:
        journal = self._engine.settled()

        def build(ledger: Ledger) -> list[p.Payload]:
            items = self._named(name.strip(), list(dismissables(ledger, journal.workspace_id)))
            return [p.Dismissed(kind=each.kind, key=each.key, name=each.names[0]) for each in items]

        return journal.write(build, self._origin)

    def decision(self, **fields: Any) -> int:
        decision = self._make(p.DecisionMade, fields)
        if decision.supersedes:
            own = self._engine.journal.workspace_id
            self._require(
                "decision",
                decision.supersedes,
                lambda ledger: ledger.branches.get(ledger.branch_of(own), BranchLedger()).decisions,
            )
        return self._write([decision])

    def test_run(self, **fields: Any) -> int:
        run = self._make(ReportedRun, fields)
        failures = tuple(
            failure.model_copy(update={"message": shorten(failure.message, MAX_MESSAGE_CHARS)})
            for failure in run.failures
        )
        run = run.model_copy(update={"failures": failures})
        risks = self._risks(failure.message for failure in failures)
        return self._write_from(lambda space: [*risks, settle_reported_run(space, run)])

    def file_patch(self, path: object, **fields: Any) -> int:
        named = os.fspath(path) if isinstance(path, os.PathLike) else path
        patch = self._make(p.FileChanged, {"path": named, **fields})
        patch = patch.model_copy(update={"path": posixpath.normpath(self._relative(patch.path))})
        return self._write_from(lambda space: [*failures_of_deleted_files(space, [patch]), patch])

    def risk(self, **fields: Any) -> int:
        id = "r-" + fingerprint(str(fields["title"]), str(fields["description"]))[:8]
        return self.add(p.RiskRaised, id=id, **fields)

    def observation(self, text: object) -> int:
        whole = self._make(p.Observed, {"text": text}).text
        note = p.Observed(text=shorten(whole, MAX_MESSAGE_CHARS), evidence=fingerprint(whole))
        return self._write([*self._risks([whole]), note], {fingerprint(whole): whole})

    def tool_call(self, arguments: object, output: object, **fields: Any) -> int:
        with checking(self._call):
            call = _ReportedCall(**fields)
        made = tool_call(arguments=arguments, output=as_text(output), **call.__dict__)
        self._engine.settled()
        return self._engine.recorder.record_calls([made], self._origin)[0]

    def _named(self, name: str, items: Sequence[Dismissable]) -> list[Dismissable]:
        """All that have this name, or else the one test whose id ends with it."""
        names = {name, posixpath.normpath(self._relative(name or "."))}
        found = [
            item
            for item in items
            if not names.isdisjoint(
                (*item.names, *(f"{item.kind}:{own}" for own in (item.key, *item.names)))
            )
        ]
        tests = (item for item in items if item.kind == "failure")
        ending = [test for test in tests if test.key.endswith((f"::{name}", f" > {name}"))]
        if found or len(ending) == 1:
            return found or ending
        near = [item for item in items if name.lower() in " ".join(item.names).lower()]
        has = listed([f"{item.kind}:{item.names[0]}" for item in near or items], 10) or "none"
        problem = "more than one test is" if ending else "nothing in the state is"
        raise InvalidInputError(
            f'{self._call}: {problem} called "{one_line(name)}" (there is: {has})'
        )

    def _make(self, kind: type[F], fields: Mapping[str, Any]) -> F:
        with checking(self._call):
            made = kind(**fields)
            # The user's own words are kept as they are.
            if getattr(kind, "authority", None) == "user":
                return kind(**map_strings(made.model_dump(), mend))
            return kind(**map_strings(made.model_dump(), storable))

    def _risks(self, texts: Iterable[str]) -> list[p.RiskRaised]:
        return risks_in(texts) if self._engine.policy.screen else []

    def _relative(self, path: str) -> str:
        root = self._engine.recorder.root
        if root and os.path.isabs(path) and (real := Path(path).resolve()).is_relative_to(root):
            return real.relative_to(root).as_posix()
        return path

    def _require(self, noun: str, name: str, known: Callable[[Ledger], Iterable[str]]) -> None:
        journal = self._engine.journal
        with journal.lock:
            names = list(known(journal.ledger()))
        if name not in names:
            has = listed([f'"{known_name}"' for known_name in names], 10) or "none"
            raise InvalidInputError(f'{self._call}: no {noun} "{one_line(name)}" (there is: {has})')

    def _write(self, payloads: Sequence[p.Payload], texts: Mapping[str, str] | None = None) -> int:
        return self._engine.settled().write(lambda _: payloads, self._origin, texts)

    def _write_from(self, build: Callable[[WorkspaceLedger], Sequence[p.Payload]]) -> int:
        log = self._engine.settled()
        return log.write(lambda ledger: build(ledger.workspace(log.workspace_id)), self._origin)
