"""Any trees, walked a level at a time by plain tensor operators.

A *part* is a share of one row, at one node of one tree. A level replaces each part by those at
the children that it goes to, the last child first. The parts therefore end in the order in which
blend.pxd meets them, and their sums round as its do, which is what decides between tied classes.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._tree.layout import CATEGORY_SET, EVERY_CHILD, LEAF, THRESHOLD, parents
from ..._tree.tree_arrays import TreeArrays
from ..common import (
    NEAR_TIE,
    NEXT_DOUBLE,
    broken_ties,
)
from .features import Table
from .graph import DOUBLE, INT64, Graph

_DIVIDED, _UNLISTED = -1, -2  # in place of a node


class Parts(NamedTuple):
    """Tensors, with an entry for each part."""

    walk: str  # row * n_trees + tree
    node: str  # counted through the stack
    share: str
    fork: str  # the node at which its row was first divided, or -1


def walk(trees: TreeArrays, table: Table, graph: Graph) -> Parts:
    """The parts at the nodes where they end."""
    walks = graph.Range(0, graph.Mul(graph.count_rows(table.matrix), len(trees)), 1)
    roots = graph.Gather(np.cumsum(trees.sizes) - trees.sizes, graph.Mod(walks, len(trees)))
    shares, forks = (graph.Expand(value, graph.Shape(walks)) for value in (1.0, -1))
    start = [(walks, INT64), (roots, INT64), (shares, DOUBLE), (forks, INT64)]
    level = _Level(trees, table, graph)
    depth = max(tree.depth for tree in trees)
    return Parts(*graph.loop(depth, lambda _, *parts: level.descend(Parts(*parts)), start))


def blend(trees: TreeArrays, table: Table, graph: Graph, parts: Parts, answers: str) -> str:
    """Of shape (rows, trees, values), from the ``answers`` at the parts' nodes."""
    width = trees.n_values
    n_walks = graph.Mul(graph.Shape(table.matrix, end=1), len(trees))
    zeros = graph.Expand(0.0, graph.Concat(n_walks, [width], axis=0))
    walks = graph.Expand(graph.Unsqueeze(parts.walk, [1]), graph.Shape(answers))
    amounts = graph.Mul(graph.Unsqueeze(parts.share, [1]), answers)
    values = graph.ScatterElements(zeros, walks, amounts, reduction="add")

    roots = (np.cumsum(trees.sizes) - trees.sizes).tolist()
    ties = [
        (root + tie[0], *tie[1:])
        for root, tree in zip(roots, trees, strict=True)
        for tie in broken_ties(tree)
    ]
    if ties:
        forks = graph.ScatterElements(graph.Expand(-1, n_walks), parts.walk, parts.fork)
        values = _keep_favourites(graph, values, forks, ties, width)
    return graph.Reshape(values, [-1, len(trees), width])


def _keep_favourites(graph: Graph, values: str, forks: str, ties: list[Any], width: int) -> str:
    is_favourite, is_rival = np.zeros((2, len(ties) + 1, width), bool)
    for i, (_, favourite, rivals) in enumerate(ties, 1):
        is_favourite[i, favourite] = is_rival[i, rivals] = True
    tie = graph.look_up(forks, {each[0]: i for i, each in enumerate(ties, 1)}, np.int64, 0)
    favourites = graph.Gather(is_favourite, tie)
    own = graph.ReduceMax(graph.Where(favourites, values, 0.0), [1])
    lowered = graph.Mul(values, np.full(width, NEAR_TIE))  # onnxruntime drops a scalar so near 1
    is_near = graph.And(graph.Less(lowered, own), graph.Gather(is_rival, tie))
    rival = graph.ReduceMax(graph.Where(is_near, values, 0.0), [1])
    above = graph.Add(rival, graph.Mul(rival, NEXT_DOUBLE))
    return graph.Where(favourites, graph.Max(own, above), values)


