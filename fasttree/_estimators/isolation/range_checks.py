"""Range checks: splits above an isolation tree for the values that lie outside its sample.

A random threshold falls between two of the sample's values, so on its own a tree scores a value
that is far away like the nearest one it saw. Had the value been in the sample, a first split on
its column would have isolated it with probability distance / (distance + range). A check does so.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core.data.row_sampling import uniform_by_key
from ..._tree.layout import LEAF, THRESHOLD, run_starts
from ..._tree.tree_arrays import TreeArrays

_ROUNDING = 2.0**-22  # a value that has been through float32 is still within its range
_TINY = 1e-300


class RangeChecks(NamedTuple):
    """Splits that each have a leaf on one side and the rest of the tree on the other."""

    tree: NDArray[np.intp]  # ascending
    feature: NDArray[np.uint32]
    threshold: NDArray[np.float64]
    leaf_child: NDArray[np.intp]  # 0 in the check of the lower end, and 1 in that of the upper
    missing_child: NDArray[np.intp]


def draw_checks(
    features: NDArray[np.uint32], ranges: NDArray[np.float64], seeds: list[int]
) -> RangeChecks:
    """Check both ends of some features, which are by tree. See `find_ranges` for their ranges.

    A missing value is isolated with probability 1 / (1 + the sample's number of them), and any
    other value if the sample had nothing else.
    """
    lowest, highest, n_missing = np.moveaxis(ranges, 2, 0)
    keys = np.add.outer(np.array(seeds, np.uint64), np.arange(features.shape[1], dtype=np.uint64))
    fractions, chances = (1 - uniform_by_key(keys.ravel(), i).reshape(keys.shape) for i in (0, 1))
    isolates_missing = chances * (1 + n_missing) <= 1
    with np.errstate(over="ignore", invalid="ignore"):
        reach = (highest - lowest) * (1 / fractions - 1)
        lower = lowest - np.maximum(reach, np.abs(lowest) * _ROUNDING + _TINY)
        upper = highest + np.maximum(reach, np.abs(highest) * _ROUNDING + _TINY)
    is_empty = lowest > highest
    isolates_missing &= ~is_empty
    lower[is_empty], upper[~np.isfinite(upper)] = np.inf, np.inf
    is_useful = np.stack((np.isfinite(lower) | is_empty, (upper < np.inf) | isolates_missing), 2)
    tree, index, end = np.nonzero(is_useful)
    threshold = np.where(end, upper[tree, index], lower[tree, index])
    missing_child = np.where(end, isolates_missing[tree, index], 1)
    return RangeChecks(tree, features[tree, index], threshold, end, missing_child)


def with_checks(trees: TreeArrays, checks: RangeChecks, leaf_value: float) -> TreeArrays:
    """Put a chain of checks above each tree, which has only thresholds and one output.

    Their leaves count no rows, so they change no statistic of the other nodes.
    """
    n_checks = np.bincount(checks.tree, minlength=len(trees))
    sizes, old_roots = trees.sizes + 2 * n_checks, np.cumsum(trees.sizes) - trees.sizes
    roots = np.cumsum(sizes) - sizes
    # Every new node starts as a copy of the old root, and so the last check's child is that root.
    copies = np.ones(trees.sizes.sum(), np.intp)
    copies[old_roots] += 2 * n_checks
    arrays = {
        name: array if name == "categories" else array.repeat(copies)
        for name, array in trees.arrays.items()
        if not name.endswith("_start")
    }
    arrays["first_child"] += np.repeat(2 * n_checks, sizes) * (arrays["kind"] != LEAF)
    arrays["category_start"] = np.zeros(sizes.sum() + len(sizes), np.int64)
    arrays["value_start"] = run_starts(np.ones(sizes.sum(), np.int64), sizes)

    place = np.arange(len(checks.tree)) - (np.cumsum(n_checks) - n_checks)[checks.tree]
    lefts = roots[checks.tree] + 2 * place + 1
    leaves, inside = lefts + checks.leaf_child, lefts + 1 - checks.leaf_child
    splits = np.where(place > 0, np.roll(inside, 1), roots[checks.tree])
    for name, of_split, of_leaf in (
        ("kind", THRESHOLD, LEAF),
        ("feature", checks.feature, -1),
        ("first_child", 2 * place + 1, -1),
        ("n_children", 2, 0),
        ("missing_child", checks.missing_child, 0),
    ):
        arrays[name][splits], arrays[name][leaves] = of_split, of_leaf
    arrays["upper"][lefts], arrays["upper"][lefts + 1] = checks.threshold, np.inf
    arrays["n_samples"][leaves] = arrays["weight"][leaves] = 0
    arrays["value_data"][leaves] = leaf_value
    return TreeArrays(arrays, sizes, trees.n_features, 1)
