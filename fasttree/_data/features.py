"""What a model knows of each column, and how it turns that column into numbers for the core."""

import contextlib
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import text
from .columns import (
    NANOSECONDS,
    Clock,
    Column,
    ColumnError,
    Gaps,
    Levels,
    Numbers,
    Times,
    find_gaps,
    is_empty,
    is_missing,
)
from .objects import as_categories, interpret
from .times import TIME_TYPES, coarsest_unit, read_time, ticks_in

MOST_CATEGORIES = 100_000_000

# Values, gaps, and whether the values are category numbers.
Converted: TypeAlias = tuple[NDArray[Any], Gaps, bool]

_BOOLEAN_WORDS: dict[object, object] = {"true": 1, "false": 0}


def all_missing(n_rows: int) -> Converted:
    """A column of gaps that takes no memory."""
    return np.broadcast_to(np.float32("nan"), n_rows), None, False


@dataclass(frozen=True)
class NumberFeature:
    """Numbers, or booleans as 0 and 1."""

    boolean: bool = False

    def convert(self, column: Column) -> Converted:
        """The column for the core."""
        if isinstance(column, Levels):
            column = interpret(column)
        if isinstance(column, Levels) and self.boolean:
            words = map(text.loosely, column.levels)
            column = interpret(column.renamed(list(map(_BOOLEAN_WORDS.get, words, column.levels))))
        if isinstance(column, Numbers):
            return column.values, column.gaps, False
        return _missing_or_refuse(column, "booleans" if self.boolean else "numbers")

    @property
    def cell_reader(self) -> object:
        """How `read_record` reads one value."""
        return float


@dataclass(frozen=True)
class TimeFeature:
    """Times as whole numbers of ``unit``."""

    clock: Clock
    unit: str

    def convert(self, column: Column) -> Converted:
        """The column for the core."""
        if isinstance(column, Levels):
            column = interpret(column)
        if isinstance(column, Times) and column.clock == self.clock:
            return ticks_in(column, self.unit), column.gaps, False
        return _missing_or_refuse(column, f"{self.clock} values")

    def cell_reader(self, value: object) -> object:
        """How `read_record` reads one value."""
        if isinstance(value, TIME_TYPES) and not is_missing(value):
            with contextlib.suppress(ColumnError):  # `convert` will raise it, under the name
                nanoseconds, clock = read_time(value)
                if clock == self.clock:
                    return -(-nanoseconds // NANOSECONDS[self.unit])
        return NotImplemented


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


@dataclass(frozen=True)
class UnusedFeature:
    """A column that had no values, or that was ``ignored`` because they seldom repeat."""

    ignored: bool

    @property
    def cell_reader(self) -> None:
        """How `read_record` reads one value: not at all."""


Feature: TypeAlias = NumberFeature | TimeFeature | CategoryFeature | UnusedFeature

NUMBER = NumberFeature()


def learn_feature(column: Column, categorical: bool) -> tuple[Feature, Converted | None]:
    """Decide what a training column is, and convert it unless it is of no use."""
    feature: Feature
    declared = isinstance(column, Levels) and column.declared
    if isinstance(column, Levels) and not (declared or categorical):
        column = interpret(column)
    if is_empty(column):
        return UnusedFeature(ignored=False), None
    if declared:
        column = as_categories(column)
        return CategoryFeature(column.levels), (column.codes, None, True)
    if categorical:
        return _learn_categories(as_categories(column))
    if isinstance(column, Numbers):
        feature = NumberFeature(boolean=True) if column.values.dtype.kind == "b" else NUMBER
    elif isinstance(column, Times):
        feature = TimeFeature(column.clock, coarsest_unit(column))
    else:
        text.refuse_if_mostly_numeric(column)
        if text.seldom_repeats(column):
            return UnusedFeature(ignored=True), None
        return _learn_categories(column)
    return feature, feature.convert(column)


def _learn_categories(column: Levels) -> tuple[Feature, Converted]:
    """Sorted, so that the order of the rows does not matter."""
    by_type = len(set(map(type, column.levels))) > 1
    feature = CategoryFeature(sorted(column.levels, key=repr if by_type else None))
    return feature, feature.convert(column)


def _missing_or_refuse(column: Column, expected: str) -> Converted:
    if is_empty(column):
        return all_missing(len(find_gaps(column)))
    if isinstance(column, Levels):
        found = repr(text.first_unreadable(column))
    else:
        found = "numbers" if isinstance(column, Numbers) else f"{column.clock} values"
    raise ColumnError(f"holds {found}, but held {expected} when the model was fitted")
