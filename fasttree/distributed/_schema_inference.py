"""Infer a frame's schema and classes, from a sample of its rows and lists of its categories."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.data.row_sampling import uniform_by_key
from .._data.columns import FactorColumn
from .._data.features.categories import CategoryFeature
from .._data.features.feature_types import Feature, UnusedFeature, infer_feature
from .._data.features.rare_categories import pool_rare_categories
from .._data.inputs.series import is_pandas, read_series
from .._data.inputs.sources import check_size, open_table
from .._data.offsets import with_offset
from .._data.parsing.objects import as_categories, as_text
from .._data.parsing.text import FEW_VALUES
from .._data.schema import Schema, check_unused_columns, infer_features, select_columns
from .._data.targets import read_labels
from .._estimators.boosting.train import MAX_ROWS_FOR_BINNING
from ._columns import ColumnRoles, errors_name_column
from ._engines import DistributedFrame

MAX_CATEGORIES = 1_000_000
MAX_SAMPLED_CELLS = 20_000_000
MAX_PARTITION_ROWS = 1 << 25  # keeps the rounding of boosting's sums from overflowing them

# The rows of each value, and of None for missing ones; or None if there are too many values.
_Counts: TypeAlias = Counter[Any] | None


@dataclass(frozen=True)
class FrameSummary:
    """What the driver knows of a frame."""

    roles: ColumnRoles
    schema: Schema
    classes: NDArray[Any] | None
    class_counts: NDArray[np.float64]
    n_rows: int
    n_partitions: int  # that have any rows
    sample: Any  # a pandas frame


class _PartialSummary(NamedTuple):
    """The summary of some partitions."""

    n_rows: int
    n_partitions: int
    sample: Any  # the rows with the lowest priorities, in that order
    priorities: NDArray[np.float64]
    categorical: frozenset[Hashable]  # joining samples can lose that dtype
    classes: NDArray[Any] | None
    class_counts: NDArray[np.float64]


def summarize_frame(
    frame: DistributedFrame, roles: ColumnRoles, categorical_features: Any
) -> FrameSummary:
    """It reads the frame once, and some of its columns again if the sample is not all of it."""
    if not roles.features:
        raise ValueError("the frame has no column to learn from")
    names = tuple(roles.features)
    declared = select_columns(categorical_features, names, len(names))
    size = min(MAX_ROWS_FOR_BINNING, 1000 + MAX_SAMPLED_CELLS // len(names))
    merged = frame.partitions(roles.names).reduce(
        partial(_summarize, roles, size), partial(_merge_summaries, size)
    )
    check_size(merged.n_rows, len(names))
    declared |= {i for i, name in enumerate(names) if name in merged.categorical}
    sample, is_whole = merged.sample, merged.n_rows == len(merged.sample)
    if not is_whole:
        sample = _vary_constant_columns(frame, sample, names)
    features, _ = infer_features(open_table(sample[roles.features]), declared)
    if not is_whole:
        features = _with_all_categories(frame, sample, names, features, declared)
    schema = Schema(names, tuple(features))
    check_unused_columns(schema)
    if roles.offset:
        n_classes = len(merged.class_counts)
        schema = with_offset(schema, roles.offset, n_classes if n_classes > 2 else 1)
    counts = merged.class_counts, merged.n_rows, merged.n_partitions
    return FrameSummary(roles, schema, merged.classes, *counts, sample)


def _summarize(roles: ColumnRoles, size: int, frame: Any) -> _PartialSummary | None:
    if not len(frame):
        return None
    if len(frame) > MAX_PARTITION_ROWS:
        raise ValueError(
            f"there are {len(frame):,} rows, and the limit is {MAX_PARTITION_ROWS:,}; "
            "repartition the frame"
        )
    classes, counts = None, np.empty(0)
    if roles.classifies:
        classes, labels = roles.labels(frame)
        counts = np.bincount(labels).astype(float)
    else:
        roles.values(frame)  # so that a bad value is found here, and not in the sample
    roles.offsets(frame)  # likewise
    priorities = uniform_by_key(roles.keys(frame), 0) + (roles.weights(frame) == 0)
    categorical = [name for name, t in frame.dtypes.items() if is_pandas(t, "CategoricalDtype")]
    lowest = _lowest_indices(priorities, size)
    sample = frame.take(lowest).reset_index(drop=True)
    return _PartialSummary(
        len(frame), 1, sample, priorities[lowest], frozenset(categorical), classes, counts
    )


def _merge_summaries(size: int, one: _PartialSummary, other: _PartialSummary) -> _PartialSummary:
    import pandas as pd

    classes = None
    counts: NDArray[Any] = np.append(one.class_counts, other.class_counts)
    if one.classes is not None and other.classes is not None:
        both = pd.concat([pd.Series(one.classes), pd.Series(other.classes)])
        classes, labels = read_labels(both.astype("category"), len(both))
        classes, counts = classes.astype(both.to_numpy().dtype), np.bincount(labels, counts)
    priorities = np.append(one.priorities, other.priorities)
    lowest = _lowest_indices(priorities, size)
    return _PartialSummary(
        one.n_rows + other.n_rows,
        one.n_partitions + other.n_partitions,
        concat_frames([one.sample, other.sample]).take(lowest).reset_index(drop=True),
        priorities[lowest],
        one.categorical | other.categorical,
        classes,
        counts,
    )


def concat_frames(frames: list[Any]) -> Any:
    """Columns that differ in dtype become objects, since pandas would round integers to floats."""
    import pandas as pd

    dtypes = zip(frames[0].columns, *(frame.dtypes for frame in frames), strict=True)
    mixed = {name: object for name, first, *others in dtypes if any(t != first for t in others)}
    return pd.concat([frame.astype(mixed) if mixed else frame for frame in frames])


def _lowest_indices(priorities: NDArray[np.float64], size: int) -> NDArray[np.intp]:
    chosen = np.argpartition(priorities, min(size, len(priorities)) - 1)[:size]
    return chosen[np.argsort(priorities[chosen])]


def _vary_constant_columns(
    frame: DistributedFrame, sample: Any, names: tuple[Hashable, ...]
) -> Any:
    """A column that never varies in the sample gets a row for each of a few of its values."""
    columns = [name for name in names if sample[name][:99].nunique(dropna=False) == 1]
    columns = [name for name in columns if sample[name].nunique(dropna=False) == 1]
    if not columns:
        return sample
    added = []
    for name, values in frame.partitions(columns).reduce(_list_distinct, _merge_distinct).items():
        if len(values) > 1:
            added.append(sample.take([0] * len(values)).reset_index(drop=True))
            added[-1][name] = values[name].array
    return concat_frames([sample, *added])


def _list_distinct(frame: Any) -> dict[Hashable, Any]:
    return {name: frame[[name]].drop_duplicates()[:FEW_VALUES] for name in frame.columns}


def _merge_distinct(one: dict[Hashable, Any], other: dict[Hashable, Any]) -> dict[Hashable, Any]:
    return {name: _list_distinct(concat_frames([one[name], other[name]]))[name] for name in one}


def _with_all_categories(
    frame: DistributedFrame,
    sample: Any,
    names: tuple[Hashable, ...],
    features: list[Feature],
    declared: set[int],
) -> list[Feature]:
    """Values that seldom repeat in the sample may yet do so in the frame, unless they never do."""
    indices = [
        i
        for i, feature in enumerate(features)
        if isinstance(feature, CategoryFeature)
        or (feature == UnusedFeature(True) and not sample[names[i]].dropna().is_unique)
    ]
    if not indices:
        return features
    columns, features = [names[i] for i in indices], list(features)
    all_counts = frame.partitions(columns).reduce(_count_values, _merge_counts)
    for i, counts in zip(indices, all_counts, strict=True):
        known = features[i]
        if counts is None:
            if isinstance(known, CategoryFeature) and not known.pooled:
                raise ValueError(f"column {names[i]!r} has over {MAX_CATEGORIES:,} categories")
        elif i not in declared:
            features[i] = _text_feature(counts)
        elif not (values := counts.keys() - {None}) <= set(getattr(known, "categories", ())):
            features[i] = infer_feature(FactorColumn(np.arange(len(values)), list(values)), True)[0]
    return features


def _count_values(frame: Any) -> list[_Counts]:
    all_counts = []
    for name, series in frame.items():
        with errors_name_column(name):
            column = as_categories(read_series(series))
        counts = Counter(dict(zip(column.levels, column.counts().tolist(), strict=True)))
        counts[None] = int((column.codes < 0).sum())
        all_counts.append(_unless_too_many(counts))
    return all_counts


def _merge_counts(one: list[_Counts], other: list[_Counts]) -> list[_Counts]:
    return [
        None if these is None or those is None else _unless_too_many(_add_counts(these, those))
        for these, those in zip(one, other, strict=True)
    ]


def _add_counts(one: Counter[Any], other: Counter[Any]) -> Counter[Any]:
    """Unlike ``+``, it keeps a declared category that no row has."""
    total = one.copy()
    total.update(other)
    return total


def _unless_too_many(counts: Counter[Any]) -> _Counts:
    return counts if len(counts) <= MAX_CATEGORIES + 1 else None  # one is for missing values


def _text_feature(counts: Counter[Any]) -> Feature:
    """The feature for a column of text that the sample has shown to be labels."""
    values = list(counts.keys() - {None})
    texts = as_text(FactorColumn(np.arange(len(values)), values))
    rows = np.fromiter(map(counts.__getitem__, values), np.intp)
    by_text = np.bincount(texts.codes + 1, rows, len(texts.levels) + 1).astype(np.intp)
    n_missing = counts[None] + int(by_text[0])
    return pool_rare_categories(texts.levels, by_text[1:], n_missing) or UnusedFeature(ignored=True)
