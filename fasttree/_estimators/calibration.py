"""Fit a `Calibration` to a model's residuals on rows that it did not fit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._model.intervals import Calibration, Floats, interpolate_log_scales
from .._model.link import Link

_MAX_KNOTS, _ROWS_PER_KNOT = 10, 50
_MAX_LEVELS = 201
_MIN_SCALE = 0.02  # of the mean absolute residual
_CAP_QUANTILE, _CAP_FACTOR = 0.95, 3
_MAX_RATIO = 8.0  # of a residual to its scale, so that one outlier does not widen a whole leaf
_KNOT_PRIOR_ROWS, _LEAF_PRIOR_ROWS = 3, 20
_LEARNING_RATE = 0.35
_SHRINKAGES = np.linspace(0, 1, 5)
_N_BLOCKS, _MIN_BLOCK_ROWS = 10, 20
_DRIFT_LEVELS = np.array([0.1, 0.9])
_DRIFT_DEVIATIONS = 0.5  # from 1 on, the pinball loss on later rows rises


class UnseenRows(NamedTuple):
    """Rows with the raw scores of a model that did not fit them."""

    y: Floats
    scores: Floats
    weights: Floats  # positive
    blocks: NDArray[np.intp] | None = None  # see `find_blocks`
    spreads: Floats | None = None  # of a forest's training targets near each row's leaves


class Leaves(NamedTuple):
    """Where the unseen rows end in some of the model's trees."""

    trees: NDArray[np.int64]
    roots: NDArray[np.int64]  # as `LeafFinder.roots`
    nodes: NDArray[np.intp]  # by row and tree
    halves: NDArray[np.bool_]  # by row; related rows are in the same half


def calibrate(
    rows: UnseenRows, link: Link, is_non_negative: bool, leaves: Leaves | None
) -> Calibration:
    """Split conformal prediction, with residuals that are divided by a fitted scale."""
    weights = rows.weights / rows.weights.max()
    weights *= weights.sum() / np.square(weights).sum()  # to add up to the effective number of rows
    residuals = rows.y - (np.exp(rows.scores) if link == "exp" else rows.scores)
    spread_knots = None
    if rows.spreads is not None:
        spread_knots = _fit_knots(rows.spreads, rows.y, np.abs(residuals), weights)[:2]
        residuals /= np.exp(interpolate_log_scales(spread_knots, rows.spreads, "identity"))
    knots = _fit_knots(rows.scores, rows.y, np.abs(residuals), weights)
    if not is_non_negative:
        knots[2] = -1
    scaled = residuals / np.exp(interpolate_log_scales(knots, rows.scores, link))
    trees, values = np.empty(0, np.int64), np.empty(0)
    if leaves is not None:
        fitted, log_scales = _fit_leaf_values(leaves, np.abs(scaled), weights)
        if fitted.any():
            trees, values, scaled = leaves.trees, fitted, scaled / np.exp(log_scales)
    # Evenly spaced in log-odds, so that the tails keep their detail.
    levels = 1 / (1 + max(weights.sum(), 1) ** -np.linspace(-1, 1, min(len(scaled), _MAX_LEVELS)))
    found = find_quantiles(scaled, weights, levels)
    if rows.blocks is not None:
        found = _widen_for_drift(found, scaled, weights, rows.blocks)
    quantiles = np.maximum.accumulate([levels, found], axis=1)
    return Calibration(knots, quantiles, trees, values.astype(np.float32), spread_knots)


def find_blocks(
    method: str | None, has_groups: bool, has_weight: NDArray[np.bool_], indices: NDArray[np.intp]
) -> NDArray[np.intp] | None:
    """Which tenth of the table each of these rows is in, if its order may be that of time."""
    if method != "blocks" or has_groups:
        return None
    blocks: NDArray[np.intp] = (np.cumsum(has_weight)[indices] - 1) * _N_BLOCKS // has_weight.sum()
    return blocks


def find_quantiles(values: Floats, weights: Floats, levels: Floats) -> Floats:
    """A new row falls below the i-th of n exchangeable rows with probability i / (n + 1)."""
    order = np.argsort(values, kind="stable")
    positions = (np.cumsum(weights[order]) - weights[order] / 2 + 0.5) / (weights.sum() + 1)
    found: Floats = np.interp(levels, positions, values[order])
    return found


