"""Decide what a fit tunes, run the pilot fits, and apply their result to all the training rows."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...._core.data.matrix import Matrix
from ...._data.features.feature_types import all_missing
from ...._data.schema import Schema
from ...._data.validation.scheme import ValidationScheme
from ...._fit_data import Dataset
from ...._threads import count_threads
from ..early_stopping import FitArgs, LossRows, hold_out
from ..heavy_weights import Floats
from ..objectives import Objective
from ..params import SMALL_TREES, BoostingParams, TunedSettings, UserParams, is_auto, resolve_params
from ..screening import count_selected_features
from ..target_encoding import TrainingFeatures, transform_targets
from .candidates import CandidateMaker
from .pilot import Pilot
from .projections import N_FOLDS
from .sample import choose_rows, copy_dataset_rows, copy_matrix_rows
from .search import Configuration, Search

_MIN_ROWS = 300  # fewer could not tell configurations apart
_MAX_ROWS_FOR_FOUR_MODELS = 4000
_MIN_ROUNDS_OF_SIGNAL = 3
# Long steps cost vector leaves about 2% more than they cost the others, and a pilot fit is noisy.
_PER_OUTPUT_MARGIN = 0.04
_VALUES_PER_THREAD = 1 << 18


def runs_pilots(given: UserParams, rows: Dataset, objective: Objective) -> bool:
    """Whether a first fit has anything to tune. A user's loss function never sees a sample."""
    is_open = _is_searched(given, rows) or _is_strategy_open(given, rows)
    return is_open and objective.kernel is not None


