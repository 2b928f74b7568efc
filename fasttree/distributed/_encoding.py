"""Turn each partition into the bins and numbers that its worker keeps."""

from dataclasses import dataclass, fields
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.cuts import Cuts
from .._core.edges import choose_cuts, find_coverage
from .._core.matrix import Matrix
from .._core.team import Team
from .._data.columns import Converted
from .._data.objects import plain
from .._data.schema import Schema
from .._data.sources import open_table
from .._data.targets import match_classes, read_values
from .._data.weights import class_factors
from .._tree.ordinal import columns_with_ranks
from ._engines import Frame, Partitions
from ._missed import with_missed_values
from ._reading import Roles, naming
from ._survey import Survey


@dataclass
class Kept:
    """A partition's rows of positive weight. Dask spills it by its size."""

    y: NDArray[np.float64]  # values, or places among the classes
    weights: NDArray[np.float64]
    keys: NDArray[np.uint64]

    def __sizeof__(self) -> int:
        return sum(getattr(getattr(self, field.name), "nbytes", 0) for field in fields(self))


@dataclass
class Encoded(Kept):
    """As every kind of model starts from it."""

    bins: NDArray[np.uint8]  # by used column and row
    categories: NDArray[np.int32]  # by categorical column and row; -1 is missing


class Encoder:
    """It has cut the columns by ``sample``: a survey's, and then the values that it missed."""

    def __init__(self, frame: Frame, survey: Survey, class_weight: Any, max_bins: int) -> None:
        self._roles: Roles = survey.roles
        self._schema: Schema = survey.schema
        self._classes, self._factors = survey.classes, np.ones(len(survey.class_counts))
        if survey.classes is not None and class_weight is not None:
            self._factors = class_factors(class_weight, survey.classes, survey.class_counts)
        matrix, self.in_sample = self._read(survey.sample)
        rows = np.flatnonzero(self.in_sample).astype(np.uint32)
        if not len(rows):
            raise ValueError("sample_weight or class_weight leaves every row with a weight of zero")
        sample, eligible = survey.sample, None
        if survey.n_rows > len(sample):
            coverage = find_coverage(matrix, rows, max_bins, Team(1))
            sample = with_missed_values(frame, survey, self._read, coverage)
            matrix = Matrix.from_columns(len(sample), self.convert(sample))
            n_added = len(sample) - len(survey.sample)
            self.in_sample = np.pad(self.in_sample, (0, n_added), constant_values=True)
            eligible = self.in_sample.view(np.uint8)
        self.sample = sample
        self.cuts: Cuts = choose_cuts(matrix, rows, max_bins, Team(1), eligible)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"sample": None, "in_sample": None}  # the workers need neither

    def _read(self, frame: Any) -> tuple[Matrix, NDArray[np.bool_]]:
        weights = self._targets_and_weights(frame)[1]
        return Matrix.from_columns(len(frame), self.convert(frame)), weights > 0

    def convert(self, frame: Any) -> list[Converted]:
        """The used columns."""
        columns = self._schema.convert(open_table(frame), range(len(self._roles.features)))
        return columns_with_ranks([columns[i] for i in self._schema.used], self._schema)

    def __call__(self, frame: Any) -> Encoded | None:
        if not len(frame):
            return None
        y, weights = self._targets_and_weights(frame)
        columns = self.convert(frame)
        bins = self.cuts.bins_of(Matrix.from_columns(len(frame), columns))
        numbers = [values for values, _, categorical in columns if categorical]
        categories = np.array(numbers, np.int32).reshape(-1, len(frame))
        arrays: tuple[NDArray[Any], ...] = y, weights, self._roles.keys(frame), bins, categories
        if weights.all():
            return Encoded(y.copy(), weights, *arrays[2:])  # a view would keep the whole frame
        return Encoded(*(a.compress(weights > 0, -1) for a in arrays)) if weights.any() else None

    def _targets_and_weights(self, frame: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        weights = self._roles.weights(frame).copy()
        if self._classes is None:
            return self._roles.values(frame), weights
        own, labels = self._roles.labels(frame)
        with naming(self._roles.target):
            places = match_classes(own, self._classes)
            if places.min() < 0:
                raise ValueError(f"{plain(own[places.argmin()])!r} was not there when first read")
        return places[labels].astype(float), weights * self._factors[places][labels]


class Totals(NamedTuple):
    """Of the rows that are kept."""

    n_rows: int
    weight: float
    centre: NDArray[np.float64]  # the classes' shares, or the mean
    lowest: float
    highest: float


def add_up(parts: Partitions[Any], n_classes: int) -> Totals:
    """Values have 0 classes."""
    totals = parts.reduce(partial(_totals_of, n_classes), _join_totals)
    if not totals.weight < 1e308:
        raise ValueError("sample_weight or class_weight is infinite, or too large to add up")
    read_values([totals.lowest, totals.highest], 2)  # refuses too small a range
    return totals


@np.errstate(over="ignore", invalid="ignore")
def _totals_of(n_classes: int, part: Kept) -> Totals:
    y, weight = part.y, float(part.weights.sum())
    centre: Any = y[:1] + np.sum((y - y[0]) * (part.weights / weight))
    if n_classes:
        centre = np.bincount(y.astype(np.intp), part.weights, n_classes) / weight
    return Totals(len(y), weight, centre, y.min(), y.max())


@np.errstate(invalid="ignore")
def _join_totals(one: Totals, other: Totals) -> Totals:
    weight = one.weight + other.weight
    lighter, heavier = sorted((one, other), key=lambda totals: totals.weight)
    return Totals(
        one.n_rows + other.n_rows,
        weight,
        heavier.centre + (lighter.centre - heavier.centre) * (lighter.weight / weight),
        min(one.lowest, other.lowest),
        max(one.highest, other.highest),
    )


def add(one: Any, other: Any) -> Any:
    """Arrays, or tuples of them."""
    return tuple(map(add, one, other)) if isinstance(one, tuple) else one + other
