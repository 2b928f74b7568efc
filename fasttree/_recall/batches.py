"""Read the labels of the batches of ``partial_fit``."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.parsing.objects import as_builtin
from .._data.targets import match_classes, read_labels


def read_declared_classes(classes: Any) -> NDArray[Any]:
    """The distinct labels of ``classes=``, in order."""
    if isinstance(classes, set | frozenset):
        classes = list(classes)
    if isinstance(classes, str | bytes) or not hasattr(classes, "__len__") or not len(classes):
        raise ValueError(f"classes must list every label that can occur; got {classes!r}")
    try:
        return read_labels(classes, len(classes))[0]
    except ValueError as error:
        raise ValueError(f"classes is not a list of labels: {error}") from None


def encode_labels(y: Any, n_rows: int, known: NDArray[Any]) -> NDArray[np.int32]:
    """Each row's index among the known classes."""
    classes, labels = read_labels(y, n_rows)
    if classes.dtype.kind == known.dtype.kind != "O":  # avoids building a dict of all the classes
        indices = np.searchsorted(known, classes).clip(0, len(known) - 1)
        if (known[indices] == classes).all():
            return indices.astype(np.int32)[labels]
    indices = match_classes(classes, known)
    if indices.min() < 0:
        raise ValueError(
            f"y holds {as_builtin(classes[indices.argmin()])!r}, which is not one of the model's "
            "classes. List them all as classes in the first call to partial_fit"
        )
    return indices.astype(np.int32)[labels]
