"""Fitting the weights: a Poisson regression for each use of a passage."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, get_args

import numpy as np

from evals.passages.rows import Rows
from evals.passages.targets import TARGETS
from stateplane_core.context.passage_signs import SIGNS, TextKind, Use

KINDS: tuple[TextKind, ...] = get_args(TextKind)
Weights = dict[str, dict[str, float]]


class Recipe(NamedTuple):
    # Each target's share of the worth that is learned.
    mix: Mapping[str, float]
    # How firmly the weights are drawn toward zero.
    penalty: float
    only_labelled: bool = False


RECIPES: dict[Use, Recipe] = {
    "needed": Recipe({"unaskable": 1}, penalty=25, only_labelled=True),
    "reused": Recipe(
        {"edit_names": 0.15, "said_names": 0.06, "call_names": 0.05, "lines": 0.07, "code": 0.04},
        penalty=4,
    ),
}
# What all of a target's worths add up to for each row, so that a worth means the same on any data.
_MEAN_WORTH = 0.01
# A kind's own weights are drawn toward the shared ones, except for its bias.
_OWN_SCALE, _OWN_BIAS_SCALE = 0.5, 3


def selector_from(runs: Sequence[Rows], recipes: Mapping[Use, Recipe]) -> dict[str, Any]:
    """As a selector's file holds it."""
    passages = {use: _fit(runs, recipe) for use, recipe in recipes.items()}
    return {"version": 1, "weights": {}, "passages": passages}


def _fit(runs: Sequence[Rows], recipe: Recipe) -> Weights:
    from scipy import sparse  # type: ignore[import-untyped]
    from sklearn.linear_model import PoissonRegressor

    runs = [run for run in runs if run.is_labelled or not recipe.only_labelled]
    signs = np.vstack([run.signs for run in runs]).astype(float)
    kinds = np.array([kind for run in runs for kind in run.kinds])
    targets = np.vstack([run.targets for run in runs]).astype(float)
    scaled = targets * _MEAN_WORTH / np.maximum(targets.mean(axis=0), 1e-12)
    worths = scaled @ [recipe.mix.get(target, 0) for target in TARGETS]
    scale = np.array([_OWN_BIAS_SCALE if sign == "bias" else _OWN_SCALE for sign in SIGNS])
    own = (sparse.csr_array(signs * scale * (kinds == kind)[:, None]) for kind in KINDS)
    model = PoissonRegressor(alpha=recipe.penalty / len(signs), solver="newton-cholesky", tol=1e-6)
    model.fit(sparse.hstack([sparse.csr_array(signs), *own], format="csr"), worths)
    shared, *of_kinds = model.coef_.reshape(-1, len(SIGNS))
    shared[SIGNS.index("bias")] += model.intercept_
    return {
        kind: {
            sign: round(float(w), 2) + 0.0
            for sign, w in zip(SIGNS, shared + scale * own, strict=True)
        }
        for kind, own in zip(KINDS, of_kinds, strict=True)
    }
