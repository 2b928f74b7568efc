"""Binary trees, through ONNX's own operator for them."""

import numpy as np
from numpy.typing import NDArray

from ..._tree.layout import CATEGORY_SET, LEAF
from ..._tree.tree_arrays import TreeArrays
from .features import Table
from .graph import ML, Graph

_AT_MOST, _MEMBER = 0, 6  # modes of a node
_BYTES_PER_NODE = 24  # of the attributes that are lists
_MOST_DEPTH = 500  # onnxruntime recurses to load a tree
# onnxruntime 1.21 and 1.22 get sets of categories wrong, and refuse to load this version.
_IR_VERSION_FOR_SETS = 11


def fits_operator(trees: TreeArrays) -> bool:
    """Whether every test sends every value, missing or unlisted, down one of two branches."""
    nodes = trees.arrays
    second_children = trees.first_children()[nodes["kind"] == CATEGORY_SET] + 1
    return bool(
        nodes["n_children"].max() <= 2
        and nodes["missing_child"].min() >= 0
        and not trees.category_counts()[second_children].any()
        and all(trees[i].depth <= _MOST_DEPTH for i in np.flatnonzero(trees.sizes > _MOST_DEPTH))
    )


def sum_leaves(
    trees: TreeArrays,
    table: Table,
    graph: Graph,
    targets: NDArray[np.integer],
    weights: NDArray[np.float64],
    width: int,
) -> str:
    """For each row, ``width`` sums. Each leaf that it reaches adds its weight to its target."""
    nodes, roots = trees.arrays, np.cumsum(trees.sizes) - trees.sizes
    is_leaf = nodes["kind"] == LEAF
    graph.reserve(_BYTES_PER_NODE * len(is_leaf))
    has_test = ~is_leaf
    has_test[roots] = True  # a lone leaf is both branches of a test
    tests, leaves = np.flatnonzero(has_test), np.flatnonzero(is_leaf)
    left = np.where(is_leaf[tests], tests, trees.first_children()[tests])
    right = left + ~is_leaf[tests]
    # No leaf shares a test's number, or older onnxruntimes would take some roots for lone leaves.
    order, numbers = np.concatenate([tests, leaves]), np.cumsum(has_test) - 1
    places = np.where(is_leaf, len(tests) + np.cumsum(is_leaf) - 1, numbers)

    n_listed = trees.category_counts()
    is_member = (n_listed[left] > 0) & (left != right)
    if is_member.any():
        graph.ir_version = _IR_VERSION_FOR_SETS
    return graph.TreeEnsemble(
        table.matrix,
        domain=ML,
        n_targets=width,
        tree_roots=numbers[roots].tolist(),
        nodes_featureids=table.slots[tests].tolist(),
        nodes_modes=np.where(is_member, _MEMBER, _AT_MOST).astype(np.uint8),
        nodes_splits=np.where(np.isnan(table.upper[left]), -1.0, table.upper[left]),
        nodes_missing_value_tracks_true=(1 - nodes["missing_child"][tests]).tolist(),
        nodes_truenodeids=places[left].tolist(),
        nodes_trueleafs=is_leaf[left].astype(int).tolist(),
        nodes_falsenodeids=places[right].tolist(),
        nodes_falseleafs=is_leaf[right].astype(int).tolist(),
        leaf_targetids=targets[order].tolist(),
        leaf_weights=weights[order],
        membership_values=_members(nodes["categories"], n_listed, left[is_member]),
    )


def _members(
    categories: NDArray[np.int32], n_listed: NDArray[np.int64], nodes: NDArray[np.intp]
) -> NDArray[np.float64] | None:
    """The categories of these nodes, each run followed by a NaN."""
    if not len(nodes):
        return None
    lengths = n_listed[nodes]
    ends = np.cumsum(lengths)
    places = np.repeat(np.cumsum(n_listed)[nodes] - ends, lengths) + np.arange(ends[-1])
    return np.insert(categories[places].astype(np.float64), ends, np.nan)
