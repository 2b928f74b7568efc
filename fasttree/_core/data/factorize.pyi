from typing import Any

import numpy as np
from numpy.typing import NDArray

def factorize(values: NDArray[np.object_]) -> tuple[NDArray[np.int32], list[Any]]: ...
def read_record(
    record: dict[Any, Any], keys: tuple[Any, ...], readers: tuple[Any, ...]
) -> NDArray[np.float64] | None: ...
