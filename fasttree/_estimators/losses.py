"""Gradient boosting's losses: where scores start, and the units that the core works in."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Derivatives: TypeAlias = Callable[[NDArray[Any], Floats], tuple[Any, Any]]

POWERS = {"poisson": 1.0, "gamma": 2.0, "tweedie": None}  # of the losses whose scores are logs
VALUE_LOSSES = ("squared_error", "absolute_error", "huber", "quantile", *POWERS)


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

    def for_core(self) -> dict[str, Any]:
        """As `Slopes` takes it."""
        unit, origin = 1 / self.size, float(self.bases[0])
        return {"family": self.family, "parameter": self.parameter, "unit": unit, "origin": origin}

    def masses(self, y: Floats, weights: Floats, held_out: NDArray[Any]) -> Floats:
        """For all models' fitted and held-out rows: their weight, and their least total loss."""
        least = self._least_tweedie_losses(y) if self.family == "tweedie" else None
        sides = (weights * (held_out == side).sum(axis=0, dtype=np.int8) for side in range(2))
        return np.array([(w.sum(), 0 if least is None else (w * least).sum()) for w in sides])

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
    totals = np.bincount(labels, weights, max(n_classes, 2))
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
    return about(name, centre, size, quantile, power)


def about(name: str, centre: float, size: float, quantile: float, power: float) -> Loss:
    """One of VALUE_LOSSES, given the best constant and the targets' mean distance from it."""
    if name in POWERS:
        power = POWERS[name] or power
        factor = 2 * centre ** (2 - power)
        return Loss("tweedie", np.log([centre]), power, centre, longest_step=1.0, factor=factor)
    size = size or 1.0
    family, parameter, factor = {
        "squared_error": ("squared", 0.0, size**2),
        "absolute_error": ("pinball", 0.5, 2 * size),
        "quantile": ("pinball", quantile, size),
        "huber": ("huber", quantile, size),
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
