"""Binary trees, exported through ONNX's TreeEnsemble operator."""

import numpy as np
from numpy.typing import NDArray

from ..._tree.layout import CATEGORY_SET, LEAF, THRESHOLD
from ..._tree.tree_arrays import TreeArrays
from .features import FeatureMatrix
from .graph import ML, Graph

_BRANCH_LEQ, _BRANCH_MEMBER = 0, 6  # modes of a node
_BYTES_PER_NODE = 24  # of the attributes that are lists
_MAX_DEPTH = 500  # onnxruntime recurses to load a tree
# onnxruntime 1.21 and 1.22 get sets of categories wrong, and refuse to load this version.
_IR_VERSION_FOR_SETS = 11


def fits_operator(trees: TreeArrays) -> bool:
    """Whether every split sends any value, even a missing one, to exactly one of two children."""
    nodes = trees.arrays
    second_children = trees.first_children()[nodes["kind"] == CATEGORY_SET] + 1
    return bool(
        nodes["n_children"].max() <= 2
        and nodes["missing_child"].min() >= 0
        and not trees.category_counts()[second_children].any()
        and all(trees[i].depth <= _MAX_DEPTH for i in np.flatnonzero(trees.sizes > _MAX_DEPTH))
    )


def sum_leaves(
    trees: TreeArrays,
    features: FeatureMatrix,
    graph: Graph,
    targets: NDArray[np.integer],
    weights: NDArray[np.float64],
    width: int,
) -> str:
    """For each row, ``width`` sums. Each leaf that it reaches adds its weight to its target."""
    nodes, roots = trees.arrays, np.cumsum(trees.sizes) - trees.sizes
    is_leaf = nodes["kind"] == LEAF
    graph.reserve(_BYTES_PER_NODE * len(is_leaf))
    is_split = ~is_leaf
    is_split[roots] = True  # a lone leaf becomes both children of a split
    splits, leaves = np.flatnonzero(is_split), np.flatnonzero(is_leaf)
    left = np.where(is_leaf[splits], splits, trees.first_children()[splits])
    right = left + ~is_leaf[splits]
    # Leaves and splits get distinct ids, or older onnxruntimes mistake some roots for lone leaves.
    order, split_ids = np.concatenate([splits, leaves]), np.cumsum(is_split) - 1
    node_ids = np.where(is_leaf, len(splits) + np.cumsum(is_leaf) - 1, split_ids)

    n_categories = trees.category_counts()
    is_member = (n_categories[left] > 0) & (left != right)
    members = _members(nodes["categories"], n_categories, left[is_member])
    matrix, columns = features.matrix, features.split_columns[splits]
    bounds = np.where(np.isnan(features.upper[left]), -1.0, features.upper[left])
    missing_is_true = nodes["missing_child"][splits] == 0
    if members is not None:
        graph.ir_version = _IR_VERSION_FOR_SETS
        # onnxruntime tests a set in one step, as a mask of bits, if its codes are from 1 to 64.
        matrix = graph.Add(matrix, np.isin(np.arange(features.width), columns[is_member]) * 1.0)
        members += 1
    if len(trees) >= features.width:  # or copying the matrix would cost more than it saves
        # onnxruntime is faster if most rows take the false branch. It is also faster if all nodes
        # have one mode, so x > bound is written with LEQ, as -x <= the double below -bound.
        is_swapped = (nodes["weight"][left] > nodes["weight"][right]) & (bounds < np.inf)
        is_swapped &= nodes["kind"][splits] == THRESHOLD
        matrix = graph.Concat(matrix, graph.Neg(matrix), axis=1)
        columns = columns + is_swapped * features.width
        with np.errstate(over="ignore", under="ignore"):
            bounds = np.where(is_swapped, np.nextafter(-bounds, -np.inf), bounds)
        left, right = left + is_swapped, right - is_swapped
        missing_is_true ^= is_swapped
    return graph.TreeEnsemble(
        matrix,
        domain=ML,
        n_targets=width,
        tree_roots=split_ids[roots].tolist(),
        nodes_featureids=columns.tolist(),
        nodes_modes=np.where(is_member, _BRANCH_MEMBER, _BRANCH_LEQ).astype(np.uint8),
        nodes_splits=bounds,
        nodes_missing_value_tracks_true=missing_is_true.astype(int).tolist(),
        nodes_truenodeids=node_ids[left].tolist(),
        nodes_trueleafs=is_leaf[left].astype(int).tolist(),
        nodes_falsenodeids=node_ids[right].tolist(),
        nodes_falseleafs=is_leaf[right].astype(int).tolist(),
        leaf_targetids=targets[order].tolist(),
        leaf_weights=weights[order],
        membership_values=members,
    )


def _members(
    categories: NDArray[np.int32], n_categories: NDArray[np.int64], nodes: NDArray[np.intp]
) -> NDArray[np.float64] | None:
    """The categories of these nodes, each run followed by a NaN."""
    if not len(nodes):
        return None
    lengths = n_categories[nodes]
    ends = np.cumsum(lengths)
    indices = np.repeat(np.cumsum(n_categories)[nodes] - ends, lengths) + np.arange(ends[-1])
    return np.insert(categories[indices].astype(np.float64), ends, np.nan)
