"""Infer whether a text column holds numbers, times or labels, and read later text the same way.

Cross-validation fits on part of a column and predicts the rest. So a format inferred from numbers
or times alone must accept any text that would have made the whole column categorical.
"""

import contextlib
import re
from dataclasses import replace
from itertools import compress, filterfalse, islice, repeat
from typing import TypeAlias

import numpy as np

from ..columns import Column, ColumnError, FactorColumn, NumberColumn
from . import text
from .number_format import AMOUNT, NumberFormat, find_number_format, first_misformatted_number
from .time_format import TimeFormat, find_time_format, first_misformatted_time, looks_like_time

TextFormat: TypeAlias = NumberFormat | TimeFormat

MAX_LABELS = 20  # more distinct numbers than this are not a list of labels, such as 0 1 2 3+

_NUMERIC_CODE = re.compile(r"\d+(?:[A-Z]+|[a-f]|st|nd|rd|th)|\d+(?:[-/]\d+)+|0\d[\d.]*", re.A)
_DECIMAL_CODE = re.compile(r"(?:[A-Za-z]+|0)\d[\d.]*", re.A)  # V57.1 and 038.9, beside 250.01
_LETTER_AND_DIGIT = re.compile(r"(?=.*?[^\W\d_]).*?\d", re.S)
_PHRASE = re.compile(r"[a-z]{2}\.? | [a-z]{2}")  # about 12, 5 or more
_SEASON = re.compile(r"\d{4}[-/](?:00|1[3-9]|[2-9]\d)", re.A)  # 2012-13 is no month
_ZERO_FRACTION = re.compile(r"\.0*$")
_LEADING_ZERO = re.compile(r"0\d", re.A)
_PRECISE = re.compile(r"\d{3}\.\d|\.\d\d", re.A)  # unlike a shoe size or a rating
_FULL_WIDTH = {code + 0xFEE0: code for code in b"0123456789+-.,:/%$"}


def infer_format(column: FactorColumn) -> tuple[Column, TextFormat | None]:
    """The numbers or times that the text holds, and their format. Labels stay as they are."""
    if not re.search(r"(?i)\d|inf", "".join(column.levels)):  # so most columns cost one search
        is_blank = all(map(text.is_missing_word, column.levels))
        return text.without_words(column) if is_blank else column, None
    known = _without_markers(column)
    texts = known.levels
    if texts and (number_format := find_number_format(texts)):
        with contextlib.suppress(ColumnError):  # too many digits for any numeric dtype
            numbers = number_format.parse(texts)[0]
            if not _merges_labels(texts, numbers):
                return known.expand(numbers), replace(number_format, few=_may_be_labels(texts))
    elif texts and (dates := find_time_format(texts)):
        return known.expand(dates[1]), replace(dates[0], few=len(texts) <= MAX_LABELS)
    else:
        _check_stray_values(texts)
    return column, None


def read_in_format(column: FactorColumn, text_format: TextFormat) -> Column:
    """Parse text to predict. A label becomes a missing value; other unreadable text raises."""
    known = _without_markers(column)
    if not known.levels:
        return known
    values, matches = text_format.parse(known.levels)
    for value in compress(known.levels, ~matches):
        if not _is_label(value, text_format):
            raise UnreadableTextError(value, text_format)
    known = known.drop_levels(~matches)
    return known.expand(values) if known.levels else known


class UnreadableTextError(ColumnError):
    """``value`` is not in the format of the training column."""

    def __init__(self, value: str, text_format: TextFormat) -> None:
        self.value, self.expected = value, _describe(text_format)
        super().__init__(f"holds {value!r}, but held {self.expected} when the model was fitted")


def _describe(text_format: TextFormat) -> str:
    if isinstance(text_format, TimeFormat):
        first = {"dmy": "day", "mdy": "month", "ymd": "year"}.get(text_format.order)
        return f"{text_format.clock} values" + (f" with the {first} first" if first else "")
    if text_format.is_plain:
        return "numbers"
    example = f"{text_format.prefix}12{text_format.decimal or '.'}5 {text_format.suffix}"
    return f"numbers such as {example.strip()!r}"


