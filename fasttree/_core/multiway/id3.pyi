from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..split.splitter import Splitter
from ..split.targets import Targets

def grow_id3(
    splitter: Splitter,
    targets: Targets,
    max_depth: int,
    min_weight: float,
    n_bins: NDArray[np.int32],
) -> dict[str, NDArray[Any]]: ...
