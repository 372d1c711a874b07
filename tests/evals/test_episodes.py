import pytest

from evals.coding_continuation.baselines import BASELINES, written_out
from evals.coding_continuation.replay import replayed
from evals.coding_continuation.suites import SUITES, Script, record_all
from evals.messages import tokens_in
from evals.state_value.measure import judged
from stateplane_core.events import payloads
from stateplane_core.state import reducer


def block_of(episode, budget=350):
    with replayed(episode) as replay:
        return replay.block(budget)


def test_publish_has_at_least_200_episodes_in_10_families():
    families, each = SUITES["publish"]
    assert len(families) >= 10
    assert len(families) * each >= 200


def test_a_new_recording_is_the_cached_one_and_another_seed_differs(episodes):
    again, other = record_all([Script("regression", 0, 0), Script("regression", 0, 1)])
    assert again.model_dump_json() == episodes["regression-00"].model_dump_json()
    assert other.answers != again.answers


def test_every_answer_can_be_read_from_the_transcript(episodes):
    for episode in episodes.values():
        assert judged(written_out(episode.messages), episode).score.missing == ()


@pytest.mark.parametrize("budget", [50, 300])
def test_every_prompt_is_held_to_the_same_budget(episodes, budget):
    episode = episodes["long_plan-00"]
    texts = [make(episode.messages, episode.request, budget) for make in BASELINES.values()]
    for text in (*texts, block_of(episode, budget)):
        assert 0 < tokens_in(text) <= budget


def test_the_score_does_not_depend_on_our_headings(episodes):
    episode = episodes["long_plan-01"]
    block = block_of(episode)
    bare = "\n".join(line[2:] for line in block.splitlines() if line.startswith("- "))
    assert judged(bare, episode).score == judged(block, episode).score
    assert judged(bare, episode).score.fidelity > 0.5


@pytest.mark.parametrize(
    ("ignored", "episode"),
    [
        (payloads.TestsRan, "regression-00"),
        (payloads.FileChanged, "long_plan-00"),
        (payloads.PlanSet, "long_plan-00"),
        (payloads.ConstraintRevoked, "revoked_rule-00"),
    ],
)
def test_a_reducer_that_ignores_a_kind_of_event_scores_lower(
    episodes, monkeypatch, ignored, episode
):
    episode = episodes[episode]
    sound = judged(block_of(episode), episode).score.fidelity
    for name in ("_apply_to_session", "_apply_to_branch", "apply_to_workspace"):

        def broken(*arguments, real=getattr(reducer, name)):  # noqa: B008
            if not isinstance(getattr(arguments[1], "payload", arguments[1]), ignored):
                real(*arguments)

        monkeypatch.setattr(reducer, name, broken)
    assert judged(block_of(episode), episode).score.fidelity < sound - 0.02


def test_a_reducer_that_never_closes_a_failure_scores_lower(episodes, monkeypatch):
    episode = episodes["long_plan-00"]
    sound = judged(block_of(episode, 600), episode).score
    finish_run = reducer.failures.finish_run

    def broken(space, *arguments):
        before = dict(space.open_failures)
        finish_run(space, *arguments)
        space.open_failures.update(before | space.open_failures)

    monkeypatch.setattr(reducer.failures, "finish_run", broken)
    scored = judged(block_of(episode, 600), episode).score
    assert scored.stale > sound.stale
    assert scored.fidelity < sound.fidelity
