"""Build estimators from model files."""

import os
from typing import Any

from .._errors import ModelFileError
from .._pickling import find_class
from .archive import read_model
from .contents import Contents


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that ``save`` wrote.

    The file is checked in full, and nothing in it is executed.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator or RuleList
        Of the class that was saved, with the same parameters and the same predictions.

    Raises
    ------
    ModelFileError
        If the file is damaged, is not a model, or needs a newer fasttree.
    """
    return estimator_from_contents(read_model(path), path)


def estimator_from_contents(contents: Contents, path: str | os.PathLike[str]) -> Any:
    """Build the estimator or rule list whose contents were read from ``path``."""
    try:
        return build_estimator(contents)
    except (ValueError, TypeError) as error:
        raise ModelFileError(f"cannot load {os.fspath(path)!r}: {error}") from error


def build_estimator(contents: Contents) -> Any:
    """Build an estimator or a rule list, which checks that the contents are its own."""
    if contents.estimator == "RuleList":
        model = object.__new__(find_class("RuleList"))
    else:
        model = _build_unfitted(contents.estimator, contents.params)
    model._from_contents(contents)
    return model


def _build_unfitted(name: str, params: dict[str, Any]) -> Any:
    cls = find_class(name)
    if not hasattr(cls, "set_params"):
        raise ValueError(f"this version of fasttree has no {name}")
    match params.get("estimator"):
        case (str(inner), dict(inner_params)):
            params = {**params, "estimator": _build_unfitted(inner, inner_params)}
    return cls().set_params(**params)
