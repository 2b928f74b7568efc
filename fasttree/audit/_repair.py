"""Distribution repair: change the other columns until they are independent of an obscured one.

It works on the codes of a `FeatureSpace`, so rows only get values that occur in the table.
"""

from dataclasses import dataclass

import numpy as np

from ._encoding import MISSING, Axis, Codes, Floats, Indices, Mask

_N_SAMPLED_GROUPS = 63  # the median over groups is taken from this many


@dataclass(frozen=True)
class Repair:
    """A column's codes at repair levels 0 and 1, and how each row moves between them."""

    start: Codes
    end: Codes
    is_interpolated: Mask  # rows that pass through the values in between
    switch_level: Floats  # the level above which each other row switches

    def at(self, levels: Floats) -> Codes:
        """A row of codes for each level from 0 to 1."""
        level = levels[:, None]
        interpolated = self.start + np.rint(level * (self.end - self.start)).astype(np.int32)
        switched = np.where(self.switch_level < level, self.end, self.start)
        return np.where(self.is_interpolated, interpolated, switched)


def obscure(axes: list[Axis], obscured: int, rng: np.random.Generator) -> list[Repair]:
    """The repair of every column, such that together they obscure one axis."""
    groups = _groups(axes[obscured])
    repairs = []
    for index, axis in enumerate(axes):
        is_interpolated = np.zeros(len(groups), bool)
        if index == obscured:
            end = np.full_like(axis.codes, _typical_code(axis))
        elif axis.is_ordered:
            end = _repair_numbers(axis.codes, groups, rng)
            is_interpolated = (axis.codes != MISSING) & (end != MISSING)
        else:
            end = _repair_categories(axis.codes, groups, rng)
        repairs.append(Repair(axis.codes, end, is_interpolated, rng.random(len(groups))))
    return repairs


def _groups(axis: Axis) -> Indices:
    """Group rows by value or, if there are many numbers, by bin. Missing values form a group."""
    counts = np.bincount(axis.codes - MISSING)
    labels, n_known = np.arange(len(counts)), counts[1:].sum()
    # The Freedman-Diaconis number of bins for uniform data, but with equal counts, so that a long
    # tail makes no tiny bins.
    n_bins = max(2, round(n_known ** (1 / 3)))
    if axis.is_ordered and len(axis.values) > n_bins:
        middles = np.cumsum(counts[1:]) - counts[1:] / 2
        labels[1:] = 1 + middles * n_bins // n_known
    return np.unique(labels[axis.codes - MISSING], return_inverse=True)[1]


def _typical_code(axis: Axis) -> int:
    """The median number or the most frequent category."""
    known = axis.codes[axis.codes != MISSING]
    if axis.is_ordered:
        return int(np.sort(known)[(len(known) - 1) // 2])
    return int(np.bincount(known).argmax())


def _repair_numbers(codes: Codes, groups: Indices, rng: np.random.Generator) -> Codes:
    """Each row keeps its quantile in its group, and takes the groups' median value there."""
    known = np.flatnonzero(codes != MISSING)
    order = known[_sort_with_random_ties(groups[known] << 32 | codes[known], rng)]
    sizes = np.bincount(groups[order])
    starts = np.cumsum(sizes) - sizes
    quantiles = rng.random(len(codes))  # for missing values that get a value
    quantiles[order] = (_index_in_run(groups[order]) + 0.5) / sizes[groups[order]]

    # Sampling the groups of evenly spaced rows weights each group by its size.
    sampled_groups = groups[order[(_midpoints(_N_SAMPLED_GROUPS) * len(order)).astype(np.intp)]]
    steps = _midpoints(int(sizes.max()))
    offsets = (steps[:, None] * sizes[sampled_groups]).astype(np.intp)
    group_values = codes[order][starts[sampled_groups] + offsets]
    medians = np.sort(group_values, axis=1)[:, _N_SAMPLED_GROUPS // 2]
    repaired: Codes = medians[(quantiles * len(steps)).astype(np.intp)]
    if len(known) < len(codes):  # missingness can be as informative as a value
        repaired[_repair_categories(np.minimum(codes, 0), groups, rng) == MISSING] = MISSING
    return repaired


def _repair_categories(codes: Codes, groups: Indices, rng: np.random.Generator) -> Codes:
    """Give every group the distribution of the whole column, changing as few rows as possible."""
    # Each group gets one target code per row, spread evenly over the sorted column.
    sizes = np.bincount(groups)
    target_groups = np.sort(groups)
    offsets = rng.random(len(sizes))[target_groups]
    spread = (_index_in_run(target_groups) + offsets) / sizes[target_groups]
    target_codes = np.sort(codes)[np.minimum(spread * len(codes), len(codes) - 1).astype(np.intp)]

    row_keys = groups << 32 | codes - MISSING
    target_keys = target_groups << 32 | target_codes - MISSING
    order = _sort_with_random_ties(row_keys, rng)
    surplus_rows = order[_in_excess(row_keys[order], target_keys)]
    unfilled = np.flatnonzero(_in_excess(target_keys, row_keys[order]))
    repaired = codes.copy()
    unfilled = unfilled[_sort_with_random_ties(target_groups[unfilled], rng)]
    repaired[surplus_rows] = target_codes[unfilled]
    return repaired


def _in_excess(keys: Indices, others: Indices) -> Mask:
    """Which sorted keys are left over when each is paired with an equal one among the others."""
    n_equal = np.searchsorted(others, keys, "right") - np.searchsorted(others, keys)
    return _index_in_run(keys) >= n_equal


def _index_in_run(keys: Indices) -> Indices:
    """How many equal keys come before each of the sorted keys."""
    return np.arange(len(keys)) - np.searchsorted(keys, keys)


def _sort_with_random_ties(keys: Indices, rng: np.random.Generator) -> Indices:
    shuffled = rng.permutation(len(keys))
    return shuffled[np.argsort(keys[shuffled], kind="stable")]


def _midpoints(n_steps: int) -> Floats:
    return (np.arange(n_steps) + 0.5) / n_steps
