"""Parse locale-formatted numbers: ``1,234.5``, ``1.234,5``, ``$5``, ``5%``, ``3750 g``."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ..columns import NumberColumn, object_array
from . import text

_SPACES = " \u00a0\u202f"
_THOUSANDS_MARKS = {".": ",'\u2019" + _SPACES, ",": ".'\u2019" + _SPACES}  # by the decimal mark
_CURRENCY = "(?:[A-Z]{1,2})?[$]|[€£¥₹₩₽₺₪]|USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|Rs[.]?"
_UNIT = r"(?:[^\W\d_]|[%‰°$€£¥₹₩₽₺₪])(?:[^\W\d_]|[°/]){0,9}\.?"
_DECIMAL_POINT_CURRENCIES = ("$", "£", "USD", "GBP")

# A number in any format, or a bound such as <5 or 90+. The groups are its currency and its unit.
AMOUNT = re.compile(
    rf"(?:[<>≤≥~]=? ?)?[-+(\u2212]?(?:({_CURRENCY})[{_SPACES}]?)?[-\u2212]?"
    rf"(?:[0-9]+(?:,[0-9]{{2}}|[.,'\u2019{_SPACES}][0-9]{{3}})*(?:[.,][0-9]*)?|[.,][0-9]+)"
    rf"(?:[eE][+-]?[0-9]+)?\+?(?:[{_SPACES}]?({_UNIT}))?\)?"
)
_HAS_NONZERO_DIGIT = re.compile("[1-9]").search


@dataclass(frozen=True)
class NumberFormat:
    """How a text column writes its numbers. The field names are keys of the model file.

    ``decimal`` is empty if no training value had a decimal mark. ``few`` means that there were so
    few distinct values that they may have been labels.
    """

    decimal: str = "."
    prefix: str = ""
    suffix: str = ""
    few: bool = False

    def parse(self, texts: list[str]) -> tuple[NumberColumn, NDArray[np.bool_]]:
        """The numbers of the texts that are in this format, and a mask of those texts."""
        if self.decimal != "," and all(map(text.NUMBER.fullmatch, texts)):
            return NumberColumn(text.parse_numbers(texts)), np.ones(len(texts), bool)
        if self.decimal:
            matches = self.matches(texts)
            return NumberColumn(text.parse_numbers(self._as_plain(texts, matches))), matches
        point, comma = replace(self, decimal="."), replace(self, decimal=",")
        as_point, as_comma = point.matches(texts), comma.matches(texts)
        has_comma = text.flags(re.compile(",").search, texts)
        as_point, as_comma = as_point & ~(as_comma & has_comma), as_comma & ~as_point
        plain = object_array(texts)
        plain[as_point] = point._as_plain(texts, as_point)
        plain[as_comma] = comma._as_plain(texts, as_comma)
        matches = as_point | as_comma
        return NumberColumn(text.parse_numbers(plain[matches].tolist())), matches

    def is_valid(self) -> bool:
        """Whether the fields, as read from a model file, could have come from a fit."""
        return (
            self.decimal in (".", ",", "")
            and re.fullmatch(f"{_CURRENCY}|", self.prefix) is not None
            and re.fullmatch(f"{_UNIT}|", self.suffix) is not None
            and isinstance(self.few, bool)
        )

    def matches(self, texts: list[str]) -> NDArray[np.bool_]:
        """A mask of the texts that are numbers in this format, with or without its unit."""
        return text.flags(self._pattern.fullmatch, texts)

    @property
    def is_plain(self) -> bool:
        """Whether any other number parser either reads this format correctly or fails."""
        return self.decimal != "," and not self.has_unit

    @property
    def has_unit(self) -> bool:
        """Whether there is a currency or a unit."""
        return bool(self.prefix or self.suffix)

    def lacks_unit(self, texts: list[str]) -> NDArray[np.bool_]:
        """A mask of the texts that lack the unit. Zero needs none."""
        if not self.has_unit:
            return np.zeros(len(texts), bool)
        unit = re.compile(f"{re.escape(self.prefix)}.*{re.escape(self.suffix)}")
        lacks = ~text.flags(unit.search, texts)
        lacks[lacks] = text.flags(_HAS_NONZERO_DIGIT, compress(texts, lacks))
        return lacks

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        mark, group = re.escape(self.decimal), f"[{_THOUSANDS_MARKS[self.decimal]}]"
        lakhs = r"[1-9]\d?(?:,\d\d)+,\d{3}|" if self.decimal == "." else ""
        whole = rf"(?:{lakhs}\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)"
        digits = rf"(?:{whole}(?:{mark}\d+|\.(?<={mark}))?|{mark}\d+)(?:[eE][+-]?\d+)?"
        prefix = f"(?:{re.escape(self.prefix)}[{_SPACES}]?)?" if self.prefix else ""
        suffix = f"(?:[{_SPACES}]?{self._suffix_pattern})?" if self.suffix else ""
        sign = "[-+\u2212]"
        return re.compile(
            rf"(?:{sign}?{prefix}|{prefix}{sign}){digits}{suffix}|\({prefix}{digits}{suffix}\)"
            + ("" if self.has_unit else r"|[-+]?(?i:inf|infinity)"),
            re.A,
        )

    @property
    def _suffix_pattern(self) -> str:
        return re.escape(self.suffix) + ("s?" if len(self.suffix) > 2 else "")

    def _as_plain(self, texts: list[str], matches: NDArray[np.bool_]) -> list[str]:
        """Rewrite the texts as plain numbers, joined in one string: several times faster."""
        lines = "\n".join(compress(texts, matches))
        if self.prefix:
            lines = lines.replace(self.prefix, "")
        if self.suffix:
            lines = re.sub(rf"(?m){self._suffix_pattern}(?=\)?$)", "", lines)
        # In accounting, brackets mean a negative amount.
        plain = str.maketrans(f"{self.decimal}\u2212(", ".--", _THOUSANDS_MARKS[self.decimal] + ")")
        return lines.translate(plain).splitlines()


def find_number_format(texts: list[str]) -> NumberFormat | None:
    """The format in which all the texts are numbers, if there is one."""
    if all(map(text.NUMBER.fullmatch, texts)):
        return NumberFormat("." if "." in "".join(texts) else "")
    if not (amount := AMOUNT.fullmatch(next(filter(_HAS_NONZERO_DIGIT, texts), texts[0]))):
        return None
    formats = [NumberFormat(decimal, *_unit_of(amount)) for decimal in ".,"]
    formats = [each for each in formats if all(map(each._pattern.fullmatch, texts))]
    if not formats or formats[0].lacks_unit(texts).any():
        return None
    if formats[0].has_unit and len(texts) <= text.FEW_VALUES:
        return None  # labels, such as 16 GB and 32 GB
    return formats[0] if len(formats) == 1 else _choose_decimal_mark(formats[0], texts)


def first_misformatted_number(texts: list[str]) -> str:
    """The first text that is not in the format of most of the others."""
    units = Counter(map(_unit_of, filter(None, map(AMOUNT.fullmatch, texts))))
    formats = (NumberFormat(decimal, *max(units, key=units.__getitem__)) for decimal in ".,")
    matches = max((each.matches(texts) & ~each.lacks_unit(texts) for each in formats), key=np.sum)
    return texts[matches.argmin()]


def _unit_of(amount: re.Match[str]) -> tuple[str, str]:
    prefix, suffix = amount.groups("")
    return prefix, suffix.removesuffix("s") if len(suffix) > 3 else suffix  # 1 day, 2 days


def _choose_decimal_mark(as_point: NumberFormat, texts: list[str]) -> NumberFormat | None:
    """Decide between comma and point, where three digits follow every one of them."""
    unit = as_point.prefix or as_point.suffix
    with_comma, with_point = (list(filter(re.compile(m).search, texts)) for m in (",", r"\."))
    if not with_comma and not with_point:
        return replace(as_point, decimal="")
    if unit in _DECIMAL_POINT_CURRENCIES or (not with_comma and unit not in ("€", "EUR")):
        return as_point
    # If the comma were a decimal mark, either all values would have one (fixed precision), or some
    # of so many would have fewer than three decimals.
    if not with_point and text.FEW_VALUES < len(with_comma) < len(texts):
        return as_point
    if len(texts) <= text.FEW_VALUES:
        return None
    mark = "comma" if with_comma else "point"
    raise text.AmbiguousTextError(
        (with_comma or with_point)[0], f"whose {mark} could mark thousands or a fraction"
    )
