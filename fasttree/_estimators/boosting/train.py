"""The training loop, which runs several boosters in step, and the boosters of one machine."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..._core.base.thread_pool import ThreadPool
from ..._core.boosting.binned_data import BinnedData, bin_matrices
from ..._core.boosting.booster import Booster
from ..._core.boosting.feature_groups import build_feature_groups
from ..._core.boosting.find_bins import find_bins
from ..._core.boosting.gradients import Gradients
from ..._core.data.bin_mapper import BinMapper
from ..._core.data.matrix import Matrix
from ..._core.data.row_sampling import subsample_counts
from ..._progress import progress
from ..._threads import count_threads, thread_map
from .callbacks import Callback, RoundInfo, call_callbacks
from .early_stopping import N_CORE_TOTALS, EarlyStopping, LossRows
from .heavy_weights import Floats, WeightScale
from .metric_history import MetricHistory
from .objectives import Objective, scores_by_row
from .params import BoostingParams
from .screening import Runner, ScreeningRunner
from .validation_sets import History

MAX_ROWS_FOR_BINNING = 100_000
_VALUES_PER_THREAD = 4096
_SECONDS_PER_BATCH = 0.05


class Boosters(Protocol):
    """The models of one fit, on this machine or on a cluster."""

    objective: Objective
    params: BoostingParams
    bin_mapper: BinMapper

    def running(self) -> AbstractContextManager[object]:
        """Hold the threads or the partitions. `advance` is called only within the block."""

    def advance(self, losses: Floats) -> None:
        """Run some rounds, and write their loss totals by model and round."""

    def count_rounds(self) -> int:
        """The number of rounds of this fit that every model has finished."""

    def loss_drift(self) -> Floats | float:
        """The sum of the models' `Booster.drift`."""

    def finish(self, model: int) -> NDArray[Any]:
        """A model's node records, by round and output. Called at most once, after the block."""


@dataclass(frozen=True)
class TrainingResult:
    """What `train` found."""

    objective: Objective
    params: BoostingParams
    bin_mapper: BinMapper
    records: list[NDArray[Any]]  # of each model that is kept
    n_rounds: int  # to keep; the records and the losses may go on past them
    train_loss: Floats
    validation_loss: Floats
    validation_history: History
    best_log_loss: float  # as `EarlyStopping.find_best_log_loss`
    interrupt: KeyboardInterrupt | None  # for the caller to raise, once it has kept the rounds


def train(
    boosters: Boosters,
    normalizers: Floats,
    verbose: object = 0,
    metric: MetricHistory | None = None,
    callbacks: Sequence[Callback] = (),
) -> TrainingResult:
    """Run rounds until early stopping, a callback's true result, the last round or Ctrl-C.

    ``normalizers`` are those of `LossRows.normalizers`, over all the rows.
    """
    objective, params, interrupt = boosters.objective, boosters.params, None
    stopping = EarlyStopping(objective, params, normalizers, metric)
    max_rounds = params.n_rounds - params.first_round
    losses = np.zeros((params.n_models, max_rounds, len(normalizers)))
    rounds = _run_rounds(boosters, stopping, losses, metric is None and not callbacks)
    try:
        with boosters.running(), progress(rounds, max_rounds, verbose, "round") as counted:
            for _ in counted:
                if metric is not None:
                    metric.add_round()
                if callbacks:
                    info = _describe_round(boosters, stopping, losses, metric)
                    if call_callbacks(callbacks, info):
                        break
    except KeyboardInterrupt as error:
        if not boosters.count_rounds():
            raise
        interrupt = error
    history = _loss_history(boosters, losses)
    by_set = [{"loss": stopping.mean_losses(history, total)} for total in stopping.set_totals]
    if metric is not None and by_set:
        for total, by_metric in zip(stopping.set_totals, by_set, strict=True):
            by_metric[metric.scoring.name] = metric.values(total, len(history))
        if interrupt is None and params.patience is not None:
            metric.scoring.check_history(by_set[0][metric.scoring.name], by_set[0]["loss"])
    return TrainingResult(
        objective,
        params,
        boosters.bin_mapper,
        [boosters.finish(model) for model in range(params.n_discarded, params.n_models)],
        stopping.count_kept_rounds(history),
        stopping.mean_losses(history, 0),
        stopping.mean_losses(history, 1),
        by_set,
        stopping.find_best_log_loss(history),
        interrupt,
    )


