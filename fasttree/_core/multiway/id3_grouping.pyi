from typing import Any

from numpy.typing import NDArray

from ..split.splitter import Splitter
from ..split.targets import Targets

def grow_id3_grouped(
    splitter: Splitter, targets: Targets, params: dict[str, float]
) -> dict[str, NDArray[Any]]: ...
