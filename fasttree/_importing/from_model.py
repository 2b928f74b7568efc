"""`from_model`, which finds the reader for an object or a file."""

import json
import os
import re
from collections.abc import Hashable, Iterable, Mapping
from itertools import takewhile
from typing import Any

import numpy as np

from .._core.data.ubjson import parse_ubjson
from .._errors import ModelFileError, not_fitted_error
from .._files.archive import read_model
from .._files.contents import Contents
from .._files.loading import build_estimator, estimator_from_contents
from .boosted import BoostedModel, Categories
from .checks import unsupported
from .lightgbm import read_lightgbm, read_lightgbm_object
from .scikit_learn import read_gradient_boosting, read_histogram_boosting, read_tree_or_forest
from .xgboost import read_xgboost, read_xgboost_object

_LIBRARIES = "lightgbm", "xgboost", "sklearn"
_SCIKIT_LEARN = re.compile(
    r"(DecisionTree|RandomForest|ExtraTrees|(?:Hist)?GradientBoosting)(Classifier|Regressor)"
)
_LIGHTGBM_START = re.compile(rb"tree\r?\n")
_JSON_START, _UBJSON_START = re.compile(rb'\s*\{\s*"'), re.compile(rb"\{[iUIlL#]")
_REFUSED_STARTS = {
    rb"binf|bs64|CONFIG-offset": "XGBoost's old binary format. Save it again as .json or .ubj",
    rb"booster\[|\[\s*\{\s*\"nodeid": "from XGBoost's dump_model. Write it with save_model",
    rb'\s*\{\s*"name":\s*"tree"': "from LightGBM's dump_model. Write it with save_model",
    rb"\x80[\x02-\x05]": "a pickle, which can run any code. If you trust it, load it yourself "
    "and pass the model to fasttree.from_model",
}
_START_BYTES = 256


def from_model(
    model_or_path: Any, *, categories: Mapping[Hashable, Iterable[Any]] | None = None
) -> Any:
    """Convert a tree model of LightGBM, XGBoost or scikit-learn to one that predicts the same.

    Parameters
    ----------
    model_or_path : fitted model, str or path
        A ``Booster`` or scikit-learn wrapper of LightGBM or XGBoost; one of scikit-learn's trees,
        random forests, extra trees or two kinds of gradient boosting; or the path of LightGBM's
        text file or XGBoost's JSON or UBJSON file, which need neither library. A file is checked
        in full, and nothing in it is executed. A fasttree model file is loaded as it is.
    categories : dict, optional
        For LightGBM and XGBoost, if the model does not record them: by column name or position,
        the names of the column's categories in the order of their codes.

    Returns
    -------
    estimator
        For scikit-learn's trees and forests, fasttree's class of the same name. For boosting, an
        ``ImportedClassifier`` or ``ImportedRegressor``.

    Raises
    ------
    TypeError
        If the object is not one of those models.
    ValueError
        If fasttree cannot reproduce the model's predictions. For a file it is a `ModelFileError`,
        which is also raised if the file is damaged.

    Examples
    --------
    >>> import fasttree as ft
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> model = ft.from_model(DecisionTreeRegressor().fit([[0, 5], [1, 5]], [10, 30]))
    >>> model.predict([[1, 5]]).tolist(), model.shap_values([[1, 5]]).tolist()
    ([30.0], [[10.0, 0.0]])
    """
    categories = {} if categories is None else categories
    if not (isinstance(categories, Mapping) and all(map(_is_list, categories.values()))):
        raise TypeError("categories must be a dict from a column to the list of its categories")
    if isinstance(model_or_path, str | os.PathLike):
        return estimator_from_contents(read_any_model(model_or_path, categories), model_or_path)
    try:
        with np.errstate(all="ignore"):
            read = _read_object(model_or_path, categories)
            return build_estimator(read if isinstance(read, Contents) else read.to_contents())
    except ValueError as error:
        if type(error) is not ValueError:
            raise
        raise ValueError(f"cannot import this {type(model_or_path).__name__}: {error}") from error


def read_any_model(path: str | os.PathLike[str], categories: Categories) -> Contents:
    """Read and check the file of fasttree, LightGBM or XGBoost that its first bytes show."""
    with open(path, "rb") as file:
        start = file.read(_START_BYTES)
        problem = f"cannot load {os.fspath(path)!r}"
        for pattern, description in _REFUSED_STARTS.items():
            if re.match(pattern, start):
                raise ModelFileError(f"{problem}: it is {description}")
        if start.startswith(b"PK"):
            _check_no_categories(categories)
            return read_model(path)
        if not any(each.match(start) for each in (_LIGHTGBM_START, _JSON_START, _UBJSON_START)):
            raise ModelFileError(f"{problem}: it is not a model of fasttree, LightGBM or XGBoost")
        data = start + file.read()
    try:
        with np.errstate(all="ignore"):  # whatever overflows is refused afterwards
            return _read_bytes(data, categories).to_contents()
    except MemoryError:
        raise
    except Exception as error:  # damage surfaces as errors of almost any type
        cause = f"{type(error).__name__}: {str(error)[:100]}"
        cause = (
            str(error) if type(error) is ValueError else f"it is damaged, or not a model ({cause})"
        )
        raise ModelFileError(f"{problem}: {cause[:400]}") from error


def _read_bytes(data: bytes, categories: Categories) -> BoostedModel:
    if _LIGHTGBM_START.match(data):
        return read_lightgbm(data.decode(), categories)
    document = json.loads(data) if _JSON_START.match(data) else parse_ubjson(data)
    return read_xgboost(document, categories)


def _read_object(model: Any, categories: Categories) -> BoostedModel | Contents:
    """A class is recognised by its name, so that no library is imported."""
    _check_not_overridden(type(model))
    for cls in type(model).__mro__:
        library, name = _library_of(cls), cls.__name__
        if library == "lightgbm" and name in ("Booster", "LGBMModel"):
            return read_lightgbm_object(model, categories)
        if library == "xgboost" and name in ("Booster", "XGBModel"):
            return read_xgboost_object(model, categories)
        if library == "sklearn" and _SCIKIT_LEARN.fullmatch(name):
            _check_no_categories(categories)
            if not any(hasattr(model, each) for each in ("tree_", "estimators_", "_predictors")):
                raise not_fitted_error(f"This {name} is not fitted yet; call fit first")
            if name.startswith("Hist"):
                return read_histogram_boosting(model)
            if name.startswith("Gradient"):
                return read_gradient_boosting(model)
            return read_tree_or_forest(model, name)
    raise TypeError(
        "from_model takes a model of LightGBM or XGBoost, the path of its file, or a tree, forest "
        "or gradient boosting model of scikit-learn; got "
        f"{_library_of(type(model))}'s {type(model).__name__}"
    )


def _library_of(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def _check_not_overridden(cls: type) -> None:
    """The trees are all that is imported, so a user's own way of predicting would be lost."""
    own = list(takewhile(lambda base: _library_of(base) not in _LIBRARIES, cls.__mro__))
    for method in "predict", "predict_proba", "decision_function":
        if len(own) < len(cls.__mro__) and any(method in vars(base) for base in own):
            raise unsupported(f"a subclass that has its own {method}")


def _check_no_categories(categories: Categories) -> None:
    if categories:
        raise ValueError("categories is only for models of LightGBM and XGBoost")


def _is_list(names: object) -> bool:
    return isinstance(names, Iterable) and not isinstance(names, str | bytes | set | frozenset)
