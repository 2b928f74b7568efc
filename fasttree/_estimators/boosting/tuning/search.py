"""The search: one change at a time to the best configuration, kept if its pilot fit is better."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...._core.data.matrix import Matrix
from ...._data.schema import Schema
from ..binned_columns import BinnedColumns
from ..params import LARGE_TREES, SMALL_TREES, BoostingParams, TunedSettings
from .candidates import Candidates
from .pilot import Pilot, PilotFit, bin_columns

_N_FORMULAS = 10
_COARSE_BINS, _MIN_ROWS_FOR_FINE_BINS = 63, 4000  # on few rows, the time goes into scanning bins
_MAX_ROUNDS_IF_NOISY, _MIN_UNEXPLAINED_IF_NOISY = 60, 0.25
_MIN_ROUNDS_IF_CLEAN, _MAX_UNEXPLAINED_IF_CLEAN = 140, 0.03
_MIN_COLUMNS_TO_DROP, _WEAK_IN_QUARTILES = 12, 2.0


class Margin(NamedTuple):
    """How far the logarithm of the loss has to fall for a change to be kept."""

    standard_errors: float
    constant: float


# A pilot's high learning rate favours whatever makes its trees less random. It also has few
# held-out rows on which a weak column could show a large effect.
_BETTER, _HARDLY_WORSE, _NOT_CLEARLY_WORSE = (
    Margin(1.0, 0.0),
    Margin(2.0, -0.005),
    Margin(-1.0, 0.0),
)
_FEATURES = Margin(0.75, 0.005)
_NO_SAMPLING, _DROPPING = Margin(2.0, 0.02), Margin(2.0, 0.05)


class Configuration(NamedTuple):
    """What the search decides."""

    settings: TunedSettings
    generated: Candidates
    dropped: NDArray[np.intp]  # among the used columns
    has_encodings: bool = True  # False leaves out the schema's target encodings


class Search:
    """``matrix`` has the pilot's rows of the schema's training columns, and is binned once.

    ``table`` has the same rows of the table's own columns, to compute generated features from.
    """

    def __init__(
        self,
        pilot: Pilot,
        schema: Schema,
        matrix: Matrix,
        table: Matrix,
        resolve: Callable[[Schema, TunedSettings], BoostingParams],
    ) -> None:
        self._pilot, self._schema, self._table, self._resolve = pilot, schema, table, resolve
        self._max_bins = resolve(schema, TunedSettings()).max_bins
        if matrix.n_rows < _MIN_ROWS_FOR_FINE_BINS:
            self._max_bins = min(self._max_bins, _COARSE_BINS)
        self._n_own, binned = len(schema.used_columns), bin_columns(matrix, self._max_bins)
        own, encodings = np.split(np.arange(matrix.n_columns), [self._n_own])
        self._own, self._encodings = binned.select(own), binned.select(encodings)
        self.best = Configuration(TunedSettings(), Candidates.none(matrix.n_rows), own[:0])
        self._generated = binned.select(own[:0])
        self.best_fit = fit = self._fit(self.best, self._generated)
        n_rounds, unexplained = fit.n_rounds, fit.unexplained
        self.is_noisy = n_rounds <= _MAX_ROUNDS_IF_NOISY and unexplained > _MIN_UNEXPLAINED_IF_NOISY
        self._is_clean = (
            n_rounds >= _MIN_ROUNDS_IF_CLEAN and unexplained < _MAX_UNEXPLAINED_IF_CLEAN
        )

    def rank_columns(self) -> list[int]:
        """The table's used columns, from the one that the best pilot fit used most."""
        schema = self._make_schema(self.best)
        usage = np.zeros(schema.n_columns)
        usage[schema.training_columns] = self.best_fit.usage
        by_source = schema.attribute_to_sources(usage).tolist()
        return sorted(schema.used_columns, key=lambda column: -by_source[column])

    def try_tree_size(self) -> None:
        """Smaller trees if the first fit soon overfitted, unless they are worse; else larger."""
        if self.is_noisy:
            self._try_settings(SMALL_TREES, _HARDLY_WORSE)
        else:
            self._try_settings(LARGE_TREES, _NOT_CLEARLY_WORSE if self._is_clean else _BETTER)

    def try_without_encodings(self) -> None:
        """The mean target of a category with few rows may add only noise."""
        if len(self._encodings.bins):
            self._try(self.best._replace(has_encodings=False), self._generated, _BETTER)

    def try_without_sampling(self) -> None:
        """Every feature and threshold in each split."""
        self._try_settings(replace(self.best.settings, samples_splits=False), _NO_SAMPLING)

    def try_features(self, candidates: Candidates) -> None:
        """All of these generated features together."""
        if len(candidates.features):
            self._try(*self._with_features(candidates, self._max_bins), _FEATURES)

    def screen(self, candidates: Candidates) -> Candidates:
        """The few that one model uses most, when it is given all of them."""
        if (n := len(candidates.features)) <= _N_FORMULAS:
            return candidates
        trial = self._with_features(candidates, min(self._max_bins, _COARSE_BINS))
        usage = self._fit(*trial, is_brief=True).usage
        usage = usage[self._n_own + len(self._generated.bins) :][:n]
        chosen = np.argsort(-usage, kind="stable")[:_N_FORMULAS]
        return candidates.select(chosen[usage[chosen] > 0])

    def try_dropping_columns(self) -> None:
        """Leave out the columns that gain about as little as the weakest, if they are most."""
        usage = self.best_fit.usage[: self._n_own]
        weak = np.flatnonzero(usage <= _WEAK_IN_QUARTILES * np.sort(usage)[len(usage) // 4])
        if max(self._n_own * 2 / 3, _MIN_COLUMNS_TO_DROP) <= len(weak) < self._n_own:
            self._try(self.best._replace(dropped=weak), self._generated, _DROPPING)

    def _try_settings(self, settings: TunedSettings, margin: Margin) -> None:
        schema = self._make_schema(self.best)
        if self._resolve(schema, settings).tree != self._resolve(schema, self.best.settings).tree:
            self._try(self.best._replace(settings=settings), self._generated, margin)

    def _try(self, trial: Configuration, generated: BinnedColumns, margin: Margin) -> None:
        fit = self._fit(trial, generated)
        needed = margin.standard_errors * fit.standard_error(self.best_fit) + margin.constant
        if fit.loss < self.best_fit.loss - needed:
            self.best, self._generated, self.best_fit = trial, generated, fit

    def _fit(
        self, trial: Configuration, generated: BinnedColumns, is_brief: bool = False
    ) -> PilotFit:
        encodings = [self._encodings] if trial.has_encodings else []
        columns = BinnedColumns.concatenate([self._own, generated, *encodings])
        columns.bins[trial.dropped] = 0  # no tree splits on a constant
        params = self._resolve(self._make_schema(trial), trial.settings)
        return self._pilot.fit(columns, params, is_brief)

    def _with_features(
        self, candidates: Candidates, max_bins: int
    ) -> tuple[Configuration, BinnedColumns]:
        values = candidates.features.evaluate(self._table)
        values += candidates.corrections
        binned = bin_columns(Matrix.from_array(values), max_bins)
        del values  # before the corrections are copied
        trial = self.best._replace(generated=self.best.generated.join(candidates))
        return trial, BinnedColumns.concatenate([self._generated, binned])

    def _make_schema(self, configuration: Configuration) -> Schema:
        generated = configuration.generated.features or None
        derived = self._schema.derived if configuration.has_encodings else None
        return replace(self._schema, generated=generated, derived=derived)