def _describe_round(
    boosters: Boosters, stopping: EarlyStopping, losses: Floats, metric: MetricHistory | None
) -> RoundInfo:
    n_rounds = boosters.count_rounds()
    last, validation = _loss_history(boosters, losses, n_rounds - 1), []
    for total in stopping.set_totals:
        validation.append({"loss": float(stopping.mean_losses(last, total)[0])})
        if metric is not None:
            validation[-1][metric.scoring.name] = metric.latest(total)
    train_loss = float(stopping.mean_losses(last, 0)[0])
    return RoundInfo(boosters.params.first_round + n_rounds, train_loss, validation)


def _run_rounds(
    boosters: Boosters, stopping: EarlyStopping, losses: Floats, in_batches: bool
) -> Iterator[None]:
    """Yield once per round. The sizes of the batches depend on the clock; the result does not."""
    batch_size, patience, max_rounds = 1, boosters.params.patience, losses.shape[1]
    stop = max_rounds if patience is None else 0
    while True:
        first = boosters.count_rounds()
        # Decide only on reaching `stop`. Huber's history changes with later rounds, so a decision
        # after each batch would depend on the clock.
        if patience is not None and first == stop:
            stop = min(max_rounds, stopping.find_stop(_loss_history(boosters, losses)))
        if (n := min(batch_size, stop - first)) <= 0:
            return
        started = time.perf_counter()
        boosters.advance(losses[:, first : first + n])
        if in_batches:
            seconds = max(time.perf_counter() - started, 1e-6)
            batch_size = max(1, min(16 * n, int(n * _SECONDS_PER_BATCH / seconds)))
        yield from [None] * n


def _loss_history(boosters: Boosters, losses: Floats, first: int = 0) -> Floats:
    """The totals over all models, by finished round. Huber's end at those of its last threshold."""
    totals = losses[:, first : boosters.count_rounds()].sum(axis=0)
    history: Floats = totals - boosters.loss_drift()
    return history


@dataclass(slots=True)
class BoostingData:
    """The training rows, followed by those of any validation sets."""

    matrices: list[Matrix]
    rows: LossRows
    scores: Floats  # to start from, by output and row
    bins: BinnedData | None = None  # of the matrices, if they are binned already

    def in_core_units(self, objective: Objective) -> "BoostingData":
        """With the targets and scores of several outputs divided by their scales."""
        if (scales := objective.output_scales) is None:
            return self
        rows = self.rows._replace(y=self.rows.y / scales)
        return replace(self, rows=rows, scores=self.scores / scales[:, None])

    def row_ranges(self) -> list[slice]:
        """The rows of each matrix."""
        ends = accumulate((matrix.n_rows for matrix in self.matrices), initial=0)
        return [slice(start, stop) for start, stop in pairwise(ends)]


