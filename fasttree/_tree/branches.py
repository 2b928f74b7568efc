"""A tree's branches as conditions, which the core matches against rows."""

import numpy as np
from numpy.typing import NDArray

from .._core.branches import Branches
from .tree import Tree

END = -1  # pads a list of conditions


def as_branches(tree: Tree, nodes: NDArray[np.int32]) -> Branches:
    """The conditions that lead to some nodes from their parents."""
    tests = tree.parent[nodes]
    return Branches(tree._view, tests, nodes - tree.first_child[tests])
