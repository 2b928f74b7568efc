"""The description of a table: a summary of each of its columns."""

import math
import textwrap
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._data.columns import (
    Column,
    ColumnError,
    FactorColumn,
    NumberColumn,
    TimeColumn,
    as_native_numbers,
    find_missing,
    object_array,
)
from .._data.features.categories import CategoryFeature
from .._data.features.feature_types import UnusedFeature, infer_feature, parse_training_column
from .._data.inputs.replace_columns import as_array
from .._data.inputs.sources import check_unique_names, is_sparse, open_table, read_sparse
from .._data.parsing.objects import as_categories
from .._data.schema import select_columns
from .._pickling import pickled_by_name
from .formatting import (
    MAX_PRINTED_ROWS,
    PrintedResult,
    Section,
    TextTable,
    format_count,
    format_name,
    format_number,
    format_ordered_value,
    format_rough_percent,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_CATEGORIES = 10
_MAX_BINS = 30
_HISTOGRAM_FIELDS = ("values", "counts", "edges")
_SUMMARY_WIDTH = 52


@pickled_by_name
@dataclass(frozen=True, eq=False)
class ColumnSummary:
    """One column. A statistic that does not apply to its kind is None.

    Attributes
    ----------
    name : object
        Its position, if the table has no names.
    kind : str
        ``"number"``, ``"boolean"``, ``"category"``, ``"datetime"``, ``"zoned datetime"``,
        ``"duration"`` or ``"time of day"``; ``"ignored"`` or ``"empty"`` if a model would leave it
        out; ``"unreadable"`` if ``fit`` would reject it.
    n_missing, n_distinct : int
    minimum, median, maximum : number, datetime64 or timedelta64
        Of two middle times, the median is the earlier.
    mean, std : float
        Of the finite numbers; ``std`` is the sample standard deviation.
    values, counts : ndarray
        The 10 most frequent categories, or up to 30 distinct numbers or times, and their counts.
        With more numbers or times, ``values`` is None and ``counts`` is a histogram of finite ones.
    edges : ndarray
        Those of the histogram's bins.
    note : str
        Why the column is left out or rejected.
    """

    name: Hashable
    kind: str
    n_missing: int | None = None
    n_distinct: int | None = None
    minimum: Any = None
    median: Any = None
    maximum: Any = None
    mean: float | None = None
    std: float | None = None
    values: NDArray[Any] | None = None
    counts: NDArray[np.int64] | None = None
    edges: NDArray[Any] | None = None
    note: str | None = None


@pickled_by_name
@dataclass(frozen=True, eq=False, repr=False)
class Description(PrintedResult):
    """A summary of each column. ``description[name]`` is that column's `ColumnSummary`.

    Attributes
    ----------
    n_rows : int
    columns : dict
        From each name to its `ColumnSummary`, in the table's order.
    """

    n_rows: int
    columns: dict[Hashable, ColumnSummary]

    def __getitem__(self, name: Hashable) -> ColumnSummary:
        return self.columns[name]

    def to_dict(self) -> dict[str, list[Any]]:
        """Give the statistics as a table with a row for each column, which pandas takes.

        Returns
        -------
        dict of lists
        """
        names = [f.name for f in fields(ColumnSummary) if f.name not in _HISTOGRAM_FIELDS]
        return {name: [getattr(column, name) for column in self.columns.values()] for name in names}

    def plot(self, columns: Iterable[Hashable] | None = None) -> "Figure":
        """Draw each column's distribution. Needs matplotlib.

        Parameters
        ----------
        columns : list, optional
            At most 100 names. By default, the first 24 columns that a model would use.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from .._plots.distributions import draw_distributions

        return draw_distributions(self, columns)

    def _sections(self) -> list[Section]:
        columns = list(self.columns.values())
        kinds = Counter(column.kind for column in columns).most_common()
        title = f"{format_count(self.n_rows, 'row')}, {format_count(len(columns), 'column')}"
        title += ": " + ", ".join(f"{n:,} {kind}" for kind, n in kinds) + "." if kinds else "."
        # In a wide table, the columns that need attention are the ones to list.
        priority = [(column.kind != "unreadable", column.kind != "ignored") for column in columns]
        indices = sorted(range(len(columns)), key=priority.__getitem__)[:MAX_PRINTED_ROWS]
        listed = [columns[index] for index in sorted(indices)]
        heading = ["column", "kind", "missing", "distinct", "summary"]
        table = TextTable([heading, *map(self._row, listed)], left=(0, 1, 4))
        blocks: list[Section] = [title, table]
        if rest := len(columns) - len(listed):
            blocks.append(f"And {format_count(rest, 'more column')}; to_dict() has them all.")
        unreadable = [column for column in listed if column.kind == "unreadable"][:5]
        return blocks + [
            textwrap.fill(f"{format_name(column.name)} {format_name(column.note, 400)}.", 100)
            for column in unreadable
        ]

    def _row(self, column: ColumnSummary) -> list[str]:
        sizes = ("-" if n is None else f"{n:,}" for n in (column.n_missing, column.n_distinct))
        return [format_name(column.name, 24), column.kind, *sizes, self._summary(column)]

    def _summary(self, column: ColumnSummary) -> str:
        if column.counts is None:
            return "fit would refuse it" if column.kind == "unreadable" else column.note or ""
        if column.minimum is None:
            assert column.values is not None
            total = self.n_rows - (column.n_missing or 0)
            fractions = [
                f"{format_name(value, 16)} {format_rough_percent(n / total)}"
                for value, n in zip(column.values[:3], column.counts, strict=False)
            ]
            is_complete = column.n_distinct == len(fractions)
            return _join_within_width(fractions if is_complete else [*fractions, "…"])
        lowest, middle, highest = (
            format_ordered_value(value, column.kind)
            for value in (column.minimum, column.median, column.maximum)
        )
        if column.n_distinct == 1:
            return f"always {lowest}"
        parts = [f"{lowest} to {highest}", f"median {middle}"]
        parts += [] if column.mean is None else [f"mean {format_number(column.mean)}"]
        return _join_within_width(parts)


def _join_within_width(parts: list[str]) -> str:
    """Join as many parts as fit the summary column, and at least one."""
    lengths = accumulate(len(part) + 2 for part in parts)
    return ", ".join(parts[: max(1, sum(length <= _SUMMARY_WIDTH for length in lengths))])


def describe(X: Any, *, categorical_features: Any = None) -> Description:
    """Show a table as a model would read it: each column's kind, missing values and statistics.

    A column that ``fit`` would reject is reported with the reason, so that all can be seen at once.

    Parameters
    ----------
    X : table
    categorical_features : list, optional
        As a model takes it.

    Returns
    -------
    Description
        It prints as a table, and ``plot()`` draws the distributions.

    Examples
    --------
    >>> description = describe({"age": ["31", "NA", "45"], "town": ["Ayr", "Ayr", "Rye"]})
    >>> description["age"].kind, description["age"].n_missing, description["age"].mean
    ('number', 1, 38.0)
    """
    if is_sparse(X):
        read_sparse(X, "csc")  # for its checks
        if select_columns(categorical_features, None, X.shape[1]):
            raise ValueError("categorical_features cannot be used with sparse input")
        return Description(X.shape[0], dict(enumerate(_summarise_sparse(X))))
    source = open_table(X)
    names = None if source.names is None else tuple(source.names)
    check_unique_names(names or ())
    declared = select_columns(categorical_features, names, source.n_columns)
    columns = {}
    for index, name in enumerate(names or range(source.n_columns)):
        try:
            columns[name] = _summarise_column(name, source.column(index), index in declared)
        except ColumnError as error:
            columns[name] = ColumnSummary(name, "unreadable", note=str(error))
    return Description(source.n_rows, columns)


def _summarise_column(name: Hashable, column: Column, categorical: bool) -> ColumnSummary:
    """Summarise a column as a model would read it. Raises `ColumnError` if none could."""
    column = column if categorical else parse_training_column(column)[0]
    feature, _ = infer_feature(column, categorical)
    is_missing = find_missing(column)
    n_missing = int(is_missing.sum())
    if feature == UnusedFeature(ignored=False):
        return ColumnSummary(name, "empty", n_missing, 0, note="left out: it has no values")
    if isinstance(column, FactorColumn) or isinstance(feature, CategoryFeature):
        summary = _summarise_categories(name, "category", n_missing, as_categories(column))
        if isinstance(feature, CategoryFeature):
            return summary
        note = "left out: its values seldom repeat"
        return ColumnSummary(name, "ignored", n_missing, summary.n_distinct, note=note)
    if isinstance(column, NumberColumn) and column.values.dtype.kind == "b":
        return _summarise_categories(name, "boolean", n_missing, as_categories(column))
    kind = column.clock if isinstance(column, TimeColumn) else "number"
    values, counts = np.unique(as_array(column)[~is_missing], return_counts=True)
    return _summarise_ordered(name, kind, n_missing, values, counts)


def _summarise_sparse(X: Any) -> Iterator[ColumnSummary]:
    """Summarise each column from its stored entries alone."""
    X = X.tocsc(copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    data = as_native_numbers(X.data.astype(np.uint8) if X.dtype.kind == "b" else X.data)
    for index, (start, stop) in enumerate(pairwise(X.indptr.tolist())):
        stored = data[start:stop]
        known = stored[stored == stored]
        values, counts = np.unique(np.append(known, data.dtype.type(0)), return_counts=True)
        counts[values == 0] = X.shape[0] - len(stored)
        if counts.any():
            n_missing = len(stored) - len(known)
            present = counts > 0
            yield _summarise_ordered(index, "number", n_missing, values[present], counts[present])
        else:
            yield _summarise_column(index, NumberColumn(stored), False)


def _summarise_categories(
    name: Hashable, kind: str, n_missing: int, column: FactorColumn
) -> ColumnSummary:
    counts = column.counts()
    n_distinct = int(np.count_nonzero(counts))
    order = np.argsort(-counts, kind="stable")[: min(n_distinct, _MAX_CATEGORIES)]
    values = object_array([column.levels[i] for i in order])
    return ColumnSummary(name, kind, n_missing, n_distinct, values=values, counts=counts[order])


def _summarise_ordered(
    name: Hashable, kind: str, n_missing: int, values: NDArray[Any], counts: NDArray[np.int64]
) -> ColumnSummary:
    """Summarise numbers or times from their sorted distinct values and the count of each."""
    ranks = np.cumsum(counts)
    lower, upper = values[np.searchsorted(ranks, [(ranks[-1] + 1) // 2, ranks[-1] // 2 + 1])]
    summary = ColumnSummary(name, kind, n_missing, len(values), values[0], lower, values[-1])
    finite = np.isfinite(values)
    if kind == "number":
        median = lower.item() if lower == upper else lower.item() / 2 + upper.item() / 2
        mean, std = _moments(values[finite].astype(np.float64), counts[finite])
        extremes = {"minimum": values[0].item(), "maximum": values[-1].item()}
        summary = replace(summary, **extremes, median=median, mean=mean, std=std)
    if len(values) <= _MAX_BINS:
        return replace(summary, values=values, counts=counts)
    edges = _histogram_edges(values[finite])
    below = np.append(0, np.cumsum(counts[finite]))[np.searchsorted(values[finite], edges[:-1])]
    return replace(summary, edges=edges, counts=np.diff(below, append=counts[finite].sum()))


def _moments(values: NDArray[np.float64], counts: NDArray[np.int64]) -> tuple[float, float]:
    if not len(values):
        return math.nan, math.nan
    unit = math.ldexp(0.5, math.frexp(np.abs(values).max())[1])  # or squares could overflow
    total = int(counts.sum())
    mean = float(np.average(values / unit, weights=counts))
    squares = float(counts @ (values / unit - mean) ** 2)
    return mean * unit, math.sqrt(squares / (total - 1)) * unit if total > 1 else math.nan


def _histogram_edges(values: NDArray[Any]) -> NDArray[Any]:
    """Equal-width bins. For integers and times the width is whole, or some bins would hold more."""
    if values.dtype.kind == "f" and ((values % 1).any() or np.abs(values).max() > 2**53):
        fractions = np.linspace(0, 1, _MAX_BINS + 1)
        return np.sort(float(values[0]) * (1 - fractions) + float(values[-1]) * fractions)
    integers = values.view(np.int64) if values.dtype.kind in "Mm" else values
    lowest, highest = int(integers[0]), int(integers[-1])
    width = (highest - lowest) // _MAX_BINS + 1
    edges = [*range(lowest, highest + 1, width)]
    edges.append(min(edges[-1] + width, max(highest, 2**63 - 1)))
    array = np.array(edges, np.uint64 if edges[-1] >= 2**63 else np.int64)
    return array.view(values.dtype) if values.dtype.kind in "Mm" else array
