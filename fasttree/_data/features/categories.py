"""Categorical features: which categories a model knows, and how later values match them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from decimal import Context, Decimal
from functools import cached_property, partial
from itertools import compress, count, repeat
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from ..columns import Column, ColumnError, ConvertedColumn, FactorColumn
from ..parsing import text
from ..parsing.objects import as_categories
from .float32 import shortest_decimal, through_float32, was_float32

MAX_CATEGORIES = 100_000_000

_UNSEEN = MAX_CATEGORIES  # in an index, where it stays true when categories are added
_IF_MISSING = dict.fromkeys(text.MISSING_WORDS, -1)
_FALSE_ALARMS = 1e-3  # the chance that ordinary rows are reported as recoded
_COUNTED_ROWS = 4096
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
    # As in files before format 3: any number or numeral finds the category of exactly its value.
    by_value: bool = field(default=False, compare=False)
    # In proportion to the training rows of each category, if known. A file keeps only
    # what follows from them:
    counts: NDArray[np.intp] | None = field(default=None, compare=False, repr=False)
    # the fraction of rows, at most, whose category is pooled or omitted.
    unnamed_fraction: float = field(default=1.0, compare=False)

    def __post_init__(self) -> None:
        if (n := len(self.categories)) > MAX_CATEGORIES:
            raise ColumnError(f"has {n:,} categories; the limit is {MAX_CATEGORIES:,}")

    def convert(self, column: Column) -> ConvertedColumn:
        """The column for the core."""
        column = as_categories(column)
        if column.levels == self.categories:
            return column.codes, None, True
        found = map(self.category_codes.get, column.levels, repeat(-1))
        numbers = np.fromiter(found, np.int32, len(column.levels))
        if len(others := np.flatnonzero(numbers < 0)):
            values = list(map(column.levels.__getitem__, others.tolist()))
            numbers[others] = np.fromiter(self._numbers_loosely(values), np.int32, len(values))
        numbers[numbers == _UNSEEN] = self.unseen_code
        return column.recode(numbers), None, True

    def extended(self, new: list[Any]) -> "CategoryFeature":
        """With more categories after these.

        It takes over this feature's indexes, so that a stream indexes each category only once.
        """
        wider = replace(self, categories=self.categories + new, counts=None)
        added = dict(zip(new, count(len(self.categories))))
        if (numbers := vars(self).pop("category_codes", None)) is not None:
            numbers.update(added)
            vars(wider)["category_codes"] = numbers
        if (keys := vars(self).pop("_keys", None)) is not None:
            keys.add(added)
            vars(wider)["_keys"] = keys
        return wider

    @cached_property
    def category_codes(self) -> dict[Any, int]:
        """How `read_record` reads one value."""
        numbers = dict(zip(self.categories, range(len(self.categories)), strict=True))
        numbers.pop(None, None)
        return numbers

    @property
    def cell_reader(self) -> dict[Any, int]:
        """How `read_record` reads one value."""
        return self.category_codes

    @property
    def n_omitted(self) -> int:
        """How many of the training categories have no name here."""
        return len(self.categories) - len(self.category_codes)

    @property
    def unseen_code(self) -> int:
        """The number of a value that matches no category."""
        return 0 if self.pooled else len(self.categories)

    def are_surely_new(self, n_values: int) -> bool:
        """Whether a batch of so many unknown values is too unlikely for pooled or omitted ones."""
        if not self.pooled and n_values > self.n_omitted:
            return True
        if self.pooled and self.unnamed_fraction > 0.75:  # the few with names may never recur
            return False
        return self.unnamed_fraction**n_values < _FALSE_ALARMS

    def numeric_codes(self, as_text: bool) -> dict[float, int]:
        """The doubles that find a category, and that no other integer rounds to.

        If they are given ``as_text``, they find only the categories that are numbers.
        """
        values = self._keys.typed_values if as_text and not self.by_value else self._keys.all_values
        doubles = [float(key) for key in values.exact if isinstance(key, float) or abs(key) < 2**53]
        if not self.by_value:
            doubles += [*map(through_float32, doubles), *map(shortest_decimal, doubles)]
        found = {d: self.category_codes.get(d, values.find(d)) for d in doubles}
        return {double: number for double, number in found.items() if number < len(self.categories)}

    def _numbers_loosely(self, values: list[Any]) -> Iterable[int]:
        if not (self._is_words and set(map(type, values)) == {str}):
            return map(self._number_loosely, values)
        keys = _word_keys(values)  # no word is a number or a date, so none need be parsed
        otherwise = map(_IF_MISSING.get, keys, repeat(_UNSEEN))
        return map(self._loose_numbers.get, keys, otherwise)

    def _number_loosely(self, value: object) -> int:
        key = match_key(value)
        may_be_code = not (isinstance(value, str) or self.pooled)  # the pool may have held numbers
        if may_be_code and self._is_words and key not in self._loose_numbers:
            example = next(iter(self.category_codes), None)
            held = "words" if example is None else f"categories such as {example!r}"
            raise ColumnError(
                f"holds the number {value!r}, but held {held} when the model was fitted"
            )
        if self.by_value or not isinstance(key, int | float):
            return self._loose_numbers.get(key, -1 if key in text.MISSING_WORDS else _UNSEEN)
        if not isinstance(value, str):
            return self._keys.all_values.find(key)
        # Versions 3.1 and 3.10 differ, so one text never finds another by its value.
        return self._keys.numerals.get(_folded(value), self._keys.typed_values.find(key))

    @cached_property
    def _keys(self) -> "_LooseKeys":
        keys = _LooseKeys()
        keys.add(self.category_codes)
        return keys

    @property
    def _loose_numbers(self) -> dict[object, int]:
        return self._keys.numbers

    @property
    def _is_words(self) -> bool:
        return self._keys.are_words and set(self.omitted_kinds) <= {"word"}


class _LooseKeys:
    """Category numbers, by each of the ways in which a value can match one inexactly."""

    def __init__(self) -> None:
        self.numbers: dict[object, int] = {}  # by `match_key`
        self.numerals: dict[object, int] = {}  # the texts that spell numbers
        self.all_values = _Values()  # the categories that are numbers or spell them
        self.typed_values = _Values()  # the categories that are numbers
        self.are_words = True

    def add(self, numbers: dict[Any, int]) -> None:
        keys = match_keys(list(numbers))
        _index(self.numbers, zip(keys, numbers.values(), strict=True))
        self.numbers[""] = -1  # only an exact blank is a category
        if set(map(type, keys)) <= {str}:
            return
        self.are_words = False
        keyed = zip(numbers, keys, numbers.values(), strict=True)
        numeric = [(value, key, n) for value, key, n in keyed if isinstance(key, int | float)]
        _index(self.numerals, ((_folded(v), n) for v, _, n in numeric if isinstance(v, str)))
        self.all_values.add([(key, n) for _, key, n in numeric])
        self.typed_values.add([(key, n) for v, key, n in numeric if not isinstance(v, str)])


class _Values:
    """Finds a category by its numeric value, even if one of the two has been a float32."""

    def __init__(self) -> None:
        self.exact: dict[float, int] = {}
        self._rounded: dict[float, int] = {}

    def add(self, pairs: list[tuple[float, int]]) -> None:
        _index(self.exact, pairs)
        _index(self._rounded, ((through_float32(key), n) for key, n in pairs))

    def find(self, value: float) -> int:
        if value in self.exact:
            return self.exact[value]
        if not was_float32(rounded := through_float32(value)):
            return _UNSEEN
        return (self._rounded if rounded == value else self.exact).get(rounded, _UNSEEN)


def match_key(value: object) -> object:
    """`text.loosely`, except that text such as 9E3456, which no double can hold, stays text."""
    key = text.loosely(value)
    if isinstance(value, str) and isinstance(key, float) and not 0 < abs(key) < 2**53:
        written = Decimal(value, _NO_TRAPS)
        return key if written in (Decimal.from_float(key), Decimal(repr(key))) else _folded(value)
    return key


def match_keys(values: list[Any]) -> list[Any]:
    """The `match_key` of each. Those of integers and of words need no parsing."""
    types = set(map(type, values))
    if types != {str}:
        return values if types == {int} else list(map(match_key, values))
    keys: list[Any] = _word_keys(values)
    for i in compress(count(), map(str.startswith, keys, repeat(text.NUMBER_STARTS))):
        keys[i] = match_key(values[i])
    return keys


def _word_keys(words: list[str]) -> list[str]:
    return list(map(partial(normalize, "NFC"), map(str.casefold, map(str.strip, words))))


def learn_categories(column: FactorColumn) -> tuple[CategoryFeature, ConvertedColumn]:
    """Sorted, so that the order of the rows does not matter."""
    by_type = len(set(map(type, column.levels))) > 1
    feature = CategoryFeature(sorted(column.levels, key=repr if by_type else None))
    converted = feature.convert(column)
    return replace(
        feature, counts=_estimate_counts(FactorColumn(converted[0], feature.categories))
    ), converted


def learn_declared_categories(column: Column) -> tuple[CategoryFeature, ConvertedColumn]:
    """Those of a categorical dtype, in the order that it declares."""
    column = as_categories(column)
    feature = CategoryFeature(
        column.levels, ordered=column.ordered, counts=_estimate_counts(column)
    )
    return feature, (column.codes, None, True)


def _estimate_counts(column: FactorColumn) -> NDArray[np.intp]:
    """In proportion, from evenly spaced rows. Counting them all would slow a quick fit."""
    step = len(column.codes) // _COUNTED_ROWS | 1
    return FactorColumn(column.codes[::step], column.levels).counts()


def unnamed_fraction(counts: NDArray[np.intp], is_named: NDArray[np.bool_]) -> float:
    """Rounded up to a whole percentage, which says next to nothing of any one row."""
    return -(-100 * int(counts[~is_named].sum()) // max(int(counts.sum()), 1)) / 100


def _folded(numeral: str) -> str:
    return numeral.strip().casefold()


def _index(numbers: dict[Any, int], pairs: Iterable[tuple[Any, int]]) -> None:
    """Add category numbers by key. A key that fits several categories is unseen."""
    for key, number in pairs:
        numbers[key] = _UNSEEN if key in numbers else number
