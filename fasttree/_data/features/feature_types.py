"""Feature types, and which one a training column gets. Their fields are keys of the model file."""

import contextlib
from dataclasses import dataclass, field
from typing import ClassVar, TypeAlias

import numpy as np

from ..columns import (
    NANOSECONDS,
    Clock,
    Column,
    ColumnError,
    ConvertedColumn,
    FactorColumn,
    NumberColumn,
    TimeColumn,
    find_missing,
    is_empty,
    is_missing,
)
from ..parsing import text
from ..parsing.format_inference import MAX_LABELS, TextFormat, infer_format, read_in_format
from ..parsing.number_format import NumberFormat
from ..parsing.objects import as_categories, parse_objects, read_objects
from ..parsing.time_format import TimeFormat
from ..times import TIME_TYPES, coarsest_unit, read_time, ticks_in
from .categories import CategoryFeature, infer_categories, read_declared_categories
from .rare_categories import pool_rare_categories

_BOOLEAN_WORDS: dict[object, object] = {"true": 1, "false": 0}


def all_missing(n_rows: int) -> ConvertedColumn:
    """A column of missing values that uses no memory."""
    return np.broadcast_to(np.float32("nan"), n_rows), None, False


class _ParsedFeature:
    """The base of numeric and time features, either of which may have been text in training."""

    text_format: TextFormat | None

    def read(self, column: Column) -> Column:
        """Parse text as numbers or times, in the format of the training text if there was any."""
        if not isinstance(column, FactorColumn):
            return column
        if self.text_format is None:
            return parse_objects(column)
        read = read_objects(column)
        return read_in_format(read, self.text_format) if isinstance(read, FactorColumn) else read

    @property
    def has_custom_format(self) -> bool:
        """Whether another program might misread the text of the training column."""
        return self.text_format is not None and not self.text_format.is_plain


@dataclass(frozen=True)
class NumberFeature(_ParsedFeature):
    """Numbers, or booleans as 0 and 1."""

    boolean: bool = False
    text_format: NumberFormat | None = field(default=None, compare=False)
    cell_reader: ClassVar[object] = float  # how `read_record` reads one value

    def convert(self, column: Column) -> ConvertedColumn:
        """The column for the core."""
        column = self.read(column)
        if isinstance(column, FactorColumn) and self.boolean:
            words = text.normalize_words(map(str, column.levels))
            levels = list(map(_BOOLEAN_WORDS.get, words, column.levels))
            column = parse_objects(column.rename_levels(levels))
        if isinstance(column, NumberColumn):
            return column.values, column.missing, False
        return _check_all_missing(column, "booleans" if self.boolean else "numbers")


@dataclass(frozen=True)
class OffsetFeature(NumberFeature):
    """Numbers that no tree splits on. They are added to the raw score with the index ``score``."""

    score: int = 0


@dataclass(frozen=True)
class TimeFeature(_ParsedFeature):
    """Times as integer counts of ``unit``."""

    clock: Clock
    unit: str
    text_format: TimeFormat | None = field(default=None, compare=False)

    def convert(self, column: Column, down: bool = False) -> ConvertedColumn:
        """The column for the core. Finer times are rounded up, unless ``down``."""
        column = self.read(column)
        if isinstance(column, TimeColumn) and column.clock == self.clock:
            return ticks_in(column, self.unit, down), column.missing, False
        return _check_all_missing(column, f"{self.clock} values")

    def cell_reader(self, value: object, down: bool = False) -> object:
        """How `read_record` reads one value."""
        if isinstance(value, TIME_TYPES) and not is_missing(value):
            with contextlib.suppress(ColumnError):  # `convert` raises it, with the column's name
                nanoseconds, clock = read_time(value)
                if clock == self.clock:
                    size = NANOSECONDS[self.unit]
                    return nanoseconds // size if down else -(-nanoseconds // size)
        return NotImplemented


@dataclass(frozen=True)
class UnusedFeature:
    """A column that had no values, or that was ``ignored`` because they seldom repeat."""

    ignored: bool
    cell_reader: ClassVar[object] = None  # `read_record` skips its values


Feature: TypeAlias = NumberFeature | TimeFeature | CategoryFeature | UnusedFeature

NUMBER = NumberFeature()


def infer_feature(column: Column, categorical: bool) -> tuple[Feature, ConvertedColumn | None]:
    """Infer a training column's feature, and convert the column unless it is unused."""
    feature: Feature
    declared = isinstance(column, FactorColumn) and column.declared
    column, text_format = (column, None) if categorical else parse_training_column(column)
    if is_empty(column):
        return UnusedFeature(ignored=False), None
    if declared:
        return read_declared_categories(column)
    if categorical:
        return infer_categories(as_categories(column))
    if isinstance(column, FactorColumn):
        found = pool_rare_categories(column.levels, column.counts(), int((column.codes < 0).sum()))
        return (found, found.convert(column)) if found else (UnusedFeature(ignored=True), None)
    if isinstance(column, TimeColumn):
        time_format = text_format if isinstance(text_format, TimeFormat) else None
        feature = TimeFeature(column.clock, coarsest_unit(column), time_format)
    elif isinstance(text_format, NumberFormat):
        feature = NumberFeature(text_format=text_format)
    else:
        feature = NumberFeature(boolean=True) if column.values.dtype.kind == "b" else NUMBER
    return feature, feature.convert(column)


def parse_training_column(column: Column) -> tuple[Column, TextFormat | None]:
    """A training column as numbers, times or labels, and its format if it was text."""
    if not isinstance(column, FactorColumn) or column.declared:
        return column, None
    read = read_objects(column)
    if isinstance(read, FactorColumn):
        return infer_format(read)
    if column.untyped and isinstance(read, NumberColumn) and read.values.dtype.kind == "i":
        # These may be the 1 and 2 of a column that has "a" in another fold.
        return read, NumberFormat("", few=len(column.levels) <= MAX_LABELS)
    return read, None


def _check_all_missing(column: Column, expected: str) -> ConvertedColumn:
    if is_empty(column):
        return all_missing(len(find_missing(column)))
    if isinstance(column, FactorColumn):
        found = repr(text.first_unreadable(column))
    else:
        found = "numbers" if isinstance(column, NumberColumn) else f"{column.clock} values"
    raise ColumnError(f"holds {found}, but held {expected} when the model was fitted")
