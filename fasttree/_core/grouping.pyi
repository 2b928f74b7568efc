from typing import Any

from numpy.typing import NDArray

from .search import Search
from .targets import Targets

def grow_grouped(
    search: Search, targets: Targets, policy: dict[str, float]
) -> dict[str, NDArray[Any]]: ...
