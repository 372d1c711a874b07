"""Linear models over the receipt's features, saved in the form that a policy loads."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from evals.errors import EvalError
from evals.selector.rows import Candidate, Exported
from evals.state_value.exports import ADDED_IN_V2, FEATURES_V1

# A selector's JSON.
Weights = dict[str, Any]

FEATURES_V2 = (*FEATURES_V1, *ADDED_IN_V2)
_FOLDS = 6


def _per_100_tokens(effect: float, candidate: Candidate) -> float:
    return 100 * effect / candidate.row.token_cost


TARGETS: dict[str, Callable[[Candidate], float]] = {
    "selected_in_best": lambda c: c.row.selected_in_best,
    "left_out": lambda c: c.targets.left_out,
    "left_out_per_token": lambda c: _per_100_tokens(c.targets.left_out, c),
    "at_budget_per_token": lambda c: _per_100_tokens(c.targets.at_budget, c),
    "alone_per_token": lambda c: _per_100_tokens(c.targets.alone, c),
}


class Recipe(NamedTuple):
    features: tuple[str, ...]
    target: str
    # Whether each group has a weight of its own for each feature, and not only a bias.
    slopes_by_group: bool


# Fixed before any ablation was run, so that the held-out figures are not the best of many.
VERSIONS = {
    "v0": Recipe(FEATURES_V1, "selected_in_best", slopes_by_group=False),
    "v1": Recipe(FEATURES_V2, "left_out_per_token", slopes_by_group=True),
}


def ablations() -> dict[str, Recipe]:
    v1 = VERSIONS["v1"]
    fewer = {
        f"v1 without {name}": tuple(feature for feature in FEATURES_V2 if feature != name)
        for name in FEATURES_V2
    }
    fewer |= {"v1 on schema v1": FEATURES_V1, "v1 on the group alone": ()}
    return {
        **{name: v1._replace(features=features) for name, features in fewer.items()},
        "v1 without slopes by group": v1._replace(slopes_by_group=False),
        **{f"v1 on target {t}": v1._replace(target=t) for t in TARGETS if t != v1.target},
    }


def train(episodes: Sequence[Exported], recipe: Recipe) -> Weights:
    # This takes seconds to import, and worker processes have no use for it.
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.linear_model import LogisticRegression, Ridge

    # Hard constraints go in whatever their score.
    candidates = [c for episode in episodes for c in episode.candidates if not c.required]
    targets = [float(TARGETS[recipe.target](candidate)) for candidate in candidates]
    if len(set(targets)) < 2:
        raise EvalError(f"{recipe.target} never varies in these exports. Export a larger suite.")
    vectorizer = DictVectorizer(sparse=False)
    inputs = vectorizer.fit_transform(_inputs(candidate, recipe) for candidate in candidates)
    is_a_choice = recipe.target == "selected_in_best"
    model = LogisticRegression(solver="newton-cholesky") if is_a_choice else Ridge()
    model.fit(inputs, targets)
    weights: dict[str, dict[str, float]] = {}
    # The intercept is the same for every line, so it cannot change their order.
    for name, weight in zip(vectorizer.feature_names_, model.coef_.ravel(), strict=True):
        scope, feature = name.split()
        weights.setdefault(scope, {})[feature] = round(float(weight), 4) + 0.0
    return {"version": 1, "weights": weights}


def held_out(episodes: Sequence[Exported], recipe: Recipe) -> dict[str, Weights]:
    """For each family, weights that were trained without any of its episodes."""
    families = sorted({episode.family for episode in episodes})
    by_family: dict[str, Weights] = {}
    for fold in filter(None, (families[start::_FOLDS] for start in range(_FOLDS))):
        weights = train([episode for episode in episodes if episode.family not in fold], recipe)
        by_family |= dict.fromkeys(fold, weights)
    return by_family


def predict(selector: Weights, candidate: Candidate) -> float:
    values = {"bias": 1.0, **candidate.features}
    scopes = (selector["weights"].get(scope, {}) for scope in ("all", candidate.row.group))
    return float(sum(weight * values[name] for own in scopes for name, weight in own.items()))


def _inputs(candidate: Candidate, recipe: Recipe) -> dict[str, float]:
    group = candidate.row.group
    scopes = ("all", group) if recipe.slopes_by_group else ("all",)
    slopes = {f"{s} {name}": candidate.features[name] for s in scopes for name in recipe.features}
    return {f"{group} bias": 1.0, **slopes}
