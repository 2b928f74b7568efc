"""Conformal prediction intervals: a scale for each row, times quantiles of scaled residuals."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.predict.batch_predict import predict_leaves
from .._core.predict.compiled_model import CompiledModel
from .._parameters import check_in_range
from .._tree.tree import Tree
from .._tree.tree_arrays import TreeArrays
from .link import Link

Floats: TypeAlias = NDArray[np.float64]

# The names of the fields of `Calibration`, as attributes of an estimator and in a model file.
INTERVAL_ARRAYS = "_interval_knots", "_interval_quantiles", "_interval_trees", "_interval_values"
SPREAD_ARRAY = "_interval_spreads"  # only a forest has it

_ROWS_AT_ONCE = 1 << 14


@dataclass(frozen=True, eq=False)
class Calibration:
    """What a model has learnt about its errors on rows that it did not fit.

    The logarithm of a row's scale is a piecewise linear function of its raw score, plus a term
    for where the row is in the model's own trees. In boosting that is a value for its leaf in each
    of a few trees. In a forest it is a piecewise linear function of the spread of the training
    targets near its leaves.
    """

    # Ascending raw scores; the log scale at each; and the fraction of the targets there that are
    # 0, or -1 if targets can be negative.
    knots: Floats
    quantiles: Floats  # ascending levels; the residual over the scale at each
    trees: NDArray[np.int64]  # indices among the model's
    values: NDArray[np.float32]  # for each node of those trees
    spread_knots: Floats | None = None  # ascending spreads; the addition to the log scale at each

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self | None:
        """None if there are none of its arrays."""
        if not arrays.keys() & {*INTERVAL_ARRAYS, SPREAD_ARRAY}:
            return None
        knots, quantiles, trees, values = (arrays.get(key, np.empty(())) for key in INTERVAL_ARRAYS)
        return cls(knots, quantiles, trees, values, arrays.get(SPREAD_ARRAY))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """The inverse of `from_arrays`."""
        arrays: list[NDArray[Any]] = [self.knots, self.quantiles, self.trees, self.values]
        spreads = {} if self.spread_knots is None else {SPREAD_ARRAY: self.spread_knots}
        return dict(zip(INTERVAL_ARRAYS, arrays, strict=True)) | spreads

    def is_valid(self, trees: Sequence[Tree]) -> bool:
        """Whether the arrays, which may come from a file, suit each other and these trees."""
        knots, quantiles, indices = self.knots, self.quantiles, self.trees
        spreads = np.zeros((2, 1)) if self.spread_knots is None else self.spread_knots
        return bool(
            knots.dtype == quantiles.dtype == spreads.dtype == np.float64
            and indices.dtype == np.int64
            and self.values.dtype == np.float32
            and (knots.ndim, quantiles.ndim, spreads.ndim, indices.ndim) == (2, 2, 2, 1)
            and (len(knots), len(quantiles), len(spreads)) == (3, 2, 2)
            and min(knots.size, quantiles.size, spreads.size) > 0
            and ((indices >= 0) & (indices < len(trees))).all()
            and self.values.shape == (len(indices) and TreeArrays.of(trees).sizes[indices].sum(),)
            and all(np.isfinite(array).all() for array in (knots, quantiles, spreads, self.values))
            and all((np.diff(array) >= 0).all() for array in (knots[0], quantiles, spreads[0]))
            and 0 < quantiles[0, 0] <= 0.5
        )

    def find_log_scales(self, link: Link, scores: Floats, spreads: Floats | None) -> Floats:
        """Each row's log scale, apart from the values of its leaves."""
        log_scales = interpolate_log_scales(self.knots, scores, link)
        if self.spread_knots is not None and spreads is not None:
            log_scales += interpolate_log_scales(self.spread_knots, spreads, "identity")
        return log_scales

    def predict(
        self,
        trees: Sequence[Tree],
        link: Link,
        matrix: Matrix,
        scores: Floats,
        coverage: float,
        spreads: Floats | None = None,
    ) -> Floats:
        """The lower and upper ends, by row. ``scores`` are the rows' raw scores, with offsets."""
        tail, lowest = (1 - coverage) / 2, self.quantiles[0, 0]
        if tail < lowest * (1 - 1e-9):
            raise ValueError(
                f"coverage={coverage} needs about {math.ceil(1 / tail - 1.001):,} held-out rows of "
                f"equal weight, and this model was calibrated on {round(1 / lowest - 1):,}. Ask "
                f"for at most {math.floor(1e4 * (1 - 2 * lowest)) / 1e4}, or use more rows"
            )
        log_scales = self.find_log_scales(link, scores, spreads)
        if len(self.trees):
            finder = LeafFinder(TreeArrays.of(trees), self.trees)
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


def check_coverage(coverage: Any, n_outputs: int) -> float:
    """Check that a model of this many outputs can be asked for such an interval."""
    if n_outputs > 1:
        raise ValueError(f"predict_interval needs one output; the model has {n_outputs}")
    return check_in_range("coverage", coverage, 0, 1 - 1e-9)


def interpolate_log_scales(knots: Floats, scores: Floats, link: Link) -> Floats:
    """The part of each row's log scale that depends on its raw score."""
    log_scales: Floats = np.interp(scores, knots[0], knots[1])
    if link == "exp":
        # An offset can take a row far past the knots. Spread grows with a power of the mean from
        # 0.5 (Poisson) to 1 (gamma), and each side takes the power that gives the wider interval.
        log_scales += np.maximum(scores - knots[0, -1], 0) + np.minimum(scores - knots[0, 0], 0) / 2
    return log_scales
