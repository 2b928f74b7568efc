"""The three forms in which every input column is read: numbers, times or a factor."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.data.factorize import factorize

MissingMask: TypeAlias = NDArray[np.bool_] | None
# A column for the core: values, missing mask, and whether the values are category codes.
ConvertedColumn: TypeAlias = tuple[NDArray[Any], MissingMask, bool]
Clock: TypeAlias = Literal["datetime", "zoned datetime", "duration", "time of day"]

NANOSECONDS = {"D": 86_400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class ColumnError(ValueError):
    """What is wrong with a column. The caller puts the column's name before the message."""


@dataclass(slots=True)
class NumberColumn:
    """Booleans, integers or floats, in a dtype that the core reads. NaN is also missing."""

    values: NDArray[Any]
    missing: MissingMask = None


@dataclass(slots=True)
class TimeColumn:
    """Integer counts of ``unit`` since 1970 (UTC, if zoned), since midnight, or of a duration."""

    values: NDArray[np.int64]
    missing: MissingMask
    unit: str
    clock: Clock


@dataclass(slots=True)
class FactorColumn:
    """Codes into a list of distinct objects, as from ``pandas.factorize``; -1 is missing."""

    codes: NDArray[np.signedinteger[Any]]
    levels: list[Any]
    declared: bool = False  # by a categorical dtype
    ordered: bool = False  # in the order of ``levels``
    untyped: bool = False  # a pandas object column, whose other rows may hold other types

    def counts(self) -> NDArray[np.intp]:
        """How many rows hold each level."""
        return np.bincount(self.codes.astype(np.intp) + 1, minlength=len(self.levels) + 1)[1:]

    def recode(self, new_codes: NDArray[Any]) -> NDArray[np.int32]:
        """Each row's entry in ``new_codes``, which has one per level; missing rows stay -1."""
        recoded: NDArray[np.int32] = np.append(new_codes, [-1]).astype(np.int32)[self.codes]
        return recoded

    def drop_levels(self, missing: NDArray[np.bool_]) -> "FactorColumn":
        """The column with the flagged levels as missing values."""
        if not missing.any():
            return self
        levels = object_array(self.levels)[~missing].tolist()
        new_codes = np.where(missing, -1, np.cumsum(~missing) - 1)
        return FactorColumn(self.recode(new_codes), levels, self.declared, self.ordered)

    def rename_levels(self, names: list[Any]) -> "FactorColumn":
        """The column with each level replaced by its name. Levels with equal names merge."""
        new_codes, levels = factorize(object_array(names))
        codes = self.codes if len(levels) == len(names) else self.recode(new_codes)
        return FactorColumn(codes, levels, self.declared, self.ordered)

    def expand(self, per_level: NumberColumn | TimeColumn) -> NumberColumn | TimeColumn:
        """Each row's entry in a column that has one row per level."""
        values, missing = per_level.values[self.codes], mask_or_none(self.codes < 0)
        if isinstance(per_level, NumberColumn):
            return NumberColumn(values, missing)
        return TimeColumn(values, missing, per_level.unit, per_level.clock)


Column: TypeAlias = NumberColumn | TimeColumn | FactorColumn


@contextlib.contextmanager
def prefix_errors(subject: str) -> Iterator[None]:
    """Turn a `ColumnError` into a ValueError whose message starts with ``subject``."""
    try:
        yield
    except ColumnError as error:
        raise ValueError(f"{subject} {error}") from None


def object_array(items: list[Any] | tuple[Any, ...]) -> NDArray[np.object_]:
    """A one-dimensional array of the items, even if they are tuples."""
    return np.fromiter(items, dtype=object, count=len(items))


def mask_or_none(missing: NDArray[np.bool_]) -> MissingMask:
    """The mask as the core takes it: contiguous, or None if nothing is missing."""
    return np.ascontiguousarray(missing) if missing.any() else None


