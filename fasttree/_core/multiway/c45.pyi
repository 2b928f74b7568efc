from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..split.splitter import Splitter
from ..split.targets import Targets

def grow_c45(
    splitter: Splitter,
    targets: Targets,
    params: dict[str, float],
    high_cardinality: NDArray[np.bool_],
) -> dict[str, NDArray[Any]]: ...
