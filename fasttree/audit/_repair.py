"""Obscure one column: change the others until their distributions no longer depend on it.

Everything here is in the codes of a `Grid`. Rows are only ever given values that occur.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ._encoding import GAP, Axis, Codes

_N_VOTERS = 63  # groups consulted for a median


@dataclass(frozen=True)
class Repair:
    """A column's way from its own codes to those that it has at level 1."""

    start: Codes
    end: Codes
    slides: NDArray[np.bool_]  # rows that pass through the values in between
    turn: NDArray[np.float64]  # the level past which each other row jumps

    def at(self, levels: NDArray[np.float64]) -> Codes:
        """A row of codes for each level from 0 to 1."""
        level = levels[:, None]
        slid = self.start + np.rint(level * (self.end - self.start)).astype(np.int32)
        return np.where(self.slides, slid, np.where(self.turn < level, self.end, self.start))


def obscure(axes: list[Axis], hidden: int, rng: np.random.Generator) -> list[Repair]:
    """The repair of every column that hides one of them."""
    groups = _groups(axes[hidden])
    repairs = []
    for place, axis in enumerate(axes):
        slides = np.zeros(len(groups), bool)
        if place == hidden:
            end = np.full_like(axis.codes, _typical(axis))
        elif axis.is_ordered:
            end = _repair_numbers(axis.codes, groups, rng)
            slides = (axis.codes != GAP) & (end != GAP)
        else:
            end = _repair_categories(axis.codes, groups, rng)
        repairs.append(Repair(axis.codes, end, slides, rng.random(len(groups))))
    return repairs


def _groups(axis: Axis) -> NDArray[np.intp]:
    """The rows that share a value or, among many numbers, a bin. Gaps are a group too."""
    counts = np.bincount(axis.codes - GAP)
    labels, n_known = np.arange(len(counts)), counts[1:].sum()
    # As many bins as Freedman and Diaconis give uniform data, but of equal size, so that a long
    # tail makes no tiny ones.
    n_bins = max(2, round(n_known ** (1 / 3)))
    if axis.is_ordered and len(axis.values) > n_bins:
        middles = np.cumsum(counts[1:]) - counts[1:] / 2
        labels[1:] = 1 + middles * n_bins // n_known
    return _ranks(labels[axis.codes - GAP])


def _typical(axis: Axis) -> int:
    """The median number or the commonest category."""
    known = axis.codes[axis.codes != GAP]
    return int(
        np.sort(known)[(len(known) - 1) // 2] if axis.is_ordered else np.bincount(known).argmax()
    )


def _repair_numbers(codes: Codes, groups: NDArray[np.intp], rng: np.random.Generator) -> Codes:
    """Each row keeps its quantile in its group, and takes the groups' median value there."""
    known = np.flatnonzero(codes != GAP)
    order = known[_sort_with_random_ties(groups[known] << 32 | codes[known], rng)]
    sizes = np.bincount(groups[order])
    starts = np.cumsum(sizes) - sizes
    quantiles = rng.random(len(codes))  # for gaps that are filled
    quantiles[order] = (_places_in_runs(groups[order]) + 0.5) / sizes[groups[order]]

    # Evenly spaced rows vote for their groups, which weighs each group by its size.
    voters = groups[order[(_midpoints(_N_VOTERS) * len(order)).astype(np.intp)]]
    steps = _midpoints(int(sizes.max()))
    votes = codes[order][starts[voters] + (steps[:, None] * sizes[voters]).astype(np.intp)]
    medians = np.sort(votes, axis=1)[:, _N_VOTERS // 2]
    repaired: Codes = medians[(quantiles * len(steps)).astype(np.intp)]
    if len(known) < len(codes):  # having a gap may tell as much as a value does
        repaired[_repair_categories(np.minimum(codes, 0), groups, rng) == GAP] = GAP
    return repaired


def _repair_categories(codes: Codes, groups: NDArray[np.intp], rng: np.random.Generator) -> Codes:
    """Give every group the shares of the whole column, changing as few rows as will do that."""
    # Each group has a seat for each of its rows, spread evenly over the sorted column.
    sizes = np.bincount(groups)
    seat_groups = np.sort(groups)
    spread = (_places_in_runs(seat_groups) + rng.random(len(sizes))[seat_groups]) / sizes[
        seat_groups
    ]
    seats = np.sort(codes)[np.minimum(spread * len(codes), len(codes) - 1).astype(np.intp)]

    row_keys, seat_keys = groups << 32 | codes - GAP, seat_groups << 32 | seats - GAP
    order = _sort_with_random_ties(row_keys, rng)
    standing = order[_in_excess(row_keys[order], seat_keys)]
    empty = np.flatnonzero(_in_excess(seat_keys, row_keys[order]))
    repaired = codes.copy()
    repaired[standing] = seats[empty[_sort_with_random_ties(seat_groups[empty], rng)]]
    return repaired


def _in_excess(keys: NDArray[np.intp], others: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Which sorted keys are left over when each is paired with an equal one among the others."""
    n_equal = np.searchsorted(others, keys, "right") - np.searchsorted(others, keys)
    return _places_in_runs(keys) >= n_equal


def _places_in_runs(keys: NDArray[np.intp]) -> NDArray[np.intp]:
    """How many equal keys come before each of the sorted keys."""
    return np.arange(len(keys)) - np.searchsorted(keys, keys)


def _sort_with_random_ties(keys: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.intp]:
    shuffled = rng.permutation(len(keys))
    return shuffled[np.argsort(keys[shuffled], kind="stable")]


def _ranks(labels: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.unique(labels, return_inverse=True)[1]


def _midpoints(n_steps: int) -> NDArray[np.float64]:
    return (np.arange(n_steps) + 0.5) / n_steps
