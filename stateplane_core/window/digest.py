"""What stands in for the steps that a cut drops: a list of actions, then excerpts."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from stateplane_core.base.text import one_line
from stateplane_core.context.policy import StatePlaneContextPolicy, shows
from stateplane_core.context.tokens import counter
from stateplane_core.events.payloads import DecisionMade
from stateplane_core.log.journal import Journal
from stateplane_core.safety.screening import mask
from stateplane_core.state.records import recall_id
from stateplane_core.transcript.steps import Step, Transcript
from stateplane_core.window.assembly import pinned_before
from stateplane_core.window.attention import Attention, PastStep
from stateplane_core.window.catchup import CatchUp
from stateplane_core.window.digest_text import action_lines, excerpt_lines, opening
from stateplane_core.window.excerpts import Offer, Pool, choose
from stateplane_core.window.passages import names_in
from stateplane_core.window.past_calls import PastCall, past_call
from stateplane_core.window.staleness import LaterCalls

# The most that a digest takes of `history_tokens`, and that its actions take of that.
_DIGEST_SHARE = 0.7
_ACTIONS_SHARE = 0.15
_FEWEST_TOKENS = 200
_MOST_STEPS = 300


class Digester:
    def __init__(
        self, journal: Journal, catch_up: CatchUp, policy: StatePlaneContextPolicy
    ) -> None:
        self._journal = journal
        self._catch_up = catch_up
        self._policy = policy
        self._count = counter(policy.tokenizer)
        self._read: WeakKeyDictionary[Step, PastStep] = WeakKeyDictionary()

    def render(self, transcript: Transcript, keep: int, context: str) -> str:
        """For the steps before number `keep`. It spends nothing on what the prompt shows anyway."""
        budget = int((self._policy.history_tokens or 0) * _DIGEST_SHARE)
        steps = self._past_steps(transcript, keep)
        lines = opening(keep)
        if shows(self._policy, "episodes"):
            calls = [call for step in steps if step.dropped for call in step.calls]
            dropped = [c for c in _not_listed_as_read(calls, context) if _still_holds(c, context)]
            allowance = max(_FEWEST_TOKENS, int(budget * _ACTIONS_SHARE))
            lines += action_lines(dropped, allowance, self._count)
        budget -= self._count("\n".join(lines))
        if shows(self._policy, "tool_evidence") and budget > 0:
            attention = Attention(steps, transcript.request())
            pool = Pool(self._offers(steps, attention), attention)
            visible = "\n".join([context, *lines, *_still_sent(transcript, keep, steps)])
            lines += excerpt_lines(pool.offers, choose(pool, visible, budget))
        return "\n".join(lines)

    def _past_steps(self, transcript: Transcript, keep: int) -> list[PastStep]:
        past = []
        for index in range(max(0, keep - _MOST_STEPS), len(transcript.steps)):
            step = transcript.steps[index]
            if step not in self._read or len(self._read[step].calls) != len(step.exchanges):
                self._read[step] = self._past_step(transcript, step)
            age = len(transcript.steps) - index
            past.append(self._read[step]._replace(age=age, dropped=index < keep))
        return past

    def _past_step(self, transcript: Transcript, step: Step) -> PastStep:
        items = (transcript.items[at] for at in step.positions)
        said = "\n".join(item.text for item in items if item.role == "assistant")
        screened = mask if self._policy.screen else str
        calls = [
            past_call(each, self._catch_up.reading(each), "" if n else said, screened, self._count)
            for n, each in enumerate(step.exchanges)
        ]
        return PastStep(said, names_in(said).union(*(call.names for call in calls)), calls)

    def _offers(self, steps: Sequence[PastStep], attention: Attention) -> list[Offer]:
        with self._journal.lock:
            space = self._journal.ledger().workspace(self._journal.workspace_id)
            patches = list(space.patches.items())
        later = LaterCalls(attention.edited, self._count)
        offers = []
        explained: set[str] = set()
        for step in reversed(steps):
            if not step.calls:
                continue
            # The log knows of changes that no call owns up to: a formatter's, or the user's.
            while patches and patches[-1][0] > max(call.event for call in step.calls):
                later.add_rewritten({patches.pop()[1]} - explained)
            explained = {written.path for call in step.calls for written in call.reading.written}
            for call in reversed(step.calls):
                for source in call.sources if step.dropped else ():
                    if passages := later.surviving(call, source):
                        offers.append(Offer(call, source, passages, step.age))
                later.add(call)
        return offers


def _still_holds(call: PastCall, context: str) -> bool:
    """The context has the plan and the decisions that stand. Older ones would mislead."""
    return all(
        isinstance(noted, DecisionMade) and f"- {one_line(noted.title, 600)}" in context
        for noted in call.reading.branch_payloads
    )


def _not_listed_as_read(calls: Sequence[PastCall], context: str) -> list[PastCall]:
    """The context names a file's last view. That may be a few lines, so its fullest stays too."""
    by_size = sorted(calls, key=lambda call: len(call.reading.output))
    fullest = {path: call for call in by_size for path in _viewed(call)}

    def is_listed(call: PastCall, path: str) -> bool:
        start = f"- {path} (recall "
        if fullest[path] is not call:
            return start in context
        return any(f"{start}{recall_id(call.event)}{end}" in context for end in ",)")

    return [
        call
        for call in calls
        if not _viewed(call) or not all(is_listed(call, path) for path in _viewed(call))
    ]


def _viewed(call: PastCall) -> tuple[str, ...]:
    return call.reading.viewed if call.reading.kind == "view" else ()


def _still_sent(transcript: Transcript, keep: int, steps: Sequence[PastStep]) -> list[str]:
    kept = [step for step in steps if not step.dropped]
    pinned = sorted({*transcript.pinned, *pinned_before(transcript, keep)})
    return [
        *(transcript.items[at].text for at in pinned),
        *(step.said for step in kept),
        *(call.command for step in kept for call in step.calls),
        *(exchange.result.text for step in transcript.steps[keep:] for exchange in step.exchanges),
    ]
