"""Build the tree whose leaves path-finding has measured.

CART would cross boxes for a better gain, and penalises high-cardinality features. Boxes that came
from a tree can always be separated cleanly, so the copy needs no more leaves than that tree has.
"""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.predict.batch_predict import predict_leaves
from .._core.tree.tree_ops import subtree_sums
from .._tree.edits import value_arrays
from .._tree.tree import Tree
from ._encoding import MISSING, Axis, Codes, FeatureSpace, Floats, Indices, Mask
from ._path_finding import NO_BOX, PathFinder

_MISSING_LAST = np.iinfo(np.int32).max


class BoxSplitter:
    """Sorts the points in every order that a split can use, and scores all splits at once."""

    def __init__(self, axes: list[Axis]) -> None:
        is_ordered = np.array([axis.is_ordered for axis in axes])
        self._ordered, self._unordered = np.flatnonzero(is_ordered), np.flatnonzero(~is_ordered)
        self._with_missing = np.flatnonzero(is_ordered & [axis.has_missing for axis in axes])
        self._axes = np.concatenate([self._ordered, self._with_missing, self._unordered])
        sizes = np.array([len(axes[i].values) + 1 for i in self._unordered], np.intp)
        # To number the categories of all axes consecutively.
        self._offsets = np.cumsum(sizes) - sizes - MISSING

    def find_split(
        self, points: Codes, prediction_ids: Indices, boxes: Indices
    ) -> tuple[int, Mask] | None:
        """The axis, and which points go left, of the best split that crosses the fewest boxes."""
        columns = points.T
        incomplete = columns[self._with_missing]
        missing_last = np.where(incomplete == MISSING, _MISSING_LAST, incomplete)
        categories = columns[self._unordered] + self._offsets[:, None]
        ranks = _rank_categories(categories.astype(np.intp, copy=False), prediction_ids, boxes)
        keys = np.concatenate([columns[self._ordered], missing_last, ranks])
        orders = np.argsort(keys, axis=1)
        keys = np.take_along_axis(keys, orders, axis=1)
        # Missing values alone are split off in the order that has them last.
        is_candidate = (keys[:, :-1] < keys[:, 1:]) & (keys[:, :-1] != MISSING)
        if not is_candidate.any():
            return None
        n_crossed = _count_crossed_boxes(boxes, orders)
        is_candidate &= n_crossed == n_crossed[is_candidate].min()
        scores = np.where(is_candidate, _information_gains(prediction_ids, orders), -np.inf)
        order, position = np.unravel_index(scores.argmax(), scores.shape)
        goes_left = np.zeros(len(points), bool)
        goes_left[orders[order, : position + 1]] = True
        return int(self._axes[order]), goes_left


@dataclass
class _NodeFields:
    """Entries of a `Tree`'s arrays."""

    upper: float = math.nan
    upper_remainder: int = 0
    categories: list[int] = field(default_factory=list)
    kind: int = Tree.LEAF
    feature: int = -1
    first_child: int = -1
    n_children: int = 0
    missing_child: int = 0


def assemble_tree(
    space: FeatureSpace, finder: PathFinder, targets: NDArray[Any], n_classes: int, max_leaves: int
) -> Tree | None:
    """A tree that predicts every point's target; None if that needs too many leaves."""
    points, boxes = finder.queried.points, finder.consistent_boxes()
    is_kept = ~finder.is_unexplored()
    is_given = np.arange(len(points)) < finder.n_given
    matrix = space.matrix(points)
    # A row inside a box adds no information, unless a split has had to cross the box.
    for chosen in (is_kept & ~(is_given & (boxes != NO_BOX)), is_kept):
        grown = _grow(space.axes, finder, chosen, max_leaves)
        if grown is None:
            return None
        nodes, examples = grown
        tree = _as_tree(nodes, len(space.axes))
        leaves = predict_leaves(tree._compiled, matrix, 1)[:, 0]
        if (finder.prediction_ids[examples[leaves]] == finder.prediction_ids)[is_kept].all():
            break
    values = targets[examples] if targets.ndim == 2 else targets[examples, None] == range(n_classes)
    return _with_values(tree, values, leaves[is_given])


