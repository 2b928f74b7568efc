"""Training and test rows that the user chooses, by a scikit-learn splitter or as a list."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MAX_SPLITS = 100


def is_splitter(value: Any) -> bool:
    """Whether it is a scikit-learn splitter, or a list of training and test rows."""
    return not isinstance(value, str) and (hasattr(value, "split") or isinstance(value, Iterable))


def read_splits(
    name: str, splitter: Any, X: Any, y: Any, groups: Any, has_weight: NDArray[np.bool_]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """For each split, the rows that are not fitted and the test rows."""
    if hasattr(splitter, "split"):
        X = X if hasattr(X, "shape") else np.empty((len(has_weight), 0))
        splitter = splitter.split(X, y, groups)
    splits = list(islice(splitter, _MAX_SPLITS + 1))
    if not 0 < len(splits) <= _MAX_SPLITS:
        raise ValueError(f"{name} must give from 1 to {_MAX_SPLITS} splits")
    masks = np.zeros((2, len(splits), len(has_weight)), bool)
    try:
        for i, (train, test) in enumerate(splits):
            masks[0, i, train], masks[1, i, test] = True, True
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must give pairs of training and test rows of X ({error})"
        ) from None
    trains, tests = masks & has_weight
    if (trains & tests).any() or not (trains.any(axis=1).all() and tests.any()):
        raise ValueError(f"{name} must give training rows, and other rows to test on")
    return ~trains, tests
