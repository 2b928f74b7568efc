"""Float32 round trips: 1.2 becomes 1.2000000476837158 after being stored as a float32."""

import numpy as np

_FLOAT32_WHOLE = 2**23  # a float32 of this size has no fraction


def through_float32(number: float) -> float:
    """A fraction rounded to float32. Whole numbers may be ids, so they stay exact."""
    return float(np.float32(number)) if abs(number) < _FLOAT32_WHOLE else number


def shortest_decimal(number: float) -> float:
    """The shortest decimal of a float32 value; any other number is returned unchanged."""
    is_float32 = abs(number) < _FLOAT32_WHOLE and through_float32(number) == number
    return float(str(np.float32(number))) if is_float32 else number


def was_float32(number: float) -> bool:
    """Whether a number has the rounding error of a float32."""
    return shortest_decimal(number) != number
