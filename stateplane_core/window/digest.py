"""What stands in for the steps that a cut drops."""

from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.context.wording import DIGEST_HEADER, NOT_A_REQUEST
from stateplane_core.journal import Journal
from stateplane_core.window.catchup import CatchUp
from stateplane_core.window.transcript import Transcript


class Digester:
    def __init__(
        self, journal: Journal, catch_up: CatchUp, policy: StatePlaneContextPolicy
    ) -> None:
        self._catch_up = catch_up

    def render(
        self, transcript: Transcript, keep: int, context: str, released: frozenset[str]
    ) -> str | None:
        exchanges = [e for step in transcript.steps[:keep] for e in step.exchanges][-50:]
        lines = [f"- [out-{e.event}] {self._catch_up.reading(e).summary}" for e in exchanges]
        return "\n".join([DIGEST_HEADER, NOT_A_REQUEST, *lines])
