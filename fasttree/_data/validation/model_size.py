"""Model selection when new rows may come either from new groups or from the training groups.

Dependent rows allow two validation losses. Held-out blocks represent new groups or later times;
held-out random rows represent more rows of the groups and times seen in training. Memorising each
group lowers the second loss and raises the first.
"""

import numpy as np
from numpy.typing import NDArray

_SEEN_WEIGHT = 0.6  # of a relative gain on seen groups, against a relative loss on new ones

# The factor by which the loss on new groups may rise, in return for a larger gain on seen ones.
# A tree that memorises groups predicts another's mean for a new one, at most doubling its MSE.
CLASSIFICATION_TREE_TOLERANCE, REGRESSION_TREE_TOLERANCE = 1.1, 2.0


def combine_validation_losses(
    new: NDArray[np.float64], seen: NDArray[np.float64], tolerance: float
) -> NDArray[np.float64]:
    """One loss to minimise, from both mean losses of a sequence of ever larger models.

    It is infinite where the loss on new groups exceeds ``tolerance`` times its minimum so far.
    """
    new, seen = np.maximum(new, 1e-300), np.maximum(seen, 1e-300)
    is_tolerable = new <= tolerance * np.minimum.accumulate(new)
    mean_log = (np.log(new) + _SEEN_WEIGHT * np.log(seen)) / (1 + _SEEN_WEIGHT)
    return np.where(is_tolerable, mean_log, np.inf)
