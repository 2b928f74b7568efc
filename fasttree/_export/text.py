"""A tree as indented text."""

from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from .._data.schema import Schema
from .._tree.tree import Tree
from .conditions import (
    CategorySet,
    Condition,
    branch_conditions,
    describe,
    names_the_rest,
    narrowed,
)
from .outcomes import Outcomes

_ROUTES = {
    Tree.EVERY_CHILD: "A missing or unseen value goes down every branch of its test, by weight.",
    Tree.NO_CHILD: "A missing or unlisted value gets the answer of all the rows at its test.",
}


def tree_to_text(
    tree: Tree, schema: Schema, classes: NDArray[Any] | None, max_depth: int | None
) -> str:
    """One line for each branch, ending in the prediction if the branch goes no further."""
    lines, outcomes = [], Outcomes(tree, classes)
    pending: list[tuple[int, int, str, dict[int, Condition]]] = [(0, 0, "all rows", {})]
    while pending:
        node, depth, words, path = pending.pop()
        line = "|   " * (depth - 1) + words
        if tree.kind[node] == Tree.LEAF or depth == max_depth:
            cut_off = "" if tree.kind[node] == Tree.LEAF else " ..."
            lines.append(f"{line}: {outcomes.describe(node)}{cut_off}")
            continue
        lines += [line] if depth else []
        branches = zip(tree.children(node), branch_conditions(tree, node), strict=True)
        for child, condition in reversed(list(branches)):
            below = narrowed(path, condition) if tree.kind[node] == Tree.CATEGORY_SET else path
            possible = below.get(condition.column, condition)
            pending.append((child, depth + 1, _describe_branch(condition, possible, schema), below))
    notes = [note for route, note in _ROUTES.items() if route in tree.missing_child]
    return "\n".join([*lines, "", *notes] if notes else lines)


def _describe_branch(condition: Condition, possible: Condition, schema: Schema) -> str:
    """For "all other categories", name those that can get this far, if they are few."""
    if isinstance(condition, CategorySet) and isinstance(possible, CategorySet):
        nameable = names_the_rest(possible, schema) if possible.negated else possible.listed
        if condition.negated and condition.listed and nameable:
            condition = replace(possible, missing=condition.missing)
    return describe(condition, schema)
