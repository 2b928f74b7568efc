"""The generated features that a fit considers, from the columns that a pilot fit used most."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, compress, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...._core.data.matrix import Matrix
from ...._data.features.categories import CategoryFeature
from ...._data.features.feature_types import NumberFeature, TimeFeature
from ...._data.features.generated import GeneratedFeatures, as_inputs
from ...._data.schema import Schema
from ...._parameters import resolve_monotonic_cst
from ..heavy_weights import Floats
from ..interactions import ColumnInteractions, resolve_interaction_cst
from ..params import UserParams
from .projections import fit_projections

_MAX_PAIRED, _MAX_CENTERED, _MAX_CATEGORICAL, _MAX_TIMES = 8, 4, 3, 4
_MAX_PROJECTED, _MIN_ROWS_PER_PROJECTED = 256, 4
_MAX_RATIO_OF_ONE_UNIT = 4  # of two spreads, for a plain difference to be worth trying


class Candidates(NamedTuple):
    """Generated features, and what cross-fitting adds to their values, by sampled row."""

    features: GeneratedFeatures
    corrections: NDArray[np.float32]

    @classmethod
    def none(cls, n_rows: int) -> "Candidates":
        """No features."""
        return cls(GeneratedFeatures.concatenate([]), np.empty((n_rows, 0), np.float32))

    def select(self, which: NDArray[np.intp]) -> "Candidates":
        """Some of the features."""
        return Candidates(self.features.select(which), self.corrections[:, which])

    def join(self, other: "Candidates") -> "Candidates":
        """These features and then the other's."""
        features = GeneratedFeatures.concatenate([self.features, other.features])
        return Candidates(features, np.hstack([self.corrections, other.corrections]))


@dataclass(frozen=True)
class CandidateMaker:
    """Makes candidates from the sampled rows. The matrix has all the schema's own columns."""

    given: UserParams
    schema: Schema
    matrix: Matrix
    weights: Floats
    groups: NDArray[np.int32] | None
    ranking: list[int]  # the used columns, the most used first

    def projections(self, targets: Floats, weights: Floats, folds: NDArray[np.int32]) -> Candidates:
        """Sums of many columns. An interaction constraint would rule out most, so it has none."""
        limit = min(_MAX_PROJECTED, self.matrix.n_rows // _MIN_ROWS_PER_PROJECTED)
        columns = sorted(self._most_used(NumberFeature, limit))
        if len(columns) < 2 or self._interactions is not None:
            return Candidates.none(self.matrix.n_rows)
        values = self.matrix.to_doubles(columns)
        found = fit_projections(values, np.array(columns), targets, weights, folds)
        return Candidates.none(self.matrix.n_rows) if found is None else Candidates(*found)

    def formulas(self) -> Candidates:
        """Features of one or two columns."""
        parts = [*self._arithmetic(), *self._centered(), *self._of_times()]
        features = GeneratedFeatures.concatenate(parts)
        return Candidates(features, np.zeros((self.matrix.n_rows, len(features)), np.float32))

    def _arithmetic(self) -> list[GeneratedFeatures]:
        pairs = self._allowed(combinations(self._spreads, 2))
        a, b = pairs.T
        spreads = np.array([self._spreads[i] for i in pairs.ravel().tolist()]).reshape(-1, 2)
        ratios = spreads[:, 0] / spreads[:, 1]
        is_alike = np.maximum(ratios, 1 / ratios) < _MAX_RATIO_OF_ONE_UNIT
        factors = np.array([float(f"{ratio:.2g}") for ratio in ratios])  # which a name can show
        ones = np.ones(len(pairs))
        return [
            GeneratedFeatures.products(a, b),
            GeneratedFeatures.ratios(a, b),
            GeneratedFeatures.sums(pairs, np.column_stack([ones, factors])),
            GeneratedFeatures.sums(pairs, np.column_stack([ones, -factors])),
            GeneratedFeatures.sums(pairs[is_alike & (factors != 1)], [1, -1]),
        ]

    def _centered(self) -> list[GeneratedFeatures]:
        numbers = list(self._spreads)[:_MAX_CENTERED]
        pairs = self._allowed(product(numbers, self._most_used(CategoryFeature, _MAX_CATEGORICAL)))
        rows = self.weights, self.given.check_min_samples_statistic(), self.groups
        features = self.schema.features
        return [
            GeneratedFeatures.centered(features, self.matrix, number, category, *rows)
            for number, category in pairs.tolist()
        ]

    def _of_times(self) -> list[GeneratedFeatures]:
        features, times = self.schema.features, self._most_used(TimeFeature, _MAX_TIMES)
        alike = [
            (a, b)
            for a, b in combinations(times, 2)
            if getattr(features[a], "clock", None) == getattr(features[b], "clock", None)
        ]
        differences = GeneratedFeatures.differences(features, *self._allowed(alike).T)
        return [*(GeneratedFeatures.date_parts(features, i) for i in times), differences]

    @cached_property
    def _spreads(self) -> dict[int, float]:
        """Of the most used numeric columns with over two values: a range that outliers leave."""
        spreads: dict[int, float] = {}
        for column in self._most_used(NumberFeature, 4 * _MAX_PAIRED):
            values = as_inputs(self.matrix.to_doubles([column])[:, 0])
            values = np.sort(values[~np.isnan(values)])
            if np.count_nonzero(np.diff(values)) > 1:
                tail = len(values) // 10
                spread = values[-1 - tail] - values[tail] or values[-1] - values[0]
                spreads[column] = float(np.clip(spread, 1e-45, 1e45))
            if len(spreads) == _MAX_PAIRED:
                break
        return spreads

    @cached_property
    def _interactions(self) -> ColumnInteractions | None:
        return resolve_interaction_cst(self.given.interaction_cst, self.schema)

    @cached_property
    def _sources(self) -> list[int]:
        """Trees could get round a monotonic constraint through a feature of its column."""
        signs = resolve_monotonic_cst(self.given.monotonic_cst, self.schema)
        constrained = set() if signs is None else set(compress(self.schema.used_columns, signs))
        return [column for column in self.ranking if column not in constrained]

    def _most_used(self, kind: type, limit: int) -> list[int]:
        return [i for i in self._sources if type(self.schema.features[i]) is kind][:limit]

    def _allowed(self, pairs: Iterable[tuple[int, int]]) -> NDArray[np.intp]:
        kept = [pair for pair in pairs if not self._interactions or self._interactions.allows(pair)]
        return np.array(kept, np.intp).reshape(-1, 2)
