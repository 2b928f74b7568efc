"""Random numbers from a seed."""

import numpy as np


def make_random_state(seed: int) -> "np.random.RandomState":
    """Unlike the newer generators, RandomState promises the same stream in every NumPy."""
    return np.random.RandomState(divmod(seed, 2**32))
