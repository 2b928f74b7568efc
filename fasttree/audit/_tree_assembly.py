"""Put together the tree whose leaves path-finding has measured."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.predict.batch_predict import predict_leaves
from .._core.tree.subtrees import subtree_sums
from .._tree.edits import value_arrays
from .._tree.tree import Tree
from ._encoding import GAP, Axis, Codes, Grid
from ._path_finding import NO_BOX, PathFinder
from ._splitter import Cut, Cutter


@dataclass
class _Node:
    """Entries of a `Tree`'s arrays."""

    upper: float = math.nan
    upper_remainder: int = 0
    categories: list[int] = field(default_factory=list)
    kind: int = Tree.LEAF
    feature: int = -1
    first_child: int = -1
    n_children: int = 0
    missing_child: int = 0


def assemble(
    grid: Grid, finder: PathFinder, targets: NDArray[Any], n_classes: int, most_leaves: int
) -> Tree | None:
    """A tree that gives every point its target; None if that takes too many leaves."""
    points, boxes, is_kept = finder.seen.points, finder.sound_boxes(), ~finder.is_stray()
    is_given = np.arange(len(points)) < finder.n_given
    matrix = grid.matrix(points)
    # A row within a box adds nothing to it, unless the box has had to be sliced.
    for chosen in (is_kept & ~(is_given & (boxes != NO_BOX)), is_kept):
        grown = _grow(grid.axes, points, finder.identities, boxes, chosen, most_leaves)
        if grown is None:
            return None
        nodes, examples = grown
        tree = _as_tree(nodes, len(grid.axes))
        ends = predict_leaves(tree._compiled, matrix, 1)[:, 0]
        if (finder.identities[examples[ends]] == finder.identities)[is_kept].all():
            break
    values = targets[examples] if targets.ndim == 2 else targets[examples, None] == range(n_classes)
    return _with_values(tree, values, ends[is_given])


def _grow(
    axes: list[Axis],
    points: Codes,
    identities: NDArray[np.intp],
    boxes: NDArray[np.intp],
    chosen: NDArray[np.bool_],
    most_leaves: int,
) -> tuple[list[_Node], NDArray[np.intp]] | None:
    """The nodes, level by level, and a point that reaches each."""
    cutter, nodes, examples = Cutter(axes), [_Node()], []
    waiting = deque([np.flatnonzero(chosen)])
    for node in nodes:
        rows = waiting.popleft()
        examples.append(rows[0])
        if (identities[rows] == identities[rows[0]]).all():
            continue
        if cut := cutter.choose(points[rows], identities[rows], boxes[rows]):
            if len(nodes) + 2 >= 2 * most_leaves:
                return None
            node.feature, node.first_child, node.n_children = cut.axis, len(nodes), 2
            children, goes_first = _divide(node, axes[cut.axis], points[rows, cut.axis], cut)
            nodes.extend(children)
            waiting.extend([rows[goes_first], rows[~goes_first]])
    return nodes, np.array(examples)


def _divide(
    node: _Node, axis: Axis, codes: Codes, cut: Cut
) -> tuple[list[_Node], NDArray[np.bool_]]:
    """Give a node its test. Returns its children, and the points that go to the first."""
    first, is_known = cut.goes_first, codes != GAP
    if not axis.is_ordered:  # the first child lists its categories: as few as can be, but some
        n_first, n_second = (len(np.unique(codes[side & is_known])) for side in (first, ~first))
        first = first if 0 < n_first <= n_second or not n_second else ~first
    takes_gaps = first.mean() >= 0.5 if is_known.all() else first[is_known.argmin()]
    node.missing_child = 0 if takes_gaps else 1
    below, above = codes[first & is_known], codes[~first & is_known]
    if not axis.is_ordered:
        node.kind = Tree.CATEGORY_SET
        return [_Node(categories=axis.values[np.unique(below)].tolist()), _Node()], first
    node.kind = Tree.THRESHOLD
    if not above.size:
        return [_Node(math.inf), _Node(math.inf)], first
    low, high = axis.values[[below.max(), above.min()]].tolist()
    bound = _between(low, high, axis.is_fine)
    remainder = bound - int(float(bound)) if isinstance(bound, int) else 0
    return [_Node(float(bound), remainder), _Node(math.inf)], first


def _between(low: float, high: float, is_brief: bool) -> float:
    """A bound that ``high`` exceeds and ``low`` does not: the middle, or one with few digits."""
    if isinstance(low, int) and max(-low, high) > 2**52:
        return (low + high) // 2
    middle = low / 2 + high / 2
    rounded = [float(f"{middle:.{n}g}") for n in range(1, 17 if is_brief else 1)]
    return next((bound for bound in [*rounded, middle] if low <= bound < high), low)


def _as_tree(nodes: list[_Node], n_features: int) -> Tree:
    """The tests alone, with nothing of note in the leaves."""
    arrays: dict[str, Any] = {name: [vars(node)[name] for node in nodes] for name in vars(nodes[0])}
    arrays["category_start"] = np.cumsum([0, *map(len, arrays["categories"])])
    arrays["categories"] = np.concatenate(arrays["categories"])
    blank = np.zeros(len(nodes))
    arrays |= dict.fromkeys(("n_samples", "weight", "impurity", "value_index", "value_data"), blank)
    return Tree({**arrays, "value_start": np.arange(len(nodes) + 1)}, n_features, 1)


def _with_values(tree: Tree, values: NDArray[Any], ends: NDArray[np.intp]) -> Tree:
    """Give the leaves their values, and all nodes the statistics of the rows that end below them.

    A leaf that no row reaches counts as one row. Impurity is the variance of the answers.
    """
    is_leaf = tree.kind == Tree.LEAF
    counts = np.maximum(np.bincount(ends, minlength=tree.n_nodes), is_leaf).astype(np.float64)
    totals = subtree_sums(counts, tree.parent)

    def average(amounts: NDArray[Any]) -> NDArray[np.float64]:
        return subtree_sums(counts * amounts, tree.parent) / totals

    means = np.where(is_leaf[:, None], values, np.apply_along_axis(average, 0, values))
    squares = np.square(means - means[0]).sum(axis=1)
    arrays = {
        "n_samples": totals,
        "weight": totals,
        "impurity": np.where(is_leaf, 0, np.maximum(average(squares) - squares, 0)),
        **value_arrays(means),
    }
    return Tree(tree.arrays | arrays, tree.n_features, means.shape[1])
