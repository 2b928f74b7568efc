"""New trees from old: collapse, raise, graft, and fill in branches."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.tree.tree_ops import renumber_nodes
from .layout import run_lengths
from .tree import Tree
from .tree_arrays import TreeArrays

Arrays: TypeAlias = dict[str, NDArray[Any]]

_SPLIT_ARRAYS = {
    "kind": Tree.LEAF,
    "feature": -1,
    "n_children": 0,
    "missing_child": 0,
}  # as in a leaf
_BRANCH_ARRAYS = "upper", "upper_remainder"
_STATISTIC_ARRAYS = "n_samples", "weight", "impurity"
_RUNS = {"category_start": ["categories"], "value_start": ["value_index", "value_data"]}


def split_sources(tree: Tree, keep: NDArray[np.bool_] | bool = True) -> NDArray[np.int32]:
    """For `with_splits`: each node's own split if it is to be kept, and otherwise -1."""
    nodes = np.arange(tree.n_nodes, dtype=np.int32)
    return np.where((tree.kind != Tree.LEAF) & keep, nodes, np.int32(-1))


def collapse(tree: Tree, keep: NDArray[np.bool_]) -> Tree:
    """Make a leaf of every node that is not flagged."""
    return with_splits(tree, split_sources(tree, keep))


def with_splits(tree: Tree, splits: NDArray[np.int32]) -> Tree:
    """Give each node the split and children of ``splits[node]``: itself, one below it, or -1."""
    if np.array_equal(splits, split_sources(tree)):
        return tree
    old, first_child = renumber_nodes(splits, tree.first_child, tree.n_children)
    return _like(tree, _assemble(tree.arrays, first_child, old, old, splits[old]))


def subtree(tree: Tree, node: int) -> Tree:
    """The tree that has a node as its root."""
    return _move_subtrees(tree, tree.arrays, 0, node)


def graft(tree: Tree, node: int, replacement: Tree) -> Tree:
    """Replace a node by a tree, scaled to the node's weight, or to one row's if it has none."""
    weight = replacement.weight.copy()
    if weight.any():
        weight /= weight.max()
        weight *= tree.weight[node] or tree.weight[0] / max(tree.n_samples[0], 1)
    weight[0] = tree.weight[node]  # which sets its fraction of rows that are divided above it
    both = _join(tree, TreeArrays.joining([with_arrays(replacement, weight=weight)]))
    return Tree(_move_subtrees(tree, both, node, tree.n_nodes).arrays, *_sizes(tree))


def graft_all(tree: Tree, nodes: NDArray[np.intp], replacements: Sequence[TreeArrays]) -> Tree:
    """Replace these leaves by these trees, as they are."""
    if not replacements:
        return tree
    joined = TreeArrays.joining(replacements)
    roots = tree.n_nodes + np.cumsum(joined.sizes) - joined.sizes
    return _move_subtrees(tree, _join(tree, joined), nodes, roots)


def _move_subtrees(like: Tree, source: Arrays, targets: Any, nodes: Any) -> Tree:
    """Move nodes, with their statistics and all below them, onto the branches of ``targets``."""
    moved = np.arange(len(source["kind"]), dtype=np.int32)
    moved[targets] = nodes
    splits = np.where(source["kind"][moved] != Tree.LEAF, moved, np.int32(-1))
    old, first_child = renumber_nodes(splits, source["first_child"], source["n_children"])
    return _like(like, _assemble(source, first_child, old, moved[old], splits[old]))


def count_with_all_branches(tree: Tree, n_categories: NDArray[np.int32]) -> NDArray[np.int32]:
    """Each node's children once a split that divides rows has a branch for every category."""
    is_fractional = (tree.kind == Tree.CATEGORY_SET) & (tree.missing_child == Tree.EVERY_CHILD)
    return np.where(is_fractional, n_categories[tree.feature], tree.n_children)


def with_all_branches(tree: Tree, n_children: NDArray[np.int32]) -> Tree:
    """Add a leaf of no weight, which predicts as its parent does, for each category that lacks one.

    The splits that gain children must have one category to a branch.
    """
    widened = n_children > tree.n_children
    if not widened.any():
        return tree
    internal = np.flatnonzero(n_children)
    internal = internal[np.argsort(tree.first_child[internal], kind="stable")]
    first_child = np.full(tree.n_nodes, -1, np.int32)
    first_child[internal] = 1 + np.cumsum(n_children[internal]) - n_children[internal]
    parent = np.concatenate(([0], np.repeat(internal, n_children[internal])), dtype=np.int32)

    old = np.arange(tree.n_nodes, dtype=np.int32)
    branch = old - tree.first_child[tree.parent]
    moved = np.flatnonzero(widened[tree.parent[1:]]) + 1
    branch[moved] = tree.categories[tree.category_start[moved]]
    new = np.where(old, first_child[tree.parent] + branch, 0)

    # An added leaf is a copy of its parent without the split, on the branch of its first sibling.
    rows_from, branch_from = parent.copy(), tree.first_child[parent]
    splits, firsts = np.full(len(parent), -1, np.int32), np.full(len(parent), -1, np.int32)
    rows_from[new], branch_from[new], splits[new], firsts[new] = old, old, old, first_child
    source = {**tree.arrays, "n_children": n_children}
    arrays = _assemble(source, firsts, branch_from, rows_from, splits)
    added = np.flatnonzero(splits < 0)
    for name in _STATISTIC_ARRAYS:
        arrays[name][added] = 0
    arrays["categories"][arrays["category_start"][added]] = added - first_child[parent[added]]
    return _like(tree, arrays)


