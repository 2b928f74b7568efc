"""The training state of a Recall Tree, which ``partial_fit`` continues from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._core.base.thread_pool import ThreadPool
from .._core.data.matrix import Matrix
from .._core.recall.model import RecallModel
from .._core.recall.train import TrainingSet, shuffle
from .._memory import check_memory, memory_limit
from .encoding import RecallEncoding

_ADVICE = "Give partial_fit fewer rows at a time, or use fewer columns or classes"


@dataclass(frozen=True)
class RecallBatch:
    """Rows to train on."""

    matrix: Matrix
    labels: NDArray[np.int32]
    weights: NDArray[np.float64] | None

    def weighted_rows(self) -> NDArray[np.uint32]:
        """The rows that have a positive weight."""
        if self.weights is None:
            return np.arange(self.matrix.n_rows, dtype=np.uint32)
        return np.flatnonzero(self.weights).astype(np.uint32)

    def count_bytes(self, encoding: RecallEncoding) -> int:
        """The size of the encoded batch, not counting missing values."""
        n_sparse = int(np.count_nonzero(encoding.places < 0))
        n_terms = min(self.matrix.n_rows * n_sparse, self.matrix.n_values)
        return self.matrix.n_rows * (4 * encoding.coder.width + 36) + 8 * n_terms


@dataclass(eq=False)
class RecallState:
    """``learner`` is updated in place; the other fields are replaced."""

    encoding: RecallEncoding
    learner: RecallModel
    seed: int
    n_rows: float = 0  # of positive weight, each counted once
    mean_weight: float = 0

    def prepare(
        self, batch: RecallBatch, encoding: RecallEncoding, pool: ThreadPool
    ) -> TrainingSet:
        """Encode a batch, with this state's encoding or an extension of it."""
        rows = batch.weighted_rows()
        size = self.learner.n_bytes + batch.count_bytes(encoding)
        check_memory(size, f"The model and {batch.matrix.n_rows:,} encoded rows", _ADVICE)
        encoding = encoding.refined(batch.matrix, rows)
        n_rows = self.n_rows + len(rows)
        weight = len(rows) if batch.weights is None else float(batch.weights[rows].sum())
        mean = max(self.mean_weight * (self.n_rows / n_rows) + weight / n_rows, 5e-324)
        weights = None
        if batch.weights is not None or mean != 1:
            given = np.ones(len(batch.labels)) if batch.weights is None else batch.weights
            weights = (given / mean).clip(1e-12).astype(np.float32)  # so products stay normal
        training_set = TrainingSet(encoding.coder, batch.matrix, batch.labels, weights, pool)
        self.encoding, self.n_rows, self.mean_weight = encoding, n_rows, mean
        return training_set

    def learn(
        self, training_set: TrainingSet, order: NDArray[np.uint32], rate: float, max_bytes: float
    ) -> None:
        """Shuffle ``order``, and train for one epoch."""
        shuffle(order, (self.seed + self.learner.n_rows_seen) % 2**64)
        try:
            training_set.train_epoch(self.learner, order, rate, max_bytes)
        except MemoryError:
            raise MemoryError(
                f"The model has grown to {self.learner.n_bytes / 1e9:,.1f} GB, and there is no "
                "memory for more. Lower max_candidates or max_depth, or use fewer features"
            ) from None

    def memory_budget(self, batch: RecallBatch) -> float:
        """The bytes to which the model may grow while the batch is in memory."""
        return memory_limit() - batch.count_bytes(self.encoding)


def make_learner(
    batch: RecallBatch, encoding: RecallEncoding, n_classes: int, shape: tuple[int, int, float]
) -> RecallModel:
    """An untrained model. ``shape`` is ``max_candidates``, ``max_depth``, ``bernstein_factor``."""
    width = encoding.coder.width
    size = n_classes * (4 * width + 12) + batch.count_bytes(encoding)
    subject = f"Weights for {n_classes:,} classes and {batch.matrix.n_rows:,} encoded rows"
    check_memory(size, f"{subject} of {len(encoding.places):,} columns", _ADVICE)
    return RecallModel(n_classes, width, *shape)
