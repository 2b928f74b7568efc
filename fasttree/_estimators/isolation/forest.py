"""The isolation forest."""

import math
from dataclasses import replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from ..._data.features.rarity import fit_rarities
from ..._data.inputs.replace_columns import take_rows
from ..._errors import warn
from ..._fit_data import Dataset, FitData, read_unlabeled
from ..._model.tree_model import TreeModel
from ..._parameters import MAX_TREES, check_bool, check_integer, draw_seeds, resolve_max_features
from ..._progress import progress
from ..._tree.tree_arrays import TreeArrays
from ..docstrings import documented
from ..ensemble.base import BaseEnsemble
from ..tree.base import BaseDecisionTree
from ..tree.cart import Selection
from ..warm_start import trees_to_keep, warn_no_new_trees
from .train import IsolationGrower, IsolationParams, IsolationTree, make_member

if TYPE_CHECKING:
    from ..._files.contents import Contents

_AUTO_SAMPLES = 256
_AUTO_OFFSET = -0.5  # the score of an average path
_ROWS_AFTER_INTERRUPT = 10_000  # that set the offset

_Draw = tuple[NDArray[np.uint32], NDArray[np.uint32] | None]  # a tree's rows and features

_ROWS = """Parameters
        ----------
        X : table, or one row as a dict
            Columns are matched by name, or by position if there are no names."""


