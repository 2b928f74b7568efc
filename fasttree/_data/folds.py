"""Deal rows into folds."""

import numpy as np
from numpy.typing import NDArray

from .seeds import generator_for


def deal_folds(
    eligible: NDArray[np.bool_], labels: NDArray[np.int32] | None, n_folds: int, seed: int
) -> NDArray[np.int32]:
    """Each row's fold, or -1 if it is not eligible. Every class is spread evenly over them."""
    rows = generator_for(seed).permutation(np.flatnonzero(eligible))
    if labels is not None:
        rows = rows[np.argsort(labels[rows], kind="stable")]
    folds = np.full(len(eligible), -1, np.int32)
    folds[rows] = np.arange(len(rows)) % n_folds
    return folds


def hold_out(
    eligible: NDArray[np.bool_], labels: NDArray[np.int32] | None, share: float, seed: int
) -> NDArray[np.bool_]:
    """A share of the eligible rows, rounded down, and of each class to within a row."""
    turns = deal_folds(eligible, labels, int(eligible.sum()), seed)  # in the order of the classes
    held: NDArray[np.bool_] = eligible & (np.floor((turns + 1) * share) > np.floor(turns * share))
    return held
