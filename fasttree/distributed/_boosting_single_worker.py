"""Train on one worker a table that is too small to repay a round trip for each pass."""

from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from .._core.data.matrix import Matrix
from .._estimators.boosting.early_stopping import LossRows
from .._estimators.boosting.heavy_weights import Floats
from .._estimators.boosting.train import BoostingData, LocalBoosters, TrainingResult, train
from .._progress import progress
from ._boosting_worker import BoostingPartition, make_binned_data
from ._engines import Partitions


def train_on_one_worker(
    parts: Partitions[BoostingPartition], normalizers: Floats, verbose: object
) -> TrainingResult:
    """Run `train` there, and free the partitions. The progress bar fills once it has finished."""
    with parts:
        (result,) = parts.exchange(_send_whole, partial(_train, normalizers), 1)
    with progress(result.train_loss, result.params.n_rounds, verbose, "round") as rounds:
        list(rounds)
    return result


def _send_whole(part: BoostingPartition) -> dict[int, BoostingPartition]:
    return {0: part}


def _train(normalizers: Floats, _: int, parts: list[BoostingPartition]) -> TrainingResult:
    parts = sorted(parts, key=lambda part: int(part.keys[0]))  # they arrive in any order
    order = np.argsort(np.concatenate([part.keys for part in parts]), kind="stable")

    def concatenate(name: str) -> Any:
        """In the order of the keys, on which the trees' samples of rows then depend."""
        arrays = list(map(attrgetter(name), parts))
        return None if arrays[0] is None else np.concatenate(arrays, -1).take(order, -1)

    first, columns = parts[0], concatenate("columns")
    rows = LossRows(*(concatenate(f"rows.{name}") for name in LossRows._fields))
    scores = np.repeat(first.objective.init_score[:, None], len(order), axis=1)
    bins = make_binned_data(columns, first.bin_mapper)
    data = BoostingData([Matrix.from_array(columns.T)], rows, scores, bins)
    return train(LocalBoosters(data, first.objective, first.params, 1), normalizers)
