import numpy as np
from numpy.typing import NDArray

from ..base.thread_pool import ThreadPool
from ..data.encoded_table import EncodedTable
from .targets import Targets

class Splitter:
    keep_workspace: bool
    rotate_features: bool
    tie_seed: int
    def __init__(
        self,
        table: EncodedTable,
        targets: Targets,
        pool: ThreadPool,
        max_features: int,
        monotonic_cst: NDArray[np.int8] | None,
        shuffle_features: bool = False,
    ) -> None: ...
    def set_allowed_features(self, features: NDArray[np.int32]) -> None: ...
    def allowed_features(self) -> list[int]: ...