def _without_markers(column: FactorColumn) -> FactorColumn:
    """The column with missing-value markers as missing, and full-width digits as ASCII."""
    known = text.without_words(column, text.MISSING_MARKERS)
    if all(map(str.isascii, known.levels)):
        return known
    return known.rename_levels([value.translate(_FULL_WIDTH) for value in known.levels])


def _may_be_labels(numbers: list[str]) -> bool:
    """Whether a word among these texts would make them all labels."""
    if len(numbers) <= MAX_LABELS and not _are_measurements(numbers):
        return True
    return any(map(_LEADING_ZERO.match, numbers))


def _are_measurements(texts: list[str]) -> bool:
    """Whether there are several plain numbers, which are too precise to be labels."""
    numbers = list(filter(text.NUMBER.fullmatch, texts))
    return len(numbers) > text.FEW_VALUES and any(map(_PRECISE.search, numbers))


def _is_code(value: str, among_fractions: bool) -> bool:
    """Whether it is like V57, 136A, 007 or 98109-2907. Among fractions, 1O5.5 or 5K is a typo."""
    if among_fractions:
        return bool(_DECIMAL_CODE.fullmatch(value))
    if _NUMERIC_CODE.fullmatch(value):
        return bool(_SEASON.fullmatch(value)) or not looks_like_time(value)
    is_alphanumeric = bool(_LETTER_AND_DIGIT.match(value))
    return is_alphanumeric and not (_PHRASE.search(value) or _is_quantity(value))


def _is_quantity(value: str) -> bool:
    return bool(AMOUNT.fullmatch(value)) or looks_like_time(value)


def _is_label(value: str, text_format: TextFormat) -> bool:
    """Whether an unreadable text would have made the training column categorical."""
    if isinstance(text_format, TimeFormat):
        return bool(_SEASON.fullmatch(value)) or (text_format.few and not looks_like_time(value))
    if text_format.few and text_format.decimal:  # 1,5 beside 2.5 is a number from another locale
        return not replace(text_format, decimal="").parse([value])[1][0]
    return text_format.few or _is_code(value, among_fractions=text_format.decimal == ".")


def _merges_labels(texts: list[str], numbers: NumberColumn) -> bool:
    """Whether texts with one numeric value may be two labels, as 3.1 and 3.10 or 01 and 001."""
    ordered = np.sort(numbers.values)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return False
    spellings = {
        _ZERO_FRACTION.sub("", t) for t in compress(texts, np.isin(numbers.values, repeated))
    }
    if len(spellings) == len(np.unique(repeated)):  # 3 and 3.0 are one label, if they are labels
        return False
    return len(texts) - len(repeated) <= MAX_LABELS or any(map(_LEADING_ZERO.match, spellings))


def _check_stray_values(texts: list[str]) -> None:
    """Raise if a few stray values, or two formats, stop many numbers or times from parsing."""
    others = list(islice(filterfalse(_is_quantity, texts), MAX_LABELS + 1))
    if len(others) > MAX_LABELS:
        return
    amounts = list(filter(AMOUNT.fullmatch, texts))
    if len(amounts) > MAX_LABELS or _are_measurements(amounts):
        has_fractions = "." in "".join(filter(text.NUMBER.fullmatch, amounts))
        if not any(map(_is_code, others + amounts, repeat(has_fractions))):
            raise _stray_value_error(first_misformatted_number(texts), "numbers")
    elif len(texts) - len(others) > MAX_LABELS and not any(map(_SEASON.fullmatch, texts)):
        raise _stray_value_error(first_misformatted_time(texts), "dates or times")


def _stray_value_error(value: str, kind: str) -> text.AmbiguousTextError:
    causes = "a mistake, a missing value or a label"
    return text.AmbiguousTextError(
        value, f"which is not written like its many {kind}, and could be {causes}"
    )