@dataclass(frozen=True)
class Tuner:
    """Tunes one fit. ``weights`` are the rows', scaled for the core."""

    args: FitArgs
    rows: Dataset
    weights: Floats
    objective: Objective
    scheme: ValidationScheme
    seed: int
    n_jobs: int | None

    def tune(
        self, given: UserParams, features: TrainingFeatures
    ) -> tuple[UserParams, TrainingFeatures]:
        """The parameters with what was chosen for them, and the features to fit."""
        schema, matrix = features.schema, features.matrix
        rows = self._hold_out(given, schema)
        indices = np.arange(matrix.n_rows) if matrix.sparse else choose_rows(rows, self.seed)
        offsets = None if self.rows.offsets is None else self.rows.offsets[:, indices]
        scores = self.objective.start_scores(len(indices), offsets)
        pilot = Pilot(rows.take(slice(None), indices), scores, self.objective, self.n_jobs)
        matrix = matrix if matrix.sparse else copy_matrix_rows(matrix, indices)
        if _is_strategy_open(given, self.rows):
            given = self._choose_strategy(given, schema, matrix, pilot)
        if not _is_searched(given, self.rows):
            return given, features
        chosen = self._search(given, schema, matrix, pilot, indices)
        return replace(given, tuned=chosen.settings), self._apply(chosen, features, indices)

    def _resolve(self, given: UserParams, schema: Schema, weights: Floats) -> BoostingParams:
        n_rows = int(np.count_nonzero(weights))
        return resolve_params(given, self.objective, schema, n_rows, self.seed, True)

    def _hold_out(self, given: UserParams, schema: Schema) -> LossRows:
        """Two or four models, which hold out a fifth each. The final fit draws other folds."""
        n_models = 4 if np.count_nonzero(self.weights) <= _MAX_ROWS_FOR_FOUR_MODELS else 2
        params = replace(
            self._resolve(given, schema, self.weights),
            n_models=2 * n_models,
            validation_fraction=0.1,
            refits=True,
            seed=self.seed ^ 1,
        )
        held = hold_out(given.validation, self.args, self.rows, self.weights, self.scheme, params)
        y = self.rows.squeezed_y.astype(float, copy=False)
        queries = self.rows.groups if self.objective.has_queries else None
        rows = LossRows(y, self.weights, held.masks, held.validation_weights, queries=queries)
        # The last splits of a time series have the most training rows.
        return rows.take(slice(max(held.n_discarded - n_models, 0), held.n_discarded), slice(None))

    def _choose_strategy(
        self, given: UserParams, schema: Schema, matrix: Matrix, pilot: Pilot
    ) -> UserParams:
        """Vector leaves are the more accurate if the outputs depend on the same features.

        They can be far less so if not, and the targets' correlations do not tell the cases apart.
        """
        options = [replace(given, multi_strategy=name) for name in ("vector", "per_output")]
        vector, per_output = (
            pilot.fit(matrix, self._resolve(each, schema, pilot.rows.weights)) for each in options
        )
        margin = max(_PER_OUTPUT_MARGIN, 2 * per_output.standard_error(vector))
        return options[per_output.loss + margin < vector.loss]

    def _search(
        self,
        given: UserParams,
        schema: Schema,
        matrix: Matrix,
        pilot: Pilot,
        indices: NDArray[np.intp],
    ) -> Configuration:
        def resolve(schema: Schema, settings: TunedSettings) -> BoostingParams:
            return self._resolve(replace(given, tuned=settings), schema, pilot.rows.weights)

        sample, weights = copy_dataset_rows(self.rows, indices), pilot.rows.weights
        table = schema.with_unused_columns(sample.matrix)
        search = Search(pilot, schema, matrix, table, resolve)
        if search.best_fit.n_rounds < _MIN_ROUNDS_OF_SIGNAL:  # any choice would follow the noise
            return search.best._replace(settings=SMALL_TREES)
        has_all_rows = len(indices) == np.count_nonzero(self.weights)
        if tunes_settings := is_auto(given.n_estimators):
            if has_all_rows and is_auto(given.target_statistics):
                search.try_without_encodings()
            search.try_tree_size()
        if given.generates_features():
            groups = None if self.scheme.groups is None else self.scheme.groups[indices]
            maker = CandidateMaker(given, schema, table, weights, groups, search.rank_columns())
            scheme = replace(self.scheme, groups=groups)
            folds = scheme.folds(np.ones(len(indices), bool), None, N_FOLDS, self.seed)
            targets = transform_targets(sample, weights, self.objective)
            search.try_features(maker.projections(*targets, folds))
            search.try_features(search.screen(maker.formulas()))
        if tunes_settings and not search.is_noisy:
            if has_all_rows:  # weak columns need many rows
                search.try_dropping_columns()
            search.try_without_sampling()
        return search.best

    def _apply(
        self, chosen: Configuration, features: TrainingFeatures, indices: NDArray[np.intp]
    ) -> TrainingFeatures:
        if not chosen.has_encodings:
            features = features.without_encodings()
        generated, corrections = chosen.generated
        if len(generated):
            table = features.schema.with_unused_columns(self.rows.matrix)
            n_tasks = table.n_rows * len(generated) // _VALUES_PER_THREAD
            values = generated.evaluate(table, count_threads(self.n_jobs, n_tasks))
            values[indices] += corrections
            is_cross_fitted = bool(corrections.any())
            features = features.with_generated(
                generated, Matrix.from_array(values), is_cross_fitted
            )
        if len(chosen.dropped):  # no tree splits on a constant
            matrix = features.matrix
            constant = Matrix.from_columns(matrix.n_rows, [all_missing(matrix.n_rows)])
            columns = np.arange(matrix.n_columns)
            columns[chosen.dropped] = matrix.n_columns
            matrix = matrix.hstack(constant).select_columns(columns.tolist())
            features = replace(features, matrix=matrix)
        return features


def _is_searched(given: UserParams, rows: Dataset) -> bool:
    if not (given.generates_features() or is_auto(given.n_estimators)) or rows.matrix.sparse:
        return False
    n_rows, n_columns = int(np.count_nonzero(rows.has_weight)), rows.matrix.n_columns
    return n_rows >= _MIN_ROWS and count_selected_features(n_rows, n_columns) is None


def _is_strategy_open(given: UserParams, rows: Dataset) -> bool:
    is_open = is_auto(given.multi_strategy) and is_auto(given.n_estimators)
    return is_open and rows.squeezed_y.ndim == 2 and int(np.count_nonzero(rows.has_weight)) > 1
