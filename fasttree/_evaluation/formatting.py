"""Results as small tables, for a terminal or a notebook."""

import html
import math
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._data.columns import is_missing
from .._export.conditions import printable
from .._export.style import shorten

MOST_LINES = 40


@dataclass(frozen=True)
class TextTable:
    """Rows of cells, of which the first is the heading. Columns not in ``left`` are flush right."""

    rows: Sequence[Sequence[str]]
    left: Collection[int] = (0,)

    def text(self) -> str:
        """The cells in columns."""
        widths = [max(map(_width, column)) for column in zip(*self.rows, strict=True)]

        def padded(place: int, cell: str) -> str:
            space = " " * (widths[place] - _width(cell))
            return cell + space if place in self.left else space + cell

        lines = ("  ".join(map(padded, range(len(widths)), row)).rstrip() for row in self.rows)
        return "\n".join(lines)

    def html(self) -> str:
        """The cells as a table."""

        def line(row: Sequence[str], tag: str) -> str:
            sides = ("left" if place in self.left else "right" for place in range(len(row)))
            cells = (
                f'<{tag} style="text-align:{side}">{_escaped(cell)}</{tag}>'
                for side, cell in zip(sides, row, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>"

        body = "".join(line(row, "td") for row in self.rows[1:])
        return f"<table><thead>{line(self.rows[0], 'th')}</thead><tbody>{body}</tbody></table>"


Block: TypeAlias = str | TextTable


class Printed:
    """A result that shows itself as paragraphs and tables."""

    def _blocks(self) -> list[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(
            part if isinstance(part, str) else part.text() for part in self._blocks()
        )

    def _repr_html_(self) -> str:
        parts = (
            f"<p>{_escaped(part)}</p>" if isinstance(part, str) else part.html()
            for part in self._blocks()
        )
        # These classes keep a notebook from typesetting whatever lies between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def format_name(value: object, width: int = 28) -> str:
    """A user's name or value, short and on one line."""
    return shorten(printable(value), width)


def shown(value: Any) -> str:
    """A value of a column. Numbers keep enough digits to be told apart."""
    if is_missing(value):
        return "(missing)"
    return f"{value:.7g}" if isinstance(value, float | np.floating) else format_name(value, 30)


def figure(value: float) -> str:
    """A number to four significant digits, or to the unit; a dash if it is undefined."""
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"


def format_score(value: float) -> str:
    """A score of about 0 to 1 to four decimals, never rounded up to a perfect one."""
    if not abs(value) < 1000:
        return figure(value)
    return f"{value if value >= 1 else min(value, 0.9999):z.4f}"


def aligned(values: NDArray[Any]) -> list[str]:
    """Numbers to the same decimals, so that they line up and rounding noise does not show."""
    size = float(np.abs(values[np.isfinite(values)]).max(initial=0))
    if size and not 1e-5 <= size < 1e15:
        return list(map(figure, values))
    decimals = max(3 - math.floor(math.log10(size or 1)), 0)
    return [f"{value:z,.{decimals}f}" for value in values]


def percent(share: float) -> str:
    """A share that is never rounded to none or all."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def format_count(number: int, noun: str) -> str:
    """A number of things."""
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def _escaped(text: str) -> str:
    return html.escape(text).replace("\n", "<br>")


def _width(text: str) -> int:
    """The cells of a terminal that text takes: two for a wide letter, none for an accent."""
    spacing = (letter for letter in text if unicodedata.category(letter) not in ("Mn", "Me"))
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in spacing)
