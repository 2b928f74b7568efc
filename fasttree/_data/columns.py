"""The three forms in which every input column arrives: numbers, times or levels."""

import contextlib
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.objects import factorize

Gaps: TypeAlias = NDArray[np.bool_] | None
# Values, gaps, and whether the values are category numbers.
Converted: TypeAlias = tuple[NDArray[Any], Gaps, bool]
Clock: TypeAlias = Literal["datetime", "zoned datetime", "duration", "time of day"]

NANOSECONDS = {"D": 86_400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class ColumnError(ValueError):
    """What is wrong with a column, worded to follow its name, which the catcher knows."""


@dataclass(slots=True)
class Numbers:
    """Booleans, integers or floats that the core can read. NaN is missing too."""

    values: NDArray[Any]
    gaps: Gaps = None


@dataclass(slots=True)
class Times:
    """Whole units since 1970 (in UTC, if zoned), since midnight, or of a duration."""

    ticks: NDArray[np.int64]
    gaps: Gaps
    unit: str
    clock: Clock


@dataclass(slots=True)
class Levels:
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

    def without(self, missing: NDArray[np.bool_]) -> "Levels":
        """The column with the flagged levels taken as missing."""
        if not missing.any():
            return self
        levels = object_array(self.levels)[~missing].tolist()
        new_codes = np.where(missing, -1, np.cumsum(~missing) - 1)
        return Levels(self.recode(new_codes), levels, self.declared, self.ordered)

    def renamed(self, names: list[Any]) -> "Levels":
        """The column with each level replaced by its name; levels with one name become one."""
        new_codes, levels = factorize(object_array(names))
        codes = self.codes if len(levels) == len(names) else self.recode(new_codes)
        return Levels(codes, levels, self.declared, self.ordered)

    def spread(self, per_level: NDArray[Any]) -> tuple[NDArray[Any], Gaps]:
        """Each row's entry in ``per_level``, and the gaps."""
        return per_level[self.codes], any_gaps(self.codes < 0)


Column: TypeAlias = Numbers | Times | Levels


def object_array(items: list[Any] | tuple[Any, ...]) -> NDArray[np.object_]:
    """A one-dimensional array of the items, even if they are tuples."""
    return np.fromiter(items, dtype=object, count=len(items))


def any_gaps(gaps: NDArray[np.bool_]) -> Gaps:
    """The flags as the core wants them: contiguous, or None if none is set."""
    return np.ascontiguousarray(gaps) if gaps.any() else None


def find_gaps(column: Column) -> NDArray[np.bool_]:
    """Which rows are missing."""
    if isinstance(column, Levels):
        return column.codes < 0
    values = column.values if isinstance(column, Numbers) else column.ticks
    gaps: NDArray[np.bool_] = values != values
    return gaps if column.gaps is None else gaps | column.gaps


def is_empty(column: Column) -> bool:
    """Whether every row is missing."""
    if isinstance(column, Numbers) and column.gaps is None and len(column.values):
        first = column.values[0]
        if first == first:  # which spares reading the rest
            return False
    return bool(find_gaps(column).all())


def read_array(array: NDArray[Any]) -> Column:
    """Read a one-dimensional array of any dtype, masked or not."""
    gaps = None
    if type(array) is not np.ndarray:
        gaps, array = any_gaps(np.ma.getmaskarray(array)), np.asarray(array)
    kind = array.dtype.kind
    if kind in "biuf":
        return Numbers(readable_numbers(array), gaps)
    if kind in "Mm":
        return read_times(array, "datetime" if kind == "M" else "duration", gaps)
    if kind == "c":
        raise ColumnError("holds complex numbers. Complex data not supported")
    objects = array.astype(object, copy=False)
    if gaps is not None:
        objects = objects.copy()
        objects[gaps] = None
    try:
        column = Levels(*factorize(objects))
    except TypeError as error:
        raise ColumnError(f"holds something that is not a single value ({error})") from None
    if set(map(type, column.levels)) <= {str, int, float, bool}:
        return column
    return column.without(np.fromiter(map(is_missing, column.levels), bool))


def is_missing(value: Any) -> bool:
    """Whether an object is None, or any library's NaN, NaT or NA."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def readable_numbers(array: NDArray[Any]) -> NDArray[Any]:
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


def read_times(array: NDArray[Any], clock: Clock, gaps: Gaps = None) -> Times:
    """Read a datetime64 or timedelta64 array."""
    kind = array.dtype.kind
    unit, _ = np.datetime_data(array.dtype)
    if unit in ("ps", "fs", "as") or (kind == "m" and unit in ("Y", "M")):
        raise ColumnError(f"has dtype {array.dtype}; convert it to a unit from days to nanoseconds")
    if unit not in NANOSECONDS:
        unit = "s" if unit in ("h", "m") else "D"
    array = np.require(array, f"={kind}8[{unit}]", "A")
    missing = np.isnat(array) if gaps is None else np.isnat(array) | gaps
    return Times(array.view(np.int64), any_gaps(missing), unit, clock)
