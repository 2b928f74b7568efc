"""Binary trees, exported through ONNX's TreeEnsemble operator."""

import numpy as np
from numpy.typing import NDArray

from ..._tree.layout import CATEGORY_SET, LEAF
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
    if is_member.any():
        graph.ir_version = _IR_VERSION_FOR_SETS
    return graph.TreeEnsemble(
        features.matrix,
        domain=ML,
        n_targets=width,
        tree_roots=split_ids[roots].tolist(),
        nodes_featureids=features.split_columns[splits].tolist(),
        nodes_modes=np.where(is_member, _BRANCH_MEMBER, _BRANCH_LEQ).astype(np.uint8),
        nodes_splits=np.where(np.isnan(features.upper[left]), -1.0, features.upper[left]),
        nodes_missing_value_tracks_true=(1 - nodes["missing_child"][splits]).tolist(),
        nodes_truenodeids=node_ids[left].tolist(),
        nodes_trueleafs=is_leaf[left].astype(int).tolist(),
        nodes_falsenodeids=node_ids[right].tolist(),
        nodes_falseleafs=is_leaf[right].astype(int).tolist(),
        leaf_targetids=targets[order].tolist(),
        leaf_weights=weights[order],
        membership_values=_members(nodes["categories"], n_categories, left[is_member]),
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
