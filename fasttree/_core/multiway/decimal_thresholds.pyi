import numpy as np
from numpy.typing import NDArray

from ..split.splitter import Splitter
from ..split.targets import Targets

def round_up_thresholds(
    splitter: Splitter,
    targets: Targets,
    upper: NDArray[np.float64],
    feature: NDArray[np.int32],
    first_child: NDArray[np.int32],
    n_children: NDArray[np.int32],
) -> NDArray[np.float64]: ...
