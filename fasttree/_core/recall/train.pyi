import numpy as np
from numpy.typing import NDArray

from ..base.thread_pool import ThreadPool
from ..data.matrix import Matrix
from .features import RowEncoder
from .model import RecallModel

class TrainingSet:
    def __init__(
        self,
        encoder: RowEncoder,
        matrix: Matrix,
        labels: NDArray[np.int32],
        weights: NDArray[np.float32] | None,
        pool: ThreadPool,
    ) -> None: ...
    def train_epoch(
        self, model: RecallModel, order: NDArray[np.uint32], rate: float, max_bytes: float
    ) -> None: ...

def shuffle(order: NDArray[np.uint32], seed: int) -> None: ...
