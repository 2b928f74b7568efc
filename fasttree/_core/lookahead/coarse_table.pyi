import numpy as np
from numpy.typing import NDArray

from ..split.splitter import Splitter
from ..split.targets import Targets

def select_features(splitter: Splitter, targets: Targets, features: list[int]) -> Splitter: ...

class CoarseTable:
    splitter: Splitter
    def __init__(self, splitter: Splitter, rows: NDArray[np.uint32], targets: Targets) -> None: ...
