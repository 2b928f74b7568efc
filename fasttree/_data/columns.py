"""The three forms in which every input column arrives: numbers, times or levels."""

import contextlib
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.data.factorize import factorize

MissingMask: TypeAlias = NDArray[np.bool_] | None
# Values, gaps, and whether the values are category numbers.
ConvertedColumn: TypeAlias = tuple[NDArray[Any], MissingMask, bool]
Clock: TypeAlias = Literal["datetime", "zoned datetime", "duration", "time of day"]

NANOSECONDS = {"D": 86_400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class ColumnError(ValueError):
    """What is wrong with a column, worded to follow its name, which the catcher knows."""


@dataclass(slots=True)
class NumberColumn:
    """Booleans, integers or floats that the core can read. NaN is missing too."""

    values: NDArray[Any]
    missing: MissingMask = None


@dataclass(slots=True)
class TimeColumn:
    """Whole units since 1970 (in UTC, if zoned), since midnight, or of a duration."""

    ticks: NDArray[np.int64]
    missing: MissingMask
    unit: str
    clock: Clock


@dataclass(slots=True)
class FactorColumn:
    """Indices into a list of distinct objects; -1 is missing."""

    codes: NDArray[np.signedinteger[Any]]
    levels: list[Any]
    declared: bool = False  # by a categorical dtype
    ordered: bool = False  # as the levels are listed
    untyped: bool = False  # a pandas column of objects, which may be part of a mixture

    def counts(self) -> NDArray[np.intp]:
        """How many rows hold each level."""
        return np.bincount(self.codes.astype(np.intp) + 1, minlength=len(self.levels) + 1)[1:]

    def recode(self, new_codes: NDArray[Any]) -> NDArray[np.int32]:
        """Each row's entry in ``new_codes``, which has one per level; missing rows stay -1."""
        recoded: NDArray[np.int32] = np.append(new_codes, [-1]).astype(np.int32)[self.codes]
        return recoded

    def without(self, missing: NDArray[np.bool_]) -> "FactorColumn":
        """The column with the flagged levels taken as missing."""
        if not missing.any():
            return self
        levels = object_array(self.levels)[~missing].tolist()
        new_codes = np.where(missing, -1, np.cumsum(~missing) - 1)
        return FactorColumn(self.recode(new_codes), levels, self.declared, self.ordered)

    def renamed(self, names: list[Any]) -> "FactorColumn":
        """The column with each level replaced by its name; levels with one name become one."""
        new_codes, levels = factorize(object_array(names))
        codes = self.codes if len(levels) == len(names) else self.recode(new_codes)
        return FactorColumn(codes, levels, self.declared, self.ordered)

    def spread(self, per_level: NDArray[Any]) -> tuple[NDArray[Any], MissingMask]:
        """Each row's entry in ``per_level``, and the gaps."""
        return per_level[self.codes], mask_or_none(self.codes < 0)


Column: TypeAlias = NumberColumn | TimeColumn | FactorColumn


def object_array(items: list[Any] | tuple[Any, ...]) -> NDArray[np.object_]:
    """A one-dimensional array of the items, even if they are tuples."""
    return np.fromiter(items, dtype=object, count=len(items))


def mask_or_none(gaps: NDArray[np.bool_]) -> MissingMask:
    """The flags as the core wants them: contiguous, or None if none is set."""
    return np.ascontiguousarray(gaps) if gaps.any() else None


def find_missing(column: Column) -> NDArray[np.bool_]:
    """Which rows are missing."""
    if isinstance(column, FactorColumn):
        return column.codes < 0
    values = column.values if isinstance(column, NumberColumn) else column.ticks
    gaps: NDArray[np.bool_] = values != values
    return gaps if column.missing is None else gaps | column.missing


def is_empty(column: Column) -> bool:
    """Whether every row is missing."""
    if isinstance(column, NumberColumn) and column.missing is None and len(column.values):
        first = column.values[0]
        if first == first:  # which spares reading the rest
            return False
    return bool(find_missing(column).all())


def read_array(array: NDArray[Any]) -> Column:
    """Read a one-dimensional array of any dtype, masked or not."""
    gaps = None
    if type(array) is not np.ndarray:
        gaps, array = mask_or_none(np.ma.getmaskarray(array)), np.asarray(array)
    kind = array.dtype.kind
    if kind in "biuf":
        return NumberColumn(as_native_numbers(array), gaps)
    if kind in "Mm":
        return read_times(array, "datetime" if kind == "M" else "duration", gaps)
    if kind == "c":
        raise ColumnError("holds complex numbers. Complex data not supported")
    objects = array.astype(object, copy=False)
    if gaps is not None:
        objects = objects.copy()
        objects[gaps] = None
    try:
        column = FactorColumn(*factorize(objects))
    except TypeError as error:
        raise ColumnError(f"holds something that is not a single value ({error})") from None
    if set(map(type, column.levels)) <= {str, int, float, bool}:
        return column
    return column.without(np.fromiter(map(is_missing, column.levels), bool))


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
    """Round numbers of a wider type to float64, provided that different ones stay different."""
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


def read_times(array: NDArray[Any], clock: Clock, gaps: MissingMask = None) -> TimeColumn:
    """Read a datetime64 or timedelta64 array."""
    kind = array.dtype.kind
    unit, _ = np.datetime_data(array.dtype)
    if unit in ("ps", "fs", "as") or (kind == "m" and unit in ("Y", "M")):
        raise ColumnError(f"has dtype {array.dtype}; convert it to a unit from days to nanoseconds")
    if unit not in NANOSECONDS:
        unit = "s" if unit in ("h", "m") else "D"
    array = np.require(array, f"={kind}8[{unit}]", "A")
    missing = np.isnat(array) if gaps is None else np.isnat(array) | gaps
    return TimeColumn(array.view(np.int64), mask_or_none(missing), unit, clock)
