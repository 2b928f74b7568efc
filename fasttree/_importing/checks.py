"""Checks of the numbers in an untrusted model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_FEATURES = 1 << 24  # a file only states the number, and each one costs memory
MAX_LISTED_CATEGORIES = 1 << 26  # summed over the splits


def require(holds: Any, rule: str) -> None:
    """Refuse a damaged model."""
    if not np.all(holds):
        raise ValueError(f"it is damaged: {rule}")


def unsupported(what: str) -> ValueError:
    """The error for a valid model whose predictions fasttree cannot reproduce."""
    return ValueError(f"fasttree does not support {what}")


def as_integers(numbers: NDArray[np.float64], name: str) -> NDArray[np.int64]:
    """Refuse fractions, and anything past 32 bits."""
    require((np.abs(numbers) < 2**32) & (numbers == np.trunc(numbers)), f"{name} must be integers")
    return numbers.astype(np.int64)


def check_feature_count(n_features: int) -> int:
    """Return it, if it is within the limit."""
    require(n_features > 0, "it has no columns")
    if n_features > MAX_FEATURES:
        raise unsupported(f"importing {n_features:,} columns; the limit is {MAX_FEATURES:,}")
    return n_features
