"""Read and check sample and class weights."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .multilabel import Codes, MultiLabel, naming_label
from .targets import read_numbers


def read_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64] | None:
    """One contiguous weight per row, or None if none were given."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    return _check_total(read_partition_weights(sample_weight, n_rows), "sample_weight")


def read_partition_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64]:
    """The weights of part of a table, which may all be zero."""
    weights = read_numbers(sample_weight, "sample_weight", n_rows)
    if weights.shape[1] > 1:
        raise ValueError(f"sample_weight must be one-dimensional; got shape {weights.shape}")
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative at row {weights.argmin()}")
    return weights[:, 0]


def apply_class_weight(
    class_weight: Any,
    classes: NDArray[Any],
    labels: NDArray[np.int32],
    weights: NDArray[np.float64] | None,
) -> NDArray[np.float64] | None:
    """Multiply each row's weight by that of its class."""
    if class_weight is None:
        return weights
    factors = compute_class_weight(class_weight, classes, np.bincount(labels))
    with np.errstate(over="ignore"):
        return _check_total(factors[labels] * (1.0 if weights is None else weights), "class_weight")


def apply_label_weights(
    class_weight: Any, multilabel: MultiLabel, codes: Codes, weights: NDArray[np.float64] | None
) -> NDArray[np.float64] | None:
    """Multiply each row's weight by that of its class of each label, as scikit-learn does."""
    if class_weight is None:
        return weights
    if isinstance(class_weight, str):
        class_weight = [class_weight] * len(multilabel)
    if not (isinstance(class_weight, Sequence) and len(class_weight) == len(multilabel)):
        raise ValueError(
            f"y has {len(multilabel)} labels, so class_weight must be None, 'balanced' or a list "
            f"with a dict for each; got {class_weight!r}"
        )
    product = np.ones(len(codes)) if weights is None else weights.copy()
    for i, (classes, own_codes) in enumerate(zip(multilabel.classes, codes.T, strict=True)):
        counts = np.bincount(own_codes[own_codes >= 0], minlength=len(classes))
        given = class_weight[i]
        if isinstance(given, Mapping) and len(classes) == 1:  # its other class may be named
            given = {classes[0]: 1, **given}
        with naming_label(multilabel.name(i)):
            factors = compute_class_weight(given, classes, np.maximum(counts, 1))
        with np.errstate(over="ignore", invalid="ignore"):
            product *= np.append(factors, 1)[own_codes]  # the last is for an unknown class
    return _check_total(product, "class_weight")


def balance_weights(labels: NDArray[np.int32], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Scale each class's weights so that all have the same total, and the sum is kept."""
    totals = np.bincount(labels, weights)
    within_class: NDArray[np.float64] = weights / np.where(totals > 0, totals, 1)[labels]
    return within_class * float(totals.sum() / np.count_nonzero(totals))


def apply_partial_class_weight(
    class_weight: Any,
    classes: NDArray[Any],
    labels: NDArray[np.int32],
    weights: NDArray[np.float64] | None,
) -> NDArray[np.float64] | None:
    """`apply_class_weight`, for rows that may lack classes that ``class_weight`` names."""
    if isinstance(class_weight, Mapping):
        class_weight = {**dict.fromkeys(classes, 1), **class_weight}
    return apply_class_weight(class_weight, classes, labels, weights)


def compute_class_weight(
    class_weight: Any, classes: NDArray[Any], counts: NDArray[Any]
) -> NDArray[np.float64]:
    """Each class's weight, given its number of rows."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        factors: NDArray[np.float64] = counts.sum() / (len(classes) * counts)
        return factors
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}")
    for label, factor in class_weight.items():
        if not (isinstance(factor, Real) and 0 <= float(factor) < math.inf):
            raise ValueError(f"class_weight of {label!r} must be a number >= 0; got {factor!r}")
    unknown, unweighted = class_weight.keys() - set(classes), set(classes) - class_weight.keys()
    # An unknown key is fine, since a fold may lack a class, but not if a class also has no weight.
    if unknown and unweighted:
        raise ValueError(
            f"class_weight names {unknown.pop()!r}, which is not one of the classes "
            f"{classes[:20].tolist()}"
        )
    return np.array([class_weight.get(label, 1) for label in classes], np.float64)


def _check_total(weights: NDArray[np.float64], name: str) -> NDArray[np.float64]:
    with np.errstate(over="ignore"):
        total = weights.sum()
    if total == 0:
        raise ValueError(f"{name} leaves every row with a weight of zero")
    if not total < 1e308:
        raise ValueError(f"{name} is infinite, or too large to add up")
    return weights
