"""Formatting of results as small tables, for a terminal or a notebook."""

import html
import math
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._data.columns import is_missing
from .._data.times import format_time
from .._export.conditions import printable
from .._export.style import shorten

MAX_PRINTED_ROWS = 40


@dataclass(frozen=True)
class TextTable:
    """Rows of cells, the first being the header. Columns not in ``left`` are right-aligned."""

    rows: Sequence[Sequence[str]]
    left: Collection[int] = (0,)

    def text(self) -> str:
        """The table as aligned plain text."""
        widths = [max(map(_display_width, column)) for column in zip(*self.rows, strict=True)]

        def pad(index: int, cell: str) -> str:
            space = " " * (widths[index] - _display_width(cell))
            return cell + space if index in self.left else space + cell

        lines = ("  ".join(map(pad, range(len(widths)), row)).rstrip() for row in self.rows)
        return "\n".join(lines)

    def html(self) -> str:
        def line(row: Sequence[str], tag: str) -> str:
            sides = ("left" if index in self.left else "right" for index in range(len(row)))
            cells = (
                f'<{tag} style="text-align:{side}">{_escape(cell)}</{tag}>'
                for side, cell in zip(sides, row, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>"

        body = "".join(line(row, "td") for row in self.rows[1:])
        return f"<table><thead>{line(self.rows[0], 'th')}</thead><tbody>{body}</tbody></table>"


Section: TypeAlias = str | TextTable


class PrintedResult:
    """A result that prints as paragraphs and tables."""

    def _sections(self) -> list[Section]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(s if isinstance(s, str) else s.text() for s in self._sections())

    def _repr_html_(self) -> str:
        parts = (
            f"<p>{_escape(s)}</p>" if isinstance(s, str) else s.html() for s in self._sections()
        )
        # These classes keep a notebook from typesetting whatever lies between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def format_name(value: object, width: int = 28) -> str:
    """A user's name or value, short and on one line."""
    return shorten(printable(value), width)


def format_value(value: Any) -> str:
    """A value of a column. Numbers keep enough digits to be told apart."""
    if is_missing(value):
        return "(missing)"
    return f"{value:.7g}" if isinstance(value, float | np.floating) else format_name(value, 30)


def format_number(value: float) -> str:
    """A number to four significant digits, or to the unit; a dash if it is undefined."""
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"


def format_score(value: float) -> str:
    """A score of about 0 to 1 to four decimals, never rounded up to a perfect one."""
    if not abs(value) < 1000:
        return format_number(value)
    return f"{value if value >= 1 else min(value, 0.9999):z.4f}"


def format_aligned(values: NDArray[Any]) -> list[str]:
    """Numbers to the same decimals, so that they line up and rounding noise does not show."""
    size = float(np.abs(values[np.isfinite(values)]).max(initial=0))
    if size and not 1e-5 <= size < 1e15:
        return list(map(format_number, values))
    decimals = max(3 - math.floor(math.log10(size or 1)), 0)
    return [f"{value:z,.{decimals}f}" for value in values]


def format_rough_percent(fraction: float) -> str:
    """A whole percentage that is never rounded to 0% or 100%."""
    return "<1%" if 0 < fraction < 0.005 else ">99%" if 0.995 <= fraction < 1 else f"{fraction:.0%}"


def format_ordered_value(value: Any, kind: str) -> str:
    """A number or a time, briefly."""
    if kind == "number":
        return format_number(value) if isinstance(value, float) else str(value)
    unit = np.datetime_data(value.dtype)[0]
    return format_time(int(value.astype(np.int64)), unit, kind)  # type: ignore[arg-type]


def format_count(number: int, noun: str) -> str:
    """A number followed by a noun, in the plural if need be."""
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def _escape(text: str) -> str:
    return html.escape(text).replace("\n", "<br>")


def _display_width(text: str) -> int:
    """The terminal columns that text takes: two for a wide character, none for an accent."""
    spacing = (char for char in text if unicodedata.category(char) not in ("Mn", "Me"))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in spacing)
