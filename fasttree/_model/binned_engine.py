"""Compile a stack of small trees for the quickest way to sum them over many rows."""

import numpy as np

from .._core.data.bin_mapper import BinMapper
from .._core.predict.engine_binned import BinnedForest
from .._tree.layout import CATEGORY_SET, THRESHOLD
from .._tree.tree_arrays import TreeArrays

_MOST_NODES, _MOST_EDGES = 256, 254


def compile_binned(stack: TreeArrays) -> BinnedForest | None:
    """None if the trees do not suit one."""
    bin_mapper = _cuts_of(stack) if _suits_a_sieve(stack) else None
    return None if bin_mapper is None else BinnedForest(stack.views, bin_mapper)


def _suits_a_sieve(stack: TreeArrays) -> bool:
    arrays, outputs = stack.arrays, stack.arrays["value_index"]
    right_of_sets = stack.first_children()[arrays["kind"] == CATEGORY_SET] + 1
    return bool(
        stack.sizes.max() <= _MOST_NODES
        and arrays["n_children"].max() <= 2
        and arrays["missing_child"].min() >= 0
        and len(outputs) == len(arrays["kind"])
        and (outputs == np.repeat(outputs[np.cumsum(stack.sizes) - 1], stack.sizes)).all()
        and not stack.category_counts()[right_of_sets].any()
    )


def _cuts_of(stack: TreeArrays) -> BinMapper | None:
    """Every finite threshold and listed category; None if a column has too many."""
    arrays, lefts = stack.arrays, stack.first_children()
    tests = np.flatnonzero(arrays["kind"] == THRESHOLD)
    tests = tests[arrays["upper"][lefts[tests]] < np.inf]
    columns = np.concatenate((arrays["feature"][tests], stack.category_features()))
    edges = np.concatenate((arrays["upper"][lefts[tests]], arrays["categories"]))
    remainders = np.zeros(len(edges), np.int16)
    remainders[: len(tests)] = arrays["upper_remainder"][lefts[tests]]

    values, ranks = np.unique(edges, return_inverse=True)
    if stack.n_features * len(values) >= 2**46:
        return None
    keys = np.unique((columns * np.int64(len(values)) + ranks << 16) + remainders + 2**15)
    columns, ranks = np.divmod(keys >> 16, max(len(values), 1))
    counts = np.bincount(columns, minlength=stack.n_features)
    if counts.max() > _MOST_EDGES:
        return None
    sets = arrays["feature"][arrays["kind"] == CATEGORY_SET]
    return BinMapper(
        np.concatenate(([0], np.cumsum(counts))),
        values[ranks],
        ((keys & 0xFFFF) - 2**15).astype(np.int16),
        (np.bincount(sets, minlength=stack.n_features) > 0).view(np.uint8),
    )