class _Level:
    """Tables by node, and the step that reads them."""

    def __init__(self, trees: TreeArrays, table: Table, graph: Graph) -> None:
        self._trees, self._table, self._graph = trees, table, graph
        nodes, first = trees.arrays, trees.first_children()
        self._kind, self._n_children = nodes["kind"], nodes["n_children"].astype(np.int64)
        route, itself = nodes["missing_child"], np.arange(len(first))
        self._last = np.where(self._kind == LEAF, itself, first + self._n_children - 1)
        self._if_missing = np.select(
            [route == EVERY_CHILD, (route < 0) | (self._kind == LEAF)],
            [_DIVIDED, itself],
            first + route,
        )
        n_listed, parent = trees.category_counts(), parents(first, nodes["n_children"])
        self._if_unlisted = np.where(n_listed[self._last], self._if_missing, self._last)
        children = np.repeat(itself, n_listed)
        keys = parent[children].astype(np.int64) << 32 | nodes["categories"]
        self._listed = dict(zip(keys.tolist(), children.tolist(), strict=True))
        self._lower = np.where(parent == np.roll(parent, 1), np.roll(table.upper, 1), np.nan)
        self._weight_of_children = np.bincount(parent + 1, nodes["weight"], len(parent) + 1)[1:]

    def descend(self, parts: Parts) -> Parts:
        """The parts one level down."""
        g, table, node = self._graph, self._table, parts.node
        row = g.Div(parts.walk, len(self._trees))
        cell = g.Add(g.Mul(row, g.Shape(table.matrix, start=1)), g.Gather(table.slots, node))
        x = g.Gather(g.Reshape(table.matrix, [-1]), cell)
        is_known = g.Not(g.IsNaN(x))
        child = self._choose(node, x, is_known)
        is_divided = g.Equal(child, _DIVIDED)
        is_compared = g.And(is_known, g.Gather(self._kind == THRESHOLD, node))
        fork = g.Where(g.And(is_divided, g.Less(parts.fork, 0)), node, parts.fork)

        # A number is offered to every child, and kept by the one whose interval holds it.
        tries_all = g.Or(is_divided, is_compared)
        source, offset = _repeat(g, g.Where(tries_all, g.Gather(self._n_children, node), 1))
        child = g.Where(tries_all, g.Gather(self._last, node), child)
        walks, node, child, x, share, fork, is_divided, is_compared = (
            g.Gather(each, source)
            for each in (parts.walk, node, child, x, parts.share, fork, is_divided, is_compared)
        )
        child = g.Sub(child, offset)
        is_outside = g.Or(
            g.Greater(x, g.Gather(table.upper, child)),
            g.LessOrEqual(x, g.Gather(self._lower, child)),
        )
        each = g.Div(share, g.Gather(self._weight_of_children, node))
        divided = g.Mul(each, g.Gather(self._trees.arrays["weight"], child))
        stays = g.Not(g.And(is_compared, is_outside))
        after = walks, child, g.Where(is_divided, divided, share), fork
        return Parts(*(g.Compress(each, stays, axis=0) for each in after))

    def _choose(self, node: str, x: str, is_known: str) -> str:
        """Where a category or a missing value goes. For a number, any node."""
        g = self._graph
        is_category = g.And(is_known, g.Gather(self._kind == CATEGORY_SET, node))
        key = g.Add(g.Mul(node, 1 << 32), g.Cast(g.Where(is_category, x, 0.0), to=INT64))
        listed = g.look_up(key, self._listed, np.int64, _UNLISTED)
        child = g.Where(g.Equal(listed, _UNLISTED), g.Gather(self._if_unlisted, node), listed)
        return g.Where(is_known, child, g.Gather(self._if_missing, node))


def _repeat(graph: Graph, counts: str) -> tuple[str, str]:
    """Each position as often as its count, which is positive, and the number of each copy."""
    starts = graph.CumSum(counts, 0, exclusive=1)
    copies = graph.Range(0, graph.ReduceSum(counts, keepdims=0), 1)
    ones = graph.Expand(1, graph.Shape(starts))
    begins = graph.ScatterElements(graph.Mul(copies, 0), starts, ones)
    source = graph.Sub(graph.CumSum(begins, 0), 1)
    return source, graph.Sub(copies, graph.Gather(starts, source))
