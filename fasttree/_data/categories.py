"""Categorical features: which categories a model knows, and how later values match them."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Context, Decimal
from functools import cached_property, partial
from itertools import repeat
from typing import Any
from unicodedata import normalize

import numpy as np

from . import text
from .columns import Column, ColumnError, Converted, Levels
from .decimals import shortest_decimal, through_float32, was_float32
from .objects import as_categories

MOST_CATEGORIES = 100_000_000

_IF_MISSING = dict.fromkeys(text.MISSING_WORDS, -1)
_NO_TRAPS = Context(traps=[])


@dataclass(frozen=True)
class CategoryFeature:
    """Categories, numbered in this order. Any other value gets the next number.

    If they are ``ordered``, binary trees split them only into a lower and a higher part.

    A model file has None in place of each category that acts as an unseen one, and keeps only
    the ``omitted_kinds`` of those: "word", "text" (of a number or date), "float" and so on.
    """

    categories: list[Any]
    omitted_kinds: tuple[str, ...] = ()
    ordered: bool = False
    pooled: bool = False  # categories[0] stands for rare training values and for unseen ones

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
        if len(others := np.flatnonzero(numbers < 0)):
            values = list(map(column.levels.__getitem__, others.tolist()))
            numbers[others] = np.fromiter(self._numbers_loosely(values), np.int32, len(values))
        if self.pooled:
            numbers[numbers == len(self.categories)] = 0
        return column.recode(numbers), None, True

    @cached_property
    def cell_reader(self) -> dict[Any, int]:
        """How `read_record` reads one value."""
        numbers = dict(zip(self.categories, range(len(self.categories)), strict=True))
        numbers.pop(None, None)
        return numbers

    @property
    def n_omitted(self) -> int:
        """How many of the training categories have no name here."""
        return len(self.categories) - len(self.cell_reader)

    def numeric_spellings(self, as_text: bool) -> dict[float, int]:
        """The doubles that find a category, and that no other integer rounds to.

        If they are given ``as_text``, they find only the categories that are numbers.
        """
        keys = (self._typed_values if as_text else self._all_values).exact
        doubles = [float(key) for key in keys if isinstance(key, float) or abs(key) < 2**53]
        doubles += [*map(through_float32, doubles), *map(shortest_decimal, doubles)]
        find = self._typed_values.find if as_text else self._all_values.find
        found = {d: self.cell_reader.get(d, find(d)) for d in doubles}
        return {double: number for double, number in found.items() if number < len(self.categories)}

    def _numbers_loosely(self, values: list[Any]) -> Iterable[int]:
        if not (self._is_words and set(map(type, values)) == {str}):
            return map(self._number_loosely, values)
        # No word is a number or a date, which spares parsing each of a million new names.
        keys = list(map(partial(normalize, "NFC"), map(str.casefold, map(str.strip, values))))
        otherwise = map(_IF_MISSING.get, keys, repeat(len(self.categories)))
        return map(self._loose_numbers.get, keys, otherwise)

    def _number_loosely(self, value: object) -> int:
        key, unseen = loose_key(value), len(self.categories)
        if not isinstance(value, str) and self._is_words and key not in self._loose_numbers:
            example = next(iter(self.cell_reader), None)
            held = "words" if example is None else f"categories such as {example!r}"
            raise ColumnError(
                f"holds the number {value!r}, but held {held} when the model was fitted"
            )
        if not isinstance(key, int | float):
            return self._loose_numbers.get(key, -1 if key in text.MISSING_WORDS else unseen)
        if not isinstance(value, str):
            return self._all_values.find(key)
        # Versions 3.1 and 3.10 differ, so one text never finds another by its value.
        return self._numerals.get(_folded(value), self._typed_values.find(key))

    @cached_property
    def _keys(self) -> list[tuple[Any, Any, int]]:
        """Each category, its loose key and its number."""
        return [(value, loose_key(value), number) for value, number in self.cell_reader.items()]

    @cached_property
    def _loose_numbers(self) -> dict[object, int]:
        pairs = ((key, number) for _, key, number in self._keys)
        return _index(pairs, len(self.categories)) | {"": -1}  # only an exact blank is a category

    @cached_property
    def _numerals(self) -> dict[object, int]:
        """The texts that spell numbers."""
        pairs = (
            (_folded(value), number)
            for value, key, number in self._keys
            if isinstance(value, str) and isinstance(key, int | float)
        )
        return _index(pairs, len(self.categories))

    @cached_property
    def _all_values(self) -> "_Values":
        """The categories that are numbers or spell them."""
        return _Values([(key, number) for _, key, number in self._keys], len(self.categories))

    @cached_property
    def _typed_values(self) -> "_Values":
        """The categories that are numbers."""
        pairs = [(key, number) for value, key, number in self._keys if not isinstance(value, str)]
        return _Values(pairs, len(self.categories))

    @cached_property
    def _is_words(self) -> bool:
        return set(map(type, self._loose_numbers)) <= {str} and set(self.omitted_kinds) <= {"word"}


class _Values:
    """Finds a category by its numeric value, even if one of the two has been a float32."""

    def __init__(self, pairs: list[tuple[object, int]], unseen: int) -> None:
        numeric = [(key, number) for key, number in pairs if isinstance(key, int | float)]
        self.exact, self._unseen = _index(numeric, unseen), unseen
        self._rounded = _index(((through_float32(key), n) for key, n in numeric), unseen)

    def find(self, value: float) -> int:
        if value in self.exact:
            return self.exact[value]
        if not was_float32(rounded := through_float32(value)):
            return self._unseen
        return (self._rounded if rounded == value else self.exact).get(rounded, self._unseen)


def loose_key(value: object) -> object:
    """`text.loosely`, except that text such as 9E3456, which no double can hold, stays text."""
    key = text.loosely(value)
    if isinstance(value, str) and isinstance(key, float) and not 0 < abs(key) < 2**53:
        written = Decimal(value, _NO_TRAPS)
        return key if written in (Decimal.from_float(key), Decimal(repr(key))) else _folded(value)
    return key


def learn_categories(column: Levels) -> tuple[CategoryFeature, Converted]:
    """Sorted, so that the order of the rows does not matter."""
    by_type = len(set(map(type, column.levels))) > 1
    feature = CategoryFeature(sorted(column.levels, key=repr if by_type else None))
    return feature, feature.convert(column)


def learn_declared_categories(column: Column) -> tuple[CategoryFeature, Converted]:
    """Those of a categorical dtype, in the order that it declares."""
    column = as_categories(column)
    return CategoryFeature(column.levels, ordered=column.ordered), (column.codes, None, True)


def _folded(numeral: str) -> str:
    return numeral.strip().casefold()


def _index(pairs: Iterable[tuple[Any, int]], unseen: int) -> dict[Any, int]:
    """Category numbers by key. A key that fits several categories is ``unseen``."""
    numbers: dict[Any, int] = {}
    for key, number in pairs:
        numbers[key] = unseen if key in numbers else number
    return numbers
