"""The distribution of each column of a table."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._evaluation.formatting import format_ordered_value, format_rough_percent
from .._export.style import MUTED_TEXT, colour
from .canvas import Axes, make_panels, safe_label, set_fonts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .._evaluation.description import ColumnSummary, Description

_MAX_PANELS = 100
_DEFAULT_PANELS = 24


def draw_distributions(description: Description, names: Iterable[Hashable] | None) -> Figure:
    """A panel for each column that is named, or for the first few that a model would use."""
    usable = [column for column in description.columns.values() if column.counts is not None]
    columns = usable[:_DEFAULT_PANELS] if names is None else _find_columns(description, names)
    if not 0 < len(columns) <= _MAX_PANELS:
        raise ValueError(f"There are {len(columns):,} columns to draw; give 1 to {_MAX_PANELS}")
    panels = make_panels(len(columns), 3 if len(columns) < 10 else 4, (3.4, 2.4))
    for ax, column in zip(panels, columns, strict=True):
        (_draw_bars if column.minimum is None else _draw_histogram)(ax, column)
        note = _subtitle(column, description.n_rows)
        ax.set_title(safe_label(column.name, 26), loc="left", fontsize=10, pad=15)
        ax.annotate(
            note, (0, 1), (0, 4), "axes fraction", "offset points", color=MUTED_TEXT, fontsize=8
        )
        ax.tick_params(labelsize=8)
        set_fonts(ax)
    figure: Any = panels[0].figure
    if names is None and len(columns) < len(usable):
        figure.suptitle(f"The first {len(columns)} of {len(usable):,} columns", color=MUTED_TEXT)
    return figure  # type: ignore[no-any-return]


def _find_columns(description: Description, names: Iterable[Hashable]) -> list[ColumnSummary]:
    columns = []
    for name in [names] if isinstance(names, str) else names:
        if name not in description.columns:
            raise ValueError(f"{name!r} is not a column of X")
        if description[name].counts is None:
            raise ValueError(f"column {name!r} is {description[name].kind}, so it cannot be drawn")
        columns.append(description[name])
    return columns


def _subtitle(column: ColumnSummary, n_rows: int) -> str:
    """The kind, and what the plot leaves out."""
    notes = [column.kind]
    if column.values is not None and len(column.values) != column.n_distinct:
        notes.append(f"top {len(column.values)} of {column.n_distinct:,}")
    if column.n_missing:
        notes.append(f"{format_rough_percent(column.n_missing / n_rows)} missing")
    if column.kind == "number" and math.inf in (-column.minimum, column.maximum):
        notes.append("some infinite")
    return ", ".join(notes)


def _draw_bars(ax: Axes, column: ColumnSummary) -> None:
    assert column.values is not None
    assert column.counts is not None
    names = [safe_label(value, 18) for value in column.values]
    ax.barh(range(len(names)), column.counts, color=colour(0))
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(max(len(names), 4) - 0.4, -0.6)
    ax.locator_params("x", integer=True, nbins=4)
    ax.set_xlabel("rows", color=MUTED_TEXT, fontsize=8)


def _draw_histogram(ax: Axes, column: ColumnSummary) -> None:
    assert column.counts is not None
    ticks: Any = column.values if column.edges is None else column.edges
    counts = column.counts if column.edges is not None else column.counts[np.isfinite(ticks)]
    ticks = ticks[np.isfinite(ticks)]
    if not len(ticks):
        return
    exact = list(map(Fraction, (ticks if column.kind == "number" else ticks.view("i8")).tolist()))
    span, size = exact[-1] - exact[0], max(-exact[0], exact[-1])
    # Matplotlib has no axis for most kinds of time, and draws nothing of extreme numbers.
    is_moderate = not size or 1e-100 < size < 1e100
    if column.kind == "number" and is_moderate and not 0 < span < size / 10**9:
        xs = ticks.astype(np.float64)
        ax.locator_params("x", integer=not (xs % 1).any(), nbins=5, min_n_ticks=1)
    else:
        xs = np.array([(mark - exact[0]) / (span or 1) for mark in exact], np.float64)
        _label_ends(ax, ticks, column.kind)
    if column.edges is None:
        width = max(np.diff(xs).min(), np.ptp(xs) / 60) if span else max(1, abs(xs[0]) / 10)
        ax.bar(xs, counts, 0.8 * width, color=colour(0))
    else:
        ax.stairs(counts, xs, fill=True, color=colour(0))
    ax.locator_params("y", integer=True, nbins=4)
    ax.set_ylabel("rows", color=MUTED_TEXT, fontsize=8)


def _label_ends(ax: Axes, ticks: NDArray[Any], kind: str) -> None:
    """Label 0 and 1 with the first and last of the ticks."""
    ends = ticks[sorted({0, len(ticks) - 1})]
    if kind == "number":
        texts = [str(ends[0]), *(f"\n{end}" for end in ends[1:])]  # too long for one line
    else:
        texts = [format_ordered_value(end, kind).replace("T", "\n") for end in ends]
    ax.set_xticks(range(len(ends)), texts)
    if len(ends) == 2:
        for text, side in zip(ax.get_xticklabels(), ("left", "right"), strict=True):
            text.set(horizontalalignment=side)
