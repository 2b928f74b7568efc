"""Branch conditions: the values that each branch takes, and traversal with them."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from .._data.schema import Schema
from .._model.seen_values import NOTHING_KNOWN, SeenValues
from .._tree.tree import Tree


@dataclass(frozen=True)
class Interval:
    """The numbers in ``(lower, upper]``; ``lower`` may be None. Large bounds are exact ints."""

    column: int
    lower: float | None
    upper: float
    missing: bool

    @property
    def is_empty(self) -> bool:
        """Whether it holds no value but missing ones."""
        return self.lower is not None and self.lower >= self.upper

    @property
    def is_unbounded(self) -> bool:
        """Whether it holds every value that is not missing."""
        return self.lower is None and self.upper == math.inf

    def __and__(self, other: Any) -> "Interval":
        lower = max((side for side in (self.lower, other.lower) if side is not None), default=None)
        missing = self.missing and other.missing
        return Interval(self.column, lower, min(self.upper, other.upper), missing)


@dataclass(frozen=True)
class CategorySet:
    """These category codes or, if ``negated``, all others, including unseen ones."""

    column: int
    categories: frozenset[int]
    negated: bool
    missing: bool

    @property
    def is_empty(self) -> bool:
        """Whether it holds no value but missing ones."""
        return not self.negated and not self.categories

    @property
    def is_unbounded(self) -> bool:
        """Whether it holds every value that is not missing."""
        return self.negated and not self.categories

    def __and__(self, other: Any) -> "CategorySet":
        if self.negated and other.negated:
            categories = self.categories | other.categories
        elif self.negated or other.negated:
            kept, excluded = (other, self) if self.negated else (self, other)
            categories = kept.categories - excluded.categories
        else:
            categories = self.categories & other.categories
        negated, missing = self.negated and other.negated, self.missing and other.missing
        return CategorySet(self.column, categories, negated, missing)


Condition: TypeAlias = Interval | CategorySet


def branch_conditions(tree: Tree, node: int) -> list[Condition]:
    """The condition that sends a row to each of a node's children, and to that child alone."""
    column, children = int(tree.feature[node]), tree.children(node)
    missing = [branch == tree.missing_child[node].item() for branch in range(len(children))]
    if tree.kind[node] == Tree.THRESHOLD:
        uppers = [_exact_bound(tree, child) for child in children]
        bounds = zip([None, *uppers], uppers, missing, strict=False)
        return [Interval(column, *branch) for branch in bounds]
    starts = tree.category_start
    sets = [frozenset(tree.categories[starts[i] : starts[i + 1]].tolist()) for i in children]
    conditions: list[Condition] = [
        CategorySet(column, codes, False, flag) for codes, flag in zip(sets, missing, strict=True)
    ]
    # The default branch takes the categories that no branch lists.
    default_branch = int(tree.missing_child[node]) if sets[-1] else len(sets) - 1
    if default_branch >= 0:
        others = frozenset().union(*sets[:default_branch], *sets[default_branch + 1 :])
        conditions[default_branch] = CategorySet(column, others, True, missing[default_branch])
    return conditions


def add_condition(path: dict[int, Condition], condition: Condition) -> dict[int, Condition]:
    """A path's conditions, one per column, intersected with one more."""
    before = path.get(condition.column)
    return {**path, condition.column: condition if before is None else before & condition}


def without_missing(condition: Condition) -> Condition:
    """The condition for rows that all have a value, unless it is only about missing values."""
    is_optional = condition.missing and not (condition.is_empty or condition.is_unbounded)
    return replace(condition, missing=False) if is_optional else condition


def column_name(schema: Schema, column: int) -> str:
    """A column's name on one line, or its position."""
    return f"x[{column}]" if schema.names is None else printable(schema.names[column])


def printable(value: object) -> str:
    """A name or label on one line, quoted only if it would otherwise mislead."""
    text = str(value)
    return text if text and text.isprintable() and text == text.strip() else repr(text)


def _exact_bound(tree: Tree, node: int) -> float:
    upper = float(tree.upper[node])
    whole = upper.is_integer() and abs(upper) <= 2**64
    return int(upper) + int(tree.upper_remainder[node]) if whole else upper


class Branch(NamedTuple):
    """A node, and the condition that leads to it; the root has none."""

    node: int
    depth: int  # below the root of the traversal
    condition: Condition | None
    is_terminal: bool  # a leaf, or at the maximum depth
    path: dict[int, Condition]  # every condition from the tree's root, merged by column


def iter_branches(
    tree: Tree,
    max_depth: int | None = None,
    root: int = 0,
    follow: Callable[[int], Iterable[int]] | None = None,
    seen: SeenValues = NOTHING_KNOWN,
) -> Iterator[Branch]:
    """Yield nodes in preorder. ``follow`` lists a node's children to visit; by default, all.

    A condition admits missing values only if some may have reached its split.
    """
    towards_root, node = {}, root
    while node:
        towards_root[int(tree.parent[node])], node = [node], int(tree.parent[node])
    divides_rows = Tree.EVERY_CHILD in tree.missing_child  # so no ancestor rules anything out
    pending: list[tuple[int, int, Condition | None, dict[int, Condition]]]
    pending = [(0, -len(towards_root), None, {})]
    while pending:
        node, depth, incoming, path = pending.pop()
        is_terminal = bool(tree.kind[node] == Tree.LEAF) or depth == max_depth
        if depth >= 0:
            yield Branch(node, depth, incoming, is_terminal, path)
        if is_terminal:
            continue
        conditions, above = branch_conditions(tree, node), path.get(int(tree.feature[node]))
        is_ruled_out = above is not None and not above.missing and not divides_rows
        if is_ruled_out or not seen.may_be_missing(tree, node):
            conditions = list(map(without_missing, conditions))
        children = towards_root.get(node) or (follow or tree.children)(node)
        for child in reversed(list(children)):
            condition = conditions[child - tree.first_child[node]]
            below = add_condition(path, condition)
            pending.append((child, depth + 1, _simplify(condition, below[condition.column]), below))


def _simplify(condition: Condition, reachable: Condition) -> Condition:
    """For "all other categories", name those that can reach it, if an ancestor has listed them."""
    if not (isinstance(condition, CategorySet) and isinstance(reachable, CategorySet)):
        return condition
    is_default_branch = condition.negated and condition.categories
    if is_default_branch and reachable.categories and not reachable.negated:
        return replace(reachable, missing=condition.missing)
    return condition
