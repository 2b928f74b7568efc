"""The statistics of the training targets that an objective starts from."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .heavy_weights import Floats, WeightScale

# From targets, and offsets by output and row, to values whose last axis is by row.
RowFunction: TypeAlias = Callable[[NDArray[Any], Floats], Floats]


class TargetSummary:
    """The training targets, weights and offsets. A distributed fit has only the methods."""

    def __init__(self, y: NDArray[Any], weights: Floats, offsets: Floats | None = None) -> None:
        self.y, self.weights, self.offsets = y, weights, offsets  # offsets by output and row
        self.has_offsets = offsets is not None

    def minus_offsets(self) -> "TargetSummary":
        """The summary of what is left for the trees to fit under the identity link."""
        assert self.offsets is not None
        return TargetSummary(subtract_offsets(self.y, self.offsets), self.weights)

    def average(self, function: RowFunction, reduce_heavy: bool = False) -> Floats:
        """A weighted mean over the rows, which have offsets. See `class_totals` for the heavy."""
        assert self.offsets is not None
        weights, rows = self.weights, self.weights > 0
        if reduce_heavy:
            weights = WeightScale.from_weights(weights).for_init_score(weights)
        values = function(self.y[rows], self.offsets[:, rows])
        return np.asarray(np.average(values, axis=-1, weights=weights[rows]))

    def mean(self) -> float:
        """The weighted mean."""
        return float(self.y[0] + np.average(self.y - self.y[0], weights=self.weights))

    def maximum(self) -> float:
        """The largest target that has a weight."""
        return float(self.y[self.weights > 0].max())

    def mean_deviation(self, center: float) -> float:
        """The weighted mean absolute deviation."""
        return float(np.average(np.abs(self.y - center), weights=self.weights))

    def means_and_deviations(self) -> tuple[Floats, Floats]:
        """The weighted mean and standard deviation of each of several outputs."""
        rows = self.weights > 0
        y, weights = self.y[rows], self.weights[rows]
        means = y[0] + np.average(y - y[0], axis=0, weights=weights)
        return means, root_mean_square(y - means, weights)

    def class_totals(self, n_classes: int) -> NDArray[Any]:
        """The weight of each class, with that of very heavy rows reduced."""
        scale = WeightScale.from_weights(self.weights)
        return np.bincount(self.y, scale.for_init_score(self.weights), n_classes)

    def product_scale(self) -> WeightScale:
        """The scale of the products of weights and targets."""
        return WeightScale.from_weights(self.weights * self.y)


def root_mean_square(values: Floats, weights: Floats) -> Floats:
    """Of each column, with weighted rows."""
    largest = np.maximum(np.abs(values).max(axis=0), 1e-300)  # keeps the squares in range
    result: Floats = largest * np.sqrt(np.average((values / largest) ** 2, axis=0, weights=weights))
    return result


def subtract_offsets(y: Floats, offsets: Floats) -> Floats:
    """``y`` is by row, and by output if there are several. The offsets are by output and row."""
    return y - (offsets[0] if y.ndim == 1 else offsets.T)


def log_mean_exposure(targets: TargetSummary) -> tuple[float, float]:
    """The mean offset, and the logarithm of the mean of its exponential."""
    center = float(targets.average(all_offsets)[0])
    return center, center + math.log(targets.average(partial(exposure, center, 1.0)))


def exposure(center: float, power: float, y: NDArray[Any], offsets: Floats) -> Floats:
    """A row's exposure under a log link, relative to that at the offset ``center``, to a power."""
    values: Floats = np.exp(np.minimum(power * (offsets[0] - center), 500))
    return values


def all_offsets(y: NDArray[Any], offsets: Floats) -> Floats:
    """The `RowFunction` that gives the offsets themselves."""
    return offsets
