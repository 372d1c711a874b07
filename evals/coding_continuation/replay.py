"""Playing a recorded episode into a real session, through the public API alone."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from evals.coding_continuation import shell
from evals.coding_continuation.baselines import written_out
from evals.coding_continuation.episode import Episode, Turn
from evals.messages import CHARS_PER_TOKEN, arguments_of, tokens_in
from stateplane import StatePlaneContextPolicy, StatePlaneSession

# `history_tokens` as multiples of the budget.
_HISTORY_LADDER = (0, 0.5, 1, 1.5, 2, 3)
# StatePlane's count of tokens errs high, so a `token_budget` a little over ours may fit ours.
_BLOCK_LADDER = (1.4, 1.3, 1.2, 1.1, 1)


@dataclass(frozen=True)
class Replayed:
    episode: Episode
    session: StatePlaneSession
    _scratch: Path

    def block(self, budget: int) -> str:
        """The largest context block that fits the budget by the ruler that baselines get."""
        for multiple in _BLOCK_LADDER:
            policy = StatePlaneContextPolicy(token_budget=int(budget * multiple))
            text = self.session.context(self.episode.request, policy).text
            if tokens_in(text) <= budget:
                break
        return text[: budget * CHARS_PER_TOKEN]

    def window(self, budget: int) -> str | None:
        """A prompt of `prepare_messages` that fits the budget, if any does.

        No one option caps the whole prompt, so a user too would try values of `history_tokens`.
        """
        fitting, low, high = None, 0, len(_HISTORY_LADDER)
        while low < high:
            rung = (low + high) // 2 if fitting else 0
            text = self._prompt(budget // 2, int(budget * _HISTORY_LADDER[rung]))
            if tokens_in(text) <= budget:
                fitting, low = text, rung + 1
            else:
                high = rung
        return fitting

    def _prompt(self, token_budget: int, history_tokens: int) -> str:
        policy = StatePlaneContextPolicy(token_budget=token_budget, history_tokens=history_tokens)
        request = {"role": "user", "content": self.episode.request}
        # A prompt is written to the log, and must not shape the next attempt.
        copy = Path(tempfile.mkdtemp(dir=self._scratch), "state.db")
        shutil.copyfile(self._scratch / "stopped.db", copy)
        with _open(copy, self._scratch / "repo", policy) as session:
            prompt = session.prepare_messages([*self.episode.messages, request])
        return written_out([message for message in prompt if message is not request])


@contextmanager
def replayed(episode: Episode) -> Iterator[Replayed]:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        root, store = scratch / "repo", scratch / "state.db"
        shell.start_repository(root, episode.files)
        session = _open(store, root)
        try:
            for turn in episode.turns:
                if turn.restarts:
                    session.close()
                    session = _open(store, root)
                _play(turn, session, root)
        finally:
            session.close()
        shutil.copyfile(store, scratch / "stopped.db")
        with _open(store, root) as session:
            yield Replayed(episode, session, scratch)


def _open(
    store: Path, root: Path, policy: StatePlaneContextPolicy | None = None
) -> StatePlaneSession:
    return StatePlaneSession.local(store, workspace=root, workspace_id="lab", policy=policy)


def _play(turn: Turn, session: StatePlaneSession, root: Path) -> None:
    shell.put_files(root, turn.changes)
    if turn.messages and turn.messages[-1]["role"] == "tool":
        asked, result = turn.messages
        (call,) = asked["tool_calls"]
        name = call["function"]["name"]
        session.record_tool_call(name, arguments_of(call), result["content"], call["id"])
    for method, arguments in turn.api_calls:
        getattr(session, method)(**arguments)