@documented()
class IsolationForest(BaseEnsemble):
    """Finds unusual rows: those that random splits separate from the others in few steps.

    A category is as unusual as it is rare, and so is a missing value. A number or time beyond the
    training rows is more unusual the further away it is.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    max_samples : "auto", int or float, default="auto"
        The rows that each tree is grown on; a float is a fraction of all rows. "auto" is 256, or
        all of them if there are fewer.
    contamination : "auto" or float, default="auto"
        The fraction of the training rows, at most 0.5, that ``predict`` is to call outliers. With
        "auto" they are the rows whose paths are shorter than average, which can be many.
    max_features : int or float, default=1.0
        The columns that each tree may split on; a float is a fraction of all columns.
    bootstrap : bool, default=False
        Whether rows are drawn with replacement.
    random_state : int or RandomState, optional
        Seeds the samples and the splits.
    warm_start : bool, default=False
        Whether ``fit`` keeps the fitted trees, and adds the rest of ``n_estimators``.
    {verbose}
    {table_parameters}

    Attributes
    ----------
    offset_ : float
        The score below which a row is an outlier. It may be assigned to.
    max_samples_ : int
        The number of rows drawn for each tree.
    trees_ : list of Tree
        The fitted trees. After Ctrl-C they are those that were finished, if any were.
    estimators_ : list of DecisionTreeRegressor
        Each of them as a model of its own, which predicts the relative path length.
    estimators_samples_, estimators_features_ : list of ndarray
        The positions of each tree's rows, and of the columns that it could split on. A model file
        does not keep them.
    {table_attributes}

    Examples
    --------
    >>> import fasttree as ft
    >>> X = {"amount": [20, 22, 25, 21, 24, 23] * 10 + [900], "shop": ["north"] * 60 + ["web"]}
    >>> model = ft.IsolationForest(contamination=0.01, random_state=0).fit(X)
    >>> model.predict({"amount": [22, 5000, 22], "shop": ["north", "north", "moon"]}).tolist()
    [1, -1, -1]
    """

    max_samples: float | str
    contamination: float | str
    max_features: float
    bootstrap: bool
    offset_: float
    max_samples_: int

    _drawn: tuple[_Draw, ...] | None = None

    _estimator_type = "outlier_detector"
    _saved_scalars = "offset_", "max_samples_"
    _unsaved_attributes = ("_drawn",)

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        max_samples: float | str = "auto",
        contamination: float | str = "auto",
        max_features: float = 1.0,
        bootstrap: bool = False,
        random_state: "int | np.random.RandomState | None" = None,
        warm_start: bool = False,
        verbose: int = 0,
        categorical_features: Selection = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(dict(locals()))

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn what is usual in a table, which may itself hold some outliers.

        Parameters
        ----------
        X : array, data frame, sparse matrix, list of rows or dict of columns
            Numbers, booleans, text, categories and times, with or without missing values.
        y : ignored
        sample_weight : array-like of shape (n_rows,), optional
            Rows are drawn in proportion to it. A row of weight zero is ignored.

        Returns
        -------
        self
        """
        n_trees = check_integer("n_estimators", self.n_estimators, 1, MAX_TREES)
        _check_contamination(self.contamination)
        data = read_unlabeled(X, sample_weight, self.categorical_features)
        schema, rows = data.schema, data.rows
        params, kept = self._check_params(data), trees_to_keep(self, data, n_trees)
        rarities = self._schema.derived if kept else fit_rarities(schema, rows.matrix, rows.weights)
        schema = replace(schema, derived=rarities)
        seeds = draw_seeds(self.random_state, n_trees)[len(kept) :]
        if not seeds:
            warn_no_new_trees()
        grower = IsolationGrower(schema, rows, params, self.n_jobs)
        grown: list[IsolationTree] = []

        def become_fitted(max_rows_scored: int) -> None:
            trees = TreeArrays.joining([*kept, grower.finish(grown)] if grown else kept)
            model = TreeModel(schema, trees, link="isolation")
            earlier = self._drawn if kept else ()
            drawn = None if earlier is None else (*earlier, *((t.rows, t.features) for t in grown))
            offset = self._find_offset(model, X, rows, max_rows_scored)
            self._set_fitted(model, offset_=offset, max_samples_=params.n_rows, _drawn=drawn)

        try:
            with grower.grow(seeds) as trees, progress(trees, len(seeds), self.verbose) as counted:
                grown += counted  # in place, and one at a time
            become_fitted(len(rows.y))
        except KeyboardInterrupt:
            if grown:
                become_fitted(_ROWS_AFTER_INTERRUPT)
            raise
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> NDArray[np.int64]:
        """Fit to a table, and find the outliers in it.

        Parameters
        ----------
        X : table
        y : ignored
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        ndarray of shape (n_rows,)
            -1 for an outlier, and 1 for any other row.
        """
        return self.fit(X, y, sample_weight).predict(X)

    @documented(rows=_ROWS)
    def predict(self, X: Any) -> NDArray[np.int64]:
        """Find the rows whose score is below ``offset_``.

        {rows}

        Returns
        -------
        ndarray of shape (n_rows,)
            -1 for an outlier, and 1 for any other row.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    @documented(rows=_ROWS)
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Subtract ``offset_`` from each row's score.

        {rows}

        Returns
        -------
        ndarray of shape (n_rows,)
            Negative for an outlier.
        """
        return self.score_samples(X) - self.offset_

    @documented(rows=_ROWS)
    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """Score how usual each row is.

        {rows}

        Returns
        -------
        ndarray of shape (n_rows,)
            From -1, the most unusual, to 0. It is ``-2 ** -length``, where ``length`` is the row's
            mean path length relative to the average. That is what ``shap_values`` explains.
        """
        return self._predict_values(X).ravel()

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """For each tree, the positions of its rows, once for each time they were drawn."""
        return [rows.astype(np.int32) for rows, _ in self._get_drawn("estimators_samples_")]

    @property
    def estimators_features_(self) -> list[NDArray[np.intp]]:
        """For each tree, the positions of the columns that it could split on."""
        drawn = self._get_drawn("estimators_features_")
        columns = np.array(self._schema.used_columns, np.intp)
        return [columns.copy() if features is None else columns[features] for _, features in drawn]

    @property
    def feature_importances_(self) -> NoReturn:
        """There are none, since the splits are random."""
        raise AttributeError("an IsolationForest has no feature_importances_; see shap_values")

    def _check_params(self, data: FitData) -> IsolationParams:
        n_rows = _resolve_max_samples(self.max_samples, int(data.rows.has_weight.sum()))
        n_features = resolve_max_features(self.max_features, data.rows.matrix.n_columns)
        return IsolationParams(n_rows, n_features, check_bool("bootstrap", self.bootstrap))

    def _find_offset(self, model: TreeModel, X: Any, rows: Dataset, max_rows: int) -> float:
        if isinstance(self.contamination, str):
            return _AUTO_OFFSET
        scored: Any = np.flatnonzero(rows.has_weight)
        if len(scored) > max_rows:
            X, scored = take_rows(X, scored[:: len(scored) // max_rows]), slice(None)
        scores = model.predict(model.schema.read(X, type(self).__name__, False), self.n_jobs)
        return float(np.percentile(scores[scored], 100 * self.contamination))

    def _get_drawn(self, attribute: str) -> tuple[_Draw, ...]:
        self._check_is_fitted()
        if self._drawn is None:
            raise AttributeError(f"this model has no {attribute}, since it comes from a model file")
        return self._drawn

    def _get_model(self) -> TreeModel:
        """The fitted model, with any threshold that the user has since assigned to ``offset_``."""
        if super()._get_model().outlier_threshold != self.offset_:
            self._model = replace(self._model, outlier_threshold=self.offset_)
        return self._model

    def _make_member(self) -> BaseDecisionTree:
        return make_member(self.max_samples_)

    def _to_contents(self) -> "Contents":
        contents = super()._to_contents()
        contents.unsaved["drawn"] = self._drawn
        return contents

    def _are_valid_attributes(self, contents: "Contents") -> bool:
        trees, scalars = TreeArrays.of(contents.trees), contents.scalars
        return bool(
            scalars.keys() == set(self._saved_scalars)
            and not math.isnan(scalars["offset_"])
            and 1 <= scalars["max_samples_"] < 2**31
            and trees.n_values == 1
            and trees.arrays["value_data"].min() >= 0
        )

    def _load_model(self, contents: "Contents") -> tuple[TreeModel, dict[str, Any]]:
        model = TreeModel(contents.schema, TreeArrays.of(contents.trees), link="isolation")
        n_rows = int(contents.scalars.pop("max_samples_"))
        return model, {"max_samples_": n_rows, "_drawn": contents.unsaved.get("drawn")}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.target_tags.required = self._estimator_type, False
        return tags

    def _more_tags(self) -> dict[str, Any]:
        return super()._more_tags() | {"requires_y": False}


def _check_contamination(value: Any) -> None:
    if not (value == "auto" if isinstance(value, str) else _is_fraction(value, 0.5)):
        raise ValueError(f"contamination must be 'auto' or a float in (0, 0.5]; got {value!r}")


def _resolve_max_samples(value: Any, n_rows: int) -> int:
    if isinstance(value, str) and value == "auto":
        return min(_AUTO_SAMPLES, n_rows)
    if _is_fraction(value, 1):
        return max(int(value * n_rows), 1)
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise ValueError(
            f"max_samples must be 'auto', a positive integer or a float in (0, 1]; got {value!r}"
        )
    if int(value) > n_rows:
        warn(
            f"max_samples is {value}, but there are only {n_rows:,} rows, so "
            "max_samples will be set to n_samples for estimation."
        )
    return min(int(value), n_rows)


def _is_fraction(value: Any, high: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, Integral) and 0 < float(value) <= high
