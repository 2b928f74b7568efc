"""Thresholds for values that were rounded to float32 before they were compared."""

import math

import numpy as np
from numpy.typing import NDArray

_OVERFLOW = 2.0**128  # rounding treats infinity as the float32 after the largest


def widen_bounds(bounds: NDArray[np.floating]) -> NDArray[np.float64]:
    """The bounds for which ``x <= widened`` is true just when ``float32(x) <= bound`` is."""
    with np.errstate(over="ignore"):
        below = bounds.astype(np.float32)
        below = np.where(below > bounds, np.nextafter(below, np.float32("-inf")), below)
        neighbours = np.array([below, np.nextafter(below, np.float32("inf"))], np.float64)
        middle = neighbours.clip(-_OVERFLOW, _OVERFLOW).mean(axis=0)
        rounds_down = middle.astype(np.float32) == below
    widened = np.where(rounds_down, middle, np.nextafter(middle, -np.inf))
    return np.where(bounds == np.inf, np.inf, widened)


def is_widened(bound: float) -> bool:
    """Whether it is the largest double that rounds to some float32, as a widened bound is."""
    return round_to_float32(bound) != round_to_float32(math.nextafter(bound, math.inf))


def round_to_float32(number: float) -> float:
    """The nearest float32, or an infinity."""
    with np.errstate(over="ignore"):
        return float(np.float32(number))
