"""Level-synchronous traversal of any trees, with plain tensor operators.

A *cursor* is a fraction of one row, at one node of one tree. Each level replaces a cursor by those
at the children that it goes to, the last child first. The cursors therefore end in the order in
which the core's predict/fractional visits them, so their sums round the same, which decides between
tied classes.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._tree.layout import CATEGORY_SET, EVERY_CHILD, LEAF, THRESHOLD, parents
from ..._tree.tree_arrays import TreeArrays
from ..common import NEAR_TIE, NEXT_DOUBLE, find_near_ties
from .features import FeatureMatrix
from .graph import DOUBLE, INT64, Graph

_ALL_CHILDREN, _UNLISTED = -1, -2  # in place of a node


class Cursors(NamedTuple):
    """Tensors, with an entry for each cursor."""

    traversal: str  # row * n_trees + tree
    node: str  # an index into the stacked trees
    fraction: str
    fanout: str  # the first node at which its row fanned out to every child, or -1


def traverse(trees: TreeArrays, features: FeatureMatrix, graph: Graph) -> Cursors:
    """The cursors at the nodes where they end."""
    n_rows = graph.Gather(graph.Shape(features.matrix), 0)
    traversals = graph.Range(0, graph.Mul(n_rows, len(trees)), 1)
    roots = graph.Gather(np.cumsum(trees.sizes) - trees.sizes, graph.Mod(traversals, len(trees)))
    fractions, fanouts = (graph.Expand(value, graph.Shape(traversals)) for value in (1.0, -1))
    start = [(traversals, INT64), (roots, INT64), (fractions, DOUBLE), (fanouts, INT64)]
    level = _LevelStep(trees, features, graph)
    depth = max(tree.depth for tree in trees)
    return Cursors(*graph.loop(depth, lambda _, *cursors: level.descend(*cursors), start))


def average_cursors(
    trees: TreeArrays, features: FeatureMatrix, graph: Graph, cursors: Cursors, node_values: str
) -> str:
    """The predictions by row, tree and value, from the ``node_values`` at the cursors' nodes."""
    width = trees.n_values
    n_traversals = graph.Mul(graph.Shape(features.matrix, end=1), len(trees))
    zeros = graph.Expand(0.0, graph.Concat(n_traversals, [width], axis=0))
    traversals = graph.Expand(graph.Unsqueeze(cursors.traversal, [1]), graph.Shape(node_values))
    weighted_values = graph.Mul(graph.Unsqueeze(cursors.fraction, [1]), node_values)
    values = graph.ScatterElements(zeros, traversals, weighted_values, reduction="add")

    roots = (np.cumsum(trees.sizes) - trees.sizes).tolist()
    ties = [
        (root + tie[0], *tie[1:])
        for root, tree in zip(roots, trees, strict=True)
        for tie in find_near_ties(tree)
    ]
    if ties:
        no_fanouts = graph.Expand(-1, n_traversals)
        fanouts = graph.ScatterElements(no_fanouts, cursors.traversal, cursors.fanout)
        values = _break_near_ties(graph, values, fanouts, ties, width)
    return graph.Reshape(values, [-1, len(trees), width])


def _break_near_ties(graph: Graph, values: str, fanouts: str, ties: list[Any], width: int) -> str:
    is_winner, is_rival = np.zeros((2, len(ties) + 1, width), bool)
    for i, (_, winner, rivals) in enumerate(ties, 1):
        is_winner[i, winner] = is_rival[i, rivals] = True
    tie = graph.lookup(fanouts, {each[0]: i for i, each in enumerate(ties, 1)}, np.int64, 0)
    winners = graph.Gather(is_winner, tie)
    own = graph.ReduceMax(graph.Where(winners, values, 0.0), [1])
    lowered = graph.Mul(values, np.full(width, NEAR_TIE))  # onnxruntime drops a scalar so near 1
    is_near = graph.And(graph.Less(lowered, own), graph.Gather(is_rival, tie))
    rival = graph.ReduceMax(graph.Where(is_near, values, 0.0), [1])
    above = graph.Add(rival, graph.Mul(rival, NEXT_DOUBLE))
    return graph.Where(winners, graph.Max(own, above), values)


