"""Scikit-learn's estimator protocol, without importing scikit-learn."""

import copy
import inspect
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import repeat
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._data.multilabel import MultiLabel
from .._data.schema import Schema
from .._errors import not_fitted_error
from .._pickling import is_fasttree_class, pickled_by_name, use_public_module
from ..metrics._scorers import accuracy_scorer, r2_scorer
from .unknown_parameters import explain_unknown, explaining_unknown_keywords

if TYPE_CHECKING:
    from .._files.contents import Contents

ClassWeight: TypeAlias = Mapping[Any, float] | Sequence[Mapping[Any, float]] | str | None


@pickled_by_name
class BaseEstimator:
    """Parameters, attributes that describe the training table, saving and pickling."""

    # A pickle replaces every annotated private attribute by the result of `_to_contents`.
    _is_fitted: bool = False
    _schema: Schema
    _metadata_request: Any
    n_features_in_: int
    n_outputs_: int
    feature_names_in_: NDArray[np.object_]
    ignored_features_: list[Any]
    classes_: Any  # a classifier's: an array, or with several labels a list of them
    n_classes_: Any

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if is_fasttree_class(cls):
            use_public_module(cls)
            for name in vars(cls).keys() & {"__init__", "fit"}:
                setattr(cls, name, explaining_unknown_keywords(vars(cls)[name]))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a table."""
        raise NotImplementedError

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters.

        Parameters
        ----------
        deep : bool, default=True
            Whether to add those of an ``estimator`` or ``init``, such as ``estimator__max_depth``.

        Returns
        -------
        dict
            The value of each of the constructor's parameters.
        """
        params = {name: getattr(self, name) for name in self._defaults()}
        for outer, inner in _find_inner_estimators(params if deep else {}):
            params |= {f"{outer}__{name}": value for name, value in inner.get_params().items()}
        return params

    def set_params(self, /, **params: Any) -> Self:
        """Set parameters, which the next ``fit`` checks.

        Parameters
        ----------
        **params
            New values of the constructor's parameters.

        Returns
        -------
        self
        """
        nested = []
        for outer, inner in _find_inner_estimators(vars(self) | params):
            names = [name for name in params if name.startswith(f"{outer}__")]
            if own := {name.removeprefix(f"{outer}__"): params.pop(name) for name in names}:
                nested.append((inner, own))
        if unknown := params.keys() - self._defaults():
            problem = f"Invalid parameter {{}} for estimator {type(self).__name__}"
            raise ValueError(
                f"{explain_unknown(type(self), sorted(unknown), problem)} "
                f"Valid parameters are: {', '.join(self._defaults())}"
            )
        for inner, own in nested:
            inner.set_params(**own)
        vars(self).update(params)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, which `fasttree.load` reads.

        The file holds no pickle. An existing file is replaced only by a complete new one.

        Parameters
        ----------
        path : str or path
            Where to write; ``.ftree`` is the usual suffix.
        """
        from .._files.archive import write_model

        write_model(path, self._to_contents())

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's ``locals()`` as they are, as scikit-learn requires."""
        del arguments["self"]
        vars(self).update(arguments)

    @classmethod
    @cache
    def _defaults(cls) -> dict[str, Any]:
        return {name: p.default for name, p in inspect.signature(cls).parameters.items()}

    def _class_and_params(self) -> tuple[str, dict[str, Any]]:
        """The name and parameters of the fasttree class that this is, or that it extends."""
        cls: Any = next(filter(is_fasttree_class, type(self).__mro__))
        params = {name: getattr(self, name) for name in cls._defaults()}
        if isinstance(params.get("estimator"), BaseEstimator):
            params["estimator"] = params["estimator"]._class_and_params()
        return cls.__name__, params

    def _to_contents(self) -> "Contents":
        raise NotImplementedError

    def _from_contents(self, contents: "Contents") -> None:
        raise NotImplementedError

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Undo the block's changes to the attributes if it fails or is interrupted."""
        earlier = dict(vars(self))
        try:
            yield
        except (Exception, KeyboardInterrupt, SystemExit):  # GeneratorExit could come much later
            self.__dict__ = earlier
            raise

    def _set_input_attributes(
        self, schema: Schema, classes: NDArray[Any] | MultiLabel | None, n_values: int
    ) -> None:
        """Set the attributes that describe the training table and its targets."""
        are_text = schema.names is not None and all(map(isinstance, schema.names, repeat(str)))
        names, ignored = np.array(schema.names, dtype=object) if are_text else None, schema.ignored
        self.n_outputs_ = n_values if classes is None else 1
        if isinstance(classes, MultiLabel):
            self.n_outputs_ = len(classes)
            self.classes_, self.n_classes_ = classes.classes, classes.n_classes.tolist()
        elif classes is not None:
            self.classes_, self.n_classes_ = classes, len(classes)
        self.n_features_in_ = len(schema.features)
        self.ignored_features_ = ignored
        vars(self).pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = names
        self._is_fitted = True

    def _takes_several_labels(self) -> bool:
        return False

    def _get_multilabel(self) -> MultiLabel | None:
        """The labels of a classifier that was fitted to several."""
        return None

    def _check_is_fitted(self) -> None:
        if not self._is_fitted:
            raise not_fitted_error(f"This {type(self).__name__} is not fitted yet; call fit first")

    def __getstate__(self) -> dict[str, Any]:
        from .._files.pickles import get_state

        return get_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        from .._files.pickles import set_state

        set_state(self, state)

    def __copy__(self) -> Self:
        """Share the fitted model, which copying through the pickled state would compile again."""
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self))
        if isinstance(state := object.__getstate__(self), tuple):  # a subclass has __slots__
            for name, value in state[1].items():
                setattr(duplicate, name, value)
        return duplicate

    def __sklearn_is_fitted__(self) -> bool:
        return self._is_fitted

    def __repr__(self) -> str:
        changed = (
            f"{name}={getattr(self, name)!r}"
            for name, default in self._defaults().items()
            if repr(getattr(self, name)) != repr(default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        inputs = InputTags(sparse=True, allow_nan=True, string=True)
        return Tags(estimator_type=None, target_tags=TargetTags(required=True), input_tags=inputs)

    def _more_tags(self) -> dict[str, Any]:
        """With ``_estimator_type``, what scikit-learn reads in place of tags before version 1.6."""
        return {"allow_nan": True, "requires_y": True, "X_types": ["2darray", "sparse", "string"]}

    def get_metadata_routing(self) -> Any:
        """Ask scikit-learn's routing for every keyword of ``fit``, ``partial_fit`` and ``score``.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest
        """
        from sklearn.utils.metadata_routing import MetadataRequest

        if hasattr(self, "_metadata_request"):
            return copy.deepcopy(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "partial_fit", "score"):
            for name in self._metadata_of(method):
                getattr(request, method).add_request(param=name, alias=True)
        return request

    def set_fit_request(self, **aliases: bool | str | None) -> Self:
        """Change what scikit-learn's metadata routing passes to ``fit``.

        Parameters
        ----------
        **aliases : bool, str or None
            For a keyword of ``fit``: True to get it, which is the default; False not to; the name
            under which the meta-estimator is given it; or None to make passing it an error.

        Returns
        -------
        self
        """
        return self._set_request("fit", aliases)

    def set_score_request(self, **aliases: bool | str | None) -> Self:
        """Change what scikit-learn's metadata routing passes to ``score``.

        Parameters
        ----------
        **aliases : bool, str or None
            As in `set_fit_request`.

        Returns
        -------
        self
        """
        return self._set_request("score", aliases)

    def _get_default_requests(self) -> Any:
        """The default scorer of scikit-learn 1.5 and 1.6 asks this for what ``score`` takes."""
        return self.get_metadata_routing()

    def _set_request(self, method: str, aliases: dict[str, bool | str | None]) -> Self:
        if unknown := aliases.keys() - self._metadata_of(method):
            raise TypeError(f"{type(self).__name__}.{method} takes no {min(unknown)!r}")
        request = self.get_metadata_routing()
        for name, alias in aliases.items():
            getattr(request, method).add_request(param=name, alias=alias)
        self._metadata_request = request  # scikit-learn's `clone` copies the attribute of this name
        return self

    def _metadata_of(self, method: str) -> list[str]:
        """The named parameters after ``X`` and ``y``; none if there is no such method."""
        if not hasattr(self, method):
            return []
        given = list(inspect.signature(getattr(self, method)).parameters.values())
        return [p.name for p in given[2:] if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def _find_inner_estimators(params: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The parameters that hold an estimator, with their names."""
    for name in "estimator", "init":
        if hasattr(inner := params.get(name), "get_params") and not isinstance(inner, type):
            yield name, inner


class BaseClassifier(BaseEstimator):
    """The methods of every classifier."""

    class_weight: ClassWeight

    _estimator_type = "classifier"

    def _predict_class_indices(self, X: Any) -> NDArray[np.intp]:
        raise NotImplementedError

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict each row's most probable class; the first in ``classes_`` if there is a tie.

        Parameters
        ----------
        X : table, or one row as a dict
            Columns are matched by name, or by position if there are no names.

        Returns
        -------
        ndarray of shape (n_rows,), or (n_rows, n_labels) if there are several
        """
        return self._decode(self._predict_class_indices(X))

    def _decode(self, indices: NDArray[np.intp]) -> NDArray[Any]:
        if indices.ndim == 2 and (multilabel := self._get_multilabel()):
            return multilabel.decode(indices)
        labels: NDArray[Any] = self.classes_[indices]
        return labels

    def _accuracy(self, X: Any, y: Any, sample_weight: Any, indices: NDArray[np.intp]) -> float:
        known = self._get_multilabel() or self.classes_
        return accuracy_scorer(X, y, sample_weight, known, len(indices))(indices)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure accuracy.

        Parameters
        ----------
        X : table
        y : array-like of shape (n_rows,) or (n_rows, n_labels)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        float
            The weighted fraction of rows whose class is predicted correctly, for every label.
        """
        return self._accuracy(X, y, sample_weight, self._predict_class_indices(X))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        takes_several = self._takes_several_labels()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = takes_several
        return tags

    def _predict_values(self, X: Any) -> NDArray[np.float64]:
        raise NotImplementedError

    def predict_proba(self, X: Any) -> Any:
        """Predict class probabilities.

        Parameters
        ----------
        X : table, or one row as a dict

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or a list with one for each of several labels
            In the order of ``classes_``.
        """
        values, multilabel = self._predict_values(X), self._get_multilabel()
        return values if multilabel is None else multilabel.probabilities(values)

    def predict_log_proba(self, X: Any) -> Any:
        """Predict the natural logarithms of the class probabilities.

        Parameters
        ----------
        X : table, or one row as a dict

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or a list with one for each of several labels
        """
        return log_probabilities(self.predict_proba(X))


def log_probabilities(probabilities: Any) -> Any:
    """The logarithms of an array, or of each in a list."""
    is_list = isinstance(probabilities, list)
    with np.errstate(divide="ignore"):
        return list(map(np.log, probabilities)) if is_list else np.log(probabilities)


class BaseRegressor(BaseEstimator):
    """The methods of every regressor."""

    _estimator_type = "regressor"
    _is_multi_output = True

    def _predict_values(self, X: Any) -> NDArray[np.float64]:
        raise NotImplementedError

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Predict each row's target.

        Parameters
        ----------
        X : table, or one row as a dict
            Columns are matched by name, or by position if there are no names.

        Returns
        -------
        ndarray of shape (n_rows,), or (n_rows, n_outputs) if there are several
        """
        predictions = self._predict_values(X)
        return predictions.ravel() if predictions.shape[1] == 1 else predictions

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure R², the fraction of the targets' variance that is explained.

        Parameters
        ----------
        X : table
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        float
            The mean over the outputs.
        """
        predictions = self._predict_values(X)
        return r2_scorer(X, y, sample_weight, *predictions.shape)(predictions)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.target_tags.multi_output = self._is_multi_output
        return tags
