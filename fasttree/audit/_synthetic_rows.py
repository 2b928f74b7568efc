"""Synthetic rows that resemble a table's, made by perturbing its rows towards their neighbours."""

import numpy as np
from numpy.typing import NDArray

from .._evaluation.model_adapter import copies_per_batch
from ._encoding import MISSING, Axis, Codes, Floats, Indices

_N_CANDIDATES = 16  # a row's neighbour is the nearest of this many random rows
_SWAP_FRACTION = 0.25  # of a row's categories, taken from its neighbour
_NEIGHBOUR_STEP, _RANDOM_PAIR_STEP = 0.25, 0.1


class RowSynthesizer:
    """Perturbs rows along the directions in which they differ from one another.

    Numbers move in quantile space, by a fraction of the difference between two rows, so that
    correlated columns stay correlated. On such tables, surrogates fitted with independent noise are
    less faithful than trees fitted to the given rows alone.
    """

    def __init__(self, axes: list[Axis], points: Codes, rng: np.random.Generator) -> None:
        self._axes, self._points, self._rng = axes, points, rng
        self._is_ordered = np.array([axis.is_ordered for axis in axes])
        self._sorted = [np.sort(axis.codes[axis.codes != MISSING]) for axis in axes]
        coordinates = list(map(_distance_coordinates, axes, points.T, self._sorted))
        self._coordinates = np.stack(coordinates, axis=1).astype(np.float32)

    def draw(self, n_points: int) -> Codes:
        step = copies_per_batch(_N_CANDIDATES, len(self._axes))
        sizes = np.diff([*range(0, n_points, step), n_points])
        return np.concatenate([self._points[:0], *map(self._draw, sizes)])

    def impute(self, points: Codes) -> Codes:
        """The points, with each missing value replaced by a random value of its column."""
        drawn = [self._rng.choice(ordered, len(points)) for ordered in self._sorted]
        return np.where(points == MISSING, np.stack(drawn, axis=1), points)

    def _draw(self, n_points: int) -> Codes:
        rows, one, other = self._rng.integers(len(self._points), size=(3, n_points))
        neighbours = self._find_neighbours(rows)
        swaps = ~self._is_ordered & (self._rng.random((n_points, len(self._axes))) < _SWAP_FRACTION)
        points = np.where(swaps, self._points[neighbours], self._points[rows])
        steps = self._random_step(rows, neighbours, _NEIGHBOUR_STEP)
        steps = steps + self._random_step(one, other, _RANDOM_PAIR_STEP)
        for axis in np.flatnonzero(self._is_ordered).tolist():
            known = points[:, axis] != MISSING
            points[known, axis] = self._move(axis, points[known, axis], steps[known, axis])
        return points

    def _random_step(self, starts: Indices, ends: Indices, scale: float) -> Floats:
        """A random multiple of the difference between each pair of rows."""
        is_known = (self._points[starts] != MISSING) & (self._points[ends] != MISSING)
        is_known &= self._is_ordered
        start, end = (np.where(is_known, self._coordinates[rows], 0.5) for rows in (starts, ends))
        differences: Floats = _logit(end) - _logit(start)
        return differences * self._rng.normal(0, scale, (len(starts), 1))

    def _find_neighbours(self, rows: Indices) -> Indices:
        candidates = self._rng.integers(len(self._points), size=(len(rows), _N_CANDIDATES))
        differences = abs(self._coordinates[candidates] - self._coordinates[rows, None])
        nearest = np.minimum(differences, 0.5).sum(axis=2).argmin(axis=1)
        neighbours: Indices = candidates[np.arange(len(rows)), nearest]
        return neighbours

    def _move(self, axis: int, codes: Codes, steps: Floats) -> Codes:
        """Step along the sorted column, which keeps its distribution: zeros stay mostly zeros."""
        ordered = self._sorted[axis]
        counts = np.bincount(ordered)
        ranks = np.cumsum(counts)[codes] - self._rng.random(len(codes)) * counts[codes]
        quantiles = 1 / (1 + np.exp(-_logit(ranks / len(ordered)) - steps))
        positions = np.clip(quantiles * len(ordered) - 0.5, 0, len(ordered) - 1)
        positions = positions if self._axes[axis].is_refined else np.rint(positions)
        moved: Floats = np.interp(positions, np.arange(len(ordered)), ordered)
        return moved.round().astype(np.int32)


def _logit(quantiles: NDArray[np.floating]) -> NDArray[np.floating]:
    """Steps are in logits, so that a short one cannot turn a typical value into an outlier."""
    quantiles = np.clip(quantiles, 1e-6, 1 - 1e-6)
    logits: NDArray[np.floating] = np.log(quantiles / (1 - quantiles))
    return logits


def _distance_coordinates(axis: Axis, codes: Codes, ordered: Codes) -> NDArray[np.number]:
    """Quantiles for numbers. Category codes are either equal or far apart, so they stay."""
    if not axis.is_ordered:
        return codes
    ranks = np.searchsorted(ordered, codes) + np.searchsorted(ordered, codes, "right")
    return np.where(codes == MISSING, MISSING, ranks / (2 * len(ordered)))