class _LevelStep:
    """Tables by node, and the step that moves the cursors down a level."""

    def __init__(self, trees: TreeArrays, features: FeatureMatrix, graph: Graph) -> None:
        self._trees, self._features, self._graph = trees, features, graph
        nodes, first = trees.arrays, trees.first_children()
        self._kind, self._n_children = nodes["kind"], nodes["n_children"].astype(np.int64)
        route, itself = nodes["missing_child"], np.arange(len(first))
        self._last = np.where(self._kind == LEAF, itself, first + self._n_children - 1)
        stops = (route < 0) | (self._kind == LEAF)
        target = np.where(stops, itself, first + route)
        self._if_missing = np.where(route == EVERY_CHILD, _ALL_CHILDREN, target)
        n_categories, parent = trees.category_counts(), parents(first, nodes["n_children"])
        self._if_unlisted = np.where(n_categories[self._last], self._if_missing, self._last)
        children = np.repeat(itself, n_categories)
        keys = parent[children].astype(np.int64) << 32 | nodes["categories"]
        self._child_of_category = dict(zip(keys.tolist(), children.tolist(), strict=True))
        self._lower = np.where(parent == np.roll(parent, 1), np.roll(features.upper, 1), np.nan)
        self._child_weights = np.bincount(parent + 1, nodes["weight"], len(parent) + 1)[1:]

    def descend(self, traversal: str, node: str, fraction: str, fanout: str) -> Cursors:
        """The cursors one level down."""
        g, features = self._graph, self._features
        row = g.Div(traversal, len(self._trees))
        row_start = g.Mul(row, g.Shape(features.matrix, start=1))
        flat_index = g.Add(row_start, g.Gather(features.split_columns, node))
        x = g.Gather(g.Reshape(features.matrix, [-1]), flat_index)
        is_known = g.Not(g.IsNaN(x))
        child = self._choose(node, x, is_known)
        fans_out = g.Equal(child, _ALL_CHILDREN)
        is_compared = g.And(is_known, g.Gather(self._kind == THRESHOLD, node))
        fanout = g.Where(g.And(fans_out, g.Less(fanout, 0)), node, fanout)

        # A cursor with a number is copied to every child, and kept where the interval holds it.
        tries_all = g.Or(fans_out, is_compared)
        source, offset = _repeat(g, g.Where(tries_all, g.Gather(self._n_children, node), 1))
        child = g.Where(tries_all, g.Gather(self._last, node), child)
        traversal, node, child, x, fraction, fanout, fans_out, is_compared = (
            g.Gather(each, source)
            for each in (traversal, node, child, x, fraction, fanout, fans_out, is_compared)
        )
        child = g.Sub(child, offset)
        is_above = g.Greater(x, g.Gather(features.upper, child))
        is_outside = g.Or(is_above, g.LessOrEqual(x, g.Gather(self._lower, child)))
        each = g.Div(fraction, g.Gather(self._child_weights, node))
        child_fraction = g.Mul(each, g.Gather(self._trees.arrays["weight"], child))
        stays = g.Not(g.And(is_compared, is_outside))
        after = (traversal, child, g.Where(fans_out, child_fraction, fraction), fanout)
        return Cursors(*(g.Compress(each, stays, axis=0) for each in after))

    def _choose(self, node: str, x: str, is_known: str) -> str:
        """Where a category or a missing value goes. For a number, any node."""
        g = self._graph
        is_category = g.And(is_known, g.Gather(self._kind == CATEGORY_SET, node))
        key = g.Add(g.Mul(node, 1 << 32), g.Cast(g.Where(is_category, x, 0.0), to=INT64))
        listed = g.lookup(key, self._child_of_category, np.int64, _UNLISTED)
        child = g.Where(g.Equal(listed, _UNLISTED), g.Gather(self._if_unlisted, node), listed)
        return g.Where(is_known, child, g.Gather(self._if_missing, node))


def _repeat(graph: Graph, counts: str) -> tuple[str, str]:
    """Each index repeated by its count, which is positive, and each copy's offset in its run."""
    starts = graph.CumSum(counts, 0, exclusive=1)
    copies = graph.Range(0, graph.ReduceSum(counts, keepdims=0), 1)
    ones = graph.Expand(1, graph.Shape(starts))
    begins = graph.ScatterElements(graph.Mul(copies, 0), starts, ones)
    source = graph.Sub(graph.CumSum(begins, 0), 1)
    return source, graph.Sub(copies, graph.Gather(starts, source))
