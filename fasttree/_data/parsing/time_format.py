"""Parse dates and times in common formats: ``9/16/2017 7:00``, ``Jan-2018``, ``1983 Q1``.

A million timestamps have only thousands of distinct dates and times of day, so each text is split
into those two parts, and each distinct part is parsed once.
"""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial
from operator import itemgetter
from typing import TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from ..._core.data.factorize import factorize
from ..columns import Clock, ColumnError, TimeColumn, object_array
from . import text

_Formats: TypeAlias = str | dict[str, str]

_ORDERS = "dmy", "mdy", "ymd"

_DATE_AND_TIME = re.compile(
    r"(.{0,40}?)(?:(?:^|T|,? (?:at )?|(?<=days) \+)([0-9]+:[0-9][0-9].{0,30}))?|.*", re.S
)
_WHOLE_DAYS = re.compile(r"(?:(-?[0-9]{1,6}) days?)?")  # of a duration, as pandas writes it
_TIME_OF_DAY = re.compile(
    r"(\d{1,4}):([0-5]\d)(?::([0-5]\d))?(?:\.(\d{1,6})0{0,3})?"
    rf"(?:[ \u202f]?([AaPp])\.?[Mm]\.?)?(?: ?({text.ISO_ZONE}|GMT))?",
    re.A,
)

# Names are looked up here, since `strptime` would read them in the language of the locale.
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTHS = {name[:n]: str(i) for i, name in enumerate(_MONTH_NAMES, 1) for n in (3, 9)}
_MONTHS["sept"] = "9"
_FIRST_MONTHS = {"1": "1", "2": "4", "3": "7", "4": "10"}  # of the quarters
_WEEKDAY_OR_ORDINAL = re.compile(
    r"^(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b\.?,? ?"
    r"|(?<=\d)(?:st|nd|rd|th)\b(?: of\b)?"
)
_FIELD = re.compile(r"[0-9]+|[a-z]+")

# In a date's layout, Y is a four-digit year, n one digit, N two digits and B a month's name.
# Each layout maps to a `strptime` format, or to one for each possible order of the fields.
_SHORT_YEAR = {"dmy": "%d %m %y", "mdy": "%m %d %y"}
_LAYOUTS: dict[str, _Formats] = {
    r"Y([-/.])[nN]\1[nN]|Y\W*B\W*[nN]": "%Y %m %d",
    r"[nN]([-/.]|\. )[nN]\1Y": {"dmy": "%d %m %Y", "mdy": "%m %d %Y"},
    r"N([-/.])N\1N": _SHORT_YEAR | {"ymd": "%y %m %d"},
    r"[nN]([-/])[nN]\1N": _SHORT_YEAR,
    r"[nN]\W*B\W*Y": "%d %m %Y",
    r"[nN]\W*B\W*N": "%d %m %y",
    r"B\W*[nN]\W+Y": "%m %d %Y",
    r"B([-/])[nN]\1N|B\.? [nN],? N": "%m %d %y",
    r"Y[-/][nN]|Y\W*B\.?|Y\W*m[nN]|Y\W*qn": "%Y %m",
    r"[nN][-/]Y|B\W*Y|qn\W+Y": "%m %Y",
    r"B(?:-| ?')N": "%m %y",
    r"Y\W*w[nN]": "%G %V",
}
_YEARS = range(1500, 2300)  # beyond these, 1234-5 is more likely a code than a month

_EPOCH = datetime(1970, 1, 1)
_DAY = 86_400 * 10**6  # microseconds
_INVALID = np.iinfo(np.int64).min


@dataclass(frozen=True)
class TimeFormat:
    """How a text column writes its times. The field names are keys of the model file.

    ``order`` is that of day, month and year in dates such as 01/02/2024, and is empty if no
    training value showed it. ``is_plain`` means that all were ISO 8601, and ``few`` that there were
    so few distinct values that they may have been labels.
    """

    clock: Clock
    order: str = ""
    is_plain: bool = False
    few: bool = False

    def is_valid(self) -> bool:
        """Whether the fields, as read from a model file, could have come from a fit."""
        return self.order in (*_ORDERS, "") and type(self.is_plain) is type(self.few) is bool

    def parse(self, texts: list[str]) -> tuple[TimeColumn, NDArray[np.bool_]]:
        """The times of the texts that are in this format, and a mask of those texts."""
        times = None if self.clock == "duration" else _parse_iso(texts)
        if times is not None:
            return times, np.ones(len(texts), bool)
        ticks = _TimeParts(texts).ticks(self.clock, self.order)
        return TimeColumn(ticks[ticks != _INVALID], None, "us", self.clock), ticks != _INVALID


