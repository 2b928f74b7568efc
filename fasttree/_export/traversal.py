"""A tree's branches in reading order."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from .._tree.tree import Tree
from .conditions import CategorySet, Condition, branch_conditions, narrowed


class Branch(NamedTuple):
    """A node, and the condition that leads to it; the root has none."""

    node: int
    depth: int  # below the top of the walk
    condition: Condition | None
    is_end: bool  # a leaf, or as deep as the walk goes


def walk(
    tree: Tree,
    max_depth: int | None = None,
    top: int = 0,
    follow: Callable[[int], Iterable[int]] | None = None,
) -> Iterator[Branch]:
    """Each node, and then its subtrees: all of them, or those that ``follow`` lists for it."""
    first, above = None, int(tree.parent[top])
    if top:
        first = branch_conditions(tree, above)[top - tree.first_child[above]]
    pending: list[tuple[int, int, Condition | None, dict[int, Condition]]] = [(top, 0, first, {})]
    while pending:
        node, depth, leading, path = pending.pop()
        is_end = bool(tree.kind[node] == Tree.LEAF) or depth == max_depth
        yield Branch(node, depth, leading, is_end)
        if is_end:
            continue
        conditions = dict(zip(tree.children(node), branch_conditions(tree, node), strict=True))
        for child in reversed(list(follow(node) if follow else conditions)):
            condition = conditions[child]
            below = narrowed(path, condition) if tree.kind[node] == Tree.CATEGORY_SET else path
            possible = below.get(condition.column, condition)
            pending.append((child, depth + 1, _plainest(condition, possible), below))


def _plainest(condition: Condition, possible: Condition) -> Condition:
    """For "all other categories", name those that can get this far, if a split above has."""
    is_rest = isinstance(condition, CategorySet) and condition.negated and condition.listed
    if is_rest and isinstance(possible, CategorySet) and possible.listed and not possible.negated:
        return replace(possible, missing=condition.missing)
    return condition
