from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..split.splitter import Splitter
from ..split.targets import Targets

def grow_cart(
    splitter: Splitter,
    targets: Targets,
    rules: dict[str, float],
    max_leaves: int | None,
    seed: int,
    sample: NDArray[np.uint32] | None = None,
) -> tuple[dict[str, NDArray[Any]], NDArray[np.uint32], NDArray[np.bool_]]: ...