def find_time_format(texts: list[str]) -> tuple[TimeFormat, TimeColumn] | None:
    """The format in which all the texts are times, if there is one, and those times."""
    if (times := _parse_iso(texts)) is not None:
        return TimeFormat(times.clock, is_plain=True), times
    if not all(map(looks_like_time, texts[: text.FEW_VALUES])):
        return None
    parts = _TimeParts(texts)
    if not (parts.has_no_date or all(map(_layout_of, filter(None, parts.dates)))):
        return None
    clock = parts.clock()
    candidates = {order: parts.ticks(clock, order) for order in _ORDERS}
    if not np.any([ticks != _INVALID for ticks in candidates.values()], axis=0).all():
        return None
    order, ticks = _choose_order(candidates, texts)
    return TimeFormat(clock, order), TimeColumn(ticks, None, "us", clock)


def looks_like_time(value: str) -> bool:
    """Whether a text has the layout of a date or time, even of one that does not exist."""
    date, clock = _DATE_AND_TIME.fullmatch(value).groups("")  # type: ignore[union-attr]
    return bool(_TIME_OF_DAY.fullmatch(clock) if _WHOLE_DAYS.fullmatch(date) else _layout_of(date))


def first_misformatted_time(texts: list[str]) -> str:
    """The first text that is not in the format of most of the others."""
    parts = _TimeParts(texts)
    clocks: tuple[Clock, ...] = get_args(Clock)
    matches = (parts.ticks(clock, order) != _INVALID for clock in clocks for order in _ORDERS)
    return texts[int(max(matches, key=np.sum).argmin())]


class _TimeParts:
    """Texts, factorised into their distinct dates and their distinct times of day."""

    def __init__(self, texts: list[str]) -> None:
        self._texts = texts
        matches = list(filter(None, map(_DATE_AND_TIME.fullmatch, texts)))  # every text matches
        self._date_codes, self.dates = factorize(object_array(list(map(itemgetter(1), matches))))
        self._time_codes, clocks = factorize(object_array(list(map(itemgetter(2), matches))))
        fields = np.array(list(map(_parse_time_of_day, clocks)), np.int64).reshape(-1, 3)
        self._since_midnight, self._duration, self._offset = fields.T

    @property
    def has_no_date(self) -> bool:
        """Whether the texts can only be times of day or durations."""
        return all(map(_WHOLE_DAYS.fullmatch, filter(None, self.dates)))

    def clock(self) -> Clock:
        """The kind of time that the texts are, if they are of one kind."""
        if self.has_no_date:
            is_clock_time = self._is_within_a_day.all() and not any(self.dates)
            return "time of day" if is_clock_time else "duration"
        is_zoned = self._offset != _INVALID
        if is_zoned.any() and (is_local := ~is_zoned & self._is_within_a_day).any():
            example = self._texts[is_local[self._time_codes].argmax()]
            raise ColumnError(f"mixes times with and without a time zone, such as {example!r}")
        return "zoned datetime" if is_zoned.any() else "datetime"

    def ticks(self, clock: Clock, order: str) -> NDArray[np.int64]:
        """Each text in microseconds, or `_INVALID` if it is not a time of this kind."""
        is_zoned = self._offset != _INVALID
        if clock == "duration":
            days = np.fromiter(map(_parse_whole_days, self.dates), np.int64)
            times = np.where(is_zoned, _INVALID, self._duration)
        elif clock == "time of day":
            days = np.array([0 if date == "" else _INVALID for date in self.dates], np.int64)
            times = np.where(is_zoned, _INVALID, self._since_midnight)
        else:
            days = np.fromiter(map(partial(_parse_date, order=order), self.dates), np.int64)
            matches = self._is_within_a_day & (is_zoned == (clock == "zoned datetime"))
            times = np.where(matches, self._since_midnight - self._offset * is_zoned, _INVALID)
        days, times = days[self._date_codes], times[self._time_codes]
        return np.where((days == _INVALID) | (times == _INVALID), _INVALID, days * _DAY + times)

    @property
    def _is_within_a_day(self) -> NDArray[np.bool_]:
        return (self._since_midnight >= 0) & (self._since_midnight < _DAY)


