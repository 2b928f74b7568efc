"""The rules for plain text: when it is numbers or dates, when it is refused or left out."""

import contextlib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.objects import factorize
from .columns import (
    NANOSECONDS,
    ColumnError,
    Levels,
    Numbers,
    Times,
    exact_numbers,
    object_array,
    read_times,
)

MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null"})
FEW_VALUES = 10

NUMBER = re.compile(r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.A | re.I)
_INTEGER = re.compile(r"[+-]?\d{1,100}", re.A)
_ISO_TIME = re.compile(r"\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?", re.A)
_ISO_ZONE = r"Z|UTC|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?"
_ISO_DATE = re.compile(  # the moment, then the zone, which only a time can have
    rf"(\d{{4}}-\d\d-\d\d(?:$|[T ]{_ISO_TIME.pattern}))(?: ?({_ISO_ZONE}))?", re.A
)

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_MONTH_NAME = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_YEAR, _MONTH_NUMBER = r"(?:19|20)\d\d", r"(?:0?[1-9]|1[0-2])"
_AMOUNT = re.compile(r"[-+]?\d+(?:[.,]\d+)*\s?((?:[^\W\d_]|[°$€£¥₹])(?:[^\W\d_]|[°/]){0,7})\.?")
_CLOCK = r"\d{1,2}:\d\d[\d:.,]*(?:\s?[ap]m)?(?:\s?[a-z]{1,4}|\s?[+-][\d:]+)?"
# What people would call a number or a date, however it is spelt.
_LOOKS_NUMERIC = re.compile(
    rf"""
    {NUMBER.pattern}
    | [-+(\u2212]?(?:[$€£¥₹]\s?)?[-\u2212]?[.,]?\d+(?:[.,'\u2019_\s]\d+)*(?:e[+-]?\d+)?
      (?:\s?[%$€£¥₹])?[-)]?
    | (?-i:USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD)\s?-?\d+(?:[.,'\u2019\s]\d+)*
    | {_YEAR}[-/]{_MONTH_NUMBER} | {_MONTH_NUMBER}[-/]{_YEAR} | {_MONTH_NAME}[-/, ]+(?:{_YEAR}|\d\d)
    | (?:[a-z]{{3,9}},?[ ])?
      (?: \d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}}
        | \d{{1,2}}(?:st|nd|rd|th)?[-/. ]*{_MONTH}[-/., ]*\d{{2,4}}
        | {_MONTH}[-/ ]\d{{1,2}}(?:st|nd|rd|th)?[-/, ]+\d{{2,4}}
      ) (?:[T, ]+{_CLOCK})?
    | {_CLOCK}
    """,
    re.I | re.X,
)


class MostlyNumericError(ColumnError):
    """Text that is mostly numbers or dates. ``value`` is the first that cannot be read as one."""

    def __init__(self, value: str) -> None:
        self.value = value
        super().__init__(
            f"is mostly numbers or dates, but {value!r} cannot be read: all must be plain numbers "
            "(1234.5), or all ISO dates (2024-12-31). Correct or convert the column; if it holds "
            "categories, give it a categorical dtype or name it in categorical_features"
        )


def is_missing_word(value: object) -> bool:
    """Whether a value is text that stands for a gap among numbers or times."""
    return isinstance(value, str) and value.strip().lower() in MISSING_WORDS


def without_blanks(column: Levels) -> Levels:
    """Text with empty and all-space cells taken as missing."""
    return column.without(~_flags(str.strip, column.levels))


def parse(column: Levels) -> Numbers | Times | Levels:
    """Text as the numbers or ISO times that it holds; unchanged if any of it is something else."""
    if not all(map(_may_parse, column.levels[:FEW_VALUES])):
        return column
    known = _without_missing_words(column)
    texts = known.levels
    if not texts:
        return known
    if all(map(NUMBER.fullmatch, texts)):
        return Numbers(*known.spread(_parse_numbers(texts)))
    if all(map(_ISO_TIME.fullmatch, texts)):
        times = read_times(_parse_moments(list(map("1970-01-01T{}".format, texts))), "time of day")
    elif all(matches := list(map(_ISO_DATE.fullmatch, texts))):
        times = _parse_dates(matches)
    else:
        return column
    return Times(*known.spread(times.ticks), times.unit, times.clock)


def seldom_repeats(column: Levels) -> bool:
    """Whether a column is like names or ids: fewer than two rows to a value, on average."""
    n_levels = len(column.levels)
    return n_levels > FEW_VALUES and 2 * n_levels > int(np.count_nonzero(column.codes >= 0))


