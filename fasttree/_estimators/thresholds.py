"""Keep thresholds from falling between the float32 and the float64 form of one decimal.

Those of C4.5 are training values and those of ID3 are round numbers, so later rows often equal
them. The float32 0.7 is under the float64 0.7, and the float32 0.1 is over the float64 0.1.
"""

import numpy as np
from numpy.typing import NDArray

from .._core.neighbours import next_values
from .._core.search import Search
from .._data.decimals import ALL_WHOLE
from .._tree.edits import with_arrays
from .._tree.tree import Tree
from .training import Rows

_SHORT_DECIMAL = 6  # characters


def for_both_precisions(tree: Tree, search: Search, rows: Rows) -> Tree:
    """Raise each such threshold to the larger form, unless a training row would change sides."""
    nodes = np.flatnonzero((np.abs(tree.upper) < ALL_WHOLE) & (tree.upper != np.trunc(tree.upper)))
    bounds, inverse = np.unique(tree.upper[nodes], return_inverse=True)
    raised = _larger_forms(bounds)[inverse]
    is_raised = raised > tree.upper[nodes]
    if not is_raised.any():
        return tree
    nodes, raised, upper = nodes[is_raised], raised[is_raised], tree.upper.copy()
    features = tree.feature[tree.parent[nodes]]
    above = next_values(search, rows.targets("entropy"), features, upper[nodes])
    is_free = raised < np.minimum(above, upper[nodes + 1])
    upper[nodes[is_free]] = raised[is_free]
    return with_arrays(tree, upper=upper)


def _larger_forms(bounds: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of the decimal that each bound stands for. A bound that stands for none is kept."""
    texts = np.abs(bounds).astype(np.float32).astype(str)
    single, decimal = bounds.astype(np.float32), np.copysign(texts.astype(float), bounds)
    # The midpoint of two float32s is neither form of the short decimal that lies between them.
    is_decimal = (bounds == single) | (bounds == decimal)
    is_decimal |= np.strings.str_len(texts) <= _SHORT_DECIMAL
    is_between = is_decimal & (np.minimum(single, decimal) <= bounds)
    return np.where(is_between, np.maximum(bounds, np.maximum(single, decimal)), bounds)
