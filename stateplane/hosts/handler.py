"""The slow half of a hook: it folds the spool into the log, and answers the host.

It runs in the work tree's root. After a fault it still prints what it can, and exits with 1.
"""

import json
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from stateplane.cli.invocation import Invocation
from stateplane.hosts import event as events
from stateplane.hosts.authority import refusal_of
from stateplane.hosts.briefing import Briefing
from stateplane.hosts.conversation import Conversation
from stateplane.hosts.event import Event
from stateplane.hosts.notes import note_of_denial, remembers_words
from stateplane.hosts.posting import Posting
from stateplane.hosts.stopping import failures_to_mention
from stateplane_core.base.errors import StatePlaneError, StoreError
from stateplane_core.base.spool import OWNER, READS, Spool
from stateplane_core.base.text import one_line
from stateplane_core.capture.host_text import own_words
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.engine import Engine
from stateplane_core.recording.repository_rules import take_up_rules
from stateplane_core.recording.spooled import owner_mark
from stateplane_core.state.conversations import standing_requests
from stateplane_core.state.records import State
from stateplane_core.store import sqlite_file
from stateplane_core.workspace.rules_file import RulesFileError

Answer = dict[str, Any]

_LOCK_WAIT_SECONDS = 1.5


class Handler:
    def __init__(self, event: Event, spool: Spool, engine: Engine) -> None:
        self.fault: StoreError | None = None
        self._event = event
        self._spool = spool
        self._engine = engine
        self._conversation = Conversation.load(spool, event, engine.journal)

    def answer(self) -> Answer | None:
        engine, event = self._engine, self._event
        self._spool.write(OWNER, owner_mark(engine.journal))
        for_user = None
        with self._writing():
            for_user = self._take_up_rules()
            engine.settle()
        posting = Posting(self._spool, engine.journal.store.label)
        if root := engine.recorder.root:
            rules = engine.journal.state().constraints
            posting.watch(root, [glob for rule in rules for glob in rule.protects])
        if not self.fault:
            with self._writing():
                engine.recorder.sync_disk()
        state = engine.journal.state(sub_agent=event.agent or None)
        answer = self._answer(state)
        self._conversation.save(self._spool, event)
        if not self.fault:
            is_told = self._conversation.told == state.event or not self._news(state)
            posting.post(state, event.conversation if is_told else None)
        if for_user and event.name == events.START:
            return {**(answer or {}), "systemMessage": f"stateplane: {one_line(for_user, 1000)}"}
        return answer

    def _take_up_rules(self) -> str | None:
        journal, workspace = self._engine.journal, self._engine.recorder.workspace
        try:
            return take_up_rules(journal, Path(self._spool.root), workspace)
        except RulesFileError as error:
            return f"{error} Its rules do not hold until that is put right."

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """A store that is locked can still be read, so the rules still hold."""
        try:
            yield
        except StoreError as error:
            self.fault = error

    def _answer(self, state: State) -> Answer | None:
        event, conversation = self._event, self._conversation
        if event.name == events.BEFORE:
            return _denial(self._refusal())
        if event.name == events.STOP:
            return self._objection(state)
        if event.name in (events.START, events.SUBAGENT):
            if conversation.began is None or event.text("source") not in ("compact", "resume"):
                conversation.began = state.event
            text: str | None = self._briefing(state).context(self._request(), conversation.began)
            conversation.since = conversation.since or state.event
        else:
            text = self._news(state)
        if event.name == events.PROMPT and own_words(event.text("prompt")):
            conversation.since = state.event
        conversation.told = state.event
        return _output(event.name, additionalContext=text) if text else None

    def _briefing(self, state: State) -> Briefing:
        return Briefing(self._engine.journal, state, self._engine.policy)

    def _request(self) -> str:
        """The user's newest, which a sub-agent serves too."""
        journal = self._engine.journal
        requests = standing_requests(journal.ledger())
        texts = [each.text for each in requests if each.conversation == self._event.session]
        return (texts and journal.blob(texts[-1])) or ""

    def _news(self, state: State) -> str | None:
        told = self._engine.journal.state(min(self._conversation.told, state.event))
        seen = f"{self._event.fields.get('tool_response')} {self._event.text('error')}"
        return self._briefing(state).news(told, seen)

    def _refusal(self) -> str | None:
        if not self._event.edited_paths():
            return None
        # Only an edit needs it, and it loads all of the window.
        from stateplane_core.engine.host import Host

        if reason := Host(self._engine).refusal(self._event.tool, self._event.arguments()):
            # A full disk must not let the edit through.
            with suppress(OSError):
                self._spool.add(note_of_denial(self._event, reason), READS)
        return reason

    def _objection(self, state: State) -> Answer | None:
        conversation = self._conversation
        journal, since = self._engine.journal, conversation.since
        failures = failures_to_mention(journal, state, self._request(), since)
        # A new request about a failure, or a new change to a protected file, is a new matter.
        matters = [
            *(f"{violation.path} {violation.event}" for violation in state.violations),
            *(f"{failure.test_id} {since}" for failure in failures),
        ]
        is_new = not set(matters) <= set(conversation.objections)
        if not is_new or self._event.fields.get("stop_hook_active"):
            return None
        conversation.objections = matters
        reason = self._briefing(state).before_stopping(state.violations, failures)
        return {"decision": "block", "reason": reason}


def _denial(reason: str | None) -> Answer | None:
    if not reason:
        return None
    return _output(events.BEFORE, permissionDecision="deny", permissionDecisionReason=reason)


def _output(event: str, **fields: str) -> Answer:
    return {"hookSpecificOutput": {"hookEventName": event, **fields}}


def handle(data: bytes) -> tuple[Answer | None, Exception | None]:
    event = Event(data)
    if event.name == events.BEFORE and (denial := _denial(refusal_of(event.command))):
        return denial, None
    spool = Spool(str(Path.cwd()))
    if event.name == events.START:
        # Should this fail, the next hook that works tells the rules again.
        Conversation.forget_what_was_told(spool, event)
    with ExitStack() as cleanup:
        call = Invocation(Namespace(db=None, session=None, workspace_id=None), cleanup)
        policy = StatePlaneContextPolicy(remember_words=remembers_words())
        engine = call.writable(watching=True, takes_rules=False, policy=policy)
        handler = Handler(event, spool, engine)
        return handler.answer(), handler.fault


def main() -> None:
    sqlite_file.LOCK_WAIT_SECONDS = _LOCK_WAIT_SECONDS
    answer = None
    with warnings.catch_warnings(record=True) as warned:
        try:
            answer, fault = handle(sys.stdin.buffer.read())
        except Exception as error:
            fault = error
    if answer:
        print(json.dumps(answer), end="")
    if fault:
        is_explained = isinstance(fault, StatePlaneError)
        sys.exit(one_line(str(fault) if is_explained else f"{type(fault).__name__}: {fault}", 2000))
    for warning in warned:
        if warning.category is RuntimeWarning:
            sys.exit(one_line(str(warning.message).removeprefix("stateplane: "), 2000))


if __name__ == "__main__":
    main()
