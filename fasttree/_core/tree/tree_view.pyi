from typing import Any

from numpy.typing import NDArray

class TreeView:
    def __init__(self, arrays: dict[str, NDArray[Any]], n_features: int, n_values: int) -> None: ...

def view_stacked_trees(
    arrays: dict[str, NDArray[Any]], sizes: NDArray[Any], n_features: int, n_values: int
) -> list[TreeView]: ...
