"""Recording an agent's log, as if each of its model calls had gone through us."""

from collections.abc import Callable

from stateplane.importing.entries import MAIN, Compacted, Message, Rewound, WorksIn
from stateplane.importing.folders import FolderReader
from stateplane.importing.history import READ, History
from stateplane.importing.logs import Log
from stateplane_core.base.text import fingerprint, mend
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.engine import Engine
from stateplane_core.events.envelope import NOBODY, Origin
from stateplane_core.events.payloads import BranchForked
from stateplane_core.log.journal import Journal
from stateplane_core.recording.words import Words
from stateplane_core.transcript.usage import Counts
from stateplane_core.window.catchup import CatchUp
from stateplane_core.window.conversation import place_of
from stateplane_core.window.prompter import Prompter

# Sub-agents whose histories are held. One that goes on after this many others starts afresh.
_AGENTS_AT_ONCE = 24


def actor_of(log: Log) -> str:
    return f"{log.format}-{fingerprint(log.tally.id or log.tally.first_request)[:8]}"


def replay(
    log: Log, into: Journal, policy: StatePlaneContextPolicy, progress: Callable[[int, int], None]
) -> None:
    """It goes on where an earlier import stopped, and never looks at the agent's files."""
    reader = FolderReader(log.tally.folder)
    engine = Engine(into.store, into.session_id, into.workspace_id, policy, reader=reader)
    prompter = Prompter(engine.settled(), engine.recorder, policy)
    agents: dict[str, _Agent] = {}
    done, total = 0, log.tally.replies + log.tally.sub_agent_replies
    last = None
    for thread, entry in log.entries():
        if not isinstance(entry, (Message, Compacted, Rewound, WorksIn)):
            continue
        agent = agents.pop(thread, None) or _Agent(engine, prompter, log, thread)
        agents[thread] = agent
        if len(agents) > _AGENTS_AT_ONCE:
            agents.pop(next(name for name in agents if name != MAIN)).finish()
        if isinstance(entry, WorksIn):
            agent.folder = entry.folder
            continue
        if last and last is not agent:
            last.record_results()
        last = agent
        if isinstance(entry, Compacted):
            agent.compact(entry.summary)
        elif isinstance(entry, Rewound):
            agent.rewind(entry)
        else:
            reader.note(entry.item.calls, agent.folder)
            # A sub-agent's answer comes back as a result.
            for other in agents.values() if thread == MAIN and entry.item.results else ():
                if other is not agent and other.history.ends_in_answer():
                    other.finish()
            if agent.add(entry):
                done += 1
                progress(done, max(done, total))
    for thread in sorted(agents, key=lambda name: name == MAIN):
        agents[thread].finish()
    if MAIN in agents:
        agents[MAIN].record_last_rewind()


class _Agent:
    """The main agent, or one sub-agent."""

    def __init__(self, engine: Engine, prompter: Prompter, log: Log, thread: str) -> None:
        self.folder = ""
        self.history = History(is_transcript=log.is_transcript)
        self._engine, self._journal, self._prompter = engine, engine.journal, prompter
        name = mend(thread) or None
        actor = f"{actor_of(log)}/{name}" if name else actor_of(log)
        self._origin = NOBODY if log.is_transcript else Origin(actor=actor, sub_agent=name)
        self._prompt: int | None = None
        self._usage: Counts | None = None
        self._is_recorded = True
        self._is_rewound = self._is_past_known = False

    def add(self, message: Message) -> bool:
        """Whether it began a model call."""
        is_reply = message.item.role == "assistant"
        is_new = is_reply and not self.history.continues(message)
        if is_new:
            self._record_prompt()
        if message.ran:
            self.finish()
            call, result = message.ran
            self._engine.recorder.record_calls([call.answered(result)], self._origin)
        self.history.add(message)
        # A reply's later parts repeat its counts, with more of the output.
        self._usage = message.usage or self._usage
        self._is_recorded = False
        return is_new

    def compact(self, summary: str) -> None:
        self.finish()
        transcript = self._prompter.read(self.history.messages, READ, self._origin.actor)
        _, conversation = place_of(self._journal, transcript, is_request=False)
        words = Words("summary", summary, conversation, transcript.anchors[-1])
        self._engine.record_words(words, self._origin)
        self.history.start_again(summary)

    def rewind(self, to: Rewound) -> None:
        # A request that was taken back before any reply was never part of the conversation.
        self.history.drop_unanswered()
        self.finish()
        self.history.rewind(to)
        self._is_rewound = True

    def record_results(self) -> None:
        """Another agent's turn comes next, and the log must hold their calls in order."""
        if self.history.ends_in_result():
            self._record_rest()

    def finish(self) -> None:
        self._record_usage()
        self._record_rest()

    def record_last_rewind(self) -> None:
        """A log may end with one, and then no prompt follows to start its branch."""
        if not self._is_rewound:
            return
        journal = self._journal
        transcript = self._prompter.read(self.history.messages, READ, self._origin.actor)
        lineage, conversation = place_of(journal, transcript, is_request=False)
        newest = journal.event(journal.state().event)
        is_due = lineage.forks or self.history.is_at_start()
        if is_due and newest and not isinstance(newest.payload, BranchForked):
            catch_up = CatchUp(journal, self._engine.recorder, keeps_words=True)
            origin = self._origin._replace(branch=catch_up.branch_for(lineage))
            catch_up.fork(transcript, lineage, origin, conversation)

    def _record_rest(self) -> None:
        # After a rewind, only the next prompt starts the branch that the rest belongs on.
        if not self._is_recorded and not self._is_rewound:
            self._prompter.record_only(self.history.messages, READ, self._origin)
            self._is_recorded = True

    def _record_prompt(self) -> None:
        self._record_usage()
        if self.history.is_past_any_window():
            self._record_rest()
            self.history.start_again("")
        messages, origin = self.history.messages, self._origin
        transcript = self._prompter.read(messages, READ, origin.actor)
        key = f"prompt:{transcript.anchors[-1]}"
        self._prompt = None if self._is_past_known else self._journal.find([key]).get(key)
        if self._prompt is None:
            self._is_past_known = True
            if self._is_rewound and self.history.is_at_start() and not origin.sub_agent:
                self._fork_from_start(transcript.anchors[-1])
            self._prompt = self._prompter.prepare(messages, READ, origin, read=transcript).event
        self._is_rewound = False

    def _fork_from_start(self, anchor: str) -> None:
        """No earlier prompt shows this rewind, since none shares a message with the new one."""
        forked = BranchForked(parent=self._journal.state().branch, at_event=0)
        self._journal.write(lambda _: [forked], self._origin._replace(branch=f"fork-{anchor[:8]}"))

    def _record_usage(self) -> None:
        if self._prompt and self._usage and not self._prompter.log.usage(self._prompt):
            self._prompter.log.write_usage(self._prompt, self._usage)
        self._usage = None