def find_missing(column: Column) -> NDArray[np.bool_]:
    """A mask of the missing rows."""
    if isinstance(column, FactorColumn):
        return column.codes < 0
    missing: NDArray[np.bool_] = column.values != column.values
    return missing if column.missing is None else missing | column.missing


def is_empty(column: Column) -> bool:
    """Whether every row is missing."""
    if isinstance(column, NumberColumn) and column.missing is None and len(column.values):
        first = column.values[0]
        if first == first:  # so most columns are not read in full
            return False
    return bool(find_missing(column).all())


def read_array(array: NDArray[Any]) -> Column:
    """Read a one-dimensional array of any dtype, masked or not."""
    missing = None
    if type(array) is not np.ndarray:
        missing, array = mask_or_none(np.ma.getmaskarray(array)), np.asarray(array)
    kind = array.dtype.kind
    if kind in "biuf":
        return NumberColumn(as_native_numbers(array), missing)
    if kind in "Mm":
        return read_times(array, "datetime" if kind == "M" else "duration", missing)
    if kind == "c":
        raise ColumnError("holds complex numbers. Complex data not supported")
    objects = array.astype(object, copy=False)
    if missing is not None:
        objects = objects.copy()
        objects[missing] = None
    try:
        column = FactorColumn(*factorize(objects))
    except TypeError as error:
        raise ColumnError(f"holds something that is not a single value ({error})") from None
    if set(map(type, column.levels)) <= {str, int, float, bool}:
        return column
    return column.drop_levels(np.fromiter(map(is_missing, column.levels), bool))


def is_missing(value: Any) -> bool:
    """Whether an object is None, or any library's NaN, NaT or NA."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def as_native_numbers(array: NDArray[Any]) -> NDArray[Any]:
    """The same numbers in a dtype that the core reads, copied only if they must be."""
    dtype = array.dtype
    if dtype.kind == "f" and dtype.itemsize > 8:
        return as_doubles(array)
    if dtype.kind == "f" and dtype.itemsize < 4:
        return array.astype(np.float32)
    if dtype.isnative and array.flags.aligned:
        return array
    return array.astype(dtype.newbyteorder("="))


def exact_numbers(numbers: list[Any]) -> NDArray[Any]:
    """Python numbers as 64-bit integers if they all are such, otherwise as doubles."""
    objects = object_array(numbers)
    for dtype in (np.int64, np.uint64):
        with contextlib.suppress(OverflowError, ValueError), np.errstate(invalid="ignore"):
            integers = objects.astype(dtype)
            if (integers.astype(object) == objects).all():
                return integers
    return as_doubles(objects)


def as_doubles(numbers: NDArray[Any]) -> NDArray[np.float64]:
    """Round numbers of a wider type to float64, unless that would merge distinct values."""
    try:
        with np.errstate(over="raise"):
            doubles = numbers.astype(np.float64)
    except (OverflowError, FloatingPointError):
        raise ColumnError("holds a number too large for float64") from None
    if (doubles != numbers).any() and len(np.unique(doubles)) < len(np.unique(numbers)):
        raise ColumnError(
            "holds numbers that differ only beyond the precision of int64 and float64. "
            "Subtract an offset, or round them"
        )
    return doubles


def read_times(array: NDArray[Any], clock: Clock, missing: MissingMask = None) -> TimeColumn:
    """Read a datetime64 or timedelta64 array."""
    kind = array.dtype.kind
    unit, _ = np.datetime_data(array.dtype)
    if unit in ("ps", "fs", "as") or (kind == "m" and unit in ("Y", "M")):
        raise ColumnError(f"has dtype {array.dtype}; convert it to a unit from days to nanoseconds")
    if unit not in NANOSECONDS:
        unit = "s" if unit in ("h", "m") else "D"
    array = np.require(array, f"={kind}8[{unit}]", "A")
    missing = np.isnat(array) if missing is None else np.isnat(array) | missing
    return TimeColumn(array.view(np.int64), mask_or_none(missing), unit, clock)