def _grow(
    axes: list[Axis], finder: PathFinder, chosen: Mask, max_leaves: int
) -> tuple[list[_NodeFields], Indices] | None:
    """The nodes, level by level, and a point that reaches each."""
    points, boxes = finder.queried.points, finder.consistent_boxes()
    splitter, nodes, examples = BoxSplitter(axes), [_NodeFields()], []
    queue = deque([np.flatnonzero(chosen)])
    for node in nodes:
        rows = queue.popleft()
        examples.append(rows[0])
        prediction_ids = finder.prediction_ids[rows]
        if (prediction_ids == prediction_ids[0]).all():
            continue
        if split := splitter.find_split(points[rows], prediction_ids, boxes[rows]):
            if len(nodes) + 2 >= 2 * max_leaves:
                return None
            axis, goes_left = split
            node.feature, node.first_child, node.n_children = axis, len(nodes), 2
            children, goes_left = _apply_split(node, axes[axis], points[rows, axis], goes_left)
            nodes.extend(children)
            queue.extend([rows[goes_left], rows[~goes_left]])
    return nodes, np.array(examples)


def _apply_split(
    node: _NodeFields, axis: Axis, codes: Codes, goes_left: Mask
) -> tuple[list[_NodeFields], Mask]:
    """Record a split in a node. Returns its children, and the points that go to the left one."""
    is_known = codes != MISSING
    if not axis.is_ordered:  # the left child lists the smaller non-empty set of categories
        n_left, n_right = (len(np.unique(codes[s & is_known])) for s in (goes_left, ~goes_left))
        goes_left = goes_left if 0 < n_left <= n_right or not n_right else ~goes_left
    missing_goes_left = goes_left.mean() >= 0.5 if is_known.all() else goes_left[is_known.argmin()]
    node.missing_child = 0 if missing_goes_left else 1
    below, above = codes[goes_left & is_known], codes[~goes_left & is_known]
    if not axis.is_ordered:
        node.kind = Tree.CATEGORY_SET
        categories = axis.values[np.unique(below)].tolist()
        return [_NodeFields(categories=categories), _NodeFields()], goes_left
    node.kind = Tree.THRESHOLD
    if not above.size:
        return [_NodeFields(math.inf), _NodeFields(math.inf)], goes_left
    low, high = axis.values[[below.max(), above.min()]].tolist()
    threshold = _threshold_between(low, high, axis.is_refined)
    remainder = threshold - int(float(threshold)) if isinstance(threshold, int) else 0
    return [_NodeFields(float(threshold), remainder), _NodeFields(math.inf)], goes_left


def _threshold_between(low: float, high: float, prefer_short: bool) -> float:
    """A threshold in ``[low, high)``: the midpoint or, if preferred, one with few digits."""
    if isinstance(low, int) and max(-low, high) > 2**52:
        return (low + high) // 2
    middle = low / 2 + high / 2
    rounded = [float(f"{middle:.{n}g}") for n in range(1, 17)] if prefer_short else []
    return next((threshold for threshold in [*rounded, middle] if low <= threshold < high), low)


def _as_tree(nodes: list[_NodeFields], n_features: int) -> Tree:
    """A tree with these splits and placeholder values."""
    arrays: dict[str, Any] = {name: [vars(node)[name] for node in nodes] for name in vars(nodes[0])}
    arrays["category_start"] = np.cumsum([0, *map(len, arrays["categories"])])
    arrays["categories"] = np.concatenate(arrays["categories"])
    blank = np.zeros(len(nodes))
    arrays |= dict.fromkeys(("n_samples", "weight", "impurity", "value_index", "value_data"), blank)
    return Tree({**arrays, "value_start": np.arange(len(nodes) + 1)}, n_features, 1)


