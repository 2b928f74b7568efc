"""Categorical features: which categories a model knows, and how later values match them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from . import text
from .columns import Column, ColumnError, Converted, Levels
from .objects import as_categories

MOST_CATEGORIES = 100_000_000


@dataclass(frozen=True)
class CategoryFeature:
    """Categories, numbered in this order. Any other value gets the next number."""

    categories: list[Any]

    def __post_init__(self) -> None:
        if (n := len(self.categories)) > MOST_CATEGORIES:
            raise ColumnError(f"has {n:,} categories; the limit is {MOST_CATEGORIES:,}")

    def convert(self, column: Column) -> Converted:
        """The column for the core."""
        column = as_categories(column)
        if column.levels == self.categories:
            return column.codes, None, True
        found = map(self.cell_reader.get, column.levels, repeat(-1))
        numbers = np.fromiter(found, np.int32, len(column.levels))
        for i in np.flatnonzero(numbers < 0).tolist():
            numbers[i] = self._number_loosely(column.levels[i])
        return column.recode(numbers), None, True

    @cached_property
    def cell_reader(self) -> dict[Any, int]:
        """How `read_record` reads one value."""
        return dict(zip(self.categories, range(len(self.categories)), strict=True))

    def _number_loosely(self, value: object) -> int:
        key = text.loosely(value)
        if key == "":
            return -1
        if not isinstance(value, str) and self._is_words and key not in self._loose_numbers:
            raise ColumnError(
                f"holds the number {value!r}, but held categories such as "
                f"{self.categories[0]!r} when the model was fitted"
            )
        otherwise = -1 if key in text.MISSING_WORDS else len(self.categories)
        return self._loose_numbers.get(key, otherwise)

    @cached_property
    def _loose_numbers(self) -> dict[object, int]:
        numbers: dict[object, int] = {}
        for number, key in enumerate(map(text.loosely, self.categories)):
            numbers[key] = len(self.categories) if key in numbers else number  # else ambiguous
        return numbers

    @cached_property
    def _is_words(self) -> bool:
        return set(map(type, self._loose_numbers)) == {str}


def learn_categories(column: Levels) -> tuple[CategoryFeature, Converted]:
    """Sorted, so that the order of the rows does not matter."""
    by_type = len(set(map(type, column.levels))) > 1
    feature = CategoryFeature(sorted(column.levels, key=repr if by_type else None))
    return feature, feature.convert(column)


def learn_declared_categories(column: Column) -> tuple[CategoryFeature, Converted]:
    """Those of a categorical dtype, in the order that it declares."""
    column = as_categories(column)
    return CategoryFeature(column.levels), (column.codes, None, True)
