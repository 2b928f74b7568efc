"""The distributions that leaves hold, from which `TreeModel` predicts quantiles and medians."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .._core.predict.leaf_quantiles import LeafDistributions
from .._tree.tree import Tree


@dataclass(frozen=True, eq=False)
class LeafTargets:
    """The training rows of a quantile regression forest (Meinshausen, 2006)."""

    trees: Sequence[Tree]
    leaves: NDArray[np.int32]  # by tree and row
    targets: NDArray[np.float64]
    weights: NDArray[np.float64]

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self.trees, self.leaves, self.targets, self.weights)

    @cached_property
    def distributions(self) -> LeafDistributions:
        """Each leaf divides a weight of 1 among its rows."""
        values, ranks = np.unique(self.targets, return_inverse=True)
        by_rank = np.argsort(ranks, kind="stable")
        sizes, leaf_ranks, leaf_weights = [np.zeros(1, np.intp)], [], []
        for tree, leaves in zip(self.trees, self.leaves, strict=True):
            order = by_rank[np.argsort(leaves[by_rank], kind="stable")]
            fractions = self.weights / np.bincount(leaves, self.weights)[leaves]
            sizes.append(np.bincount(leaves, minlength=tree.n_nodes))
            leaf_ranks.append(ranks[order].astype(np.int32))
            leaf_weights.append(np.maximum(fractions, 1e-300)[order])
        starts = np.cumsum(np.concatenate(sizes), dtype=np.int64)
        roots = root_offsets(self.trees)
        return LeafDistributions(
            values, roots, starts, np.concatenate(leaf_ranks), np.concatenate(leaf_weights)
        )

    def is_valid(self) -> bool:
        """Whether the kernels can trust the arrays, which may come from a file."""
        leaves, targets, weights = self.leaves, self.targets, self.weights
        return bool(
            self.trees[0].n_values == 1
            and leaves.dtype == np.int32
            and targets.dtype == weights.dtype == np.float64
            and leaves.shape == (len(self.trees), targets.size)
            and targets.shape == weights.shape == (targets.size,)
            and np.isfinite(targets).all()
            and ((weights > 0) & (weights < np.inf)).all()
            and all(map(_fills_every_leaf, leaves, self.trees))
        )


def _fills_every_leaf(leaves: NDArray[np.int32], tree: Tree) -> bool:
    is_filled = np.array_equal(np.unique(leaves), np.flatnonzero(tree.kind == Tree.LEAF))
    return is_filled and bool((tree.missing_child >= 0).all())


def weighted_leaf_values(trees: Sequence[Tree], weights: NDArray[np.float64]) -> LeafDistributions:
    """Each node puts its tree's whole weight on its one value."""
    values, ranks = np.unique(np.concatenate([t.value_data for t in trees]), return_inverse=True)
    roots, starts = root_offsets(trees), np.arange(len(ranks) + 1, dtype=np.int64)
    node_weights = np.repeat(weights, np.diff(roots))
    return LeafDistributions(values, roots, starts, ranks.astype(np.int32), node_weights)


def root_offsets(trees: Sequence[Tree]) -> NDArray[np.int64]:
    """Where each tree starts if their nodes are numbered in one run, and then the total."""
    return np.cumsum([0, *(tree.n_nodes for tree in trees)], dtype=np.int64)
