"""The colours and text shortening that plots, DOT and HTML share."""

import colorsys
import re
from itertools import accumulate
from unicodedata import east_asian_width

TEXT, MUTED_TEXT, GREY = "#1f2933", "#66717e", "#b8c0c9"
BACKGROUND = "#ffffff"

# The first six are Okabe and Ito's, which are distinct for colour-blind readers.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#7a5cc6", "#8c6d46", "#a3b018", "#7f8c99"),
)

_GOLDEN_ANGLE = 0.381966  # in turns; its multiples spread hues evenly
_LINE_BREAKS = re.compile(r"(?<=,) | (?=[≤<>=≠] |not in \{)|(?<! not) (?=in \{)")
_LONG_INTEGER_PART = re.compile(r"^-?\d{5,}")  # four digits may be a year
_RIGHT_TO_LEFT = re.compile(
    "{0}+(?:[ _…]+{0}+)*".format("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
)


def colour(index: int) -> str:
    """The colour of a class or a line: from the palette, and then from the hue circle."""
    if index < len(PALETTE):
        return PALETTE[index]
    levels = colorsys.hls_to_rgb(index * _GOLDEN_ANGLE % 1, 0.4 + 0.1 * (index % 3), 0.55)
    return "#" + bytes(round(255 * level) for level in levels).hex()


def mix(start: str, end: str, fraction: float) -> str:
    """Interpolate linearly between two colours."""
    pairs = zip(bytes.fromhex(start[1:]), bytes.fromhex(end[1:]), strict=True)
    return "#" + bytes(round(a + fraction * (b - a)) for a, b in pairs).hex()


def shorten(text: str, width: int) -> str:
    """Elide the middle, as names differ at their ends. A wide character counts as two."""
    if 2 * len(text) <= width or _count_fitting(text, width) == len(text):
        return text
    tail = (width - 1) // 3
    start, stop = _count_fitting(text, width - 1 - tail), _count_fitting(text[::-1], tail)
    return f"{text[:start]}…{text[len(text) - stop :]}"


def group_digits(number: str) -> str:
    """Put commas between the thousands of a number from 10,000 up."""
    return _LONG_INTEGER_PART.sub(lambda digits: f"{int(digits[0]):,}", number)


def wrap(condition: str, width: int) -> list[str]:
    """Wrap a condition, breaking only before an operator or after a comma."""
    first, *rest = _LINE_BREAKS.split(condition)
    lines, comparison = [first], " ".join(rest)
    if _count_fitting(comparison, width) == len(comparison):  # keep a short set on one line
        rest = [comparison] if rest else []
    for piece in rest:
        joined = f"{lines[-1]} {piece}"
        fits = _count_fitting(joined, width) == len(joined)
        lines[-1:] = [joined] if fits else [lines[-1], piece]
    return lines


def left_to_right(text: str) -> str:
    """Isolate Hebrew and Arabic words, which would reverse the signs and numbers around them."""
    return _RIGHT_TO_LEFT.sub("\u200e\\g<0>\u200e", text)


def _count_fitting(text: str, width: int) -> int:
    widths = (1 + (east_asian_width(char) in "WF") for char in text[:width])
    return sum(total <= width for total in accumulate(widths))