def _with_values(tree: Tree, values: NDArray[Any], leaves: Indices) -> Tree:
    """Give the leaves their values, and all nodes the statistics of the rows that end below them.

    A leaf that no row reaches counts as one row. Impurity is the variance of the predictions.
    """
    is_leaf = tree.kind == Tree.LEAF
    counts = np.maximum(np.bincount(leaves, minlength=tree.n_nodes), is_leaf).astype(np.float64)
    totals = subtree_sums(counts, tree.parent)

    def average(node_values: NDArray[Any]) -> Floats:
        return subtree_sums(counts * node_values, tree.parent) / totals

    means = np.where(is_leaf[:, None], values, np.apply_along_axis(average, 0, values))
    squares = np.square(means - means[0]).sum(axis=1)
    impurity = np.where(is_leaf, 0, np.maximum(average(squares) - squares, 0))
    arrays = {"n_samples": totals, "weight": totals, "impurity": impurity, **value_arrays(means)}
    return Tree(tree.arrays | arrays, tree.n_features, means.shape[1])


def _rank_categories(categories: Indices, prediction_ids: Indices, boxes: Indices) -> Indices:
    """Each value's rank in an order of categories in which those that share a box are adjacent."""
    if not categories.size:
        return categories
    present, cells = np.unique(categories, return_inverse=True)
    is_boxed = boxes != NO_BOX
    members = cells[:, is_boxed].ravel()
    links = (boxes[is_boxed] * len(cells) + np.arange(len(cells))[:, None]).ravel()
    links = np.unique(links, return_inverse=True)[1]
    component = _connected_components(len(present), members, links)

    # Otherwise they are ordered by their fraction of the most frequent prediction, which is optimal
    # for two predictions.
    is_common = np.tile(prediction_ids == np.bincount(prediction_ids).argmax(), len(cells))
    n_common, n_cells = np.bincount(cells.ravel(), is_common), np.bincount(cells.ravel())
    common, total = (np.bincount(component, n)[component] for n in (n_common, n_cells))
    component_fraction = common / total
    return np.argsort(np.lexsort((n_common / n_cells, component, component_fraction)))[cells]


def _connected_components(n_members: int, members: Indices, links: Indices) -> Indices:
    """For each member, the lowest member that a chain of shared links connects it to."""
    component = np.arange(n_members)
    while True:
        least = np.full(len(links), n_members)
        np.minimum.at(least, links, component[members])
        if (least[links] == component[members]).all():
            return component
        np.minimum.at(component, members, least[links])


def _count_crossed_boxes(boxes: Indices, orders: Indices) -> Floats:
    """After each point of each order, the number of boxes that have begun and not ended."""
    labels, positions, counts = _occurrences(boxes)
    steps = ((positions == 0) * 1.0 - (positions == counts - 1)) * (np.sort(boxes) != NO_BOX)
    return _accumulate(steps, labels, orders)


def _information_gains(prediction_ids: Indices, orders: Indices) -> Floats:
    """After each point of each order, the gain of splitting there, up to a constant."""
    labels, positions, counts = _occurrences(prediction_ids)
    sizes = np.arange(len(labels) + 1)
    x_log_x = sizes * np.log(np.maximum(sizes, 1))
    increments = np.diff(x_log_x)
    terms = _accumulate(increments[positions] - increments[counts - positions - 1], labels, orders)
    return terms - x_log_x[1:-1] - x_log_x[-2:0:-1]


def _occurrences(labels: Indices) -> tuple[NDArray[np.integer], Indices, Indices]:
    """The labels renumbered; then, in sorted order, each one's index in its run and its count."""
    _, numbers, counts = np.unique(labels, return_inverse=True, return_counts=True)
    positions = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    small = numbers.astype(np.min_scalar_type(len(counts)))  # NumPy sorts these by radix
    return small, positions, np.repeat(counts, counts)


def _accumulate(steps: Floats, labels: NDArray[np.integer], orders: Indices) -> Floats:
    """Running totals along each order, given the step for each occurrence of each label."""
    ordered_steps = np.empty(orders.shape)
    by_label = np.argsort(labels[orders], axis=1, kind="stable")
    np.put_along_axis(ordered_steps, by_label, steps, axis=1)
    return ordered_steps.cumsum(axis=1)[:, :-1]
