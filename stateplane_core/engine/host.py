"""What adapters call. The host comes first: a fault of ours warns once, and the agent goes on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, NamedTuple

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.locks import holding_off_forks
from stateplane_core.base.text import mend, one_line
from stateplane_core.capture.call import ToolCall, tool_call
from stateplane_core.context.wording import Wording
from stateplane_core.engine import Engine
from stateplane_core.events.envelope import NOBODY, Origin
from stateplane_core.state.files import ABSENT
from stateplane_core.state.protection import rules_protecting
from stateplane_core.state.records import State
from stateplane_core.transcript.items import Call, Codec, M, Result
from stateplane_core.transcript.plain import PLAIN
from stateplane_core.transcript.transcript import Transcript
from stateplane_core.transcript.usage import counts_in
from stateplane_core.window.conversation import closing_words
from stateplane_core.window.fallback import without_any_thinking
from stateplane_core.window.prompter import Prompt, Prompter
from stateplane_core.workspace import environment


class SubAgent(NamedTuple):
    """An actor that another agent started. Its task is not the user's, and its plan is its own."""

    actor: str | None
    # The same in its model calls and its tool calls, and no other sub-agent's.
    name: str


Actor = str | SubAgent | None


@holding_off_forks
class Host:
    """Its methods may wait for the store or for git, so async callers use a thread.

    `actor` names one conversation, the same across turns and restarts. Each has its own window.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._prompter = Prompter(engine.journal, engine.recorder, engine.policy)

    @property
    def observes_only(self) -> bool:
        """If so, no request may change, and that includes its list of tools."""
        return self._engine.policy.observe_only

    def warn_once(self, topic: str, message: str) -> None:
        """Warn the user, once for each session and topic. It never raises."""
        self._engine.warner.once(topic, message)

    def prepare(
        self,
        messages: Sequence[M],
        codec: Codec[M],
        actor: Actor = None,
        *,
        model_limit: int | None = None,
    ) -> Prompt[M]:
        """Record the transcript's unseen calls, and give the messages to send.

        Give it the whole history before every model call, and never store what it returns.
        `model_limit` is the most input tokens that the model takes, if the framework knows.
        After a fault of ours it gives the last request, with the new messages added.
        """
        return self._prepare(messages, codec, origin_for(actor), model_limit, None)

    def prepare_plain(self, messages: Sequence[Any]) -> list[Any]:
        """As `prepare`, but a malformed message is the caller's fault and raises."""
        read = self._prompter.read(messages, PLAIN, None)
        return self._prepare(messages, PLAIN, NOBODY, None, read).messages

    def record_plain(self, messages: Sequence[Any]) -> int:
        """For the end of a hand-written loop. It raises."""
        self._engine.settled()
        return self._prompter.record_only(messages, PLAIN, NOBODY)

    def prepare_held(
        self,
        new: Sequence[M],
        codec: Codec[M],
        actor: Actor,
        conversation: str,
        waiting: Mapping[str, Call],
    ) -> Prompt[M]:
        """As `prepare`, where the provider holds the history and only new messages are sent.

        A `conversation` name that is new gets the whole context, and after that only updates.
        `waiting` holds the calls of the provider's last response, by id.
        """
        with self.guarded():
            items = [codec.read(message) for message in new]
            calls = {**waiting, **{call.id: call for item in items for call in item.calls}}
            for result in (result for item in items for result in item.results):
                call = calls.get(result.call_id) or Call(result.call_id, "unknown", None)
                self.record(call.answered(result), actor)
            self._engine.settled()
            return self._prompter.prepare_held(conversation, new, codec, origin_for(actor))
        return Prompt(list(new), None)

    def prepare_single(self, request: str, run_id: str | None) -> list[Any]:
        """The context and then the request, with no transcript."""
        asked = [PLAIN.block(request)]
        with self.guarded():
            self._engine.settled()
            prompt = self._prompter.prepare_held(None, asked, PLAIN, Origin(run_id))
            return prompt.messages[::-1]
        return asked

    def record_usage(self, prompt: int | None, usage: object) -> None:
        """Record the usage of the reply to a `Prompt.event`, as the client library gave it."""
        with self.guarded():
            if prompt and usage and (counts := counts_in(usage)).input_tokens:
                self._prompter.log.write_usage(prompt, counts)

    def record_reply(self, prompt: int | None, reply: Sequence[M], codec: Codec[M]) -> None:
        """Give it each reply to a `Prompt.event`. A closing answer is in no later request."""
        with self.guarded():
            if prompt and (text := closing_words([codec.read(message) for message in reply])):
                self._engine.record_words(*self._prompter.answer_to(prompt, text))

    def record_newest_usage(self, usage: object) -> int:
        """For the prompt that was prepared last. Only the caller's fault raises. Ours gives 0."""
        counts, log = counts_in(usage), self._prompter.log
        if log.newest is None:
            raise InvalidInputError("record_usage: no request has been prepared to count it for")
        with self.guarded():
            if log.newest:
                return log.write_usage(log.newest, counts)
        return 0

    def record(self, call: ToolCall, actor: Actor = None) -> None:
        """Record a call at once. A transcript that shows the same id and text adds nothing."""
        with self.guarded():
            self._engine.settled()
            self._engine.recorder.record_calls([call], origin_for(actor))
            return
        self._engine.keep_for_later(call, origin_for(actor))

    def record_answered(
        self, calls: Iterable[Call], results: Iterable[Result], actor: Actor = None
    ) -> set[str]:
        """Record each call that has a result here, and give their ids.

        Use it when a tool ends: no request may follow to show its result to `prepare`.
        """
        recorded = set()
        with self.guarded():
            newest = {result.call_id: result for result in results}
            for call in calls:
                if call.id in newest:
                    self.record(call.answered(newest[call.id]), actor)
                    recorded.add(call.id)
        return recorded

    def refusal(self, name: str, arguments: object) -> str | None:
        """What to tell a model whose edit tool is about to change a protected path."""
        with self.guarded():
            state = self._engine.journal.state()
            if self._engine.policy.observe_only or not any(r.protects for r in state.constraints):
                return None
            reading = self._engine.recorder.read(tool_call(name, arguments, ""))
            edits = reading.edits if reading.kind == "edit" else ()
            # The way back from a violation is an edit too.
            broken = {violation.path for violation in state.violations}
            journal, real_name = self._engine.journal, self._engine.recorder.real_name
            links = journal.ledger().workspace(journal.workspace_id).disk.watch.links
            for path in (path for edit in edits for path in (edit.path, edit.old_path) if path):
                names = () if broken & {path, real_name(path)} else (path, real_name(path))
                is_new = self._is_new(real_name(path), state)
                found = (
                    rules_protecting(n, state.constraints, links, is_new=is_new) for n in names
                )
                if rules := next(filter(None, found), None):
                    rule = Wording(state, self._engine.policy).rule(rules[0])
                    return (
                        f"Error: {one_line(path)} was not changed, because the user's rule "
                        f"protects it: {rule} Find a way that leaves it as it is."
                    )
        return None

    def wired(self) -> AbstractContextManager[None]:
        """Hold this while a tool runs, so that its `pytest` records here. It never blocks."""
        is_local = self._engine.recorder.root is not None
        # The plugin adds a line to pytest's output, and that would change the next request.
        is_wired = is_local and not self._engine.policy.observe_only
        return environment.wired(self._engine.shell_env() if is_wired else {})

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Turn any error inside into one warning."""
        try:
            yield
        except Exception as error:
            kind = "input" if isinstance(error, InvalidInputError) else "fault"
            cause = one_line(f"{type(error).__name__}: {error}", 500).rstrip(".")
            self._engine.warner.once(
                kind,
                f"{cause}. The agent goes on: while this lasts its requests only grow, "
                "and its tool calls are kept to be recorded later.",
            )

    def _is_new(self, path: str, state: State) -> bool:
        """Where we cannot see the disk, a path that the agent has not read gets the benefit."""
        if file := next((file for file in state.touched_files if file.path == path), None):
            return file.original_hash == ABSENT
        if workspace := self._engine.recorder.workspace:
            return not workspace.exists(path)
        return all(file.path != path for file in state.viewed_files)

    def _prepare(
        self,
        messages: Sequence[M],
        codec: Codec[M],
        origin: Origin,
        model_limit: int | None,
        read: Transcript | None,
    ) -> Prompt[M]:
        with self.guarded():
            self._engine.settled()
            return self._prompter.prepare(messages, codec, origin, model_limit, read)
        self._prompter.log.newest = 0
        self._keep_newest_calls(messages, codec, origin)
        if not self.observes_only:
            with suppress(Exception):
                sent = self._prompter.prepare_after_fault(
                    messages, codec, origin.actor, model_limit
                )
                return Prompt(sent, None)
            return Prompt(without_any_thinking(messages, codec), None)
        return Prompt(list(messages), None)

    def _keep_newest_calls(self, messages: Sequence[M], codec: Codec[M], origin: Origin) -> None:
        with suppress(Exception):
            for step in self._prompter.read(messages, codec, origin.actor).steps[-1:]:
                for exchange in step.exchanges:
                    if exchange.event is None:
                        self._engine.keep_for_later(exchange.tool_call(), origin)


def origin_for(actor: Actor) -> Origin:
    if isinstance(actor, SubAgent):
        return origin_for(actor.actor)._replace(sub_agent=mend(actor.name))
    return Origin(actor=actor and mend(actor))
