"""A tree as rules, one for each leaf that has rows."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from numpy.typing import NDArray

from .._data.schema import Schema
from .._export.conditions import Condition, add_condition, branch_conditions, format_condition
from .._export.node_summary import NodeLabels
from .._tree.tree import Tree
from .rule import Rule, RuleSequence


def tree_to_rules(
    tree: Tree, schema: Schema, classes: NDArray[Any] | None, class_weight: Any = None
) -> RuleSequence:
    """The rules, in the order in which the tree prints its leaves."""
    summary = NodeLabels(tree, classes, class_weight)
    to_text = cache(partial(format_condition, schema=schema))

    def rule(leaf: int, path: dict[int, Condition]) -> Rule:
        prediction, probability = summary.predict(leaf)
        return Rule(
            conditions=tuple(map(to_text, path.values())),
            prediction=prediction,
            support=summary.sizes[leaf].item(),
            confidence=probability,
            impurity=float(tree.impurity[leaf]) if classes is None else None,
            leaf=leaf,
            _outcome=summary.to_text(leaf),
        )

    return RuleSequence(rule(leaf, path) for leaf, path in _iter_paths(tree) if summary.sizes[leaf])


def _iter_paths(tree: Tree) -> Iterator[tuple[int, dict[int, Condition]]]:
    """Each leaf with its conditions, which are merged on the way down."""
    pending: list[tuple[int, dict[int, Condition]]] = [(0, {})]
    while pending:
        node, path = pending.pop()
        if tree.kind[node] == Tree.LEAF:
            yield node, path
            continue
        paths = (add_condition(path, condition) for condition in branch_conditions(tree, node))
        pending += reversed(list(zip(tree.children(node), paths, strict=True)))
