"""What a branch asks of a column: as a set of values, and in the user's own words."""

import math
import re
from dataclasses import dataclass
from typing import Any, TypeAlias

from .._data.features.categories import CategoryFeature
from .._data.features.feature_types import Feature, NumberFeature, TimeFeature
from .._data.features.float32 import shortest_decimal
from .._data.schema import Schema
from .._data.times import format_time
from .._tree.tree import Tree
from .style import shorten

_BRIEF_NAME, _BRIEF_CATEGORY, _BRIEF_SET = 40, 24, 6
_SPARE_DECIMALS = re.compile(r"^(-?(?:0\.0*|\d+\.)\d{4})\d{2,}")


@dataclass(frozen=True)
class Interval:
    """Numbers over ``lower``, if there is one, and up to ``upper``. Large bounds are exact ints."""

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
    """The ``listed`` category numbers or, if ``negated``, all others, unseen ones included."""

    column: int
    listed: frozenset[int]
    negated: bool
    missing: bool

    def __and__(self, other: Any) -> "CategorySet":
        if self.negated and other.negated:
            listed = self.listed | other.listed
        elif self.negated or other.negated:
            listed = other.listed - self.listed if self.negated else self.listed - other.listed
        else:
            listed = self.listed & other.listed
        negated, missing = self.negated and other.negated, self.missing and other.missing
        return CategorySet(self.column, listed, negated, missing)


Condition: TypeAlias = Interval | CategorySet


def branch_conditions(tree: Tree, node: int) -> list[Condition]:
    """The values that lead, whole, to each of a node's children."""
    column, children = int(tree.feature[node]), tree.children(node)
    missing = [branch == tree.missing_child[node].item() for branch in range(len(children))]
    if tree.kind[node] == Tree.THRESHOLD:
        uppers = [_exact_bound(tree, child) for child in children]
        bounds = zip([None, *uppers], uppers, missing, strict=False)
        return [Interval(column, *branch) for branch in bounds]
    starts = tree.category_start
    sets = [frozenset(tree.categories[starts[i] : starts[i + 1]].tolist()) for i in children]
    conditions: list[Condition] = [
        CategorySet(column, listed, False, flag) for listed, flag in zip(sets, missing, strict=True)
    ]
    rest = int(tree.missing_child[node]) if sets[-1] else len(sets) - 1  # takes unlisted ones
    if rest >= 0:
        others = frozenset().union(*sets[:rest], *sets[rest + 1 :])
        conditions[rest] = CategorySet(column, others, True, missing[rest])
    return conditions


def narrowed(path: dict[int, Condition], condition: Condition) -> dict[int, Condition]:
    """One condition per column, with one more merged in."""
    before = path.get(condition.column)
    return {**path, condition.column: condition if before is None else before & condition}


def describe(condition: Condition, schema: Schema) -> str:
    """The condition with real names, categories and dates."""
    return " ".join(filter(None, describe_in_parts(condition, schema)))


def describe_in_parts(condition: Condition, schema: Schema, brief: bool = False) -> tuple[str, str]:
    """The test, and what else passes it. If ``brief``, "…" marks all that is left out."""
    name = column_name(schema, condition.column)
    name = shorten(name, _BRIEF_NAME) if brief else name
    if isinstance(condition, Interval):
        nothing = condition.lower is not None and condition.lower >= condition.upper
        everything = condition.lower is None and condition.upper == math.inf
    else:
        everything = condition.negated and not condition.listed
        nothing = not condition.negated and not condition.listed
    if nothing and condition.missing:
        return f"{name} is missing", ""
    if everything and not condition.missing:
        return f"{name} is not missing", ""
    if isinstance(condition, Interval):
        test = _describe_interval(condition, name, schema.features[condition.column], brief)
    else:
        test = _describe_set(condition, name, schema, brief)
    return test, "or missing" * condition.missing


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


def _describe_set(condition: CategorySet, name: str, schema: Schema, brief: bool) -> str:
    """Only listed categories are named, since the others go the way of unseen ones."""
    feature, listed, negated = (
        schema.features[condition.column],
        condition.listed,
        condition.negated,
    )
    categories = feature.categories if isinstance(feature, CategoryFeature) else []
    n_named = _BRIEF_SET - 1 if brief and len(listed) > _BRIEF_SET else len(listed)
    words = [repr(categories[number]) for number in sorted(listed)[:n_named]]
    if brief:
        words = [shorten(word, _BRIEF_CATEGORY) for word in words]
        words += [f"… {len(listed) - n_named:,} more"] * (n_named < len(listed))
    if len(listed) == 1:
        return f"{name} {('≠' if brief else '!=') if negated else '='} {words[0]}"
    return f"{name} {'not in' if negated else 'in'} {{{', '.join(words)}}}"


def _describe_interval(interval: Interval, name: str, feature: Feature, brief: bool) -> str:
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
    # Cut, not rounded: "29.9999…" is true of a bound that 30 exceeds.
    return _SPARE_DECIMALS.sub(r"\1…", repr(bound)) if brief else repr(bound)
