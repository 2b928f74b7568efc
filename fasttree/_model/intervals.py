"""Conformal prediction intervals: a scale for each row, times quantiles of scaled residuals."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.predict.batch_predict import predict_leaves
from .._core.predict.compiled_model import CompiledModel
from .._tree.tree_arrays import TreeArrays
from .link import Link

Floats: TypeAlias = NDArray[np.float64]

# The names of the fields of `Calibration`, as attributes of an estimator and in a model file.
INTERVAL_ARRAYS = "_interval_knots", "_interval_quantiles", "_interval_trees", "_interval_values"

_ROWS_AT_ONCE = 1 << 14


@dataclass(frozen=True, eq=False)
class Calibration:
    """What a model has learnt about its errors on rows that it did not fit.

    The logarithm of a row's scale is a piecewise linear function of its raw score, plus a value
    for its leaf in each of a few of the model's own trees.
    """

    # Ascending raw scores; the log scale at each; and the fraction of the targets there that are
    # 0, or -1 if targets can be negative.
    knots: Floats
    quantiles: Floats  # ascending levels; the residual over the scale at each
    trees: NDArray[np.int64]  # indices among the model's
    values: NDArray[np.float32]  # for each node of those trees

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self | None:
        """None if there are none of `INTERVAL_ARRAYS`."""
        if not arrays.keys() & INTERVAL_ARRAYS:
            return None
        return cls(*(arrays.get(name, np.empty(())) for name in INTERVAL_ARRAYS))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """By the names in `INTERVAL_ARRAYS`."""
        arrays = self.knots, self.quantiles, self.trees, self.values
        return dict(zip(INTERVAL_ARRAYS, arrays, strict=True))

    def is_valid(self, trees: TreeArrays) -> bool:
        """Whether the arrays, which may come from a file, suit each other and these trees."""
        knots, quantiles, indices = self.knots, self.quantiles, self.trees
        return bool(
            knots.dtype == quantiles.dtype == np.float64
            and indices.dtype == np.int64
            and self.values.dtype == np.float32
            and (knots.ndim, quantiles.ndim, indices.ndim) == (2, 2, 1)
            and (len(knots), len(quantiles)) == (3, 2)
            and min(knots.size, quantiles.size) > 0
            and ((indices >= 0) & (indices < len(trees))).all()
            and self.values.shape == (trees.sizes[indices].sum(),)
            and all(np.isfinite(array).all() for array in (knots, quantiles, self.values))
            and (np.diff(knots[0]) >= 0).all()
            and (np.diff(quantiles) >= 0).all()
            and 0 < quantiles[0, 0] <= 0.5
        )

    def predict(
        self, trees: TreeArrays, link: Link, matrix: Matrix, scores: Floats, coverage: float
    ) -> Floats:
        """The lower and upper ends, by row. ``scores`` are the rows' raw scores, with offsets."""
        tail, lowest = (1 - coverage) / 2, self.quantiles[0, 0]
        if tail < lowest * (1 - 1e-9):
            raise ValueError(
                f"coverage={coverage} needs about {math.ceil(1 / tail - 1.001):,} held-out rows of "
                f"equal weight, and this model was calibrated on {round(1 / lowest - 1):,}. Ask "
                f"for at most {math.floor(1e4 * (1 - 2 * lowest)) / 1e4}, or hold out more rows"
            )
        log_scales = interpolate_log_scales(self.knots, scores, link)
        if len(self.trees):
            finder = LeafFinder(trees, self.trees)
            for start in range(0, matrix.n_rows, _ROWS_AT_ONCE):
                stop = min(start + _ROWS_AT_ONCE, matrix.n_rows)
                leaves = finder.find(matrix.slice_rows(start, stop))
                log_scales[start:stop] += self.values[leaves].sum(axis=1, dtype=float)
        centers = np.exp(scores) if link == "exp" else scores
        factors = np.interp([tail, 1 - tail], self.quantiles[0], self.quantiles[1])
        ends: Floats = centers[:, None] + np.exp(log_scales)[:, None] * factors
        if self.knots[2, 0] >= 0:
            # Where zeros alone fill the lower tail, an end just above 0 would miss them all.
            ends[np.interp(scores, self.knots[0], self.knots[2]) > tail, 0] = 0
            np.maximum(ends, 0, out=ends)
        return ends


class LeafFinder:
    """Finds leaves in some of a model's trees, whose nodes it numbers in one run."""

    def __init__(self, trees: TreeArrays, indices: NDArray[np.int64]) -> None:
        self._compiled = CompiledModel(trees.take(indices).views, average=False)
        self.roots = np.append(0, np.cumsum(trees.sizes[indices]))  # and then the total

    def find(self, matrix: Matrix) -> NDArray[np.intp]:
        """By row and tree."""
        leaves: NDArray[np.intp] = predict_leaves(self._compiled, matrix, 1)
        leaves += self.roots[:-1]
        return leaves


def interpolate_log_scales(knots: Floats, scores: Floats, link: Link) -> Floats:
    """The part of each row's log scale that depends on its raw score."""
    log_scales: Floats = np.interp(scores, knots[0], knots[1])
    if link == "exp":
        # An offset can take a row far past the knots. Spread grows with a power of the mean from
        # 0.5 (Poisson) to 1 (gamma), and each side takes the power that gives the wider interval.
        log_scales += np.maximum(scores - knots[0, -1], 0) + np.minimum(scores - knots[0, 0], 0) / 2
    return log_scales
