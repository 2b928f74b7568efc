"""Numbers as people write them: ``1,234.5``, ``1.234,5``, ``$5``, ``5%``, ``3750 g``."""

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
_GROUP_MARKS = {".": ",'\u2019" + _SPACES, ",": ".'\u2019" + _SPACES}  # by the decimal mark
_CURRENCY = "(?:[A-Z]{1,2})?[$]|[€£¥₹₩₽₺₪]|USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|Rs[.]?"
_UNIT = r"(?:[^\W\d_]|[%‰°$€£¥₹₩₽₺₪])(?:[^\W\d_]|[°/]){0,9}\.?"
_WRITTEN_WITH_A_POINT = ("$", "£", "USD", "GBP")

# A number in any format, or a bound such as <5 or 90+. The groups are its currency and its unit.
AMOUNT = re.compile(
    rf"(?:[<>≤≥~]=? ?)?[-+(\u2212]?(?:({_CURRENCY})[{_SPACES}]?)?[-\u2212]?"
    rf"(?:[0-9]+(?:,[0-9]{{2}}|[.,'\u2019{_SPACES}][0-9]{{3}})*(?:[.,][0-9]*)?|[.,][0-9]+)"
    rf"(?:[eE][+-]?[0-9]+)?\+?(?:[{_SPACES}]?({_UNIT}))?\)?"
)
_HAS_NONZERO_DIGIT = re.compile("[1-9]").search


@dataclass(frozen=True)
class NumberFormat:
    """How a column of text writes its numbers.

    ``decimal`` is empty if no training value showed it. ``few`` says that there were so few
    distinct values that they may have been labels.
    """

    decimal: str = "."
    prefix: str = ""
    suffix: str = ""
    few: bool = False

    def parse(self, texts: list[str]) -> tuple[NumberColumn, NDArray[np.bool_]]:
        """The numbers of the texts that have one, and which texts those are."""
        if self.decimal != "," and all(map(text.NUMBER.fullmatch, texts)):
            return NumberColumn(text.parse_numbers(texts)), np.ones(len(texts), bool)
        if self.decimal:
            fits = self.fits(texts)
            return NumberColumn(text.parse_numbers(self._as_plain(texts, fits))), fits
        point, comma = replace(self, decimal="."), replace(self, decimal=",")
        by_point, by_comma = point.fits(texts), comma.fits(texts)
        has_comma = text.flags(re.compile(",").search, texts)
        by_point, by_comma = by_point & ~(by_comma & has_comma), by_comma & ~by_point
        plain = object_array(texts)
        plain[by_point] = point._as_plain(texts, by_point)
        plain[by_comma] = comma._as_plain(texts, by_comma)
        fits = by_point | by_comma
        return NumberColumn(text.parse_numbers(plain[fits].tolist())), fits

    def is_valid(self) -> bool:
        """Whether the fields, as a file gave them, are such as a fit could have learnt."""
        return (
            self.decimal in (".", ",", "")
            and re.fullmatch(f"{_CURRENCY}|", self.prefix) is not None
            and re.fullmatch(f"{_UNIT}|", self.suffix) is not None
            and isinstance(self.few, bool)
        )

    def fits(self, texts: list[str]) -> NDArray[np.bool_]:
        """Which texts are numbers in this format, with or without its unit."""
        return text.flags(self._pattern.fullmatch, texts)

    @property
    def is_plain(self) -> bool:
        """Whether any parser of numbers reads this format rightly, or else fails."""
        return self.decimal != "," and not self.has_unit

    @property
    def has_unit(self) -> bool:
        """Whether there is a currency or a unit."""
        return bool(self.prefix or self.suffix)

    def lack_unit(self, texts: list[str]) -> NDArray[np.bool_]:
        """Which texts lack the unit. Zero needs none."""
        if not self.has_unit:
            return np.zeros(len(texts), bool)
        unit = re.compile(f"{re.escape(self.prefix)}.*{re.escape(self.suffix)}")
        lacks = ~text.flags(unit.search, texts)
        lacks[lacks] = text.flags(_HAS_NONZERO_DIGIT, compress(texts, lacks))
        return lacks

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        mark, group = re.escape(self.decimal), f"[{_GROUP_MARKS[self.decimal]}]"
        lakhs = r"[1-9]\d?(?:,\d\d)+,\d{3}|" * (self.decimal == ".")
        whole = rf"(?:{lakhs}\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)"
        digits = rf"(?:{whole}(?:{mark}\d+|\.(?<={mark}))?|{mark}\d+)(?:[eE][+-]?\d+)?"
        prefix = f"(?:{re.escape(self.prefix)}[{_SPACES}]?)?" * bool(self.prefix)
        suffix = f"(?:[{_SPACES}]?{self._suffix_pattern})?" * bool(self.suffix)
        sign = "[-+\u2212]"
        return re.compile(
            rf"(?:{sign}?{prefix}|{prefix}{sign}){digits}{suffix}|\({prefix}{digits}{suffix}\)"
            + r"|[-+]?(?i:inf|infinity)" * (not self.has_unit),
            re.A,
        )

    @property
    def _suffix_pattern(self) -> str:
        return re.escape(self.suffix) + "s?" * (len(self.suffix) > 2)

    def _as_plain(self, texts: list[str], fits: NDArray[np.bool_]) -> list[str]:
        """All at once, as one string, which is several times quicker than one by one."""
        lines = "\n".join(compress(texts, fits))
        if self.prefix:
            lines = lines.replace(self.prefix, "")
        if self.suffix:
            lines = re.sub(rf"(?m){self._suffix_pattern}(?=\)?$)", "", lines)
        # Accountants put a negative amount in brackets.
        plain = str.maketrans(f"{self.decimal}\u2212(", ".--", _GROUP_MARKS[self.decimal] + ")")
        return lines.translate(plain).splitlines()


