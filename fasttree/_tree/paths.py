"""The nodes that rows pass through, as a sparse matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.tree.tree_ops import decision_paths
from .tree import Tree


def path_indicator(trees: Sequence[Tree], leaves: NDArray[np.intp]) -> tuple[Any, NDArray[np.intp]]:
    """Flag the nodes above ``leaves``, which are by row and tree.

    The result has a column for each node of each tree. With it comes the first column of each tree,
    and then the number of columns.
    """
    try:
        from scipy.sparse import csr_matrix, hstack
    except ImportError as error:
        raise ImportError("decision_path needs SciPy: pip install scipy") from error
    blocks = []
    for tree, column in zip(trees, leaves.T, strict=True):
        stops = np.cumsum(tree.node_depth[column] + 1, dtype=np.int64)
        nodes = decision_paths(np.ascontiguousarray(column), tree.parent, stops)
        visits = np.ones(len(nodes), np.intp), nodes, np.concatenate(([0], stops))
        blocks.append(csr_matrix(visits, shape=(len(leaves), tree.n_nodes)))
    indicator = blocks[0] if len(blocks) == 1 else hstack(blocks, format="csr")
    return indicator, np.cumsum([0, *(tree.n_nodes for tree in trees)])
