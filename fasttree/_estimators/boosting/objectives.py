"""Gradient boosting's losses: where scores start, and the units that the core works in."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .heavy_weights import WeightScale

Floats: TypeAlias = NDArray[np.float64]
Derivatives: TypeAlias = Callable[[NDArray[Any], Floats], tuple[Any, Any]]

POWERS = {"poisson": 1.0, "gamma": 2.0, "tweedie": None}  # of the losses whose scores are logs
VALUE_LOSSES = ("squared_error", "absolute_error", "huber", "quantile", *POWERS)

_MAX_POWER_FITTING_OUTLIERS = 1.6  # nearer to gamma, a row's pull fades as its prediction grows


@dataclass(frozen=True, slots=True)
class Loss:
    """A family of the core's, with targets divided by ``size`` so that they are about 1."""

    family: str
    bases: Floats  # the best constant score for each output
    parameter: float = 0.0
    size: float = 1.0
    step: float = 1.0  # a score's change for each unit of the core's steps
    longest_step: float = math.inf  # of a score in one round; Newton overshoots for rare targets
    factor: float = 1.0  # from the core's loss to the user's
    derivatives: Derivatives | None = None  # a user's, which take the place of the family's
    tied_share: float = 0.0  # pinball: the weight of the median target, or of the least or greatest
    tie_gradient: float = 0.0  # pinball: at a residual of zero
    keeps_total: bool = False  # whether a log link's scores are shifted to give the targets' total

    def for_core(self) -> dict[str, Any]:
        """As `Gradients` takes it."""
        names = "family", "parameter", "tie_gradient", "keeps_total"
        own = {name: getattr(self, name) for name in names}
        return own | {"unit": 1 / self.size, "origin": float(self.bases[0])}

    def masses(
        self,
        y: Floats,
        weights: Floats,
        held_out: NDArray[Any],
        validation_weights: NDArray[np.float32] | None = None,
    ) -> Floats:
        """For each of the core's three totals, over all models: the weight, and the least loss."""
        least = self._least_tweedie_losses(y) if self.family == "tweedie" else None
        sides = [weights * (held_out == side).sum(axis=0, dtype=np.int8) for side in range(2)]
        if validation_weights is not None:
            sides[1:] = validation_weights.sum(axis=0, dtype=float)
        masses = np.zeros((3, 2))
        masses[: len(sides)] = [(w.sum(), 0 if least is None else (w * least).sum()) for w in sides]
        return masses

    def means(self, totals: Floats, mass: Floats) -> Floats:
        """The user's mean losses, from the core's totals over some rows; none if there are none."""
        weight, least = mass
        means: Floats = (totals - least) / weight * self.factor if weight else np.empty(0)
        return means

    def _least_tweedie_losses(self, y: Floats) -> Floats:
        y, power = y / self.size, self.parameter
        logs: Floats = np.log(np.maximum(y, 1e-300))
        if power in (1, 2):
            return y * (1 - logs) if power == 1 else 1 + logs
        return y ** (2 - power) / (2 - power) / (power - 1)


def of_classes(labels: NDArray[Any], weights: Floats, n_classes: int) -> Loss:
    """Log loss: one score for two classes, and otherwise one for each."""
    weights = WeightScale.of(weights).for_start(weights)
    return of_class_totals(np.bincount(labels, weights, n_classes))


def of_class_totals(totals: NDArray[Any]) -> Loss:
    """The same, given each class's weight."""
    n_classes, totals = len(totals), np.pad(totals, (0, int(len(totals) == 1)))
    logs = np.log(np.maximum(totals / totals.sum(), 1e-12))
    if n_classes > 2:
        longest = max(2.5, math.log(n_classes))  # enough to take an even share to a half
        return Loss("softmax", logs - logs.max(), longest_step=longest)
    return Loss("logistic", np.diff(logs), longest_step=2.5)


def of_values(name: str, y: Floats, weights: Floats, quantile: float, power: float) -> Loss:
    """One of VALUE_LOSSES."""
    centre = float(y[0] + np.average(y - y[0], weights=weights))
    if name not in ("squared_error", *POWERS):
        level = quantile if name == "quantile" else 0.5
        centre = float(np.quantile(y, level, weights=weights, method="inverted_cdf"))
    size = float(np.average(np.abs(y - centre), weights=weights))
    loss = about(name, centre, size, quantile, power)
    if loss.family == "pinball":
        return _with_ties(loss, y, weights)
    return unless_outliers_dominate(loss, lambda: WeightScale.of(weights * y))


def unless_outliers_dominate(loss: Loss, amounts: Callable[[], WeightScale]) -> Loss:
    """Give up reproducing a total that is mostly a few outliers, if the loss will not fit those.

    The shift would multiply the predictions for all other rows. ``amounts`` describes the products
    of the weights and the targets.
    """
    if loss.keeps_total and loss.parameter > _MAX_POWER_FITTING_OUTLIERS:
        return replace(loss, keeps_total=amounts().typical >= 0.5)
    return loss


def _with_ties(loss: Loss, y: Floats, weights: Floats) -> Loss:
    """Rows that tie with the start may take any gradient between the two slopes of the loss.

    If most rows do, and the others lie mostly above, then trees have to raise scores. The slope
    on that side says what raising a tied row costs. Likewise if the others lie mostly below.
    """
    level, start, present = loss.parameter, loss.bases[0], y[weights > 0]
    common = present.min(), np.quantile(present, 0.5, method="lower"), present.max()
    tied_share = max(np.average(y == value, weights=weights) for value in common)
    below, above = (np.average(side, weights=weights) for side in (y < start, y > start))
    lean = (above - below) / (above + below) if 0 < above + below < 0.5 else 0
    tie_gradient = lean * (1 - level if lean > 0 else level)
    return replace(loss, tied_share=float(tied_share), tie_gradient=float(tie_gradient))


def about(name: str, centre: float, size: float, quantile: float, power: float) -> Loss:
    """One of VALUE_LOSSES, given the best constant and the targets' mean distance from it."""
    if name in POWERS:
        power = POWERS[name] or power
        factor = 2 * centre ** (2 - power)
        loss = Loss("tweedie", np.log([centre]), power, centre, longest_step=1.0, factor=factor)
        return replace(loss, keeps_total=True)
    size = size or 1.0
    family, parameter, factor = {
        "squared_error": ("squared", 0.0, size**2),
        "absolute_error": ("pinball", 0.5, 2 * size),
        "quantile": ("pinball", quantile, size),
        "huber": ("huber", quantile, size**2),
    }[name]
    return Loss(family, np.array([centre]), parameter, size, size, factor=factor)


def check_targets(name: str, y: Floats, weights: Floats | None, label: str) -> None:
    """Refuse what a loss of logarithms cannot fit."""
    if name not in POWERS:
        return
    refused = y <= 0 if name == "gamma" else y < 0
    if refused.any():
        kind = "positive" if name == "gamma" else "at least 0"
        raise ValueError(f"loss={name!r} needs {label} to be {kind}; see row {refused.argmax()}")
    if label == "y" and not (y if weights is None else y[weights > 0]).any():
        raise ValueError(f"loss={name!r} needs some positive y")
