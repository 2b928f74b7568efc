"""Dates, times and durations as integer counts of one unit."""

import datetime as dt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .columns import NANOSECONDS, Clock, ColumnError, TimeColumn, read_times

TIME_TYPES = (dt.date, dt.time, dt.timedelta, np.datetime64, np.timedelta64)

_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)
_MAX_TICK = 2**63 - 1


def read_time(value: Any) -> tuple[int, Clock]:
    """One of the `TIME_TYPES` as nanoseconds, and its kind of time."""
    clock: Clock
    if isinstance(value, np.datetime64 | np.timedelta64):
        clock = "datetime" if isinstance(value, np.datetime64) else "duration"
        times = read_times(np.array([value]), clock)
        return int(times.values[0]) * NANOSECONDS[times.unit], clock
    if isinstance(value, dt.timedelta):
        microseconds = (value.days * 86_400 + value.seconds) * 10**6 + value.microseconds
        return microseconds * 1000 + getattr(value, "nanoseconds", 0), "duration"
    nanoseconds = getattr(value, "nanosecond", 0)  # a pandas Timestamp has them
    if isinstance(value, dt.time):
        if value.tzinfo is not None:
            raise ColumnError(f"holds {value}, a time with a zone but no date; drop the zone")
        value, clock = dt.datetime.combine(_EPOCH, value), "time of day"
    elif not dt.MINYEAR <= value.year <= dt.MAXYEAR:  # a Timestamp beyond datetime's range
        return read_time(value.asm8)[0], "zoned datetime" if value.tzinfo else "datetime"
    elif isinstance(value, dt.datetime):
        clock = "datetime" if value.utcoffset() is None else "zoned datetime"
    else:
        value, clock = dt.datetime.combine(value, dt.time()), "datetime"
    epoch = _EPOCH if value.utcoffset() is None else _EPOCH.replace(tzinfo=dt.UTC)
    return dt.datetime.__sub__(value, epoch) // _MICROSECOND * 1000 + nanoseconds, clock


def read_time_objects(values: list[Any]) -> TimeColumn:
    """Read distinct objects of the `TIME_TYPES`."""
    nanoseconds, clocks = zip(*map(read_time, values), strict=True)
    if len(set(clocks)) > 1:
        other = next(v for v, clock in zip(values, clocks, strict=True) if clock != clocks[0])
        raise ColumnError(f"mixes different kinds of time, such as {values[0]!r} and {other!r}")
    exact = np.array(nanoseconds, dtype=object)
    unit = next(unit for unit, size in NANOSECONDS.items() if not (exact % size).any())
    try:
        return TimeColumn((exact // NANOSECONDS[unit]).astype(np.int64), None, unit, clocks[0])
    except OverflowError:
        raise ColumnError(f"spans too long a time to be counted in {unit}") from None


def coarsest_unit(times: TimeColumn) -> str:
    """The largest unit in which every time is whole, so that a model ignores the input's unit."""
    ticks = times.values if times.missing is None else times.values[~times.missing]
    for unit, size in NANOSECONDS.items():
        factor = size // NANOSECONDS[times.unit]
        if factor == 1 or not ((ticks[:64] % factor).any() or (ticks % factor).any()):
            return unit
    raise AssertionError("a column's own unit always fits")


def ticks_in(times: TimeColumn, unit: str, down: bool = False) -> NDArray[np.int64]:
    """The times in another unit, rounded up or clipped so that no integer threshold is crossed.

    With ``down`` they are rounded down, so that each stays in its day and hour.
    """
    old_size, new_size = NANOSECONDS[times.unit], NANOSECONDS[unit]
    if old_size < new_size:
        divisor = new_size // old_size
        return times.values // divisor if down else -(-times.values // divisor)
    if old_size == new_size:
        return times.values
    factor = old_size // new_size
    overflows = np.abs(times.values) > _MAX_TICK // factor
    return np.where(overflows, np.sign(times.values) * _MAX_TICK, times.values * factor)


def format_time(ticks: int, unit: str, clock: Clock) -> str:
    """A time as ISO 8601, or a duration as a count of its unit."""
    if clock == "duration":
        return f"{ticks} {'days' if unit == 'D' else unit}"
    moment = np.array(ticks, np.int64).view(f"M8[{unit}]")
    if clock == "datetime":
        return str(moment)
    text = str(moment.astype("M8[s]") if unit == "D" else moment)
    return text + "Z" if clock == "zoned datetime" else text.partition("T")[2]
