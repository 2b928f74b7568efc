"""Parse plain numbers, ISO 8601 times and missing-value words, which every column accepts."""

import contextlib
import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import takewhile
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from ..._core.data.factorize import factorize
from ..columns import (
    NANOSECONDS,
    Column,
    ColumnError,
    FactorColumn,
    NumberColumn,
    TimeColumn,
    exact_numbers,
    object_array,
    read_times,
)

MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null"})
# These also mean a missing value in a column of numbers or times that was text in training.
MISSING_MARKERS = MISSING_WORDS | {
    *(".", "..", "...", "?", "??", "-", "--", "---", "\u2013", "\u2014"),
    *("n.a.", "missing", "unknown", "\\n", "#div/0!", "#value!", "#num!", "#null!", "#ref!"),
}
FEW_VALUES = 10

NUMBER = re.compile(r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.A | re.I)
NUMBER_STARTS = (*"+-.0123456789", "inf")  # in lower case; ISO times start so too
_INTEGER = re.compile(r"[+-]?\d{1,100}", re.A)
_ISO_TIME = re.compile(r"\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?", re.A)
ISO_ZONE = r"Z|UTC|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?"
_ISO_DATE = re.compile(  # the date and time, then a zone if there is a time
    rf"(\d{{4}}-\d\d-\d\d(?:$|[T ]{_ISO_TIME.pattern}))(?: ?({ISO_ZONE}))?", re.A
)


class AmbiguousTextError(ColumnError):
    """Text that can be read in more than one way. ``value`` is an example."""

    def __init__(self, value: str, doubt: str) -> None:
        self.value, self.doubt = value, doubt
        super().__init__(
            f"holds {value!r}, {doubt}. Correct or convert the column; if it holds categories, "
            "give it a categorical dtype or name it in categorical_features"
        )


def is_missing_word(value: object) -> bool:
    """Whether a value is text that means a missing value among numbers or times."""
    return isinstance(value, str) and value.strip().lower() in MISSING_WORDS


def parse(column: FactorColumn) -> Column:
    """Text as the numbers or ISO times that it holds; unchanged if any of it is something else."""
    if not all(map(_may_parse, column.levels[:FEW_VALUES])):
        return column
    known = without_words(column)
    texts = known.levels
    if not texts:
        return known
    if all(map(NUMBER.fullmatch, texts)):
        return known.expand(NumberColumn(parse_numbers(texts)))
    return column if (times := parse_times(texts)) is None else known.expand(times)


def parse_times(texts: list[str]) -> TimeColumn | None:
    """The texts as times, if they all are ISO times of day or all ISO dates."""
    if all(map(_ISO_TIME.fullmatch, texts)):
        return read_times(_parse_datetimes(list(map("1970-01-01T{}".format, texts))), "time of day")
    matches = list(takewhile(bool, map(_ISO_DATE.fullmatch, texts)))
    return _parse_dates(matches) if len(matches) == len(texts) else None


def first_unreadable(column: FactorColumn) -> str:
    """The first text that stops a column from being parsed."""
    texts = without_words(column).levels
    matches = [flags(pattern.fullmatch, texts) for pattern in (NUMBER, _ISO_DATE, _ISO_TIME)]
    return str(texts[max(matches, key=np.count_nonzero).argmin()])


def normalize_words(words: Iterable[str]) -> list[str]:
    """Without differences of case, outer spaces or the Unicode encoding of accents."""
    return list(map(partial(normalize, "NFC"), map(str.casefold, map(str.strip, words))))


def parse_word(word: str) -> object:
    """A normalised word as a number, or as nanoseconds and a kind of time, or else itself."""
    if _INTEGER.fullmatch(word):
        return int(word)
    if match := _ISO_DATE.fullmatch(word.upper()):
        with contextlib.suppress(ColumnError):
            times = _parse_dates([match])
            return int(times.values[0]) * NANOSECONDS[times.unit], times.clock
    return float(word) if NUMBER.fullmatch(word) else word


def folded(value: str) -> str:
    """Text without differences of case, Unicode form, outer spaces or a final full stop."""
    return normalize("NFKC", value).casefold().strip().removesuffix(".")


def flags(test: Callable[[str], object], texts: Iterable[str]) -> NDArray[np.bool_]:
    """A mask of the texts for which ``test`` is true."""
    return np.fromiter(map(bool, map(test, texts)), bool)


def _may_parse(text: str) -> bool:
    text = text.strip().lower()
    return text in MISSING_WORDS or text.startswith(NUMBER_STARTS)


def without_words(column: FactorColumn, words: frozenset[str] = MISSING_WORDS) -> FactorColumn:
    """Text without outer spaces, and with the lower-case ``words`` as missing values."""
    stripped = FactorColumn(column.codes, list(map(str.strip, column.levels)))
    return stripped.drop_levels(flags(words.__contains__, map(str.lower, stripped.levels)))


def parse_numbers(texts: list[str]) -> NDArray[Any]:
    """Plain numbers, as 64-bit integers if they all are such."""
    if all(map(_INTEGER.fullmatch, texts)):
        return exact_numbers(list(map(int, texts)))
    doubles = np.fromiter(map(float, texts), np.float64)
    if not (np.isfinite(doubles) & (np.abs(doubles) >= 2**53)).any():
        return doubles
    return exact_numbers([int(t) if _INTEGER.fullmatch(t) else float(t) for t in texts])


def _parse_datetimes(texts: list[str]) -> NDArray[np.datetime64]:
    try:
        datetimes: NDArray[np.datetime64] = np.array(texts, dtype="datetime64")
    except (ValueError, OverflowError) as error:
        raise ColumnError(f"holds a date or time that does not exist ({error})") from None
    if datetimes.dtype == "M8[ns]" and not "1678" <= min(texts) <= max(texts) < "2262":
        raise ColumnError("holds nanoseconds and dates outside 1678 to 2261, which overflow int64")
    return datetimes


def _parse_dates(matches: list[Any]) -> TimeColumn:
    texts, zones = zip(*map(re.Match.groups, matches), strict=True)
    datetimes = _parse_datetimes(list(texts))
    if not any(zones):
        return read_times(datetimes, "datetime")
    if not all(zones):
        raise ColumnError(
            f"mixes times with and without a time zone, such as {texts[zones.index(None)]!r}"
        )
    zone_codes, distinct = factorize(object_array(zones))
    offsets = np.array([minutes_east(zone) for zone in distinct], "m8[m]")
    return read_times(datetimes - offsets[zone_codes], "zoned datetime")


def minutes_east(zone: str) -> int:
    """The offset from UTC of an `ISO_ZONE`."""
    if zone.isalpha():
        return 0
    digits = zone[1:].replace(":", "")
    return (60 * int(digits[:2]) + int(digits[2:] or 0)) * (-1 if zone[0] == "-" else 1)
