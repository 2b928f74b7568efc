"""Ordered categories: binary trees grow on their ranks, and store those splits as category sets.

Whatever reads a fitted tree therefore needs to know nothing of the order. The first child of such
a split lists its categories. The second takes the others, with missing and unseen values.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.data.ordinal import reachable_ranges
from .._core.data.row_values import copy_values
from .._data.columns import ConvertedColumn, mask_or_none
from .._data.features.categories import CategoryFeature
from .._data.schema import Schema
from .._memory import check_memory
from .layout import CATEGORY_SET, PER_NODE, concatenate_ranges, parents, run_lengths, run_starts
from .tree import Tree
from .tree_arrays import TreeArrays

_BYTES_PER_CATEGORY = 24  # at the peak, for each category in a set


def ordered_columns(schema: Schema) -> dict[int, int]:
    """The number of categories in each ordered column, by its position among the used ones."""
    if schema.is_all_numeric:
        return {}
    return {
        i: len(feature.categories)
        for i, feature in enumerate(map(schema.features.__getitem__, schema.used_columns))
        if isinstance(feature, CategoryFeature) and feature.ordered
    }


def count_unordered(schema: Schema) -> NDArray[np.int32]:
    """The number of categories in each used column; 0 in one that is split as numbers."""
    counts = schema.count_categories().copy()
    counts[list(ordered_columns(schema))] = 0
    return counts


def columns_with_ranks(columns: list[ConvertedColumn], schema: Schema) -> list[ConvertedColumn]:
    """The used columns, with the ordered ones as ranks."""
    ordered = ordered_columns(schema)
    return [_ranks(c[0], ordered[i]) if i in ordered else c for i, c in enumerate(columns)]


def with_ranks(matrix: Matrix, schema: Schema) -> Matrix:
    """A matrix that starts with the used columns, with the ordered ones as ranks."""
    if not (ordered := ordered_columns(schema)):
        return matrix
    ranks = [_ranks(copy_values(matrix, None, np.array([i]))[0][0], n) for i, n in ordered.items()]
    sources = np.arange(matrix.n_columns)
    sources[list(ordered)] = matrix.n_columns + np.arange(len(ranks))
    return matrix.hstack(Matrix.from_columns(matrix.n_rows, ranks)).select_columns(sources.tolist())


def tree_with_category_sets(tree: Tree, schema: Schema) -> Tree:
    """`with_category_sets` for one tree."""
    if not ordered_columns(schema):
        return tree
    trees = TreeArrays(tree.arrays, np.array([tree.n_nodes]), tree.n_features, tree.n_values)
    converted: Tree = with_category_sets(trees, schema)[0]
    return converted


def with_category_sets(trees: TreeArrays, schema: Schema) -> TreeArrays:
    """Restate the thresholds on ranks of binary trees that read all the schema's columns."""
    if not (ordered := ordered_columns(schema)):
        return trees
    sizes = np.zeros(trees.n_features + 1, np.int64)  # the last is for leaves
    sizes[[schema.used_columns[i] for i in ordered]] = list(ordered.values())
    arrays, first_child = trees.arrays, trees.first_children()
    splits = np.flatnonzero(sizes[arrays["feature"]])
    lefts, n_categories = first_child[splits], sizes[arrays["feature"][splits]]

    # Categories that cannot reach a split are not listed, which keeps deep trees small.
    n_left = np.zeros(len(first_child), np.int64)
    n_left[splits] = np.clip(np.floor(arrays["upper"][lefts]) + 1, 0, n_categories)
    parent = parents(first_child, arrays["n_children"])
    starts, stops = reachable_ranges(splits, n_left, parent, first_child, arrays["feature"])
    stops = np.minimum(stops, n_categories)
    middles = np.clip(n_left[splits], starts, stops)
    is_swapped = arrays["missing_child"][splits] == 0
    starts, stops = np.where(is_swapped, (middles, stops), (starts, middles))

    arrays = {name: array.copy() for name, array in arrays.items()}
    arrays["kind"][splits], arrays["missing_child"][splits] = CATEGORY_SET, 1
    arrays["upper"][lefts] = arrays["upper"][lefts + 1] = np.nan
    arrays |= _with_lists(trees, lefts, starts, np.maximum(stops - starts, 0))
    return _swap_siblings(replace(trees, arrays=arrays), lefts[is_swapped])


def _ranks(codes: NDArray[Any], n_categories: int) -> ConvertedColumn:
    """A column of category numbers as plain numbers. An unseen category has no rank."""
    is_known = (codes >= 0) & (codes < n_categories)
    return np.where(is_known, codes, 0).astype(np.int32), mask_or_none(~is_known), False


def _with_lists(
    trees: TreeArrays,
    nodes: NDArray[np.int64],
    firsts: NDArray[np.int64],
    counts: NDArray[np.int64],
) -> dict[str, NDArray[Any]]:
    """The arrays of categories, once these nodes list so many from their first."""
    subject = "The sets of ordered categories"
    check_memory(_BYTES_PER_CATEGORY * float(counts.sum()), subject, "Pass their codes instead")
    categories, lengths = trees.arrays["categories"], trees.category_counts()
    sources = np.cumsum(lengths) - lengths
    sources[nodes], lengths[nodes] = len(categories) + firsts, counts
    ranks = np.arange((firsts + counts).max(initial=0), dtype=np.int32)
    return {
        "category_start": run_starts(lengths, trees.sizes),
        "categories": np.append(categories, ranks)[concatenate_ranges(sources, lengths)],
    }


def _swap_siblings(trees: TreeArrays, lefts: NDArray[np.int64]) -> TreeArrays:
    """Exchange these nodes with the next. The lists of categories stay where they are."""
    old = np.arange(len(trees.arrays["kind"]))
    old[lefts], old[lefts + 1] = lefts + 1, lefts
    arrays = trees.arrays | {name: trees.arrays[name][old] for name in PER_NODE}
    lengths = run_lengths(arrays["value_start"], trees.sizes)
    values = concatenate_ranges((np.cumsum(lengths) - lengths)[old], lengths[old])
    arrays |= {name: arrays[name][values] for name in ("value_index", "value_data")}
    return replace(trees, arrays=arrays | {"value_start": run_starts(lengths[old], trees.sizes)})
