"""Make up rows that are like a table's own."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._evaluation.model_adapter import copies_per_batch
from ._encoding import GAP, Axis, Codes

Rows: TypeAlias = NDArray[np.intp]

_N_CANDIDATES = 16  # the nearest of this many rows is a row's partner
_SWAPPED = 0.25  # the share of a row's categories that it takes from its partner
_NEAR_STRIDE, _FAR_STRIDE = 0.25, 0.1


class Generator:
    """Varies some rows, in the ways in which they differ from one another.

    Numbers move in quantiles, by a part of the difference between two rows, so that columns that
    go together still do. With independent noise, surrogates on such tables lost to plain trees.
    """

    def __init__(self, axes: list[Axis], points: Codes, rng: np.random.Generator) -> None:
        self._axes, self._points, self._rng = axes, points, rng
        self._is_ordered = np.array([axis.is_ordered for axis in axes])
        self._sorted = [np.sort(axis.codes[axis.codes != GAP]) for axis in axes]
        profiles = list(map(_profile, axes, points.T, self._sorted))
        self._profiles = np.stack(profiles, axis=1).astype(np.float32)

    def draw(self, n_points: int) -> Codes:
        """New points."""
        step = copies_per_batch(_N_CANDIDATES, len(self._axes))
        sizes = np.diff([*range(0, n_points, step), n_points])
        return np.concatenate([self._points[:0], *map(self._draw, sizes)])

    def fill_gaps(self, points: Codes) -> Codes:
        """The points, with a value drawn from its column in each gap."""
        drawn = [self._rng.choice(ordered, len(points)) for ordered in self._sorted]
        return np.where(points == GAP, np.stack(drawn, axis=1), points)

    def _draw(self, n_points: int) -> Codes:
        rows, one, other = self._rng.integers(len(self._points), size=(3, n_points))
        partners = self._find_partners(rows)
        swaps = ~self._is_ordered & (self._rng.random((n_points, len(self._axes))) < _SWAPPED)
        points = np.where(swaps, self._points[partners], self._points[rows])
        steps = self._stride(rows, partners, _NEAR_STRIDE) + self._stride(one, other, _FAR_STRIDE)
        for axis in np.flatnonzero(self._is_ordered).tolist():
            known = points[:, axis] != GAP
            points[known, axis] = self._move(axis, points[known, axis], steps[known, axis])
        return points

    def _stride(self, starts: Rows, ends: Rows, scale: float) -> NDArray[np.float64]:
        """A random multiple of the way between each pair of rows."""
        is_known = (self._points[starts] != GAP) & (self._points[ends] != GAP)
        is_known &= self._is_ordered
        start, end = (np.where(is_known, self._profiles[rows], 0.5) for rows in (starts, ends))
        ways: NDArray[np.float64] = _logit(end) - _logit(start)
        return ways * self._rng.normal(0, scale, (len(starts), 1))

    def _find_partners(self, rows: Rows) -> Rows:
        candidates = self._rng.integers(len(self._points), size=(len(rows), _N_CANDIDATES))
        differences = abs(self._profiles[candidates] - self._profiles[rows, None])
        nearest = np.minimum(differences, 0.5).sum(axis=2).argmin(axis=1)
        partners: Rows = candidates[np.arange(len(rows)), nearest]
        return partners

    def _move(self, axis: int, codes: Codes, steps: NDArray[np.float64]) -> Codes:
        """Step along the sorted column, which keeps its distribution: zeros stay mostly zeros."""
        ordered = self._sorted[axis]
        counts = np.bincount(ordered)
        ranks = np.cumsum(counts)[codes] - self._rng.random(len(codes)) * counts[codes]
        quantiles = 1 / (1 + np.exp(-_logit(ranks / len(ordered)) - steps))
        places = np.clip(quantiles * len(ordered) - 0.5, 0, len(ordered) - 1)
        places = places if self._axes[axis].is_fine else np.rint(places)
        moved: Codes = np.interp(places, np.arange(len(ordered)), ordered).round().astype(np.int32)
        return moved


def _logit(quantiles: NDArray[np.floating]) -> NDArray[np.floating]:
    """The scale of steps, on which a short one cannot turn an ordinary number into an outlier."""
    quantiles = np.clip(quantiles, 1e-6, 1 - 1e-6)
    logits: NDArray[np.floating] = np.log(quantiles / (1 - quantiles))
    return logits


def _profile(axis: Axis, codes: Codes, ordered: Codes) -> NDArray[np.number]:
    """What distances are measured on: quantiles, or whole numbers that are equal or far apart."""
    if not axis.is_ordered:
        return codes
    ranks = np.searchsorted(ordered, codes) + np.searchsorted(ordered, codes, "right")
    return np.where(codes == GAP, GAP, ranks / (2 * len(ordered)))
