"""Conditions as text, with the user's column names, categories and dates."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from .._data.features.categories import CategoryFeature, shortest_decimal
from .._data.features.feature_types import NumberFeature, TimeFeature
from .._data.imported_schema import ImportedSchema
from .._data.schema import Schema
from .._data.times import format_time
from .._tree.float32 import is_widened, round_to_float32
from .conditions import CategorySet, Condition, Interval, column_name
from .style import group_digits, shorten

_MAX_NAME_WIDTH, _MAX_CATEGORY_WIDTH, _MAX_CATEGORIES = 40, 24, 6
_EXTRA_DECIMALS = re.compile(r"^(-?(?:0\.0*|\d+\.)\d{4})\d{2,}")


@dataclass(frozen=True)
class ConditionFormatter:
    """Writes conditions in full or, for a box in a picture, in brief. "…" marks omissions."""

    schema: Schema
    integer_columns: frozenset[int] = frozenset()  # whose bounds are rounded down
    lists_all_categories: bool = False
    groups_digits: bool = True
    first_categories: Mapping[int, int] = field(default_factory=dict)  # by column; never left out
    rounds_to_float32: bool = True  # the bounds of a library that rounds its input so

    @classmethod
    def exact(cls, schema: Schema) -> "ConditionFormatter":
        """One whose full text is true of any row, and which programs can parse."""
        return cls(schema, lists_all_categories=True, groups_digits=False, rounds_to_float32=False)

    def to_text(self, condition: Condition) -> str:
        """The condition in full."""
        return " ".join(filter(None, self.to_parts(condition)))

    def to_parts(self, condition: Condition, brief: bool = False) -> tuple[str, str]:
        """The comparison, and "or missing" if that applies."""
        name = column_name(self.schema, condition.column)
        name = shorten(name, _MAX_NAME_WIDTH) if brief else name
        if condition.is_empty and condition.missing:
            return f"{name} is missing", ""
        if condition.is_unbounded and not condition.missing:
            return f"{name} is not missing", ""
        if isinstance(condition, Interval):
            text = self._format_interval(condition, name, brief)
        else:
            text = self._format_set(condition, name, brief)
        return text, "or missing" if condition.missing else ""

    def _format_set(self, condition: CategorySet, name: str, brief: bool) -> str:
        """Only listed categories are named, since the others follow the branch of unseen ones."""
        feature, codes = self.schema.features[condition.column], sorted(condition.categories)
        categories = feature.categories if isinstance(feature, CategoryFeature) else []
        named = codes
        if len(codes) > _MAX_CATEGORIES and (brief or not self.lists_all_categories):
            first = self.first_categories.get(condition.column)
            named = sorted(codes, key=lambda code: code != first)[: _MAX_CATEGORIES - 1]
        names = [repr(categories[code]) for code in named]
        if brief:
            names = [shorten(each, _MAX_CATEGORY_WIDTH) for each in names]
        if n_omitted := len(codes) - len(named):
            names.append(f"{'…' if brief else '...'} {n_omitted:,} more")
        if len(codes) == 1:
            return f"{name} {('≠' if brief else '!=') if condition.negated else '='} {names[0]}"
        return f"{name} {'not in' if condition.negated else 'in'} {{{', '.join(names)}}}"

    def _format_interval(self, interval: Interval, name: str, brief: bool) -> str:
        column, lower, upper = interval.column, interval.lower, interval.upper
        feature = self.schema.features[column]
        if feature == NumberFeature(boolean=True):
            if lower is None and 0 <= upper < 1:
                return f"{name} is false"
            if lower is not None and 0 <= lower < 1 <= upper:
                return f"{name} is true"
        less, less_or_equal, greater = "<", "≤" if brief else "<=", ">"
        if self._has_strict_bounds:
            less, less_or_equal, greater = less_or_equal, less, "≥" if brief else ">="
        highest = self._format_bound(upper, column, brief)
        at_most = f"{name} {less_or_equal} {highest}"
        if lower is None:
            return at_most
        if upper == math.inf:
            return f"{name} {greater} {self._format_bound(lower, column, brief)}"
        has_integers = column in self.integer_columns and isinstance(feature, NumberFeature)
        if has_integers and _round_down(upper) - _round_down(lower) == 1:
            return f"{name} = {highest}"
        return f"{self._format_bound(lower, column, brief)} {less} {at_most}"

    @property
    def _has_strict_bounds(self) -> bool:
        """Whether to write XGBoost's own conditions, which are ``float32(x) < bound``."""
        is_xgboost = isinstance(self.schema, ImportedSchema) and self.schema.library == "XGBoost"
        return is_xgboost and self.rounds_to_float32

    def _format_bound(self, bound: float, column: int, brief: bool) -> str:
        feature = self.schema.features[column]
        if isinstance(feature, TimeFeature) and abs(bound) < 2**63:
            return format_time(math.floor(bound), feature.unit, feature.clock)
        if column in self.integer_columns:
            bound = _round_down(bound)
        elif self._has_strict_bounds:
            bound = shortest_decimal(round_to_float32(math.nextafter(bound, math.inf))) + 0.0
        elif len(repr(bound)) > 12:  # a bound that admits the float32 form of 0.1 reads as 0.1
            if self.rounds_to_float32 and is_widened(bound):
                bound = shortest_decimal(round_to_float32(bound))
            bound = min(bound, shortest_decimal(bound))
        # Truncated, not rounded: 30 exceeds a threshold of 29.9999… but not one of 30.
        text = _EXTRA_DECIMALS.sub(r"\1…", repr(bound)) if brief else repr(bound)
        return group_digits(text) if self.groups_digits else text


def _round_down(bound: float) -> float:
    """An integer exceeds the result just when it exceeds the bound. Larger doubles are whole."""
    return math.floor(bound) if abs(bound) < 2**53 else bound
