"""Branch conditions: the values that each branch takes, their text, and traversal with them."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from .._data.features.categories import CategoryFeature, shortest_decimal
from .._data.features.feature_types import Feature, NumberFeature, TimeFeature
from .._data.schema import Schema
from .._data.times import format_time
from .._tree.tree import Tree
from .style import shorten

_MAX_NAME_WIDTH, _MAX_CATEGORY_WIDTH, _MAX_BRIEF_CATEGORIES = 40, 24, 6
_EXTRA_DECIMALS = re.compile(r"^(-?(?:0\.0*|\d+\.)\d{4})\d{2,}")


@dataclass(frozen=True)
class Interval:
    """The numbers in ``(lower, upper]``; ``lower`` may be None. Large bounds are exact ints."""

    column: int
    lower: float | None
    upper: float
    missing: bool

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


def format_condition(condition: Condition, schema: Schema) -> str:
    """The condition as text, with the user's column names, categories and dates."""
    return " ".join(filter(None, format_condition_parts(condition, schema)))


def format_condition_parts(
    condition: Condition, schema: Schema, brief: bool = False
) -> tuple[str, str]:
    """The comparison, and "or missing" if that applies. If ``brief``, "…" marks omissions."""
    name = column_name(schema, condition.column)
    name = shorten(name, _MAX_NAME_WIDTH) if brief else name
    if isinstance(condition, Interval):
        is_empty = condition.lower is not None and condition.lower >= condition.upper
        is_unbounded = condition.lower is None and condition.upper == math.inf
    else:
        is_unbounded = condition.negated and not condition.categories
        is_empty = not condition.negated and not condition.categories
    if is_empty and condition.missing:
        return f"{name} is missing", ""
    if is_unbounded and not condition.missing:
        return f"{name} is not missing", ""
    if isinstance(condition, Interval):
        text = _format_interval(condition, name, schema.features[condition.column], brief)
    else:
        text = _format_set(condition, name, schema, brief)
    return text, "or missing" if condition.missing else ""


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


def _format_set(condition: CategorySet, name: str, schema: Schema, brief: bool) -> str:
    """Only listed categories are named, since the others follow the same branch as unseen ones."""
    feature, codes = schema.features[condition.column], sorted(condition.categories)
    categories = feature.categories if isinstance(feature, CategoryFeature) else []
    is_truncated = brief and len(codes) > _MAX_BRIEF_CATEGORIES
    n_named = _MAX_BRIEF_CATEGORIES - 1 if is_truncated else len(codes)
    names = [repr(categories[code]) for code in codes[:n_named]]
    if brief:
        names = [shorten(each, _MAX_CATEGORY_WIDTH) for each in names]
    if is_truncated:
        names.append(f"… {len(codes) - n_named:,} more")
    if len(codes) == 1:
        return f"{name} {('≠' if brief else '!=') if condition.negated else '='} {names[0]}"
    return f"{name} {'not in' if condition.negated else 'in'} {{{', '.join(names)}}}"


def _format_interval(interval: Interval, name: str, feature: Feature, brief: bool) -> str:
    lower, upper = interval.lower, interval.upper
    if feature == NumberFeature(boolean=True):
        if lower is None and 0 <= upper < 1:
            return f"{name} is false"
        if lower is not None and 0 <= lower < 1 <= upper:
            return f"{name} is true"
    at_most = f"{name} {'≤' if brief else '<='} {_format_bound(upper, feature, brief)}"
    if lower is None:
        return at_most
    if upper == math.inf:
        return f"{name} > {_format_bound(lower, feature, brief)}"
    return f"{_format_bound(lower, feature, brief)} < {at_most}"


def _format_bound(bound: float, feature: Feature, brief: bool) -> str:
    if isinstance(feature, TimeFeature) and abs(bound) < 2**63:
        return format_time(math.floor(bound), feature.unit, feature.clock)
    if len(repr(bound)) > 12:  # a bound that admits the float32 form of 0.1 reads as 0.1
        bound = min(bound, shortest_decimal(bound))
    # Truncated, not rounded: 30 exceeds a threshold of 29.9999… but not one of 30.
    return _EXTRA_DECIMALS.sub(r"\1…", repr(bound)) if brief else repr(bound)


class Branch(NamedTuple):
    """A node, and the condition that leads to it; the root has none."""

    node: int
    depth: int  # below the root of the traversal
    condition: Condition | None
    is_terminal: bool  # a leaf, or at the maximum depth


def iter_branches(
    tree: Tree,
    max_depth: int | None = None,
    root: int = 0,
    follow: Callable[[int], Iterable[int]] | None = None,
) -> Iterator[Branch]:
    """Yield nodes in preorder. ``follow`` lists a node's children to visit; by default, all."""
    first, above = None, int(tree.parent[root])
    if root:
        first = branch_conditions(tree, above)[root - tree.first_child[above]]
    pending: list[tuple[int, int, Condition | None, dict[int, Condition]]] = [(root, 0, first, {})]
    while pending:
        node, depth, incoming, path = pending.pop()
        is_terminal = bool(tree.kind[node] == Tree.LEAF) or depth == max_depth
        yield Branch(node, depth, incoming, is_terminal)
        if is_terminal:
            continue
        conditions = dict(zip(tree.children(node), branch_conditions(tree, node), strict=True))
        for child in reversed(list(follow(node) if follow else conditions)):
            condition = conditions[child]
            below = add_condition(path, condition) if tree.kind[node] == Tree.CATEGORY_SET else path
            reachable = below.get(condition.column, condition)
            pending.append((child, depth + 1, _simplify(condition, reachable), below))


def _simplify(condition: Condition, reachable: Condition) -> Condition:
    """For "all other categories", name those that can reach it, if an ancestor has listed them."""
    if not (isinstance(condition, CategorySet) and isinstance(reachable, CategorySet)):
        return condition
    is_default_branch = condition.negated and condition.categories
    if is_default_branch and reachable.categories and not reachable.negated:
        return replace(reachable, missing=condition.missing)
    return condition
