"""Set boosters up on one binned table, and give them their threads."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.base.thread_pool import ThreadPool
from ..._core.boosting.binned_data import BinnedData, bin_matrices
from ..._core.boosting.booster import Booster
from ..._core.boosting.feature_groups import build_feature_groups
from ..._core.boosting.find_bins import find_bins
from ..._core.boosting.gradients import Gradients
from ..._core.data.matrix import Matrix
from ..._core.data.row_sampling import subsample_counts
from ..._threads import count_threads, thread_map
from .custom_objective import Steered
from .heavy_weights import typical_weight
from .objectives import Floats, Loss
from .params import Settings
from .rounds import Rounds

MAX_ROWS_FOR_BINNING = 100_000
_VALUES_PER_THREAD = 4096


@dataclass(slots=True)
class Material:
    """The training rows, followed by any that the user gave for validation."""

    matrices: list[Matrix]
    targets: Floats
    weights: Floats  # of mean 1 over the training rows that have any
    held_out: NDArray[np.bool_]  # by model and row; each row of no weight is held out of all
    scores: Floats  # by output and row
    trends: NDArray[np.int8] | None = None  # by column
    first_round: int = 0
    bins: BinnedData | None = None  # of the matrices, if they have been binned already
    validation_weights: NDArray[np.float32] | None = None  # by model, weighting and row

    def validation_weights_of(self, model: int) -> NDArray[np.float32] | None:
        """As `Gradients` takes them."""
        return None if self.validation_weights is None else self.validation_weights[model]


class _HuberRounds(Rounds):
    """Huber's threshold moves, so each round is credited with its change under its own."""

    def history(self) -> Floats:
        """It ends at the loss under the last threshold."""
        boosters: Any = self.boosters
        history: Floats = super().history() - np.sum([each.drift for each in boosters], axis=0)
        return history


def for_typical_weight(settings: Settings, weight: float) -> Settings:
    """With the penalties measured in rows of this weight, as they otherwise are in mean rows."""
    shape = settings.shape
    penalties = {name: getattr(shape, name) * weight for name in ("l1", "l2", "min_gain")}
    return replace(settings, shape=replace(shape, typical_weight=weight, **penalties))


def bin_table(
    matrices: list[Matrix],
    rows: NDArray[np.intp],
    max_bins: int,
    pool: ThreadPool,
    leaf_rows: int = 1,
) -> BinnedData:
    """Cut the columns by these ascending rows of the first matrix. Any other rides along."""
    eligible = None
    if len(rows) > MAX_ROWS_FOR_BINNING:
        eligible = np.zeros(matrices[0].n_rows, np.uint8)
        eligible[rows] = 1
        rows = rows[subsample_counts(len(rows), MAX_ROWS_FOR_BINNING, 0) > 0]
    bin_mapper = find_bins(matrices[0], rows.astype(np.uint32), max_bins, pool, eligible)
    bins = bin_matrices(matrices, bin_mapper, pool)
    build_feature_groups(bins, leaf_rows, pool)
    return bins


def make_booster(
    bins: BinnedData,
    material: Material,
    loss: Loss,
    settings: Settings,
    pool: ThreadPool,
    model: int = 0,
    sibling: Booster | None = None,
) -> Booster:
    """The last of the models takes over the material's scores."""
    slopes = Gradients(
        loss.for_core(),
        material.targets,
        None if (material.weights == 1).all() else material.weights,
        material.held_out[model].view(np.uint8),
        material.scores if model + 1 == len(material.held_out) else material.scores.copy(),
        material.validation_weights_of(model),
    )
    return Booster(
        bins,
        slopes,
        settings.shape_for(loss),
        np.empty(0, np.int8) if material.trends is None else material.trends,
        settings.stepping_for(loss),
        settings.seed_of(model),
        material.first_round,
        pool,
        sibling,
    )


@contextmanager
def boosting(
    material: Material, loss: Loss, settings: Settings, n_jobs: int | None
) -> Iterator[Rounds]:
    """The rounds, ready to run. The threads form crews, each of which takes some of the models."""
    n_models, table = len(material.held_out), material.matrices[0]
    n_portions = n_models * len(loss.bases) * table.n_values // _VALUES_PER_THREAD
    n_threads = count_threads(n_jobs, n_portions)
    n_crews = 1 if loss.derivatives else min(n_threads, n_models)
    settings = for_typical_weight(settings, typical_weight(material.weights[: table.n_rows]))
    with ExitStack() as stack:
        teams = [stack.enter_context(ThreadPool(n_threads))]
        rows = np.flatnonzero(material.weights[: table.n_rows])
        bins = material.bins or bin_table(
            material.matrices, rows, settings.max_bins, teams[0], settings.shape.min_samples_leaf
        )
        mapping = stack.enter_context(thread_map(n_crews))
        if n_crews > 1:
            teams = [ThreadPool(n_threads // n_crews) for _ in range(n_crews)]
            for pool in teams:
                stack.callback(pool.interrupt)
        boosters: list[Booster] = []
        for i in range(n_models):
            pool, sibling = teams[i % n_crews], boosters[i % n_crews] if i >= n_crews else None
            boosters.append(make_booster(bins, material, loss, settings, pool, i, sibling))
        runners: Sequence[Booster | Steered] = boosters
        if loss.derivatives:
            runners = [
                Steered(
                    booster,
                    loss,
                    material.targets,
                    material.weights,
                    material.held_out[i],
                    table.n_rows,
                    material.validation_weights_of(i),
                )
                for i, booster in enumerate(boosters)
            ]

        def advance(losses: Floats) -> None:
            def advance_crew(crew: int) -> None:
                for model in range(crew, n_models, n_crews):
                    runners[model].advance(losses[model])

            list(mapping(advance_crew, range(n_crews)))

        n_rounds = settings.n_rounds - material.first_round
        kind = _HuberRounds if loss.family == "huber" else Rounds
        yield kind(boosters, bins.bin_mapper, n_rounds, settings.patience, advance)
