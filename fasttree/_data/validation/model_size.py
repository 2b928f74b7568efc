"""Choose a model's size when it is unclear which kind of new rows it will meet.

Dependent rows allow two kinds of test. Held-out blocks stand for new groups or later times, and
held-out random rows for more rows of the groups and times that were fitted. The second kind rewards
a model for learning each group by heart, and the first punishes it.
"""

import numpy as np
from numpy.typing import NDArray

_FAMILIAR_WEIGHT = 0.6  # of a relative gain on familiar rows, against a relative loss on new ones

# How far the loss on new rows may rise, for a greater gain on familiar ones. Learning groups by
# heart costs a new group a bounded error, but a log loss without bound. A single tree gives a new
# group the level of another, which at most doubles a squared error.
BOOSTING_TOLERANCES = {"logistic": 1.05, "softmax": 1.05, "pinball": 1.2}
BOOSTING_TOLERANCES |= dict.fromkeys(("squared", "huber", "tweedie"), 1.44)
CLASSIFICATION_TREE_TOLERANCE, REGRESSION_TREE_TOLERANCE = 1.1, 2.0


def combine_validation_losses(
    new: NDArray[np.float64], familiar: NDArray[np.float64], tolerance: float
) -> NDArray[np.float64]:
    """One loss to minimise, from the mean losses on both kinds of ever larger models.

    It is infinite where the loss on new rows is over ``tolerance`` times the least so far.
    """
    new, familiar = np.maximum(new, 1e-300), np.maximum(familiar, 1e-300)
    is_tolerable = new <= tolerance * np.minimum.accumulate(new)
    return np.where(is_tolerable, np.log(new) + _FAMILIAR_WEIGHT * np.log(familiar), np.inf)
