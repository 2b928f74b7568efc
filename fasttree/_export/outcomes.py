"""What a node predicts, and on how many rows, in words."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .conditions import printable


def digits_to_tell_apart(estimates: NDArray[np.float64]) -> list[int]:
    """For each output, six significant digits, and more if its estimates share leading ones."""
    sizes, extents = np.abs(estimates).max(axis=0), np.ptp(estimates / 2, axis=0)
    return [
        min(6 + max(int(math.log10(size / 2 / extent)), 0), 17) if extent else 15
        for size, extent in zip(sizes, extents, strict=True)
    ]


def describe_class(label: Any, share: float, n_rows: float) -> str:
    """A label with its share of the rows."""
    share = 1 if share == 1 else min(share, 0.999)  # rounding must not claim purity
    evidence = f"{100 * share:.3g}% of {_count(n_rows)}" if n_rows else "no rows"
    return f"{printable(label)} ({evidence})"


def describe_estimates(values: NDArray[np.float64], digits: list[int], n_rows: float) -> str:
    """One estimate, or a list of them, with the number of rows."""
    estimates = ", ".join(f"{value:.{n}g}" for value, n in zip(values, digits, strict=True))
    return f"{estimates if len(values) == 1 else f'[{estimates}]'} ({_count(n_rows)})"


def _count(n_rows: float) -> str:
    number = f"{n_rows:.2g}" if n_rows < 1 else f"{n_rows:.1f}".removesuffix(".0")
    return f"{number} row{'' if number == '1' else 's'}"
