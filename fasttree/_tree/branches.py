"""A tree's branches as conditions, which the core matches against rows."""

import numpy as np
from numpy.typing import NDArray

from .._core.rules.conditions import BranchConditions
from .tree import Tree

END = -1  # pads a list of conditions


def as_branches(tree: Tree, nodes: NDArray[np.int32]) -> BranchConditions:
    """The conditions that lead to some nodes from their parents."""
    parents = tree.parent[nodes]
    return BranchConditions(tree._view, parents, nodes - tree.first_child[parents])
