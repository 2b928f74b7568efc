"""The base class of every estimator that predicts with a `TreeModel`."""

import copy
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._data.multilabel import MultiLabel
from .._data.schema import Schema
from .._model.seen_values import NOTHING_KNOWN, SeenValues
from .._model.shrinkage import Shrinkage, shrink_model
from .._model.tree_model import TreeModel
from .._tree.tree_arrays import TreeArrays
from .base import BaseClassifier, BaseEstimator

if TYPE_CHECKING:
    from onnx import ModelProto

    from .._files.contents import Contents

_CONSTRAINTS_CHANGED = "_constraints_changed"  # in a file: monotonic_cst was set after the fit
_SHRINKAGE = "shrinkage_"  # in a file: the strength to apply to its trees


class BaseTreeModel(BaseEstimator):
    """An estimator that, once fitted, holds a `TreeModel` and hands all prediction to it."""

    categorical_features: Collection[Any] | None
    n_jobs: int | None

    _model: TreeModel
    _fitted_monotonic_cst: Any = None  # what every tree is known to obey
    _seen_values: SeenValues = NOTHING_KNOWN  # of the training rows, for printing
    _shrinkage: Shrinkage | None = None

    # The attributes that a fit may set. A model file keeps the first two kinds, by these names.
    _saved_scalars: tuple[str, ...] = ()
    _saved_arrays: tuple[str, ...] = ()
    _unsaved_attributes: tuple[str, ...] = ()

    def shap_values(self, X: Any, background: Any = None) -> NDArray[np.float64]:
        """Compute exact SHAP values (TreeSHAP), path-dependent or against a background.

        A row's values and ``expected_value_`` add up to the model's output: ``predict_proba`` or
        ``predict`` for trees and forests, ``decision_function`` for AdaBoost, and the raw score,
        before any link, for gradient boosting. An offset column's value is the offset itself. An
        offset that is given as an array is not part of the sum. An isolation forest's output is
        the relative path length, so a negative value makes a row more unusual.

        Parameters
        ----------
        X : table, or one row as a dict
        background : table, or one row as a dict, optional
            Makes the values interventional: an unknown feature takes its value from each of these
            rows in turn, and none is left out. The base value is then the mean of their outputs,
            in place of ``expected_value_``.

        Returns
        -------
        ndarray of shape (n_rows, n_features_in_), or (n_rows, n_features_in_, n_outputs)
            The last axis is there if there are several classes, labels or outputs. Of several
            binary labels, each one's second class is explained. Columns are in the order of the
            training table.

        Examples
        --------
        >>> import fasttree as ft
        >>> model = ft.DecisionTreeRegressor().fit([[0, 5], [1, 5]], [10, 30])
        >>> model.expected_value_, model.shap_values([[1, 5]]).tolist()
        (20.0, [[10.0, 0.0]])
        >>> model.shap_values([[1, 5]], background=[[0, 7]]).round(9).tolist()
        [[20.0, 0.0]]
        """
        from .._explain.shap import shap_values

        model, matrix = self._get_model(), self._read(X)
        if background is not None:
            try:
                background = self._read(background)
            except ValueError as error:
                raise ValueError(f"background: {error}") from None
        return shap_values(model, matrix, self.n_jobs, background)

    def shap_interaction_values(self, X: Any) -> NDArray[np.float64]:
        """Compute exact path-dependent SHAP interaction values.

        Each row gets a symmetric matrix. The interaction of two features is divided equally between
        their two cells, and the diagonal holds the main effects. Summing over either axis of
        features gives ``shap_values(X)``.

        Parameters
        ----------
        X : table, or one row as a dict

        Returns
        -------
        ndarray of shape (n_rows, n_features_in_, n_features_in_)
            With a last axis for the classes, labels or outputs, if ``shap_values`` has one.

        Examples
        --------
        >>> import fasttree as ft
        >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
        >>> model = ft.DecisionTreeRegressor().fit(X, [0, 0, 0, 8])
        >>> model.shap_interaction_values([[1, 1]]).round(9).tolist()
        [[[2.0, 1.0], [1.0, 2.0]]]
        """
        from .._explain.shap import shap_interaction_values

        return shap_interaction_values(self._get_model(), self._read(X), self.n_jobs)

    @property
    def expected_value_(self) -> float | NDArray[np.float64]:
        """The base value of ``shap_values``: the mean output, for each class or output."""
        from .._explain.shap import expected_value

        return expected_value(self._get_model())

    def to_sql(
        self,
        table: str | Sequence[str],
        dialect: Literal["sqlite", "duckdb", "postgresql", "spark"] = "sqlite",
        *,
        keep: str | Sequence[str] = (),
    ) -> str:
        """Write a query that predicts for each row of a table or view.

        Parameters
        ----------
        table : str, or sequence of str
            Its name, unquoted, or the parts of it: ``("sales", "orders")``. Its columns have the
            names that the model was fitted with, or ``x0``, ``x1`` and so on if there were none.
        dialect : {"sqlite", "duckdb", "postgresql", "spark"}, default="sqlite"
        keep : str, or sequence of str, optional
            Columns of the table to return too, such as its key.

        Returns
        -------
        str
            One ``SELECT``. Its first column is ``prediction``, or there is a ``prediction_0`` and
            so on for several outputs. A classifier adds ``probability_0`` and so on, in the order
            of ``classes_``. With several labels, ``probability_2_1`` is that of label 2's class 1.
            An isolation forest adds ``score``, which is that of ``score_samples``.

        Raises
        ------
        ValueError
            If the engine cannot express the model exactly, or one of its limits is exceeded.

        Examples
        --------
        >>> import sqlite3
        >>> import fasttree as ft
        >>> model = ft.DecisionTreeRegressor().fit({"age": [10, 30]}, [5.0, 9.0])
        >>> database = sqlite3.connect(":memory:")
        >>> _ = database.execute("CREATE TABLE guests AS SELECT 'Ann' AS name, 41 AS age")
        >>> database.execute(model.to_sql("guests", keep="name")).fetchall()
        [(9.0, 'Ann')]
        >>> database.close()
        """
        from .._export.sql.convert import to_sql

        return to_sql(self._get_model(), dialect, table, keep)

    def to_onnx(self, *, integers: Collection[Hashable] = ()) -> "ModelProto":
        """Build an ONNX model that predicts in double precision. Needs ``onnx``.

        It has an input of shape (n_rows,) for each column that was not left out, and each input's
        ``doc_string`` says what it takes. A model of numbers without names has one input, ``X``,
        of shape (n_rows, n_features).

        Parameters
        ----------
        integers : list of names or positions, optional
            Columns of numbers to take as int64, because a double would round them. A column with
            a threshold that no double can hold is always taken so.

        Returns
        -------
        onnx.ModelProto
            Its outputs are ``prediction`` and, for a classifier, ``probabilities``. With several
            labels, they are ``prediction_0``, ``probabilities_0`` and so on. An isolation forest
            adds ``score``.

        Raises
        ------
        ValueError
            If ONNX cannot express the model exactly, or it is too large for one file.
        """
        try:
            import onnx  # noqa: F401
        except ImportError as error:
            raise ImportError('to_onnx needs onnx: pip install "fasttree[onnx]"') from error
        from .._export.onnx.convert import to_onnx

        return to_onnx(self._get_model(), integers)

    def _get_model(self) -> TreeModel:
        """The fitted model, with any labels that the user has since assigned to ``classes_``."""
        self._check_is_fitted()
        classes = getattr(self, "classes_", None)
        if (multilabel := self._model.multilabel) is not None:
            if classes is not multilabel.classes:
                multilabel = replace(multilabel, classes=self.classes_)
                self._model = replace(self._model, multilabel=multilabel)
        elif classes is not self._model.classes:
            self._model = replace(self._model, classes=classes)
        return self._model

    def _get_unshrunk_model(self) -> TreeModel:
        """The fitted model with its trees as they were grown."""
        model, shrinkage = self._get_model(), self._shrinkage
        return model if shrinkage is None else replace(model, trees=shrinkage.unshrunk.trees)

    @property
    def _shrinkage_strength(self) -> float:
        return 0.0 if self._shrinkage is None else self._shrinkage.strength

    def _set_model(self, unshrunk: TreeModel, strength: float) -> None:
        """Predict with a model's trees, under this strength of hierarchical shrinkage."""
        self._model = shrink_model(unshrunk, strength)
        self._shrinkage = Shrinkage(strength, unshrunk) if strength else None

    def _get_multilabel(self) -> MultiLabel | None:
        return self._model.multilabel and self._get_model().multilabel

    @property
    def _schema(self) -> Schema:
        return self._model.schema

    @_schema.setter
    def _schema(self, schema: Schema) -> None:
        self._model = replace(self._model, schema=schema)

    def _read(self, X: Any, ordered: bool = True) -> Matrix:
        self._check_is_fitted()
        model = self._model
        return model.schema.read(X, type(self).__name__, ordered, model.find_used_features)

    def _predict_values(self, X: Any) -> NDArray[np.float64]:
        matrix = self._read(X, False)
        return self._model.predict(matrix, self.n_jobs)

    def _predict_raw_scores(self, X: Any) -> NDArray[np.float64]:
        matrix = self._read(X, False)
        return self._model.raw_scores(matrix, self.n_jobs)

    def _predict_class_indices(self, X: Any) -> NDArray[np.intp]:
        matrix = self._read(X, False)
        return self._model.predict_classes(matrix, self.n_jobs)

    def _predict_leaves(self, X: Any) -> NDArray[np.intp]:
        matrix = self._read(X, False)
        return self._model.predict_leaves(matrix, self.n_jobs)

    def _monotonic_cst(self) -> Any:
        """The constraints on the next trees: this estimator's, or its ``estimator``'s."""
        return getattr(getattr(self, "estimator", self), "monotonic_cst", None)

    def _set_fitted(self, model: TreeModel, shrinkage: float = 0.0, **attributes: Any) -> None:
        """Become fitted. Nothing changes before this call, so a failed fit loses nothing."""
        with self._all_or_nothing():
            for stale in (*self._saved_scalars, *self._saved_arrays, *self._unsaved_attributes):
                vars(self).pop(stale, None)
            vars(self).update({"_seen_values": NOTHING_KNOWN} | attributes)
            self._set_model(model, shrinkage)
            if hasattr(self, "warm_start"):
                self._fitted_monotonic_cst = copy.deepcopy(self._monotonic_cst())
            classes = model.multilabel or model.classes
            self._set_input_attributes(model.schema, classes, model.n_scores)

    def _to_contents(self) -> "Contents":
        from .._files.contents import Contents

        model, state = self._get_unshrunk_model(), vars(self)
        scalars = {name: state[name] for name in self._saved_scalars if name in state}
        arrays = {name: state[name] for name in self._saved_arrays if name in state}
        arrays |= self._seen_values.to_arrays()
        if self._shrinkage is not None:
            scalars[_SHRINKAGE] = self._shrinkage.strength
        current = self._monotonic_cst() if hasattr(self, "warm_start") else None
        if current is not None and not np.array_equal(self._fitted_monotonic_cst, current):
            scalars[_CONSTRAINTS_CHANGED] = 1.0
        name, params = self._class_and_params()
        contents = Contents(name, params, model.schema, model.classes, scalars, model.trees, arrays)
        contents.multilabel = model.multilabel
        contents.unsaved["monotonic_cst"] = self._fitted_monotonic_cst
        return contents

    def _from_contents(self, contents: "Contents") -> None:
        contents = replace(contents, scalars=dict(contents.scalars), arrays=dict(contents.arrays))
        have_constraints_changed = contents.scalars.pop(_CONSTRAINTS_CHANGED, None)
        strength = contents.scalars.pop(_SHRINKAGE, 0.0)
        if strength and not (strength > 0 and hasattr(self, "shrink")):
            raise ValueError(f"a {type(self).__name__} cannot have a shrinkage of {strength}")
        n_nodes = contents.trees[0].n_nodes if len(contents.trees) == 1 else None
        seen = SeenValues.pop_from(contents.arrays, len(contents.schema.features), n_nodes)
        if not contents.is_trusted:
            self._check_contents(contents)
        model, attributes = self._load_model(contents)
        model = replace(model, multilabel=contents.multilabel)
        self._set_fitted(
            model, strength, **contents.scalars, **contents.arrays, **attributes, _seen_values=seen
        )
        if "monotonic_cst" in contents.unsaved:
            self._fitted_monotonic_cst = contents.unsaved["monotonic_cst"]
        elif have_constraints_changed:
            self._fitted_monotonic_cst = None

    def _check_contents(self, contents: "Contents") -> None:
        """Refuse a model file that does not hold what this class needs."""
        name, classes = type(self).__name__, contents.classes
        classifies = classes is not None or contents.multilabel is not None
        if not contents.trees or classifies != isinstance(self, BaseClassifier):
            raise ValueError(f"its trees or classes are not those of a {name}")
        n_values = TreeArrays.of(contents.trees).n_values
        if classes is not None and n_values != self._count_scores(len(classes)):
            raise ValueError("a tree does not have a value for each class")
        if contents.multilabel is not None and n_values != contents.multilabel.n_indicators:
            raise ValueError("a tree does not have a value for each label")
        is_known = contents.scalars.keys() <= set(self._saved_scalars)
        is_known &= contents.arrays.keys() <= set(self._saved_arrays)
        if not (is_known and self._are_valid_attributes(contents)):
            raise ValueError(f"its attributes are not those of a {name}")

    def _count_scores(self, n_classes: int) -> int:
        return n_classes

    def _are_valid_attributes(self, contents: "Contents") -> bool:
        return True

    def _load_model(self, contents: "Contents") -> tuple[TreeModel, dict[str, Any]]:
        """Make the model and any further attributes.

        Scalars and arrays that this method does not pop become attributes of the same names.
        """
        return TreeModel(contents.schema, tuple(contents.trees), contents.classes), {}