def find_number_format(texts: list[str]) -> NumberFormat | None:
    """The format in which all the texts are numbers, if there is one."""
    if all(map(text.NUMBER.fullmatch, texts)):
        return NumberFormat("." if "." in "".join(texts) else "")
    if not (amount := AMOUNT.fullmatch(next(filter(_HAS_NONZERO_DIGIT, texts), texts[0]))):
        return None
    formats = [NumberFormat(decimal, *_unit_of(amount)) for decimal in ".,"]
    formats = [each for each in formats if all(map(each._pattern.fullmatch, texts))]
    if not formats or formats[0].lack_unit(texts).any():
        return None
    if formats[0].has_unit and len(texts) <= text.FEW_VALUES:
        return None  # labels, such as 16 GB and 32 GB
    return formats[0] if len(formats) == 1 else _choose_decimal_mark(formats[0], texts)


def first_odd_number(texts: list[str]) -> str:
    """The first text that is not in the format of most of the others."""
    units = Counter(map(_unit_of, filter(None, map(AMOUNT.fullmatch, texts))))
    formats = (NumberFormat(decimal, *max(units, key=units.__getitem__)) for decimal in ".,")
    fits = max((each.fits(texts) & ~each.lack_unit(texts) for each in formats), key=np.sum)
    return texts[fits.argmin()]


def _unit_of(amount: re.Match[str]) -> tuple[str, str]:
    prefix, suffix = amount.groups("")
    return prefix, suffix.removesuffix("s") if len(suffix) > 3 else suffix  # 1 day, 2 days


def _choose_decimal_mark(by_point: NumberFormat, texts: list[str]) -> NumberFormat | None:
    """For numbers that fit either, because three digits follow each comma or point."""
    unit = by_point.prefix or by_point.suffix
    with_comma, with_point = (list(filter(re.compile(m).search, texts)) for m in (",", r"\."))
    if not with_comma and not with_point:
        return replace(by_point, decimal="")
    if unit in _WRITTEN_WITH_A_POINT or (not with_comma and unit not in ("€", "EUR")):
        return by_point
    # Fractions written to three places would all have the comma; written as short as they can
    # be, some of so many would have one place or two.
    if not with_point and text.FEW_VALUES < len(with_comma) < len(texts):
        return by_point
    if len(texts) <= text.FEW_VALUES:
        return None
    mark = "comma" if with_comma else "point"
    raise text.AmbiguousTextError(
        (with_comma or with_point)[0], f"whose {mark} could mark thousands or a fraction"
    )
