"""Generated features: sums, products and ratios of columns, centred numbers, and parts of dates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._core.data.generated import FeatureGenerator
from ..._core.data.matrix import Matrix
from ..columns import NANOSECONDS
from .categories import CategoryFeature
from .feature_types import Feature, NumberFeature, TimeFeature
from .target_encoding import first_row_per_group

# With inputs and constants of these sizes no step overflows or underflows, which are errors in SQL.
SMALLEST, LARGEST = 1e-100, 1e100
LARGEST_RESULT = float(np.finfo(np.float32).max)
DAYS_IN_400_YEARS, DAYS_FROM_MARCH_1600 = 146097, 135080  # the core's; the second is to 1970

_DTYPES = "i4", "i8", "i4", "f8", "f8", "f8", "i8", "f8"  # of the fields


class Kind(IntEnum):
    """What a feature computes from its terms' columns ``a`` and ``b``. Files hold the numbers."""

    SUM = 0  # of weight * column, in order, with a term's fill in place of a missing value
    PRODUCT = 1
    RATIO = 2
    CENTERED = 3  # a - table[b]; b's fill stands in where its category is not in the table
    WEEKDAY = 4  # Monday is 0. The weight of a date part's one term is the ticks in a day
    DAY = 5  # of the month, from 1
    MONTH = 6  # from 1
    HOUR = 7


