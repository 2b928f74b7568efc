from typing import Any

from numpy.typing import NDArray

def check_indices(indices: NDArray[Any], indptr: NDArray[Any], size: int) -> tuple[bool, bool]: ...
