"""Round a fit's trees to the precision that matters, so that their file is small."""

import numpy as np

from ..._core.tree.parent_statistics import average_children
from ..._tree.layout import run_lengths
from ..._tree.tree_arrays import TreeArrays
from .heavy_weights import Floats

_DROPPED_BITS = 29  # which leaves the precision of float32, and the range of float64


def round_values(trees: TreeArrays, first_tree: int) -> None:
    """Round the values of leaves in place, from this tree on.

    Each split gets exactly the weighted mean of its children, which a file need not store.
    """
    arrays, first_node = trees.arrays, trees.sizes[:first_tree].sum()
    starts = np.append(0, np.cumsum(run_lengths(arrays["value_start"], trees.sizes)))
    round_to_single(arrays["value_data"][starts[first_node] :])
    lefts = trees.first_children() * (arrays["n_children"] > 0)
    lefts[:first_node] = 0
    average_children(lefts, starts, arrays["weight"], arrays["value_data"])


def round_to_single(values: Floats) -> Floats:
    """Round in place to 24 significant bits."""
    bits = values.view(np.int64)
    bits += 1 << _DROPPED_BITS - 1
    bits &= -1 << _DROPPED_BITS
    return values