def without_empty_branches(tree: Tree, categories: NDArray[np.int64]) -> Tree:
    """Remove the leaves of no weight for some categories, each given as column << 32 | number.

    The splits must have one category to a branch.
    """
    if not len(categories):
        return tree
    nodes = np.flatnonzero(np.diff(tree.category_start))
    keys = tree.feature[tree.parent[nodes]].astype(np.int64) << 32 | tree.categories
    is_kept = np.ones(tree.n_nodes, bool)
    is_kept[nodes] = (tree.weight[nodes] > 0) | ~np.isin(keys, categories)
    old, n_before = np.flatnonzero(is_kept), np.cumsum(is_kept, dtype=np.int32) - is_kept
    first_child = np.where(tree.n_children > 0, n_before[tree.first_child], np.int32(-1))
    n_removed = np.bincount(tree.parent[~is_kept], minlength=tree.n_nodes).astype(np.int32)
    source = {**tree.arrays, "n_children": tree.n_children - n_removed}
    return _like(tree, _assemble(source, first_child[old], old, old, old))


def with_arrays(tree: Tree, **arrays: NDArray[Any]) -> Tree:
    """The tree with some arrays replaced by ones that are known to be valid."""
    return _like(tree, {**tree.arrays, **arrays})


def break_class_ties(tree: Tree, ranks: NDArray[np.intp]) -> Tree:
    """Break ties for the largest probability by rank, with the smallest step of a double."""
    starts, lengths = tree.value_start[:-1], np.diff(tree.value_start)
    largest = np.repeat(np.maximum.reduceat(tree.value_data, starts), lengths)
    tied = tree.value_data >= largest * (1 - 1e-12)
    tied_ranks = np.where(tied, ranks[tree.value_index], len(ranks))
    wins = tied_ranks == np.repeat(np.minimum.reduceat(tied_ranks, starts), lengths)
    wins &= np.repeat(np.add.reduceat(tied, starts) > 1, lengths)
    return with_arrays(tree, value_data=np.where(wins, np.nextafter(largest, 1), tree.value_data))


def renumbered(
    tree: Tree,
    features: NDArray[np.intp],
    categories: NDArray[np.intp],
    values: NDArray[np.intp],
    sizes: tuple[int, int],
) -> Tree:
    """The tree for another table, given new numbers for features, categories and values."""
    arrays = tree.arrays
    arrays["feature"] = np.append(features, -1)[tree.feature]
    arrays["categories"], arrays["value_index"] = categories, values[tree.value_index]
    for starts, names in _RUNS.items():
        nodes = np.repeat(np.arange(tree.n_nodes), np.diff(arrays[starts]))
        order = np.lexsort((arrays[names[0]], nodes))
        arrays |= {name: arrays[name][order] for name in names}
    return Tree(arrays, *sizes)


def _assemble(
    source: Arrays,
    first_child: NDArray[np.int32],
    branch_from: NDArray[Any],
    rows_from: NDArray[Any],
    split_from: NDArray[Any],
) -> Arrays:
    """Nodes that each take their branch, their statistics and their split from some old node."""
    arrays: Arrays = {"first_child": first_child}
    for name, in_leaf in _SPLIT_ARRAYS.items():
        arrays[name] = np.where(split_from < 0, in_leaf, source[name][split_from])
    arrays |= {name: source[name][branch_from] for name in _BRANCH_ARRAYS}
    arrays |= {name: source[name][rows_from] for name in _STATISTIC_ARRAYS}
    for (starts, names), nodes in zip(_RUNS.items(), (branch_from, rows_from), strict=True):
        lengths = np.diff(source[starts])[nodes]
        arrays[starts] = np.concatenate(([0], np.cumsum(lengths)))
        indices = np.repeat(source[starts][nodes] - arrays[starts][:-1], lengths)
        indices += np.arange(len(indices))
        arrays |= {name: source[name][indices] for name in names}
    return arrays


def _join(tree: Tree, others: TreeArrays) -> Arrays:
    """All their nodes, numbered in one run."""
    trees = TreeArrays.joining([tree, others])
    joined: Arrays = trees.arrays | {"first_child": trees.first_children().astype(np.int32)}
    for starts in _RUNS:
        joined[starts] = np.append(0, np.cumsum(run_lengths(joined[starts], trees.sizes)))
    return joined


def _sizes(tree: Tree) -> tuple[int, int]:
    return tree.n_features, tree.n_values


def _like(tree: Tree, arrays: Arrays) -> Tree:
    return Tree._from_core(arrays, *_sizes(tree))


def value_arrays(values: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """A tree's arrays for these values, which have a row for each node."""
    n_nodes, width = values.shape
    return {
        "value_start": np.arange(n_nodes + 1) * width,
        "value_index": np.tile(np.arange(width), n_nodes),
        "value_data": values.ravel(),
    }
