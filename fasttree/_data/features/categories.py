"""Ordinal encoding of categorical features, and how values to predict match the categories."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from decimal import Context, Decimal
from functools import cached_property
from itertools import compress, count, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..columns import Column, ColumnError, ConvertedColumn, FactorColumn
from ..parsing import text
from ..parsing.objects import as_categories

MAX_CATEGORIES = 100_000_000

_UNSEEN = MAX_CATEGORIES  # the unseen code in an index, which stays valid as categories are added
_IF_MISSING = dict.fromkeys(text.MISSING_WORDS, -1)
_FALSE_ALARM = 1e-3  # the probability of reporting an ordinary batch as recoded
_COUNTED_ROWS = 4096
_NO_TRAPS = Context(traps=[])
_FLOAT32_WHOLE = 2**23  # a float32 of this size has no fraction


@dataclass(frozen=True)
class CategoryFeature:
    """A categorical feature. Each category's code is its index, and any other value gets the next.

    If they are ``ordered``, binary trees split the categories only into a lower and a higher part.

    A model file has None in place of each category that is treated like an unseen one, and keeps
    only their ``omitted_kinds``: "word", "text" (of a number or date), "float" and so on.
    """

    categories: list[Any]
    omitted_kinds: tuple[str, ...] = ()
    ordered: bool = False
    pooled: bool = False  # categories[0] stands for rare training values and for unseen ones
    # For files before format 3: any number or numeric text matches the category of equal value.
    by_value: bool = field(default=False, compare=False)
    # Proportional to each category's training rows, if known. A model file does not keep them.
    counts: NDArray[np.intp] | None = field(default=None, compare=False, repr=False)
    # An upper bound on the fraction of training rows whose category is pooled or omitted.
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
        codes = np.fromiter(found, np.int32, len(column.levels))
        if len(others := np.flatnonzero(codes < 0)):
            values = list(map(column.levels.__getitem__, others.tolist()))
            codes[others] = np.fromiter(self._match_inexactly(values), np.int32, len(values))
        codes[codes == _UNSEEN] = self.unseen_code
        return column.recode(codes), None, True

    def extended(self, new: list[Any]) -> "CategoryFeature":
        """A feature with more categories after these.

        It takes over this feature's indexes, so that ``partial_fit`` indexes each category once.
        """
        extended = replace(self, categories=self.categories + new, counts=None)
        added = dict(zip(new, count(len(self.categories))))
        if (codes := vars(self).pop("category_codes", None)) is not None:
            codes.update(added)
            vars(extended)["category_codes"] = codes
        if (keys := vars(self).pop("index", None)) is not None:
            keys.add(added)
            vars(extended)["index"] = keys
        return extended

    @cached_property
    def category_codes(self) -> dict[Any, int]:
        """The code of each category that has a name."""
        codes = dict(zip(self.categories, range(len(self.categories)), strict=True))
        codes.pop(None, None)
        return codes

    @property
    def cell_reader(self) -> dict[Any, int]:
        """How `read_record` reads one value."""
        return self.category_codes

    @property
    def n_omitted(self) -> int:
        """The number of training categories whose names were omitted."""
        return len(self.categories) - len(self.category_codes)

    @property
    def unseen_code(self) -> int:
        """The code of a value that matches no category."""
        return 0 if self.pooled else len(self.categories)

    def min_new_values(self, n_values: int) -> int:
        """Of this many distinct unmatched values, how many cannot be pooled or omitted ones."""
        return 0 if self.pooled else max(n_values - self.n_omitted, 0)

    def are_surely_new(self, n_values: int) -> bool:
        """Whether a batch of only so many unmatched values is unlikely to be pooled or omitted."""
        if self.pooled and self.unnamed_fraction > 0.75:  # the few named ones may never recur
            return False
        return self.min_new_values(n_values) > 0 or self.unnamed_fraction**n_values < _FALSE_ALARM

    def numeric_codes(self, as_text: bool) -> dict[float, int]:
        """The code of each double that matches a category, and that no other integer rounds to.

        Numbers that are given ``as_text`` match only the categories that are numbers.
        """
        values = self.index.typed_values if as_text and not self.by_value else self.index.all_values
        doubles = [float(key) for key in values.exact if isinstance(key, float) or abs(key) < 2**53]
        if not self.by_value:
            doubles += [*map(through_float32, doubles), *map(shortest_decimal, doubles)]
        found = {d: self.category_codes.get(d, values.find(d)) for d in doubles}
        return {double: code for double, code in found.items() if code < len(self.categories)}

    def _match_inexactly(self, values: list[Any]) -> Iterable[int]:
        if not (self._is_words and set(map(type, values)) == {str}):
            return map(self._match_one, values, match_keys(values))
        keys = text.normalize_words(values)  # no category is a number or date, so nothing is parsed
        otherwise = map(_IF_MISSING.get, keys, repeat(_UNSEEN))
        return map(self.index.by_key.get, keys, otherwise)

    def _match_one(self, value: object, key: object) -> int:
        may_be_code = not (isinstance(value, str) or self.pooled)  # the pool may have held numbers
        if may_be_code and self._is_words and key not in self.index.by_key:
            example = next(iter(self.category_codes), None)
            held = "words" if example is None else f"categories such as {example!r}"
            raise ColumnError(
                f"holds the number {value!r}, but held {held} when the model was fitted"
            )
        if self.by_value or not isinstance(key, int | float):
            return self.index.by_key.get(key, -1 if key in text.MISSING_WORDS else _UNSEEN)
        if not isinstance(value, str):
            return self.index.all_values.find(key)
        # Versions 3.1 and 3.10 differ, so one text never matches another by numeric value.
        return self.index.numerals.get(_fold_numeral(value), self.index.typed_values.find(key))

    @cached_property
    def index(self) -> "CategoryIndex":
        """For values that equal no category."""
        return CategoryIndex(self.category_codes)

    @property
    def _is_words(self) -> bool:
        return self.index.are_words and set(self.omitted_kinds) <= {"word"}


class CategoryIndex:
    """Category codes, by each of the keys under which a value can match inexactly."""

    def __init__(self, codes: dict[Any, int]) -> None:
        self.by_key: dict[object, int] = {}  # by `match_key`
        self.numerals: dict[object, int] = {}  # the categories that are numeric text
        self.all_values = _NumericIndex()  # the categories that are numbers or numeric text
        self.typed_values = _NumericIndex()  # the categories that are numbers
        self.are_words = True
        self.add(codes)

    def add(self, codes: dict[Any, int]) -> None:
        """Index more categories."""
        keys = match_keys(list(codes))
        _add_codes(self.by_key, zip(keys, codes.values(), strict=True))
        self.by_key[""] = -1  # a blank is missing unless it equals a category exactly
        if set(map(type, keys)) <= {str}:
            return
        self.are_words = False
        keyed = zip(codes, keys, codes.values(), strict=True)
        numeric = [(value, key, n) for value, key, n in keyed if isinstance(key, int | float)]
        numerals = ((_fold_numeral(v), n) for v, _, n in numeric if isinstance(v, str))
        _add_codes(self.numerals, numerals)
        self.all_values.add([(key, n) for _, key, n in numeric])
        self.typed_values.add([(key, n) for v, key, n in numeric if not isinstance(v, str)])


class _NumericIndex:
    """Finds a category by numeric value, even if either side has been rounded to float32."""

    def __init__(self) -> None:
        self.exact: dict[float, int] = {}
        self._rounded: dict[float, int] = {}

    def add(self, pairs: list[tuple[float, int]]) -> None:
        _add_codes(self.exact, pairs)
        _add_codes(self._rounded, ((through_float32(key), n) for key, n in pairs))

    def find(self, value: float) -> int:
        if value in self.exact:
            return self.exact[value]
        if not _was_float32(rounded := through_float32(value)):
            return _UNSEEN
        return (self._rounded if rounded == value else self.exact).get(rounded, _UNSEEN)


def match_key(value: object) -> object:
    """A value without differences of case, outer spaces or the spelling of a number or date."""
    return _parse_key(value, *text.normalize_words([str(value)]))


def match_keys(values: list[Any]) -> list[Any]:
    """The `match_key` of each value. Integers and words need no parsing."""
    if set(map(type, values)) == {int}:
        return values
    keys: list[Any] = text.normalize_words(map(str, values))
    for i in compress(count(), map(str.startswith, keys, repeat(text.NUMBER_STARTS))):
        keys[i] = _parse_key(values[i], keys[i])
    return keys


def _parse_key(value: object, word: str) -> object:
    """Text that no double holds exactly, such as the code 9E3456, stays text."""
    key = text.parse_word(word)
    if isinstance(value, str) and isinstance(key, float) and not 0 < abs(key) < 2**53:
        is_exact = Decimal(value, _NO_TRAPS) in (Decimal.from_float(key), Decimal(repr(key)))
        return key if is_exact else word
    return key


def infer_categories(column: FactorColumn) -> tuple[CategoryFeature, ConvertedColumn]:
    """The categories are sorted, so that the order of the rows does not matter."""
    is_mixed = len(set(map(type, column.levels))) > 1
    feature = CategoryFeature(sorted(column.levels, key=repr if is_mixed else None))
    converted = feature.convert(column)
    counts = _estimate_counts(FactorColumn(converted[0], feature.categories))
    return replace(feature, counts=counts), converted


def read_declared_categories(column: Column) -> tuple[CategoryFeature, ConvertedColumn]:
    """The categories of a categorical dtype, in the order that it declares."""
    column = as_categories(column)
    feature = CategoryFeature(column.levels, (), column.ordered, counts=_estimate_counts(column))
    return feature, (column.codes, None, True)


def _estimate_counts(column: FactorColumn) -> NDArray[np.intp]:
    """Relative counts, from evenly spaced rows. Counting all rows would slow a small fit."""
    step = len(column.codes) // _COUNTED_ROWS | 1
    return FactorColumn(column.codes[::step], column.levels).counts()


def unnamed_fraction(counts: NDArray[np.intp], is_named: NDArray[np.bool_]) -> float:
    """The fraction is rounded up to a whole percentage, so that it reveals no single row."""
    return -(-100 * int(counts[~is_named].sum()) // max(int(counts.sum()), 1)) / 100


def _fold_numeral(numeral: str) -> str:
    return numeral.strip().casefold()


def _add_codes(codes: dict[Any, int], pairs: Iterable[tuple[Any, int]]) -> None:
    """Add codes by key. A key that matches several categories counts as unseen."""
    for key, code in pairs:
        codes[key] = _UNSEEN if key in codes else code


def through_float32(number: float) -> float:
    """Round to float32: 1.2 becomes 1.2000000476837158. Large numbers may be ids, and stay."""
    return float(np.float32(number)) if abs(number) < _FLOAT32_WHOLE else number


def shortest_decimal(number: float) -> float:
    """The shortest decimal of a float32 value; any other number is returned unchanged."""
    is_float32 = abs(number) < _FLOAT32_WHOLE and through_float32(number) == number
    return float(str(np.float32(number))) if is_float32 else number


def _was_float32(number: float) -> bool:
    """Whether a number has the rounding error of a float32."""
    return shortest_decimal(number) != number