def _choose_order(
    candidates: dict[str, NDArray[np.int64]], texts: list[str]
) -> tuple[str, NDArray[np.int64]]:
    """The order of day, month and year that fits every text. Raises if it is ambiguous."""
    complete = {order: ticks for order, ticks in candidates.items() if (ticks != _INVALID).all()}
    if not complete:
        example = first_misformatted_time(texts)
        raise text.AmbiguousTextError(example, "whose day and month are not in the others' order")
    # Most dates like 25/12/19 also parse with the year first, but then span decades.
    spans = [np.ptp(ticks) for order, ticks in complete.items() if order != "ymd"]
    if spans and "ymd" in complete and np.ptp(complete["ymd"]) >= min(spans):
        del complete["ymd"]
    (order, ticks), *others = complete.items()
    for other, other_ticks in others:
        if (differs := ticks != other_ticks).any():
            fields = "day and month" if other == "mdy" else "day and year"
            raise text.AmbiguousTextError(texts[differs.argmax()], f"whose {fields} could swap")
    return "" if others else order, ticks


def _parse_iso(texts: list[str]) -> TimeColumn | None:
    """Parse with NumPy, which is faster and keeps nanoseconds."""
    if "-" not in texts[0] and max(texts) >= "24":
        return None  # past midnight, or no time at all
    return text.parse_times(texts)


def _layout_of(date: str) -> tuple[_Formats, str] | None:
    """A date's entry in `_LAYOUTS`, and its fields as numbers with spaces between them."""
    date = _WEEKDAY_OR_ORDINAL.sub("", date.lower())
    layout = _FIELD.sub(_symbol_of, date)
    if not (formats := _formats_of(layout)):
        return None
    fields = [_MONTHS.get(field, field) for field in _FIELD.findall(date)]
    if "q" in fields:
        quarter = fields.index("q") + 1
        fields[quarter] = _FIRST_MONTHS.get(fields[quarter], "0")
    numbers = list(filter(str.isdigit, fields))
    if len(numbers) == 2 and "Y" in layout and max(map(int, numbers)) not in _YEARS:
        return None
    return formats, " ".join(numbers)


@lru_cache(256)
def _formats_of(layout: str) -> _Formats | None:
    return next((f for pattern, f in _LAYOUTS.items() if re.fullmatch(pattern, layout)), None)


def _symbol_of(field: re.Match[str]) -> str:
    if not field[0].isdigit():
        return "B" if field[0] in _MONTHS else field[0] if field[0] in ("m", "q", "w") else "x"
    return {1: "n", 2: "N", 4: "Y"}.get(len(field[0]), "x")


def _parse_whole_days(days: str | None) -> int:
    match = None if days is None else _WHOLE_DAYS.fullmatch(days)
    return int(match[1] or 0) if match else _INVALID


def _parse_date(date: str | None, order: str) -> int:
    """Days since 1970. With no ``order``, day first and month first must not disagree."""
    if not date or not (layout := _layout_of(date)):
        return _INVALID
    formats, fields = layout
    if isinstance(formats, str):
        return _days(fields, formats)
    if order:
        return _days(fields, formats[order]) if order in formats else _INVALID
    days = {_days(fields, formats["dmy"]), _days(fields, formats["mdy"])} - {_INVALID}
    return days.pop() if len(days) == 1 else _INVALID


def _days(fields: str, date_format: str) -> int:
    if "%V" in date_format:  # a week stands for its Monday
        fields, date_format = f"{fields} 1", f"{date_format} %u"
    try:
        return (datetime.strptime(fields, date_format) - _EPOCH).days
    except ValueError:
        return _INVALID


def _parse_time_of_day(clock: str | None) -> tuple[int, int, int]:
    """Microseconds since midnight, as a duration, and east of UTC; each may be `_INVALID`."""
    if clock is None:
        return 0, _INVALID, _INVALID
    if not (match := _TIME_OF_DAY.fullmatch(clock)):
        return _INVALID, _INVALID, _INVALID
    first, second, third, fraction, am_pm, zone = match.groups("")
    hours, microseconds = int(first), int(fraction.ljust(6, "0"))
    offset = text.minutes_east(zone) * 60 * 10**6 if zone else _INVALID
    if am_pm:
        hours = hours % 12 + 12 * (am_pm in "Pp")
    since_midnight = ((hours * 60 + int(second)) * 60 + int(third or 0)) * 10**6 + microseconds
    if am_pm:
        return since_midnight if int(first) <= 12 else _INVALID, _INVALID, offset
    if third:
        return since_midnight, since_midnight, offset
    minutes_and_seconds = (hours * 60 + int(second)) * 10**6 + microseconds
    return _INVALID if fraction else since_midnight, minutes_and_seconds, offset
