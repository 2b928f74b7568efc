"""The estimators that `from_model` makes of another library's boosted trees."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn, get_args

import numpy as np
from numpy.typing import NDArray

from .._data.imported_schema import ImportedSchema
from .._model.link import Link
from .._model.tree_model import TreeModel
from .._tree.tree import Tree
from .._tree.tree_arrays import TreeArrays
from .base import BaseClassifier, BaseRegressor
from .base_tree_model import BaseTreeModel
from .docstrings import documented

if TYPE_CHECKING:
    from .._files.contents import Contents

_SOURCE_TYPES = {"objective": str, "link": str, "link_scale": float}


class BaseImportedModel(BaseTreeModel):
    """A sum of trees that another library fitted."""

    _source: dict[str, Any]  # with the keys of _SOURCE_TYPES

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self._store(dict(locals()))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> NoReturn:
        """Raise TypeError, since an imported model only predicts."""
        task = "Classifier" if isinstance(self, BaseClassifier) else "Regressor"
        raise TypeError(
            f"an imported model cannot be fitted again; fit a fasttree.GradientBoosting{task}"
        )

    @property
    def library_(self) -> str:
        """The library that fitted the trees: "LightGBM", "XGBoost" or "scikit-learn"."""
        self._check_is_fitted()
        return self._imported_schema.library

    @property
    def objective_(self) -> str:
        """That library's name for the loss."""
        self._check_is_fitted()
        return str(self._source["objective"])

    @property
    def trees_(self) -> list[Tree]:
        """The trees. The first of each output includes the initial score."""
        return list(self._get_model().trees)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's fraction of the gain of all the splits."""
        nodes = TreeArrays.of(self._get_model().trees).arrays
        gains = nodes["impurity"] * nodes["weight"]
        totals = np.bincount(nodes["feature"] + 1, gains, self.n_features_in_ + 1)[1:]
        return totals / (totals.sum() or 1.0)

    @documented()
    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the leaf that each row ends in, in each tree.

        {apply_ensemble}
        """
        return self._predict_leaves(X)

    def __repr__(self) -> str:
        if not self._is_fitted:
            return super().__repr__()
        return f"<{type(self).__name__} from {self.library_}, objective {self.objective_!r}>"

    @property
    def _imported_schema(self) -> ImportedSchema:
        assert isinstance(self._schema, ImportedSchema)
        return self._schema

    def _predict_raw_scores(self, X: Any) -> NDArray[np.float64]:
        self._check_is_fitted()
        model, name = self._model, type(self).__name__
        if type(X) is np.ndarray or not self._imported_schema.makes_dense(X):
            return model.read_and_score(X, None, name, self.n_jobs)
        blocks = self._imported_schema.split_rows(X, model.find_used_features)
        return np.concatenate([model.read_and_score(b, None, name, self.n_jobs) for b in blocks])

    def _to_contents(self) -> "Contents":
        contents = replace(super()._to_contents(), fitted_params=self._source)
        if quantiles := self._model.quantiles:
            contents.arrays["_quantiles"] = np.array(quantiles)
        return contents

    def _check_contents(self, contents: "Contents") -> None:
        source = contents.fitted_params or {}
        if not (
            contents.trees
            and {key: type(value) for key, value in source.items()} == _SOURCE_TYPES
            and 0 < source["link_scale"] < np.inf
            and (source["link_scale"] == 1 or source["link"] in ("softmax", "logistic"))
            and not contents.scalars
            and contents.arrays.keys() == ({"_quantiles"} if source["link"] == "sort" else set())
        ):
            raise ValueError(f"its attributes are not those of an {type(self).__name__}")
        trees = TreeArrays.of(contents.trees)
        n_values = trees.lengths("value_data")
        if not (
            ((n_values == trees.sizes) | (n_values == trees.sizes * trees.n_values)).all()
            and trees.arrays["missing_child"].min() >= 0
            and self._are_valid_outputs(contents, source["link"], trees.n_values)
        ):
            raise ValueError("its trees, classes and link function do not match each other")

    def _are_valid_outputs(self, contents: "Contents", link: str, n_scores: int) -> bool:
        raise NotImplementedError

    def _load_model(self, contents: "Contents") -> tuple[TreeModel, dict[str, Any]]:
        source = contents.fitted_params
        assert source is not None
        model = TreeModel(
            contents.schema,
            TreeArrays.of(contents.trees),
            contents.classes,
            "sum",
            link=source["link"],
            quantiles=tuple(contents.arrays.pop("_quantiles", np.empty(0)).tolist()),
            link_scale=source["link_scale"],
        )
        return model, {"_source": source}


class ImportedClassifier(BaseImportedModel, BaseClassifier):
    """A boosted classifier of LightGBM, XGBoost or scikit-learn, as `from_model` returns it.

    Parameters
    ----------
    n_jobs : int, optional
        The number of threads that predict; by default, all the cores.
    """

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Sum the trees, which gives the raw scores that ``shap_values`` explains.

        Parameters
        ----------
        X : table, or one row as a dict

        Returns
        -------
        ndarray of shape (n_rows, n_scores), or (n_rows,) if there is one
        """
        scores = self._predict_raw_scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _predict_values(self, X: Any) -> NDArray[np.float64]:
        scores = self._predict_raw_scores(X)
        return self._model.apply_link(scores, self.n_jobs)

    def _predict_normalized_proba(self, X: Any) -> Any:
        """LightGBM's one-against-rest probabilities do not sum to 1, as metrics require."""
        probabilities = self.predict_proba(X)
        if self._model.is_one_vs_rest:
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def _predict_class_indices(self, X: Any) -> NDArray[np.intp]:
        scores = self._predict_raw_scores(X)
        return self._model.classes_from_scores(scores)

    def _are_valid_outputs(self, contents: "Contents", link: str, n_scores: int) -> bool:
        if (labels := contents.multilabel) is not None:
            return link == "logistic" and labels.is_binary and len(labels) == n_scores
        n_classes = 0 if contents.classes is None else len(contents.classes)
        if n_scores == 1:
            return link == "softmax" and n_classes in (1, 2)
        return link in ("softmax", "logistic") and n_classes == n_scores


class ImportedRegressor(BaseImportedModel, BaseRegressor):
    """Any other boosted model of LightGBM, XGBoost or scikit-learn, as `from_model` returns it.

    Parameters
    ----------
    n_jobs : int, optional
        The number of threads that predict; by default, all the cores.
    """

    def predict(self, X: Any, *, raw_score: bool = False) -> NDArray[np.float64]:
        """Predict each row's target, or a ranker's score.

        Parameters
        ----------
        X : table, or one row as a dict
        raw_score : bool, default=False
            Whether to return the sum of the trees, before the link function.

        Returns
        -------
        ndarray of shape (n_rows,), or (n_rows, n_outputs) if there are several
        """
        values = self._predict_raw_scores(X) if raw_score else self._predict_values(X)
        return values.ravel() if values.shape[1] == 1 else values

    def _predict_values(self, X: Any) -> NDArray[np.float64]:
        scores, model = self._predict_raw_scores(X), self._model
        return scores if model.link == "identity" else model.apply_link(scores, self.n_jobs)

    def _are_valid_outputs(self, contents: "Contents", link: str, n_scores: int) -> bool:
        if link == "sort" and contents.arrays["_quantiles"].shape != (n_scores,):
            return False
        has_classes = contents.classes is not None or contents.multilabel is not None
        return link in set(get_args(Link)) - {"softmax", "isolation"} and not has_classes
