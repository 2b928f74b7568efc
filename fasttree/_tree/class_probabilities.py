"""The most probable class in each node of a classification tree."""

import numpy as np
from numpy.typing import NDArray

from .tree import Tree


def max_probabilities(tree: Tree) -> NDArray[np.float64]:
    """The probability of each node's most probable class."""
    return np.maximum.reduceat(tree.value_data, tree.value_start[:-1])


def best_classes(tree: Tree) -> NDArray[np.int32]:
    """Each node's class: the first of those with the largest probability."""
    is_best = tree.value_data == np.repeat(max_probabilities(tree), np.diff(tree.value_start))
    best = np.flatnonzero(is_best)
    classes: NDArray[np.int32] = tree.value_index[best[best.searchsorted(tree.value_start[:-1])]]
    return classes