def refuse_if_mostly_numeric(column: Levels) -> None:
    """Raise for text that did not parse, though it is mostly numbers or dates."""
    if not re.search(r"\d", "".join(column.levels)):
        return
    known = _without_missing_words(column)
    numeric, counts = _flags(_LOOKS_NUMERIC.fullmatch, known.levels), known.counts()
    n_numeric, n_other = int(numeric.sum()), int((~numeric).sum())
    mostly = 2 * counts[numeric].sum() > counts.sum() or n_numeric > max(FEW_VALUES, 9 * n_other)
    # Ticket numbers and the like: all but unique, and many of them have letters.
    codes = seldom_repeats(known) and n_other >= 5 and 9 * n_other > n_numeric
    if mostly and not codes:
        raise MostlyNumericError(first_unreadable(known))
    _refuse_amounts(known.levels)


def _refuse_amounts(texts: list[str]) -> None:
    """Raise for many numbers that have one unit, such as 3750 g."""
    amounts = list(filter(None, map(_AMOUNT.fullmatch, texts)))
    for unit, n in Counter(amount[1] for amount in amounts).most_common(1):
        if n > max(FEW_VALUES, 0.9 * len(texts)):
            raise MostlyNumericError(next(amount[0] for amount in amounts if amount[1] == unit))


def first_unreadable(column: Levels) -> str:
    """The first text that keeps a column from being parsed."""
    texts = _without_missing_words(column).levels
    readings = [_flags(form.fullmatch, texts) for form in (NUMBER, _ISO_DATE, _ISO_TIME)]
    return str(texts[max(readings, key=np.count_nonzero).argmin()])


def loosely(value: object) -> object:
    """A category apart from its case, outer spaces and the spelling of a number or date."""
    text = unicodedata.normalize("NFC", str(value).strip().casefold())  # an accent has two codings
    if _INTEGER.fullmatch(text):
        return int(text)
    if match := _ISO_DATE.fullmatch(text.upper()):
        with contextlib.suppress(ColumnError):
            times = _parse_dates([match])
            return int(times.ticks[0]) * NANOSECONDS[times.unit], times.clock
    return float(text) if NUMBER.fullmatch(text) else text


def folded(value: str) -> str:
    """Text apart from its case, its Unicode form and a closing full stop."""
    return unicodedata.normalize("NFKC", value).casefold().strip().removesuffix(".")


def _flags(test: Callable[[str], object], texts: Iterable[str]) -> NDArray[np.bool_]:
    return np.fromiter(map(bool, map(test, texts)), bool)


def _may_parse(text: str) -> bool:
    text = text.strip().lower()
    return text in MISSING_WORDS or text[0] in "+-.0123456789" or text.startswith("inf")


def _without_missing_words(column: Levels) -> Levels:
    stripped = Levels(column.codes, list(map(str.strip, column.levels)))
    return stripped.without(_flags(MISSING_WORDS.__contains__, map(str.lower, stripped.levels)))


def _parse_numbers(texts: list[str]) -> NDArray[Any]:
    if all(map(_INTEGER.fullmatch, texts)):
        return exact_numbers(list(map(int, texts)))
    doubles = np.fromiter(map(float, texts), np.float64)
    if not (np.isfinite(doubles) & (np.abs(doubles) >= 2**53)).any():
        return doubles
    return exact_numbers([int(t) if _INTEGER.fullmatch(t) else float(t) for t in texts])


def _parse_moments(texts: list[str]) -> NDArray[np.datetime64]:
    try:
        moments: NDArray[np.datetime64] = np.array(texts, dtype="datetime64")
    except (ValueError, OverflowError) as error:
        raise ColumnError(f"holds a date or time that does not exist ({error})") from None
    if moments.dtype == "M8[ns]" and not "1678" <= min(texts) <= max(texts) < "2262":
        raise ColumnError("holds nanoseconds and dates outside 1678 to 2261, which int64 cannot")
    return moments


def _parse_dates(matches: list[Any]) -> Times:
    texts, zones = zip(*map(re.Match.groups, matches), strict=True)
    moments = _parse_moments(list(texts))
    if not any(zones):
        return read_times(moments, "datetime")
    if not all(zones):
        raise ColumnError(
            f"mixes times with and without a time zone, such as {texts[zones.index(None)]!r}"
        )
    zone_codes, distinct = factorize(object_array(zones))
    offsets = np.array([_minutes_east(zone) for zone in distinct], "m8[m]")
    return read_times(moments - offsets[zone_codes], "zoned datetime")


def _minutes_east(zone: str) -> int:
    if zone.isalpha():
        return 0
    digits = zone[1:].replace(":", "")
    return (60 * int(digits[:2]) + int(digits[2:] or 0)) * (-1 if zone[0] == "-" else 1)
