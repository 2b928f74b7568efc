"""Label encoding: integer codes for the distinct values of an array, or distinct pairs of two."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.data.factorize import dense_rank
from .._core.data.matrix import Matrix


def factorize_values(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The first index of each distinct value, and each value's dense rank."""
    return dense_rank(Matrix.from_array(values[:, None]))


def factorize_pairs(
    first: NDArray[Any], second: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """`factorize_values`, for pairs of integers from 0 to 2**31."""
    return factorize_values(first.astype(np.int64) << 32 | second)


def argsort_codes(codes: NDArray[Any]) -> NDArray[np.int64]:
    """A stable argsort of integers from 0 to 2**31, several times faster than NumPy's own."""
    return np.sort(codes.astype(np.int64) << 32 | np.arange(len(codes))) & 0xFFFFFFFF


def find_run_ends(values: NDArray[Any]) -> NDArray[np.int64]:
    """The index after each run of equal values."""
    return np.append(np.flatnonzero(values[1:] != values[:-1]) + 1, len(values)).astype(np.int64)