class Formula(NamedTuple):
    """One generated feature."""

    kind: Kind
    columns: list[int]
    weights: list[float]
    fills: list[float]
    table: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class GeneratedFeatures:
    """Feature i has the terms ``starts[i]:starts[i + 1]``, and its table is sliced likewise.

    Columns are numbered as in the schema. A time is a count of its column's unit, rounded down, and
    in UTC if it has a zone. An input over `LARGEST` in size is missing, and one under `SMALLEST` is
    zero. The arithmetic is in doubles. The result is rounded to float32, and is missing if it is
    not a number or is over `LARGEST_RESULT` in size.
    """

    kinds: NDArray[np.int32]
    starts: NDArray[np.int64]
    columns: NDArray[np.int32]
    weights: NDArray[np.float64]
    fills: NDArray[np.float64]
    shares: NDArray[np.float64]  # each term's part of the credit for its feature
    table_starts: NDArray[np.int64]
    tables: NDArray[np.float64]  # by category code

    @classmethod
    def sums(
        cls,
        columns: ArrayLike,
        weights: ArrayLike,
        fills: ArrayLike = np.nan,
        spreads: ArrayLike = 1.0,
    ) -> Self:
        """Weighted sums. The arguments broadcast to the shape (n_sums, n_terms).

        Terms of weight 0 are left out. Two terms share the credit equally, and more share it by
        weight times the spread of their column.
        """
        given = np.broadcast_arrays(*map(np.atleast_2d, (columns, weights, fills, spreads)))
        weights, fills = as_inputs(given[1]), as_inputs(given[2])
        if np.isnan(weights).any():
            raise ValueError(f"a weight must be a number of size at most {LARGEST:g}")
        is_kept = weights != 0
        is_kept[:, 0] |= ~is_kept.any(axis=1)
        sizes, shares = is_kept.sum(axis=1), np.abs(weights) * np.nan_to_num(as_inputs(given[3]))
        shares = np.where(((sizes <= 2) | ~shares.any(axis=1))[:, None], is_kept, shares)
        shares /= shares.sum(axis=1, keepdims=True)
        terms = (each[is_kept] for each in (given[0], weights, fills, shares))
        empty = np.zeros(len(sizes) + 1), ()
        return cls._of(np.full(len(sizes), Kind.SUM), _starts(sizes), *terms, *empty)

    @classmethod
    def differences(cls, features: Sequence[Feature], a: ArrayLike, b: ArrayLike) -> Self:
        """``a - b`` for pairs of columns, which broadcast. Times are counted in days."""
        pairs = _pairs(a, b)
        distinct, positions = np.unique(pairs, return_inverse=True)
        scales = np.array([1 / ticks_per_day(features[i]) for i in distinct.tolist()])
        return cls.sums(pairs, scales[positions.reshape(pairs.shape)] * [1, -1])

    @classmethod
    def products(cls, a: ArrayLike, b: ArrayLike) -> Self:
        """``a * b`` for pairs of numeric columns, which broadcast."""
        return cls._of_equal_terms(Kind.PRODUCT, _pairs(a, b))

    @classmethod
    def ratios(cls, a: ArrayLike, b: ArrayLike) -> Self:
        """``a / b`` for pairs of numeric columns, which broadcast."""
        return cls._of_equal_terms(Kind.RATIO, _pairs(a, b))

    @classmethod
    def date_parts(cls, features: Sequence[Feature], column: int) -> Self:
        """Every part that a column has, which for a duration or a number is none."""
        kinds = _date_kinds(features[column])
        columns = np.full((len(kinds), 1), column)
        return cls._of_equal_terms(kinds, columns, ticks_per_day(features[column]))

    @classmethod
    def centered(
        cls,
        features: Sequence[Feature],
        matrix: Matrix,
        number: int,
        category: int,
        weights: NDArray[np.float64],
        min_count: int,
        groups: NDArray[np.int32] | None = None,
    ) -> Self:
        """A numeric column minus the weighted mean that its category has in these rows.

        A category with under ``min_count`` rows, or groups of rows, gets the overall mean, since
        its own would reveal them. So does the pool of rare categories, which unseen ones join.
        """
        feature = features[category]
        assert isinstance(feature, CategoryFeature)
        values, codes = matrix.to_doubles([number, category]).T
        values, n = as_inputs(values), len(feature.categories)
        codes = np.where((codes >= feature.pooled) & (codes < n), codes, n).astype(np.intp)
        is_known = (weights > 0) & ~np.isnan(values)
        counts = np.bincount(codes, first_row_per_group(codes, groups, is_known), n + 1)
        totals = np.bincount(codes, weights * is_known, n + 1)
        sums = np.bincount(codes, weights * np.where(is_known, values, 0), n + 1)
        overall = sums.sum() / (totals.sum() or 1.0)
        means = np.divide(sums, totals, np.full(n + 1, overall), where=counts >= max(min_count, 1))
        means = as_inputs(np.append(means[:n], overall).clip(-LARGEST, LARGEST))
        terms = [number, category], [1, 1], [np.nan, means[n]], [0.5, 0.5]
        return cls._of([Kind.CENTERED], [0, 2], *terms, [0, n], means[:n])

    @classmethod
    def concatenate(cls, parts: Sequence["GeneratedFeatures"]) -> Self:
        """The features of each part in turn."""

        def join(name: str) -> NDArray[Any]:
            arrays = [getattr(part, name) for part in parts]
            if name.endswith("starts"):
                return _starts(np.concatenate([[], *map(np.diff, arrays)]))
            return np.concatenate([[], *arrays])

        return cls._of(*(join(field.name) for field in fields(cls)))

    def select(self, which: ArrayLike) -> Self:
        """Some features, by their indices or by a mask."""
        indices = np.arange(len(self))[which] if np.size(which) else np.empty(0, np.intp)  # type: ignore[index]
        starts, terms = _select_ranges(self.starts, indices)
        table_starts, entries = _select_ranges(self.table_starts, indices)
        by_term = (each[terms] for each in (self.columns, self.weights, self.fills, self.shares))
        return self._of(self.kinds[indices], starts, *by_term, table_starts, self.tables[entries])

    def evaluate(self, matrix: Matrix, n_threads: int = 1) -> NDArray[np.float32]:
        """The values by row and feature, in Fortran order. The matrix has the schema's columns."""
        return self._generator.evaluate(matrix, n_threads)

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        """The fields by name, as a model file stores them."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def is_valid(self, features: Sequence[Feature]) -> bool:
        """Whether the core and the exports can use it with a table of these features."""
        arrays, n_terms = self.arrays.values(), self.columns.size
        constants = np.concatenate([each.ravel() for each in (self.weights, self.tables)])
        return bool(
            [(a.dtype.str[1:], a.ndim) for a in arrays] == [(dtype, 1) for dtype in _DTYPES]
            and len(self.weights) == len(self.fills) == len(self.shares) == n_terms
            and _are_starts(self.starts, len(self), n_terms)
            and _are_starts(self.table_starts, len(self), len(self.tables))
            and np.diff(self.starts).all()
            and np.isin(self.kinds, list(Kind)).all()
            and ((self.columns >= 0) & (self.columns < len(features))).all()
            and (as_inputs(constants) == constants).all()
            and np.array_equal(as_inputs(self.fills), self.fills, equal_nan=True)
            and ((self.shares >= 0) & (self.shares <= 1)).all()
            and np.allclose(np.add.reduceat(self.shares, self.starts[:-1]), 1, 1e-12, 0)
            and all(_matches_columns(formula, features) for formula in self)
        )

    def __len__(self) -> int:
        return len(self.kinds)

    def __getitem__(self, index: int) -> Formula:
        terms, table = (slice(*each[index:][:2]) for each in (self.starts, self.table_starts))
        by_term = (each[terms].tolist() for each in (self.columns, self.weights, self.fills))
        return Formula(Kind(self.kinds[index]), *by_term, table=self.tables[table])  # type: ignore[misc]

    def __iter__(self) -> Iterator[Formula]:
        return map(self.__getitem__, range(len(self)))

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), tuple(self.arrays.values())

    @cached_property
    def _generator(self) -> FeatureGenerator:
        return FeatureGenerator(**{k: array for k, array in self.arrays.items() if k != "shares"})

    @classmethod
    def _of(cls, *arrays: ArrayLike) -> Self:
        return cls(*map(np.ascontiguousarray, arrays, _DTYPES))

    @classmethod
    def _of_equal_terms(cls, kinds: ArrayLike, columns: NDArray[Any], weight: float = 1) -> Self:
        n, width = columns.shape
        terms = (np.full(n * width, value) for value in (weight, np.nan, 1 / width))
        starts, empty = np.arange(n + 1) * width, (np.zeros(n + 1), ())
        return cls._of(np.full(n, kinds), starts, columns.ravel(), *terms, *empty)


def as_inputs(values: ArrayLike) -> NDArray[np.float64]:
    """Numbers as a generated feature reads them."""
    doubles = np.array(values, np.float64)
    doubles[(doubles > LARGEST) | (doubles < -LARGEST)] = np.nan
    doubles[(doubles < SMALLEST) & (doubles > -SMALLEST)] = 0
    return doubles


def ticks_per_day(feature: Feature) -> int:
    """1 for a column that does not hold times."""
    return NANOSECONDS["D"] // NANOSECONDS[getattr(feature, "unit", "D")]


def _date_kinds(feature: Feature) -> list[Kind]:
    if not isinstance(feature, TimeFeature) or feature.clock == "duration":
        return []
    of_date = [Kind.WEEKDAY, Kind.DAY, Kind.MONTH] * (feature.clock != "time of day")
    return of_date + [Kind.HOUR] * (feature.unit != "D")


def _matches_columns(formula: Formula, features: Sequence[Feature]) -> bool:
    kind, sources = formula.kind, [features[i] for i in formula.columns]
    types = list(map(type, sources))
    if kind == Kind.CENTERED:
        return (
            types == [NumberFeature, CategoryFeature]
            and len(formula.table) == len(getattr(sources[1], "categories", ()))
            and not np.isnan(formula.fills[1])
        )
    if len(formula.table):
        return False
    if kind == Kind.SUM:
        return set(types) <= {NumberFeature, TimeFeature}
    if kind in (Kind.PRODUCT, Kind.RATIO):
        return len(types) == 2 and set(types) <= {NumberFeature, TimeFeature}
    return kind in _date_kinds(sources[0]) and formula.weights == [ticks_per_day(sources[0])]


def _pairs(a: ArrayLike, b: ArrayLike) -> NDArray[np.intp]:
    return np.stack(np.broadcast_arrays(a, b), axis=-1).reshape(-1, 2).astype(np.intp)


def _starts(sizes: NDArray[Any]) -> NDArray[np.int64]:
    return np.append(0, np.cumsum(sizes)).astype(np.int64)


def _are_starts(starts: NDArray[np.int64], n_ranges: int, total: int) -> bool:
    has_ends = len(starts) == n_ranges + 1 and (starts[0], starts[-1]) == (0, total)
    return has_ends and bool((starts[:-1] <= starts[1:]).all())


def _select_ranges(
    starts: NDArray[np.int64], indices: NDArray[np.intp]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The starts that some ranges have when joined, and the old position of each of their items."""
    sizes = np.diff(starts)[indices]
    joined = _starts(sizes)
    return joined, np.repeat(starts[indices] - joined[:-1], sizes) + np.arange(joined[-1])
