"""A tree as rules, one for each leaf that has rows."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from numpy.typing import NDArray

from .._data.schema import Schema
from .._export.conditions import Condition, branch_conditions, describe, narrowed
from .._export.node_summary import Outcomes
from .._tree.tree import Tree
from .rule import Rule, RuleSequence


def tree_to_rules(
    tree: Tree, schema: Schema, classes: NDArray[Any] | None, class_weight: Any = None
) -> RuleSequence:
    """The rules, in the order in which the tree prints its leaves."""
    outcomes, words = Outcomes(tree, classes, class_weight), cache(partial(describe, schema=schema))

    def rule(leaf: int, path: dict[int, Condition]) -> Rule:
        prediction, share = outcomes.predict(leaf)
        return Rule(
            conditions=tuple(map(words, path.values())),
            prediction=prediction,
            support=outcomes.sizes[leaf].item(),
            confidence=share,
            impurity=float(tree.impurity[leaf]) if classes is None else None,
            leaf=leaf,
            _outcome=outcomes.describe(leaf),
        )

    return RuleSequence(rule(leaf, path) for leaf, path in _paths(tree) if outcomes.sizes[leaf])


def _paths(tree: Tree) -> Iterator[tuple[int, dict[int, Condition]]]:
    """Each leaf with its conditions. They merge on the way down, so no path is walked twice."""
    pending: list[tuple[int, dict[int, Condition]]] = [(0, {})]
    while pending:
        node, path = pending.pop()
        if tree.kind[node] == Tree.LEAF:
            yield node, path
            continue
        paths = (narrowed(path, condition) for condition in branch_conditions(tree, node))
        pending += reversed(list(zip(tree.children(node), paths, strict=True)))