class LocalBoosters:
    """`Boosters` on this machine. Each has a pool of threads, which it may share with others."""

    bin_mapper: BinMapper

    def __init__(
        self, data: BoostingData, objective: Objective, params: BoostingParams, n_jobs: int | None
    ) -> None:
        self._data, self._train_weights = data, data.rows.weights[: data.matrices[0].n_rows]
        self.objective = objective
        self.params = params.with_typical_weight(
            WeightScale.from_weights(self._train_weights).typical
        )
        n_values = params.n_models * objective.n_outputs * data.matrices[0].n_values
        self._n_threads = count_threads(n_jobs, n_values // _VALUES_PER_THREAD)
        self._n_pools = min(self._n_threads, params.n_models) if objective.kernel else 1
        self._boosters: list[Booster] = []
        self._final_scores: dict[int, tuple[Floats, float]] = {}  # with their origin, by model
        self._runners: list[Runner] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        """Bin the table and create the boosters. No thread outlives the block."""
        data, objective, params, n_pools = self._data, self.objective, self.params, self._n_pools
        with ExitStack() as stack:
            pools = [stack.enter_context(ThreadPool(self._n_threads))]
            rows, min_rows = np.flatnonzero(self._train_weights), params.tree.min_samples_leaf
            bins = data.bins or bin_table(data.matrices, rows, params.max_bins, pools[0], min_rows)
            self.bin_mapper, self._map = bins.bin_mapper, stack.enter_context(thread_map(n_pools))
            if n_pools > 1:
                pools = [ThreadPool(self._n_threads // n_pools) for _ in range(n_pools)]
                for pool in pools:
                    stack.callback(pool.interrupt)
            for model in range(params.n_models):
                # The last model takes over the data's scores.
                scores = data.scores if model + 1 == params.n_models else data.scores.copy()
                gradients = data.rows.make_gradients(objective.kernel_args(), model, scores)
                pool = pools[model % n_pools]
                sibling = self._boosters[model % n_pools] if model >= n_pools else None
                booster = make_booster(bins, gradients, objective, params, pool, model, sibling)
                self._boosters.append(booster)
                runner: Runner = booster
                if not objective.kernel:
                    runner = _NumpyBooster(booster, objective, data, model)
                elif data.rows.further_weights is not None:
                    runner = _SeveralSetsBooster(booster, objective, data)
                if n_selected := params.n_selected_features:
                    rate = params.learning_rate
                    runner = ScreeningRunner(runner, booster, bins, pool, n_selected, rate)
                self._runners.append(runner)
            yield

    def advance(self, losses: Floats) -> None:
        """Run the pools side by side, and each pool's models in turn."""
        list(self._map(partial(self._advance_pool, losses), range(self._n_pools)))

    def count_rounds(self) -> int:
        """As in `Boosters`."""
        first = self.params.first_round
        return min((booster.round for booster in self._boosters), default=first) - first

    def loss_drift(self) -> Floats:
        """As in `Boosters`."""
        drift: Floats = np.sum([np.asarray(runner.drift) for runner in self._runners], axis=0)
        return drift

    def read_scores(self, model: int, rows: NDArray[np.intp]) -> Floats:
        """A model's raw scores after its last round, by row and output."""
        by_output, origin = self._find_scores(model)
        shift = self.objective.kernel_args()["origin"] - origin
        scores: Floats = np.add(by_output[:, rows].T, shift, order="C")
        scales = self.objective.output_scales
        return scores if scales is None else scores * scales

    def finish(self, model: int) -> NDArray[Any]:
        """As in `Boosters`."""
        self._final_scores[model] = self._find_scores(model)  # the booster lets go of them
        return self._boosters[model].finish()

    def _find_scores(self, model: int) -> tuple[Floats, float]:
        if model in self._final_scores:
            return self._final_scores[model]
        gradients = self._boosters[model].gradients
        return gradients.scores, gradients.origin

    def _advance_pool(self, losses: Floats, pool: int) -> None:
        for model in range(pool, len(losses), self._n_pools):
            self._runners[model].advance(losses[model])


def bin_table(
    matrices: list[Matrix],
    rows: NDArray[np.intp],
    max_bins: int,
    pool: ThreadPool,
    min_samples_leaf: int = 1,
) -> BinnedData:
    """Bin all the matrices, with edges found from these ascending rows of the first."""
    eligible = None
    if len(rows) > MAX_ROWS_FOR_BINNING:
        eligible = np.zeros(matrices[0].n_rows, np.uint8)
        eligible[rows] = 1
        rows = rows[subsample_counts(len(rows), MAX_ROWS_FOR_BINNING, 0) > 0]
    bin_mapper = find_bins(matrices[0], rows.astype(np.uint32), max_bins, pool, eligible)
    bins = bin_matrices(matrices, bin_mapper, pool)
    build_feature_groups(bins, min_samples_leaf, pool)
    return bins


def make_booster(
    bins: BinnedData,
    gradients: Gradients,
    objective: Objective,
    params: BoostingParams,
    pool: ThreadPool,
    model: int = 0,
    sibling: Booster | None = None,
) -> Booster:
    """Create the core's booster for one model."""
    return Booster(
        bins,
        gradients,
        params.grower_params(objective),
        params.constraints,
        params.shrinkage(objective),
        objective.refits(),
        params.model_seed(model),
        params.first_round,
        pool,
        sibling,
        params.has_vector_leaves,
        objective.sketch_directions,
    )


def set_gradients(booster: Booster, gradients: Floats, hessians: Floats) -> None:
    """Write the next round's weighted derivatives, by output and training row, in core units."""
    for i, values in enumerate((gradients, hessians)):
        clipped = np.clip(values, -1e30, 1e30)
        booster.gradients.values[:, : values.shape[1], i] = clipped
        booster.gradients.sums[:, i] = np.abs(clipped).sum(axis=1)


class _SeveralSetsBooster:
    """Runs a booster one round at a time, and adds the total of each further validation set."""

    def __init__(self, booster: Booster, objective: Objective, data: BoostingData) -> None:
        assert data.rows.further_weights is not None
        self._booster, self._kernel_args = booster, objective.kernel_args()
        self._sets = [
            (rows, data.rows.as_validation_set(rows, weights))
            for rows, weights in zip(data.row_ranges()[2:], data.rows.further_weights, strict=True)
        ]
        self._drift = np.zeros(len(self._sets))

    @property
    def drift(self) -> Floats:
        """As `Booster.drift`."""
        return np.append(self._booster.drift, self._drift)

    def advance(self, losses: Floats) -> None:
        """As `Booster.advance`."""
        gradients = self._booster.gradients
        for totals in losses:
            further, parameter = totals[N_CORE_TOTALS:], gradients.parameter
            further[:] = np.nan  # in case Ctrl-C comes before the round is evaluated
            self._booster.advance(totals[None])
            further[:] = self._compute_totals(parameter) + self._drift
            if gradients.parameter != parameter:
                self._drift = further - self._compute_totals(gradients.parameter)

    def _compute_totals(self, parameter: float) -> Floats:
        scores, origin = self._booster.gradients.scores, self._booster.gradients.origin
        kernel_args, totals = self._kernel_args | {"parameter": parameter, "origin": origin}, []
        for rows, loss_rows in self._sets:
            gradients = loss_rows.make_gradients(kernel_args, 0, scores[:, rows].copy())
            gradients.compute()
            totals.append(gradients.totals[1])
        return np.array(totals)


class _NumpyBooster:
    """Runs a booster whose objective has no kernel, one round at a time."""

    def __init__(
        self, booster: Booster, objective: Objective, data: BoostingData, model: int
    ) -> None:
        self._booster, self._objective, self._n_train = booster, objective, data.matrices[0].n_rows
        self._y, self._scores = objective.read_only_targets(data.rows.y), booster.gradients.scores
        self._weights, self._parts = data.rows.weights_by_total(model), data.row_ranges()
        self._derivatives = self._compute_derivatives()
        self._totals, self.drift = np.zeros((2, len(self._weights)))

    def advance(self, losses: Floats) -> None:
        """As `Booster.advance`."""
        for totals in losses:
            old_scores, old_gradients = self._scores.copy(), self._derivatives[0]
            derivatives = self._derivatives[:, :, : self._n_train]
            if not derivatives[1].any():
                raise ValueError("loss must return some hessians above 0")
            gradients, hessians = derivatives * self._weights[0, : self._n_train]
            set_gradients(self._booster, gradients / self._objective.gradient_scale, hessians)
            totals[:] = self._totals  # in case Ctrl-C comes before the round is evaluated
            self._booster.advance(np.empty((1, 0)))
            self._derivatives = self._compute_derivatives()
            row_losses = self._objective.loss(self._y, scores_by_row(self._scores))
            if row_losses is not None:
                self._totals = (self._weights * row_losses).sum(axis=1)
            else:  # the trapezoidal rule
                changes = (old_gradients + self._derivatives[0]) * (self._scores - old_scores)
                self._totals = self._totals + (self._weights * changes.sum(axis=0)).sum(axis=1) / 2
            totals[:] = self._totals

    def _compute_derivatives(self) -> Floats:
        """The training rows and the validation sets get a call each, as the user gave them."""
        parts = self._parts
        found = [self._objective.stacked_gradients(self._y[i], self._scores[:, i]) for i in parts]
        derivatives = np.concatenate(found, axis=2)
        if not np.isfinite(derivatives).all():
            raise ValueError("loss returned a gradient or hessian that is not finite")
        if derivatives[1].min() < 0:
            raise ValueError("loss must return hessians of at least 0")
        return derivatives
