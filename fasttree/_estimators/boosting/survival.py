"""Survival analysis with gradient boosting."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..._core.data.matrix import Matrix
from ..._data.survival import has_event, read_signed_times, read_times
from ..._data.targets import check_index_alignment
from ..._data.validation.scheme import read_groups
from ..._data.weights import read_weights
from ..._fit_data import Dataset, FitData
from ..._memory import check_memory
from ..._model.tree_model import TreeModel
from ...metrics import concordance_index
from ..docstrings import documented
from ..tree.cart import Constraints
from .callbacks import Callback
from .cox import BaselineHazard, CoxLikelihood
from .early_stopping import LossRows
from .estimators import ATTRIBUTES
from .heavy_weights import Floats
from .interactions import Interactions
from .intervals import Calibrator, FinishedFit
from .listwise import LISTWISE_PARAMETERS, BaseListwiseBoosting
from .target_encoding import TrainingFeatures
from .validation_sets import split_validation_sets

if TYPE_CHECKING:
    from ..._files.contents import Contents

_BASELINE_ARRAYS = "event_times_", "baseline_cumulative_hazard_"


@documented(parameters=LISTWISE_PARAMETERS, attributes=ATTRIBUTES)
class GradientBoostingSurvival(BaseListwiseBoosting):
    """A sum of trees that is fitted to the logarithm of the hazard, by Cox's partial likelihood.

    Parameters
    ----------
    scoring : {"loss", "concordance_index"} or None, default="loss"
        What to stop on. None is the concordance index.
    {parameters}

    Attributes
    ----------
    event_times_ : ndarray
        The distinct times of the training rows' events, ascending.
    baseline_cumulative_hazard_ : ndarray
        Breslow's estimate at each of them, for a risk of 0.
    {attributes}

    Examples
    --------
    >>> import fasttree as ft
    >>> X = {"stage": ["late", "early"] * 20}
    >>> y = {"time": [2, 9, 3, 8] * 10, "event": [True, False, True, True] * 10}
    >>> model = ft.GradientBoostingSurvival().fit(X, y)
    >>> model.predict_survival({"stage": ["late", "early"]}, [1, 5]).round().tolist()
    [[1.0, 0.0], [1.0, 1.0]]
    """

    event_times_: Floats
    baseline_cumulative_hazard_: Floats

    _listwise_task = "survival"
    _saved_arrays = (*BaseListwiseBoosting._saved_arrays, *_BASELINE_ARRAYS)
    _calibration_arrays = _BASELINE_ARRAYS

    def __init__(
        self,
        *,
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: float | str = "auto",
        l1_regularization: float = 0.0,
        l2_regularization: float = 1.0,
        min_split_gain: float = 0.0,
        subsample: float | str = "auto",
        max_features: float | str | None = "auto",
        max_thresholds: int | str | None = "auto",
        max_bins: int = 255,
        monotonic_cst: Constraints = None,
        interaction_cst: Interactions = None,
        generate_features: bool | str = "auto",
        target_statistics: bool | str = "auto",
        min_samples_statistic: int = 3,
        early_stopping: bool | str = "auto",
        scoring: str | None = "loss",
        validation: Any = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str | None = "auto",
        tol: float = 0.0,
        callbacks: Sequence[Callback] | None = None,
        warm_start: bool = False,
        verbose: int = 0,
        random_state: "int | np.random.RandomState | None" = None,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(dict(locals()))

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        offset: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        offset_val: Any = None,
    ) -> Self:
        """Grow the trees, one round after another, and then estimate the baseline hazard.

        Parameters
        ----------
        X : array, data frame, sparse matrix, list of rows or dict of columns
            Numbers, booleans, text, categories and times, with or without missing values.
        y : structured array, data frame or dict
            Its "event" is true or 1 if the row's event was observed, and false or 0 if the row was
            censored. Its "time" is when, as a number from 0.
        sample_weight : array-like of shape (n_rows,), optional
            Only their proportions count. A row of weight zero is ignored.
        groups : array-like of shape (n_rows,), optional
            Rows with the same value, such as a patient's, are held out together, and never give
            each other their target encodings. They are not strata.
        offset : array-like of shape (n_rows,) or str, optional
            Added to the risk. A name is that of a column of ``X``, which is then not a feature and
            is read again at prediction.
        X_val, y_val, sample_weight_val, offset_val : optional
            Rows to evaluate each round on, and so to stop on. Nothing is fitted to them. Lists
            give several sets, of which the first decides when to stop.

        Returns
        -------
        self
        """
        given = {"sample_weight_val": sample_weight_val, "offset_val": offset_val}
        sets = split_validation_sets(X_val, y_val, **given)
        return self._read_and_fit(X, y, sample_weight, groups, offset, sets)

    def predict_survival(self, X: Any, times: Any, *, offset: Any = None) -> Floats:
        """Predict the probability that each row has had no event by each time.

        Parameters
        ----------
        X : table, or one row as a dict
        times : number, or array-like of shape (n_times,)
            In the unit of the training times, and in any order. The curves change only at
            ``event_times_``, so they are level after the last.
        offset : number, array-like or str, optional
            As in ``predict``.

        Returns
        -------
        ndarray of shape (n_rows, n_times)
        """
        baseline, times, risks = (
            self._get_baseline(),
            read_times(times),
            self.predict(X, offset=offset),
        )
        subject = f"Curves for {len(risks):,} rows and {len(times):,} times"
        check_memory(8 * len(risks) * len(times), subject, "Pass fewer of either")
        return baseline.survival(risks, times)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Measure Harrell's concordance index.

        Parameters
        ----------
        X, y, sample_weight
            As in ``fit``.
        offset : number, array-like or str, optional
            As in ``predict``.

        Returns
        -------
        float
        """
        check_index_alignment(X, y=y, sample_weight=sample_weight)
        return concordance_index(y, self.predict(X, offset=offset), sample_weight=sample_weight)

    def _get_baseline(self) -> BaselineHazard:
        self._check_is_fitted()
        if not hasattr(self, "event_times_"):
            raise ValueError(
                "a truncated model has no survival curves, since its baseline hazard was that of "
                "all the rounds. Fit again with the smaller n_estimators"
            )
        return BaselineHazard(self.event_times_, self.baseline_cumulative_hazard_)

    def _make_objective(self, rows: Dataset, n_classes: int) -> CoxLikelihood:
        return CoxLikelihood()

    def _read_targets(self, matrix: Matrix, y: Any, sample_weight: Any, groups: Any) -> Dataset:
        rows = _read_rows(matrix, y, sample_weight, "y")
        rows.groups = read_groups(groups, matrix.n_rows)
        return rows

    def _read_validation_set(self, data: FitData, matrix: Matrix, y: Any, weight: Any) -> Dataset:
        return _read_rows(matrix, y, weight, "y_val")

    def _prepare_calibration(self, fit: FinishedFit) -> Calibrator:
        return partial(self._estimate_baseline, fit.args.X, fit.features, fit.rows, fit.offsets)

    def _estimate_baseline(
        self,
        X: Any,
        features: TrainingFeatures,
        rows: LossRows,
        offsets: Floats | None,
        model: TreeModel,
    ) -> dict[str, Floats]:
        """With the derived features as they were fitted, which do not hold a row's own target."""
        scores = model.tree_scores(features.read_training_rows(X, model.schema), self.n_jobs)[:, 0]
        training = slice(len(scores))
        scores += 0.0 if offsets is None else offsets[0, training]
        baseline = BaselineHazard.estimate(rows.y[training], scores, rows.weights[training])
        return dict(zip(_BASELINE_ARRAYS, baseline, strict=True))

    def _are_valid_attributes(self, contents: "Contents") -> bool:
        found = [contents.arrays[name] for name in _BASELINE_ARRAYS if name in contents.arrays]
        is_valid = not found or (len(found) == 2 and BaselineHazard(*found).is_valid())
        return is_valid and super()._are_valid_attributes(contents)


def _read_rows(matrix: Matrix, y: Any, sample_weight: Any, label: str) -> Dataset:
    times, weights = read_signed_times(y, matrix.n_rows), read_weights(sample_weight, matrix.n_rows)
    rows = Dataset(matrix, times[:, None], 1, weights)
    if not has_event(times[rows.has_weight]).any():
        which = "row" if weights is None else "row that has a weight"
        raise ValueError(f"{label} has no event: every {which} is censored")
    return rows
