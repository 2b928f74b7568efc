from typing import Any

from numpy.typing import NDArray

MAX_DEPTH: int

class RecallModel:
    n_classes: int
    n_nodes: int
    n_rows_seen: int
    max_candidates: int
    max_depth: int
    n_bytes: int
    def __init__(
        self,
        n_classes: int,
        width: int,
        max_candidates: int,
        max_depth: int,
        bernstein_factor: float,
    ) -> None: ...
    def arrays(self) -> dict[str, NDArray[Any]]: ...

def model_from_arrays(arrays: dict[str, NDArray[Any]]) -> RecallModel: ...
