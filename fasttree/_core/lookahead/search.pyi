from typing import Any, TypeAlias

from numpy.typing import NDArray

from ..split.splitter import Splitter
from ..split.targets import Targets
from .coarse_table import CoarseTable

_Problem: TypeAlias = tuple[Splitter, Targets, Targets, dict[str, int], float]

def grow_lookahead(
    full: _Problem,
    coarse: _Problem,
    coarse_table: CoarseTable,
    targets: Targets,
    effort: dict[str, int],
) -> dict[str, NDArray[Any]]: ...
