"""Bagging: the mean of any kind of tree, grown on samples of the rows and columns."""

from collections.abc import Collection
from typing import Any, Self

import numpy as np

from ..._fit_data import FitData
from ..._parameters import check_bool, resolve_max_features, resolve_max_samples
from ..base import BaseClassifier, BaseRegressor
from ..docstrings import documented
from ..shrinkage import get_strength, shrink
from ..tree.base import BaseDecisionTree
from ..tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from .base import BaseEnsemble
from .draws import get_features, get_samples
from .oob import Metric
from .train import UNSAVED_ATTRIBUTES, BaggingParams, fit_bagged

_PARAMETERS = """n_estimators : int, default=10
        The number of trees.
    max_samples : int or float, optional
        The size of each tree's sample of the rows, or a fraction of them. By default it is as large
        as the table.
    max_features : int or float, default=1.0
        The same for its sample of the columns.
    bootstrap : bool, default=True
        Whether rows are drawn with replacement.
    bootstrap_features : bool, default=False
        Whether columns are. One that is drawn twice counts once.
    {sampling}
    {shrinkage}
    {table_parameters}"""

_ATTRIBUTES = """{ensemble_attributes}
    {estimators_samples_}
    estimators_features_ : list of ndarray
        The positions of the columns that each tree could split on. It still reads the whole table.
    {shrinkage_}
    oob_score_ : float
        With ``oob_score``, the ``score`` of the rows that some tree left out."""


class BaseBagging(BaseEnsemble):
    """The parameters and the fit that both bagging estimators have."""

    estimator: BaseDecisionTree | None
    max_features: float
    max_samples: float | None
    bootstrap: bool
    bootstrap_features: bool
    oob_score_: float

    shrink = shrink
    shrinkage_ = property(get_strength)
    estimators_samples_ = property(get_samples)
    estimators_features_ = property(get_features)

    _saved_scalars = ("oob_score_",)
    _unsaved_attributes = UNSAVED_ATTRIBUTES

    def __init__(
        self,
        estimator: BaseDecisionTree | None = None,
        n_estimators: int = 10,
        *,
        max_samples: float | None = None,
        max_features: float = 1.0,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        oob_score: bool | Metric = False,
        random_state: "int | np.random.RandomState | None" = None,
        warm_start: bool = False,
        verbose: int = 0,
        shrinkage: float | str = 0.0,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(dict(locals()))

    def _fit(self, X: Any, data: FitData) -> Self:
        n_rows, n_features = int(data.rows.has_weight.sum()), data.rows.matrix.n_columns
        rows_drawn = resolve_max_samples(self.max_samples, n_rows)
        if not self.bootstrap and rows_drawn > n_rows:
            raise ValueError(
                f"max_samples asks for {rows_drawn} of {n_rows} rows, which needs bootstrap=True"
            )
        bootstrap_features = check_bool("bootstrap_features", self.bootstrap_features)
        features_drawn = resolve_max_features(self.max_features, n_features)
        params = BaggingParams(
            rows_drawn if self.bootstrap or rows_drawn < n_rows else None,
            features_drawn if bootstrap_features or features_drawn < n_features else None,
            bootstrap_features,
        )
        fit_bagged(self, X, data, params)
        return self


@documented(parameters=_PARAMETERS, attributes=_ATTRIBUTES)
class BaggingClassifier(BaseBagging, BaseClassifier):
    """The mean of the probabilities of CART, ID3 or C4.5 trees, each grown on its own sample.

    Parameters
    ----------
    estimator : DecisionTreeClassifier, ID3Classifier or C45Classifier, optional
        The kind of tree; by default, unpruned CART. It is not changed, and its ``random_state``
        and ``n_jobs`` are not used.
    {parameters}

    Attributes
    ----------
    {class_attributes}
    {attributes}
    oob_decision_function_ : ndarray of shape (n_rows, n_classes)
        With ``oob_score``, those rows' probabilities; NaN for a row that no tree left out.

    Examples
    --------
    >>> import fasttree as ft
    >>> X = {"sky": ["sun", "rain"] * 10, "wind": [3, 12, None, 5] * 5}
    >>> model = ft.BaggingClassifier(ft.C45Classifier(), random_state=0)
    >>> model.fit(X, ["play", "stay"] * 10).predict({"sky": "sun", "wind": 3}).tolist()
    ['play']
    """

    def _make_member(self) -> BaseDecisionTree:
        return self._clone_member(self.estimator, DecisionTreeClassifier())

    def _takes_several_labels(self) -> bool:
        return self.estimator is None or isinstance(self.estimator, DecisionTreeClassifier)

    @documented()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grow the trees. A row is out of bag only where its whole group is.

        {fit_classes_in_groups}
        """
        return self._fit(X, self._read_fit_data(X, y, sample_weight, groups))


@documented(parameters=_PARAMETERS, attributes=_ATTRIBUTES)
class BaggingRegressor(BaseBagging, BaseRegressor):
    """The mean of the predictions of CART trees, each grown on its own sample.

    Parameters
    ----------
    estimator : DecisionTreeRegressor, optional
        The kind of tree; by default, unpruned. It is not changed, and its ``random_state`` and
        ``n_jobs`` are not used.
    {parameters}

    Attributes
    ----------
    n_outputs_ : int
        The number of columns in ``y``.
    {attributes}
    oob_prediction_ : ndarray of shape (n_rows,) or (n_rows, n_outputs)
        With ``oob_score``, those rows' predictions; NaN for a row that no tree left out.

    Examples
    --------
    >>> import fasttree as ft
    >>> model = ft.BaggingRegressor(random_state=0).fit([[1], [9]] * 20, [10, 30] * 20)
    >>> model.predict([[0], [7]]).tolist()
    [10.0, 30.0]
    """

    def _make_member(self) -> BaseDecisionTree:
        return self._clone_member(self.estimator, DecisionTreeRegressor())

    @documented()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grow the trees. A row is out of bag only where its whole group is.

        {fit_values_in_groups}
        """
        return self._fit(X, self._read_fit_data(X, y, sample_weight, groups))
