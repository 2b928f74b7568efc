"""The distribution of each column of a table."""

import math
from collections.abc import Hashable, Iterable
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._evaluation.description import ColumnSummary, Description, show_value
from .._evaluation.formatting import percent
from .canvas import MUTED, Axes, colour, finish, grid, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PANELS = 100

_USUAL_PANELS = 24


def draw(description: Description, names: Iterable[Hashable] | None) -> "Figure":
    """A panel for each column that is named, or for the first few that a model would use."""
    usable = [column for column in description.columns.values() if column.counts is not None]
    columns = usable[:_USUAL_PANELS] if names is None else _find(description, names)
    if not 0 < len(columns) <= MOST_PANELS:
        raise ValueError(f"There are {len(columns):,} columns to draw; give 1 to {MOST_PANELS}")
    panels = grid(len(columns), 3 if len(columns) < 10 else 4, (3.4, 2.4))
    for ax, column in zip(panels, columns, strict=True):
        (_bars if column.minimum is None else _histogram)(ax, column)
        note = _note(column, description.n_rows)
        ax.set_title(plain(column.name, 26), loc="left", fontsize=10, pad=15)
        ax.annotate(note, (0, 1), (0, 4), "axes fraction", "offset points", color=MUTED, fontsize=8)
        ax.tick_params(labelsize=8)
        finish(ax)
    figure: Any = panels[0].figure
    if names is None and len(columns) < len(usable):
        figure.suptitle(f"The first {len(columns)} of {len(usable):,} columns", color=MUTED)
    return figure  # type: ignore[no-any-return]


def _find(description: Description, names: Iterable[Hashable]) -> list[ColumnSummary]:
    columns = []
    for name in [names] if isinstance(names, str) else names:
        if name not in description.columns:
            raise ValueError(f"{name!r} is not a column of X")
        if description[name].counts is None:
            raise ValueError(f"column {name!r} is {description[name].kind}, so it cannot be drawn")
        columns.append(description[name])
    return columns


def _note(column: ColumnSummary, n_rows: int) -> str:
    """The kind, and what the picture leaves out."""
    notes = [column.kind]
    if column.values is not None and len(column.values) != column.n_distinct:
        notes.append(f"top {len(column.values)} of {column.n_distinct:,}")
    if column.n_missing:
        notes.append(f"{percent(column.n_missing / n_rows)} missing")
    if column.kind == "number" and math.inf in (-column.minimum, column.maximum):
        notes.append("some infinite")
    return ", ".join(notes)


def _bars(ax: Axes, column: ColumnSummary) -> None:
    assert column.values is not None
    assert column.counts is not None
    names = [plain(value, 18) for value in column.values]
    ax.barh(range(len(names)), column.counts, color=colour(0))
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(max(len(names), 4) - 0.4, -0.6)
    ax.locator_params("x", integer=True, nbins=4)
    ax.set_xlabel("rows", color=MUTED, fontsize=8)


def _histogram(ax: Axes, column: ColumnSummary) -> None:
    assert column.counts is not None
    marks: Any = column.values if column.edges is None else column.edges
    counts = column.counts if column.edges is not None else column.counts[np.isfinite(marks)]
    marks = marks[np.isfinite(marks)]
    if not len(marks):
        return
    exact = list(map(Fraction, (marks if column.kind == "number" else marks.view("i8")).tolist()))
    span, size = exact[-1] - exact[0], max(-exact[0], exact[-1])
    # Matplotlib has no axis for most kinds of time, and draws nothing of extreme numbers.
    if (
        column.kind == "number"
        and (not size or 1e-100 < size < 1e100)
        and not 0 < span < size / 10**9
    ):
        places = marks.astype(np.float64)
        ax.locator_params("x", integer=not (places % 1).any(), nbins=5, min_n_ticks=1)
    else:
        places = np.array([(mark - exact[0]) / (span or 1) for mark in exact], np.float64)
        _mark_ends(ax, marks, column.kind)
    if column.edges is None:
        width = (
            max(np.diff(places).min(), np.ptp(places) / 60) if span else max(1, abs(places[0]) / 10)
        )
        ax.bar(places, counts, 0.8 * width, color=colour(0))
    else:
        ax.stairs(counts, places, fill=True, color=colour(0))
    ax.locator_params("y", integer=True, nbins=4)
    ax.set_ylabel("rows", color=MUTED, fontsize=8)


def _mark_ends(ax: Axes, marks: NDArray[Any], kind: str) -> None:
    """Label 0 and 1 with the first and last of the marks."""
    ends = marks[sorted({0, len(marks) - 1})]
    if kind == "number":
        texts = [str(ends[0]), *(f"\n{end}" for end in ends[1:])]  # too long for one line
    else:
        texts = [show_value(end, kind).replace("T", "\n") for end in ends]
    ax.set_xticks(range(len(ends)), texts)
    if len(ends) == 2:
        for text, side in zip(ax.get_xticklabels(), ("left", "right"), strict=True):
            text.set(horizontalalignment=side)
