"""From a model file back to an estimator."""

import os
from typing import Any

from .._errors import ModelFileError
from .base import Estimator
from .c45 import C45Classifier
from .cart import DecisionTreeClassifier, DecisionTreeRegressor
from .forest import RandomForestClassifier, RandomForestRegressor
from .id3 import ID3Classifier

ESTIMATORS: dict[str, type[Estimator]] = {
    cls.__name__: cls
    for cls in (
        C45Classifier,
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        ID3Classifier,
        RandomForestClassifier,
        RandomForestRegressor,
    )
}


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

    contents = read_model(path)
    try:
        if contents.estimator not in ESTIMATORS:
            raise ValueError(f"this version of fasttree has no {contents.estimator}")
        model = ESTIMATORS[contents.estimator]().set_params(**contents.params)
        model._restore(contents)
    except ValueError as error:
        raise ModelFileError(f"cannot load {os.fspath(path)!r}: {error}") from error
    return model
