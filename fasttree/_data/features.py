"""What a model knows of each column, and how it turns that column into numbers for the core."""

import contextlib
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from . import text
from .categories import CategoryFeature, learn_categories, learn_declared_categories
from .columns import (
    NANOSECONDS,
    Clock,
    Column,
    ColumnError,
    Converted,
    Levels,
    Numbers,
    Times,
    find_gaps,
    is_empty,
    is_missing,
)
from .objects import as_categories, interpret
from .times import TIME_TYPES, coarsest_unit, read_time, ticks_in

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
        return learn_declared_categories(column)
    if categorical:
        return learn_categories(as_categories(column))
    if isinstance(column, Numbers):
        feature = NumberFeature(boolean=True) if column.values.dtype.kind == "b" else NUMBER
    elif isinstance(column, Times):
        feature = TimeFeature(column.clock, coarsest_unit(column))
    else:
        text.refuse_if_mostly_numeric(column)
        if text.seldom_repeats(column):
            return UnusedFeature(ignored=True), None
        return learn_categories(column)
    return feature, feature.convert(column)


def _missing_or_refuse(column: Column, expected: str) -> Converted:
    if is_empty(column):
        return all_missing(len(find_gaps(column)))
    if isinstance(column, Levels):
        found = repr(text.first_unreadable(column))
    else:
        found = "numbers" if isinstance(column, Numbers) else f"{column.clock} values"
    raise ColumnError(f"holds {found}, but held {expected} when the model was fitted")
