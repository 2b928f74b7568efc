"""From a model file back to an estimator."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .._errors import ModelFileError
from .base import BaseEstimator
from .base_tree_model import BaseTreeModel

if TYPE_CHECKING:
    from .._files.contents import Contents


def _build(name: str, params: dict[str, Any]) -> BaseEstimator:
    cls = getattr(import_module("fasttree"), name, None)
    if not (isinstance(cls, type) and issubclass(cls, BaseEstimator)):
        raise ValueError(f"this version of fasttree has no {name}")
    match params.get("estimator"):
        case (str(inner), dict(inner_params)):
            params = {**params, "estimator": _build(inner, inner_params)}
    return cls().set_params(**params)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that ``save`` wrote.

    The file is checked in full, and nothing in it is executed.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator
        Of the class that was saved, with the same parameters and the same predictions.

    Raises
    ------
    ModelFileError
        If the file is damaged, is not a model, or needs a newer fasttree.
    """
    from .._files.archive import read_model

    return estimator_from_contents(read_model(path), path)


def estimator_from_contents(contents: "Contents", path: str | os.PathLike[str]) -> Any:
    """The estimator that was read from a file."""
    try:
        model = _build(contents.estimator, contents.params)
        if bool(contents.trees) != isinstance(model, BaseTreeModel):
            raise ValueError(f"its trees are not those of a {contents.estimator}")
        model._from_contents(contents)
    except (ValueError, TypeError) as error:
        raise ModelFileError(f"cannot load {os.fspath(path)!r}: {error}") from error
    return model