def _fit_knots(scores: Floats, y: Floats, sizes: Floats, weights: Floats) -> Floats:
    """Average the rows in bins of equal weight, by score."""
    order, total = np.argsort(scores, kind="stable"), weights.sum()
    scores, sizes, weights = scores[order], sizes[order], weights[order]
    largest = sizes.max()
    n_bins = min(max(total // _ROWS_PER_KNOT, 1), _MAX_KNOTS)
    # Rows of equal score share a bin, so that the knots ascend.
    below = (np.cumsum(weights) - weights)[np.searchsorted(scores, scores)]
    starts = np.flatnonzero(np.diff(np.minimum(below * n_bins // total, n_bins - 1), prepend=-1))
    counts = np.add.reduceat(weights, starts)
    for own in np.split(sizes, starts[1:]):  # otherwise one outlier would widen a whole bin
        rank = int(_CAP_QUANTILE * (len(own) - 1))
        np.minimum(own, _CAP_FACTOR * np.partition(own, rank)[rank], out=own)
    columns = np.array([scores, sizes, y[order] == 0])
    fractions = weights / np.repeat(counts, np.diff(starts, append=len(scores)))
    knots: Floats = np.add.reduceat(columns * fractions, starts, axis=1)
    # If nearly all residuals are 0, any scale will do that the others can be divided by.
    mean = (knots[1] * (counts / total)).sum() or largest or 1e-300
    logs = np.log(np.maximum(knots[1] / mean, _MIN_SCALE))
    knots[0] = np.maximum.accumulate(knots[0])  # against rounding
    knots[1] = np.log(mean) + logs * counts / (counts + _KNOT_PRIOR_ROWS)
    return knots


def _fit_leaf_values(leaves: Leaves, sizes: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Boost the log scale on the leaves of given trees, once for each half of the rows.

    Returns the mean of the two halves' values by node, and each row's log scale by the other half.
    """
    n_nodes, sizes, halves = int(leaves.roots[-1]), sizes + _MIN_SCALE, leaves.halves
    # A node has two slots, one for each half.
    slots = np.ascontiguousarray((2 * (leaves.nodes - leaves.roots[:-1]) + halves[:, None]).T)
    values, ratios, log_scales = np.empty(2 * n_nodes), sizes.copy(), np.zeros(len(sizes))
    for own, start, stop in zip(slots, 2 * leaves.roots, 2 * leaves.roots[1:], strict=False):
        sums = np.bincount(own, weights * np.minimum(ratios, _MAX_RATIO), stop - start)
        counts = np.bincount(own, weights, stop - start)
        mean = sums.sum() / counts.sum()
        steps = (sums / mean + _LEAF_PRIOR_ROWS) / (counts + _LEAF_PRIOR_ROWS)
        values[start:stop] = steps = _LEARNING_RATE * np.log(steps)
        ratios *= np.exp(-steps)[own]
        log_scales += steps[own ^ 1]
    # Keep as much of the values as helps the other half, by the likelihood of a Laplace scale.
    tried, fractions = _SHRINKAGES[:, None] * log_scales, weights / weights.sum()
    means = (np.minimum(sizes, _MAX_RATIO) * np.exp(-tried) * fractions).sum(axis=1)
    shrinkage = _SHRINKAGES[(np.log(means) + (tried * fractions).sum(axis=1)).argmin()]
    return shrinkage * (values[::2] + values[1::2]) / 2, shrinkage * log_scales


def _widen_for_drift(
    quantiles: Floats, scaled: Floats, weights: Floats, blocks: NDArray[np.intp]
) -> Floats:
    """Stretch each tail by how much it differs between blocks, beyond what chance explains.

    A held-out block has training rows on both sides, so it is easier than the rows to come.
    """
    sizes = np.bincount(blocks, weights)
    masks = blocks == np.flatnonzero(sizes >= _MIN_BLOCK_ROWS)[:, None]
    if len(masks) < 2:
        return quantiles
    by_block = [find_quantiles(scaled[mask], weights[mask], _DRIFT_LEVELS) for mask in masks]
    # The standard error of a level in one block, and the quantiles that far to either side.
    error = np.sqrt(_DRIFT_LEVELS.prod() * np.mean(1 / sizes[sizes >= _MIN_BLOCK_ROWS]))
    levels = np.array([_DRIFT_LEVELS - error, _DRIFT_LEVELS, _DRIFT_LEVELS + error, [0.5, 0.5]])
    below, ends, above, (median, _) = find_quantiles(scaled, weights, levels)
    variances = np.maximum(np.var(by_block, axis=0, ddof=1) - ((above - below) / 2) ** 2, 0)
    lengths = np.maximum(np.abs(ends - median), _MIN_SCALE)
    # The limit keeps one block of outliers from widening every interval without bound.
    lower, upper = 1 + np.minimum(_DRIFT_DEVIATIONS * np.sqrt(variances) / lengths, 1)
    widened: Floats = median + (quantiles - median) * np.where(quantiles < median, lower, upper)
    return widened
