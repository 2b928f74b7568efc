"""The loss that a regressor was fitted to, as a score of its report."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..metrics._inputs import weighted_mean
from ..metrics._registry import METRICS
from ..metrics._regression import RegressionMetrics, find_central_quantile, weighted_quantiles
from .formatting import format_number
from .model_adapter import is_fasttree_estimator, metric_options
from .offset_baseline import OffsetBaseline

# By the value of `loss` or `criterion`. Every report has the squared error already.
_SCORE_OF_LOSS = {
    "absolute_error": "mae",
    "huber": "huber_loss",
    "quantile": "pinball_loss",
    "poisson": "poisson_deviance",
    "gamma": "gamma_deviance",
    "tweedie": "tweedie_deviance",
}


@dataclass(frozen=True)
class LossScores:
    """A loss of a model and of a constant, with the sentences that say how to read them."""

    name: str
    model: float
    baseline: float
    note: str


def score_model_loss(
    model: Any,
    values: RegressionMetrics,
    at_mean: RegressionMetrics,
    offsets: OffsetBaseline | None,
) -> LossScores | None:
    """None for the squared error, a custom objective, or another library's model."""
    loss = getattr(model, "criterion", getattr(model, "loss", None))
    if not (is_fasttree_estimator(model) and isinstance(loss, str) and loss in _SCORE_OF_LOSS):
        return None
    name, options = _SCORE_OF_LOSS[loss], metric_options(model)
    note, constant = f"The model's loss is {name}", at_mean
    if loss == "tweedie":
        note += f" with power={options['power']:g}"
    elif loss in ("absolute_error", "huber", "quantile"):
        level = options.get("alpha", 0.5)
        constant = values.at_best_quantiles(level, 0.0 if offsets is None else offsets.offsets)
        what = _describe_quantiles(level)
        note += f", for which the baseline predicts the {what}"
        if isinstance(level, tuple):
            central = _describe_quantiles(level[find_central_quantile(level)])
            note += f". The other scores are of the model's {central}"
    if loss == "huber":
        errors = np.abs(values.y_true - values.y_pred)
        delta = weighted_quantiles(errors, model.alpha, values.weights).item()
        note += f". Its delta is {format_number(delta)}, the {model.alpha:g} quantile of the errors"
        return LossScores(name, _huber(values, delta), _huber(constant, delta), f"{note}.")

    score = baseline = math.nan
    try:  # rows outside the domain of one score should not cost the user the others
        baseline = METRICS[name].compute(constant, **options)
        score = METRICS[name].compute(values, **options)
    except ValueError as error:
        note += f", which is undefined here: {error}"
    return LossScores(name, score, baseline, f"{note}.")


def _describe_quantiles(levels: float | tuple[float, ...]) -> str:
    if isinstance(levels, tuple):
        return f"{len(levels)} quantiles" if len(levels) > 1 else _describe_quantiles(levels[0])
    return "median" if levels == 0.5 else f"{levels:g} quantile"


def _huber(values: RegressionMetrics, delta: float) -> float:
    errors = np.abs(values.y_true - values.y_pred)
    within = np.minimum(errors, delta)
    return float(weighted_mean(within * (errors - within / 2), values.weights).mean())
