"""What the ranker and the survival model share: one score for each row, under a listwise loss."""

from collections.abc import Iterator
from typing import Any

from ..._core.data.matrix import Matrix
from ..._data.extend_schema import read_later_table
from ..._data.omitted_categories import pool_zero_weight_categories
from ..._data.schema import Schema, infer_schema
from ..._data.targets import check_index_alignment
from ..._fit_data import Dataset, FitData
from ..docstrings import documented, without_entries
from .base import BaseGradientBoosting
from .estimators import PARAMETERS
from .heavy_weights import Floats

LISTWISE_PARAMETERS = without_entries(PARAMETERS, "multi_strategy", "scoring")


class BaseListwiseBoosting(BaseGradientBoosting):
    """A booster whose score for a row means something only beside those of other rows."""

    _listwise_task: str  # whose metrics apply

    @documented()
    def predict(self, X: Any, *, offset: Any = None) -> Floats:
        """Sum the trees and any offset.

        {rows_with_offset}

        Returns
        -------
        ndarray of shape (n_rows,)
            A ranker's scores, of which the highest is ranked first, or a survival model's risks,
            which are logarithms of hazard ratios.
        """
        return self._predict_raw_scores(X, offset).ravel()

    @documented()
    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """Sum the trees after each round.

        {rows_with_offset}

        {yields_by_round}
        """
        return (scores.ravel() for scores in self._staged_scores(X, offset))

    def _read_targets(self, matrix: Matrix, y: Any, sample_weight: Any, groups: Any) -> Dataset:
        """The training rows."""
        raise NotImplementedError

    def _read_training_set(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> FitData:
        return self._read_set(X, y, sample_weight, groups, None)

    def _read_later_set(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> FitData:
        return self._read_set(X, y, sample_weight, groups, self._schema)

    def _read_set(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, fitted: Schema | None
    ) -> FitData:
        check_index_alignment(X, y=y, sample_weight=sample_weight, groups=groups)
        categorical, name = self.categorical_features, type(self).__name__
        schema, matrix = (
            infer_schema(X, categorical)
            if fitted is None
            else read_later_table(fitted, X, categorical, name)
        )
        rows = self._read_targets(matrix, y, sample_weight, groups)
        return FitData(pool_zero_weight_categories(schema, matrix, rows.weights, fitted), rows)
