"""Compile small trees for the binned engine, the fastest way to sum them over many rows."""

from dataclasses import replace

import numpy as np

from .._core.base.fast_paths import switches
from .._core.data.bin_mapper import BinMapper
from .._core.predict.binned_trees import BinnedForest
from .._tree.layout import CATEGORY_SET, THRESHOLD
from .._tree.tree_arrays import TreeArrays

_MAX_NODES, _MAX_BIN_EDGES = 511, 254


def compile_binned(trees: TreeArrays) -> BinnedForest | None:
    """Returns None if the engine does not support the trees."""
    is_supported = switches()["binned_engine"] and _are_supported(trees)
    return _compile(trees) if is_supported else None


def _are_supported(trees: TreeArrays) -> bool:
    arrays = trees.arrays
    right_of_sets = trees.first_children()[arrays["kind"] == CATEGORY_SET] + 1
    return bool(
        trees.sizes.max() <= _MAX_NODES
        and arrays["n_children"].max() <= 2
        and arrays["missing_child"].min() >= 0
        and (_has_vector_leaves(trees) or _has_one_output_each(trees))
        and not trees.category_counts()[right_of_sets].any()
    )


def _has_vector_leaves(trees: TreeArrays) -> bool:
    return len(trees.arrays["value_index"]) == len(trees.arrays["kind"]) * trees.n_values


def _has_one_output_each(trees: TreeArrays) -> bool:
    outputs = trees.arrays["value_index"]
    return np.array_equal(outputs, np.repeat(outputs[np.cumsum(trees.sizes) - 1], trees.sizes))


def _compile(trees: TreeArrays) -> BinnedForest | None:
    """Make a bin edge of every finite threshold and category; None if categories are too many.

    A column that has too many thresholds for a byte is binned as several features.
    """
    arrays, lefts = trees.arrays, trees.first_children()
    splits = np.flatnonzero(arrays["kind"] == THRESHOLD)
    splits = splits[arrays["upper"][lefts[splits]] < np.inf]
    columns = np.concatenate((arrays["feature"][splits], trees.category_features()))
    edges = np.concatenate((arrays["upper"][lefts[splits]], arrays["categories"]))
    remainders = np.zeros(len(edges), np.int16)
    remainders[: len(splits)] = arrays["upper_remainder"][lefts[splits]]

    values, ranks = np.unique(edges, return_inverse=True)
    if trees.n_features * len(values) >= 2**46:
        return None
    keys = (columns * np.int64(len(values)) + ranks << 16) + remainders + 2**15
    distinct, edge_of_key = np.unique(keys, return_inverse=True)
    columns, ranks = np.divmod(distinct >> 16, max(len(values), 1))
    places = np.arange(len(columns))
    places -= np.maximum.accumulate(places * (np.diff(columns, prepend=-1) > 0))  # in its column
    opens_feature = (places > 0) & (places % _MAX_BIN_EDGES == 0)
    repeated, edge_features = columns[opens_feature], columns + np.cumsum(opens_feature)
    sets = arrays["feature"][arrays["kind"] == CATEGORY_SET]
    if np.isin(repeated, sets).any():
        return None

    sources = np.arange(trees.n_features, dtype=np.int32)
    if len(repeated):
        sources = np.insert(sources, repeated, repeated)
        features = arrays["feature"] + repeated.searchsorted(arrays["feature"]).astype(np.int32)
        features[splits] = edge_features[edge_of_key[: len(splits)]]
        trees = replace(trees, arrays=arrays | {"feature": features}, n_features=len(sources))
    # A sparse table may have millions of columns, so few arrays have an entry for each.
    starts = np.bincount(edge_features + 1, minlength=len(sources) + 1)
    is_categorical = np.zeros(len(sources), np.uint8)
    is_categorical[sets + repeated.searchsorted(sets)] = 1
    remainders = ((distinct & 0xFFFF) - 2**15).astype(np.int16)
    bin_mapper = BinMapper(starts.cumsum(out=starts), values[ranks], remainders, is_categorical)
    return BinnedForest(trees.views, bin_mapper, sources)
