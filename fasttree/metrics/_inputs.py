"""Read true and predicted values, by the same rules as ``fit``."""

import contextlib
import re
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._data.columns import object_array
from .._data.inputs.series import list_to_array
from .._data.targets import check_index_alignment, match_classes, read_labels, read_numbers
from .._data.weights import read_weights

Codes: TypeAlias = NDArray[np.signedinteger[Any]]
Floats: TypeAlias = NDArray[np.float64]
Weights: TypeAlias = NDArray[np.float64] | None


def check_rows(y: Any, sample_weight: Any, **others: Any) -> tuple[int, Weights]:
    """Check that all inputs have the same rows, and return their number and weights."""
    n_rows = _length("y", y)
    if not n_rows:
        raise ValueError("y has no rows")
    if hasattr(sample_weight, "__len__"):
        others["sample_weight"] = sample_weight
    for name, other in others.items():
        if (length := _length(name, other)) != n_rows:
            raise ValueError(f"{name} has {length} rows, but y has {n_rows}")
    check_index_alignment(others.pop("X", None), y=y, **others)
    return n_rows, read_weights(sample_weight, n_rows)


def _length(name: str, source: Any) -> int:
    shape = getattr(source, "shape", None)
    if shape == () or isinstance(source, str | dict) or not (shape or hasattr(source, "__len__")):
        raise TypeError(f"{name} must be a list, an array or a series; got {type(source).__name__}")
    return int(shape[0]) if shape else len(source)


def read_named_labels(source: Any, name: str, n_rows: int) -> tuple[NDArray[Any], Codes]:
    """`read_labels`, with ``name`` in place of ``y`` in error messages."""
    try:
        return read_labels(source, n_rows)
    except ValueError as error:
        raise ValueError(re.sub(r"\by\b", name, str(error), count=1)) from None


def read_predicted_labels(
    predicted: Any, classes: NDArray[Any], n_rows: int
) -> tuple[NDArray[Any], Codes]:
    """The distinct labels that were predicted, and each row's index among them."""
    floats = isinstance(predicted, np.ndarray) and predicted.dtype.kind == classes.dtype.kind == "f"
    if floats and predicted.ndim == 1 and (classes % 1).any():  # y was declared categorical
        return np.unique(predicted, return_inverse=True)
    return read_named_labels(predicted, "predicted", n_rows)


def read_classes(classes: Any) -> NDArray[Any]:
    """Distinct labels, in the order given."""
    if not _length("classes", classes):
        raise ValueError("classes is empty")
    array = classes if isinstance(classes, np.ndarray) else list_to_array(list(classes), 1)
    if array.ndim != 1 or len(set(array.tolist())) < len(array):
        raise ValueError("classes must be a list of distinct labels")
    return np.asarray(array)


def union_classes(classes: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
    """The labels of both, sorted if they can be compared."""
    extra = classes[match_classes(classes, others) < 0]
    if len(classes) - len(extra) == len(others):
        return classes
    same_kind = extra.dtype.kind == others.dtype.kind
    union = np.concatenate([others, extra]) if same_kind else object_array([*others, *extra])
    with contextlib.suppress(TypeError):
        union = np.sort(union)
    return union


def find_class(label: Any, classes: NDArray[Any]) -> int:
    """The index of the class that ``positive`` names."""
    with contextlib.suppress(ValueError):
        if (index := int(match_classes(object_array([label]), classes)[0])) >= 0:
            return index
    raise ValueError(f"positive={label!r} is not one of the classes {classes[:20].tolist()}")


def read_finite(source: Any, name: str, n_rows: int) -> Floats:
    """Predicted numbers, as a 2D array."""
    if type(source) is np.ndarray and source.dtype.kind == "f" and source.ndim in (1, 2):
        numbers = source.astype(np.float64, copy=False).reshape(n_rows, -1)
    else:
        numbers = read_numbers(source, name, n_rows)
    if not (finite := np.isfinite(numbers)).all():
        raise ValueError(f"{name} is NaN or infinite at row {finite.all(axis=1).argmin()}")
    return numbers


def read_scores(source: Any, name: str, n_rows: int) -> Floats:
    """One predicted number for each row."""
    scores = read_finite(source, name, n_rows)
    if scores.shape[1] > 1:
        raise ValueError(f"{name} has {scores.shape[1]} columns, but must have one")
    return scores[:, 0]


def weighted_mean(values: NDArray[Any], weights: Weights) -> Any:
    """The weighted mean over the rows. Weights are scaled first, so that no product overflows."""
    return np.average(values, axis=0, weights=None if weights is None else weights / weights.max())


def mean_of_defined(scores: Any) -> float:
    """The mean of the scores that are not NaN; NaN if they all are."""
    defined = np.asarray(scores)[~np.isnan(scores)]
    return float(defined.mean()) if len(defined) else np.nan
