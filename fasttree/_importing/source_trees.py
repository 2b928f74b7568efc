"""Binary trees in the layout that the other libraries share, and their conversion to ours."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.tree.tree_ops import subtree_sums
from .._tree.layout import (
    CATEGORY_SET,
    LEAF,
    THRESHOLD,
    checked_copy,
    concatenate_ranges,
    parents,
    roots_of_nodes,
    run_starts,
)
from .._tree.tree_arrays import TreeArrays
from .checks import MAX_LISTED_CATEGORIES, require, unsupported

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]


def _no_integers() -> Integers:
    return np.empty(0, np.int64)


@dataclass
class SourceTrees:
    """Trees of these ``sizes``, end to end. The arrays down to ``values`` are by node.

    Children are numbered within their tree and come after their parent; a leaf's ``left`` is -1.
    A number goes left if it is at most the ``threshold``. At a split that ``is_set``, a category
    goes left if that node and its code are a pair in ``set_nodes`` and ``set_codes``.
    """

    sizes: Integers
    left: Integers
    right: Integers
    feature: Integers
    threshold: Floats
    missing_left: Flags
    is_set: Flags
    n_samples: Integers
    weight: Floats  # what the library's own SHAP values weigh a node by
    impurity: Floats  # in a sum of trees, the gain of the split
    values: Floats  # by node and output; one column if each tree has a single output
    set_nodes: Integers = field(default_factory=_no_integers)
    set_codes: Integers = field(default_factory=_no_integers)

    @property
    def is_split(self) -> Flags:
        """By node."""
        return self.left >= 0

    def swap_children(self, splits: Any) -> None:
        """Exchange the sides of some splits. Missing values keep their child."""
        self.left[splits], self.right[splits] = self.right[splits], self.left[splits]
        self.missing_left[splits] ^= True

    def list_categories(
        self, splits: Integers, counts: Integers, goes_left: Callable[[Integers, Integers], Flags]
    ) -> None:
        """Make sets of splits whose columns have ``counts`` categories.

        ``goes_left`` takes nodes and codes. Unseen categories go the way of missing values.
        """
        if counts.sum() > MAX_LISTED_CATEGORIES:
            raise unsupported(f"splits of over {MAX_LISTED_CATEGORIES:,} categories in all")
        nodes, codes = splits.repeat(counts), concatenate_ranges(np.zeros_like(counts), counts)
        is_listed = goes_left(nodes, codes) != self.missing_left[nodes]
        self.swap_children(splits[self.missing_left[splits]])
        self.is_set[splits] = True
        self.set_nodes = np.append(self.set_nodes, nodes[is_listed])
        self.set_codes = np.append(self.set_codes, codes[is_listed])


@dataclass
class OrderedTrees:
    """Trees in fasttree's order of nodes, whose ``values`` may still be edited."""

    arrays: dict[str, NDArray[Any]]  # all but those of the values
    sizes: Integers
    values: Floats

    @classmethod
    def of(cls, trees: SourceTrees) -> "OrderedTrees":
        """Put siblings side by side, in the order of their parents."""
        order, sizes = _order_nodes(trees)
        is_split, roots = trees.is_split[order], roots_of_nodes(sizes)
        position = np.full(len(trees.left), -1)
        position[order] = np.arange(len(order))
        n_splits_before: Integers = np.cumsum(trees.is_split) - trees.is_split
        rank: Integers = (n_splits_before - n_splits_before[roots_of_nodes(trees.sizes)])[order]
        first_child = np.where(is_split, 1 + 2 * rank, -1)
        lefts = first_child + roots
        kind = np.where(is_split, np.where(trees.is_set[order], CATEGORY_SET, THRESHOLD), LEAF)

        upper, numeric = np.full(len(order), np.nan), np.flatnonzero(kind == THRESHOLD)
        upper[lefts[numeric]], upper[lefts[numeric] + 1] = trees.threshold[order[numeric]], np.inf
        require(trees.is_split[trees.set_nodes], "a leaf lists categories")
        require((trees.set_codes >= 0) & (trees.set_codes < 2**31), "a category is out of range")
        pairs = np.sort(lefts[position[trees.set_nodes]] << 31 | trees.set_codes)
        arrays = {
            "kind": kind,
            "feature": np.where(is_split, trees.feature[order], -1),
            "first_child": first_child,
            "n_children": is_split * np.int32(2),
            "missing_child": (is_split & ~trees.missing_left[order]).astype(np.int32),
            "upper": upper,
            "upper_remainder": np.zeros(len(order), np.int16),
            "n_samples": trees.n_samples[order],
            "weight": trees.weight[order],
            "impurity": trees.impurity[order].clip(0),  # rounding can make it negative
            "category_start": run_starts(np.bincount(pairs >> 31, minlength=len(order)), sizes),
            "categories": pairs & (2**31 - 1),
        }
        return cls(arrays, sizes, trees.values[order])

    def average_leaves(self) -> None:
        """Give each split the weighted mean of its leaves, which not every library records."""
        nodes = self.arrays
        is_split = nodes["kind"] != LEAF
        parent = parents(nodes["first_child"] + roots_of_nodes(self.sizes), nodes["n_children"])
        parent = np.append(np.int32(-1), parent + 1)  # one more node, as the parent of the roots

        def sum_leaves(values: Floats) -> Floats:
            sums = subtree_sums(np.append(0.0, np.where(is_split, 0, values)), parent)
            return sums[1:].compress(is_split)

        totals = sum_leaves(nodes["weight"])
        totals[totals == 0] = 1
        for values in self.values.T:
            values[is_split] = sum_leaves(nodes["weight"] * values) / totals

    def finish(
        self, n_features: int, outputs: Integers | None = None, omits_zeros: bool = False
    ) -> TreeArrays:
        """Check the trees. ``outputs`` gives each tree's, if it has a single one of several."""
        is_kept = self.values != 0 if omits_zeros else np.ones(self.values.shape, bool)
        n_values = self.values.shape[1] if outputs is None else int(outputs.max()) + 1
        arrays = self.arrays | {
            "value_start": run_starts(is_kept.sum(axis=1), self.sizes),
            "value_index": is_kept.nonzero()[1] if outputs is None else outputs.repeat(self.sizes),
            "value_data": self.values[is_kept],
        }
        arrays = checked_copy(arrays, n_features, n_values, self.sizes)
        return TreeArrays(arrays, self.sizes, n_features, n_values)


def _order_nodes(trees: SourceTrees) -> tuple[Integers, Integers]:
    """The source of each node, and the new sizes. XGBoost keeps pruned leaves, which we drop."""
    starts = np.cumsum(trees.sizes) - trees.sizes
    splits = np.flatnonzero(trees.is_split)
    tree = np.arange(len(starts)).repeat(trees.sizes)[splits]
    children = np.array([trees.left[splits], trees.right[splits]]) + starts[tree]
    is_within = (children > splits) & (children < (starts + trees.sizes)[tree])
    require(is_within, "a node's child is out of range")
    n_parents = np.bincount(children.ravel(), minlength=len(trees.left))
    n_parents[starts] = 1
    require(n_parents.max() == 1 and n_parents[splits].all(), "a node must have one parent")
    n_splits = np.bincount(tree, minlength=len(starts))
    order = np.insert(children.T.ravel(), 2 * (np.cumsum(n_splits) - n_splits), starts)
    return order, 1 + 2 * n_splits
