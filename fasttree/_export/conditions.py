"""A node's test in words, with the user's own names, categories and dates."""

import math
from collections.abc import Iterable, Set

from .._data.features import CategoryFeature, NumberFeature, TimeFeature
from .._data.schema import Schema
from .._data.times import format_time
from .._tree.tree import Tree

_MOST_NAMED = 12  # past this many, the second side is "not in" the first


def printable(value: object) -> str:
    """A name or label on one line, quoted only if it would otherwise mislead."""
    text = str(value)
    return text if text and text.isprintable() and text == text.strip() else repr(text)


def listed_categories(tree: Tree, node: int) -> list[int]:
    """The numbers of the categories that go to a node's first child."""
    listed: list[int] = tree.categories[
        tree.category_start[node] : tree.category_start[node + 1]
    ].tolist()
    return listed


def describe_sides(tree: Tree, node: int, schema: Schema, possible: Set[int] | None) -> list[str]:
    """The condition for each child. Only ``possible`` categories can get here, if that is known."""
    index = int(tree.feature[node])
    feature, missing_side = schema.features[index], tree.missing_child[node]
    name = f"x[{index}]" if schema.names is None else printable(schema.names[index])
    threshold = float(tree.threshold[node])

    if isinstance(feature, CategoryFeature):
        listed = listed_categories(tree, node)
        if not listed and missing_side == 0:
            return [f"{name} is missing", f"{name} is not missing"]
        first = _category_set(feature, listed)
        if possible is None and len(feature.categories) - len(listed) <= _MOST_NAMED:
            possible = set(range(len(feature.categories)))
        others = sorted(set(possible or ()).difference(listed))
        sides = [f"{name} in {first}", f"{name} not in {first}"]
        if 0 < len(others) <= _MOST_NAMED:
            sides[1] = f"{name} in {_category_set(feature, others)} or unseen"
    elif threshold == math.inf and missing_side == 1:
        return [f"{name} is not missing", f"{name} is missing"]
    elif feature == NumberFeature(boolean=True) and threshold == 0.5:
        sides = [f"{name} is false", f"{name} is true"]
    else:
        text = _format_threshold(feature, threshold, int(tree.threshold_remainder[node]))
        sides = [f"{name} <= {text}", f"{name} > {text}"]
    sides[missing_side] += " or missing"
    return sides


def _category_set(feature: CategoryFeature, numbers: Iterable[int]) -> str:
    return "{" + ", ".join(repr(feature.categories[number]) for number in numbers) + "}"


def _format_threshold(feature: object, threshold: float, remainder: int) -> str:
    if isinstance(feature, TimeFeature) and abs(threshold) < 2**63:
        return format_time(math.floor(threshold) + remainder, feature.unit, feature.clock)
    if threshold.is_integer() and abs(threshold) <= 2**64:
        return str(int(threshold) + remainder)
    return repr(threshold)
