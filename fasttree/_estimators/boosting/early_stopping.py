"""Early stopping: which rows each model holds out, what they weigh, and which round is best."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from ..._core.boosting.gradients import Gradients
from ..._data.factorize import factorize_pairs
from ..._data.validation.model_size import combine_validation_losses
from ..._data.validation.scheme import ValidationMethod, ValidationScheme, groups_if_several
from ..._fit_data import Dataset
from ..._parameters import check_choice
from .heavy_weights import Floats
from .objectives import Objective
from .params import MAX_SPLITS, BoostingParams, is_auto

if TYPE_CHECKING:
    from .metric_history import MetricHistory

N_CORE_TOTALS = 3
_MIN_SCORED_CLASS_ROWS = 10
_LARGE_GROUP_FRACTION = 0.01
_N_RANDOM_FOLDS = 10  # a model that holds out blocks holds out one of these too
_N_CAPPED, _MIN_CAP_IN_MEDIANS = 100, 10

Mask = NDArray[np.bool_]


class LossRows(NamedTuple):
    """The targets of some rows, and their weights in each of the core's three loss totals.

    The first total is over the rows that are fitted, and the second over those that are held out.
    With dependent rows there is a third, for `combine_validation_losses`. Each validation set after
    the first adds a total, which the core does not compute.
    """

    y: Floats  # by row; of several regression outputs, by row and output
    weights: Floats  # of mean 1 over the training rows that have any
    held_out: Mask  # by model and row; a row of no weight is held out of every model
    # By model, validation total and row; None if the second total uses `weights`, with no third.
    validation_weights: NDArray[np.float32] | None = None
    # By validation set after the first, and row. Their rows have no weight in `weights`.
    further_weights: Floats | None = None
    queries: NDArray[np.int32] | None = None  # by row, in ranking. Each set numbers its own

    def with_validation_sets(self, sets: list[Dataset], weights: list[Floats]) -> "LossRows":
        """Append the rows of some sets, of which the first is the one to stop on."""
        if not sets:
            return self
        targets, queries = [each.squeezed_y for each in sets], self.queries
        if queries is not None:
            queries = np.concatenate([queries, *(np.asarray(each.groups) for each in sets)])
        ends = np.cumsum([len(self.y), *map(len, targets)])
        further = np.zeros((len(targets) - 1, ends[-1]))
        for i, own in enumerate(further, 1):
            own[ends[i] : ends[i + 1]] = weights[i]
        return self._replace(
            y=np.concatenate([self.y, *targets]),
            weights=np.concatenate([self.weights, weights[0], np.zeros(ends[-1] - ends[1])]),
            held_out=np.pad(self.held_out, ((0, 0), (0, ends[-1] - ends[0])), constant_values=True),
            further_weights=further if len(further) else None,
            queries=queries,
        )

    def take(self, models: slice, rows: slice | NDArray[np.intp]) -> "LossRows":
        """Some models and some rows, without any further validation sets."""
        held_out, by_total = self.held_out[models][:, rows], self.validation_weights
        if by_total is not None:
            by_total = np.ascontiguousarray(by_total[models][..., rows])
        held_out, queries = np.ascontiguousarray(held_out), self._queries_of(rows)
        return LossRows(self.y[rows], self.weights[rows], held_out, by_total, None, queries)

    def as_validation_set(self, rows: slice | NDArray[np.intp], weights: Floats) -> "LossRows":
        """Some rows that one model holds out, with these weights, which are by row of all."""
        y, queries = self.y[rows], self._queries_of(rows)
        return LossRows(y, weights[rows], np.ones((1, len(y)), bool), queries=queries)

    def _queries_of(self, rows: slice | NDArray[np.intp]) -> NDArray[np.int32] | None:
        return None if self.queries is None else self.queries[rows]

    def make_gradients(self, kernel_args: dict[str, Any], model: int, scores: Floats) -> Gradients:
        """One model's gradient buffers, which borrow the scores."""
        if make := kernel_args.get("make_loss"):
            by_total = self.weights_by_total(model)[:N_CORE_TOTALS]
            losses = [make(self.y, own, self.queries) if own.any() else None for own in by_total]
            kernel_args = kernel_args | {"listwise": losses}
        return Gradients(
            kernel_args,
            self.y.ravel(),
            None if (self.weights == 1).all() else self.weights,
            self.held_out[model].view(np.uint8),
            scores,
            None if self.validation_weights is None else self.validation_weights[model],
        )

    def weights_by_total(self, models: int | slice) -> Floats:
        """By total and row, for one model or summed over several."""
        held_out = np.atleast_2d(self.held_out[models])
        weights = np.zeros((N_CORE_TOTALS, len(self.y)))
        weights[0] = self.weights * (~held_out).sum(axis=0, dtype=np.int8)
        if self.validation_weights is None:
            weights[1] = self.weights * held_out.sum(axis=0, dtype=np.int8)
        else:
            by_model = self.validation_weights[models].reshape(-1, 2, len(self.y))
            weights[1:] = by_model.sum(axis=0, dtype=float)
        if self.further_weights is not None:  # then there is one model
            return np.concatenate([weights, self.further_weights])
        return weights

    def normalizers(self, objective: Objective) -> Floats:
        """For each total over all models: its weight, and its lowest possible value."""
        lowest, by_total = objective.min_loss(self.y), self.weights_by_total(slice(None))
        return np.array([(w.sum(), 0 if lowest is None else (w * lowest).sum()) for w in by_total])


class EarlyStopping:
    """Decides when to stop. A history holds the loss totals of each finished round."""

    def __init__(
        self,
        objective: Objective,
        params: BoostingParams,
        normalizers: Floats,
        metric: "MetricHistory | None" = None,
    ) -> None:
        self._patience, self._tol, self._metric = params.patience, params.tol, metric
        self._tol_reference = 0  # the first round that no later one has yet beaten by `tol`
        self._normalizers, self._loss_scale = normalizers, objective.loss_scale
        # None unless there are two validation losses to combine.
        self._tolerance = objective.validation_tolerance if normalizers[2, 0] else None
        if metric is not None and metric.scoring.metric is None:  # a function has no known scale
            self._tolerance = None

    @property
    def set_totals(self) -> list[int]:
        """The total of each validation set. Rows that are held out automatically are one set."""
        further = range(N_CORE_TOTALS, len(self._normalizers))
        return [1, *further] if self._normalizers[1, 0] else []

    def mean_losses(self, history: Floats, total: int) -> Floats:
        """One of the totals as a mean loss, by round; empty if it has no rows."""
        weight, min_loss = self._normalizers[total]
        if not weight:
            return np.empty(0)
        means: Floats = (history[:, total] - min_loss) / weight * self._loss_scale
        return means

    def count_kept_rounds(self, history: Floats) -> int:
        """The number of rounds up to the best one, or all of them without early stopping."""
        if self._patience is None or not len(history):
            return len(history)
        if self._metric is None:
            return int(self._criterion(history).argmin()) + 1
        # Accuracy or F1 can stay level for many rounds while the model improves, so the loss
        # breaks ties.
        return int(np.lexsort((history[:, 1], self._criterion(history)))[0]) + 1

    def find_best_log_loss(self, history: Floats) -> float:
        """The logarithm of the lowest validation loss, or of the combination of the two."""
        if self._tolerance is not None:
            return float(self._criterion(history).min(initial=np.inf))
        return math.log(max(self.mean_losses(history, 1).min(initial=np.inf), 1e-300))

    def find_stop(self, history: Floats) -> int:
        """The number of rounds to stop at, unless one of those still to come is an improvement."""
        assert self._patience is not None
        last = self._find_last_improvement(history)
        if self._tol and len(history):
            last = min(last, self._find_tol_reference(history, self._patience) + 1)
        return last + self._patience

    def _find_tol_reference(self, history: Floats, patience: int) -> int:
        """scikit-learn's rule: stop once none of `patience` rounds beats the one before by tol."""
        totals = (1,) if self._tolerance is None else (1, 2)
        errors = np.column_stack([self._errors(history, total) for total in totals])
        i = self._tol_reference
        while (errors[i + 1 : i + 1 + patience] < errors[i] - self._tol).any():
            i += 1
        self._tol_reference = i
        return i

    def _find_last_improvement(self, history: Floats) -> int:
        """The number of rounds up to the last one that gave a reason to go on."""
        last_improved = self.count_kept_rounds(history)
        if self._tolerance is not None and len(history):
            # The combined loss may worsen for a while and still end lower, through the third total.
            seen = history[:, 2] if self._metric is None else self._errors(history, 2)
            is_best = seen < np.minimum.accumulate(np.append(np.inf, seen[:-1]))
            improved = np.flatnonzero(is_best & np.isfinite(self._criterion(history)))
            last_improved = max(last_improved, int(improved.max(initial=0)) + 1)
        return last_improved

    def _criterion(self, history: Floats) -> Floats:
        if self._tolerance is None:
            return history[:, 1] if self._metric is None else self._errors(history, 1)
        errors = self._errors(history, 1), self._errors(history, 2)
        return combine_validation_losses(*errors, self._tolerance)

    def _errors(self, history: Floats, total: int) -> Floats:
        """The mean loss by round, or the metric in a form where lower is better."""
        if self._metric is None:
            return self.mean_losses(history, total)
        return self._metric.errors(total, len(history))


class FitArgs(NamedTuple):
    """Arguments of ``fit``, as the user gave them."""

    X: Any
    y: Any
    groups: Any
    X_val: list[Any]  # a table for each validation set
    init: Any = None  # the estimator whose scores are the offsets, fitted


@dataclass(frozen=True)
class HoldOut:
    """The rows that each model holds out.

    A model that lacks a whole period, a large group or part of a small table predicts badly. Such
    models come first and only find the round to stop at. The last one then fits all the rows.
    """

    masks: Mask  # as `LossRows.held_out`
    validation_weights: NDArray[np.float32] | None = None  # as in `LossRows`
    n_discarded: int = 0
    method: str | None = None

    @classmethod
    def build(
        cls, masks: Mask, weights: list[Floats], n_full: int, method: str, has_weight: Mask
    ) -> "HoldOut":
        """Append ``n_full`` models that fit all rows. ``weights`` are of up to two totals."""
        n_validating, padded = len(masks), np.pad(masks, ((0, n_full), (0, 0))) | ~has_weight
        validation_weights = None
        if weights:
            validation_weights = np.zeros((len(padded), 2, masks.shape[1]), np.float32)
            validation_weights[:n_validating, : len(weights)] = np.stack(weights, axis=1)
        return cls(padded, validation_weights, n_validating if n_full else 0, method)

    def update_params(self, params: BoostingParams) -> BoostingParams:
        """Record the number of models that there turned out to be, and the method."""
        n_models, n_discarded = len(self.masks), self.n_discarded
        return replace(params, n_models=n_models, n_discarded=n_discarded, validation=self.method)


class FoldAssignment(NamedTuple):
    """The held-out rows of each model that validates."""

    masks: Mask  # by model and row
    random_masks: Mask | None  # random rows that are held out too, if `masks` are blocks
    is_scored: Mask  # by row: whether it counts in a validation loss
    n_full: int  # further models, which fit all the rows

    def weigh(self, weights: Floats, copy_weights: Floats | None) -> tuple[Mask, list[Floats]]:
        """All the rows that are held out, and their weights in each validation total."""
        masks, random_masks = self.masks, self.random_masks
        first = masks * (weights if copy_weights is None else weights * copy_weights)
        if random_masks is not None:
            return masks | random_masks, [first, (random_masks & ~masks) * weights]
        # Oversampling is meant to make the copies count, though new rows will have none.
        return masks, [first] if copy_weights is None else [first, masks * weights]


def is_splitter(validation: Any) -> bool:
    """Whether it is a scikit-learn splitter, or a list of training and test rows."""
    return not isinstance(validation, str) and (
        hasattr(validation, "split") or isinstance(validation, Iterable)
    )


def check_validation(validation: Any) -> Any:
    """Return "auto" or the name of a method."""
    return check_choice("validation", validation, ("auto", *get_args(ValidationMethod)))


def choose_scheme(validation: Any, rows: Dataset, is_needed: bool) -> ValidationScheme:
    """Follow ``validation``. Only "auto" and a splitter leave anything to be inferred."""
    if is_splitter(validation) or is_auto(validation):
        return rows.validation_scheme() if is_needed else ValidationScheme()
    groups = groups_if_several(rows.groups, rows.has_weight)
    return ValidationScheme(check_validation(validation), groups)


def hold_out(
    validation: Any,
    args: FitArgs,
    rows: Dataset,
    weights: Floats,
    scheme: ValidationScheme,
    params: BoostingParams,
) -> HoldOut:
    """Choose each model's held-out rows. ``weights`` are the rows', scaled for the core."""
    has_weight = rows.has_weight
    if not params.validation_fraction:
        return HoldOut(~has_weight[None])
    if is_splitter(validation):
        masks, tests = _read_splits(validation, args, has_weight)
        n_full = _count_models(params, discards=True)[1]
        return HoldOut.build(masks, [tests * weights], n_full, "splitter", has_weight)

    has_copies = rows.groups is None and scheme.groups is not None
    copy_weights = 1 / scheme.group_sizes(has_weight) if has_copies else None
    folds = assign_folds(validation, rows, scheme, copy_weights, params)
    capped = cap_validation_weights(weights, rows.labels) * folds.is_scored
    masks, by_total = folds.weigh(capped, copy_weights)
    if len(by_total) == 1 and np.array_equal(by_total[0], masks * weights):
        by_total = []
    return HoldOut.build(masks, by_total, folds.n_full, scheme.method, has_weight)


def assign_folds(
    validation: Any,
    rows: Dataset,
    scheme: ValidationScheme,
    copy_weights: Floats | None,
    params: BoostingParams,
) -> FoldAssignment:
    """``copy_weights`` are 1 over each row's number of copies; None if no row is a copy."""
    eligible = is_scored = _rows_of_common_classes(rows, copy_weights)
    if rows.groups is not None:  # without a group that is most of the table, little would be fitted
        has_weight = rows.has_weight
        is_majority = 2 * scheme.group_sizes(has_weight) > np.count_nonzero(has_weight)
        eligible = has_weight & (~is_majority | (scheme.method == "last"))
        is_scored = _rows_of_classes_in_several_groups(rows, is_scored) & eligible
        if not is_scored.any():
            is_scored = eligible
    n_validating, n_full = _count_models(params, _holds_out_large_parts(scheme, eligible))
    masks = _choose_folds(scheme, eligible, rows.labels, params, n_validating)
    if is_auto(validation) and scheme.method == "blocks":
        folds = scheme.randomized().folds(eligible, rows.labels, _N_RANDOM_FOLDS, params.seed)
        random_masks = folds == np.arange(len(masks))[:, None]
        scored, fitted = random_masks & ~masks & is_scored, eligible & ~masks & ~random_masks
        if scored.any(axis=1).all() and fitted.any(axis=1).all():
            return FoldAssignment(masks, random_masks, is_scored, n_full)
    return FoldAssignment(masks, None, is_scored, n_full)


def cap_validation_weights(weights: Floats, labels: NDArray[np.int32] | None) -> Floats:
    """Keep a few heavy rows from deciding when to stop. The cap scales with a class's weight."""
    present = weights > 0
    if weights.max() <= _MIN_CAP_IN_MEDIANS * weights[present].min():
        return weights
    typical: Any = np.median(weights[present])
    if labels is not None:
        logs = np.bincount(labels[present], np.log(weights[present]), labels.max() + 1)
        typical = np.exp(logs / np.maximum(np.bincount(labels, present), 1))[labels]
    heavy = np.quantile(weights[present], max(1 - _N_CAPPED / np.count_nonzero(present), 0))
    capped: Floats = np.minimum(weights, np.maximum(heavy, _MIN_CAP_IN_MEDIANS * typical))
    return capped


def _count_models(params: BoostingParams, discards: bool) -> tuple[int, int]:
    """Those that hold rows out, and those that do not. A discarded model holds out two folds."""
    return ((params.n_models + 1) // 2, 1) if discards or params.refits else (params.n_models, 0)


def _rows_of_common_classes(rows: Dataset, copy_weights: Floats | None) -> Mask:
    """A rare class needs all its rows for fitting, and may weigh enough to end the fit."""
    has_weight = rows.has_weight
    if rows.labels is None:
        return has_weight
    row_counts = has_weight if copy_weights is None else has_weight * copy_weights
    counts = np.bincount(rows.labels, row_counts).round()
    is_common: Mask = counts >= min(_MIN_SCORED_CLASS_ROWS, counts.max() / 4)
    return has_weight & is_common[rows.labels]


def _rows_of_classes_in_several_groups(rows: Dataset, mask: Mask) -> Mask:
    """A class of one group is unknown to the model that holds it out, whatever the round."""
    if rows.labels is None or rows.groups is None:
        return mask
    labels = rows.labels[mask]
    firsts = factorize_pairs(labels, rows.groups[mask])[0]
    has_several: Mask = np.bincount(labels[firsts], minlength=rows.width) > 1
    return mask & has_several[rows.labels]


def _holds_out_large_parts(scheme: ValidationScheme, eligible: Mask) -> bool:
    if scheme.method != "random":
        return True
    largest = 0 if scheme.groups is None else np.bincount(scheme.groups[eligible]).max()
    return bool(largest > max(_LARGE_GROUP_FRACTION * np.count_nonzero(eligible), 10))


def _choose_folds(
    scheme: ValidationScheme, eligible: Mask, labels: Any, params: BoostingParams, n_validating: int
) -> Mask:
    """Choose ``params.n_models`` folds, and divide them among about ``n_validating`` models."""
    fraction, seed = params.validation_fraction, params.seed
    if params.n_models == 1 or scheme.method == "last":
        return scheme.hold_out(eligible, labels, fraction, seed)[None]
    folds = scheme.folds(eligible, labels, round(1 / fraction), seed)
    n_folds = folds.max() + 1
    chosen = np.arange(min(params.n_models, n_folds))
    if scheme.method == "blocks":  # evenly spaced, back from the latest
        chosen = n_folds - 1 - chosen * n_folds // len(chosen)
    n_needed = math.ceil(len(chosen) / max(n_folds // 2, 1))  # for each to fit half of the folds
    n_validating = min(max(n_validating, n_needed), len(chosen))
    return np.array([np.isin(folds, chosen[i::n_validating]) for i in range(n_validating)])


def check_whole_queries(held: HoldOut, queries: NDArray[np.int32], has_weight: Mask) -> None:
    """Only a splitter can divide a query among several. A single query has to be divided."""
    if held.method != "splitter" or not np.ptp(queries[has_weight]):
        return
    for mask in held.masks:
        if np.isin(queries[mask & has_weight], queries[~mask]).any():
            raise ValueError(
                "validation divides a query between training and other rows; give a splitter "
                "that keeps groups whole, such as GroupKFold"
            )


def _read_splits(splitter: Any, args: FitArgs, has_weight: Mask) -> tuple[Mask, Mask]:
    """For each split, the rows that are not fitted and the test rows."""
    if hasattr(splitter, "split"):
        X = args.X if hasattr(args.X, "shape") else np.empty((len(has_weight), 0))
        splitter = splitter.split(X, args.y, args.groups)
    splits = list(islice(splitter, MAX_SPLITS + 1))
    if not 0 < len(splits) <= MAX_SPLITS:
        raise ValueError(f"validation must give from 1 to {MAX_SPLITS} splits")
    masks = np.zeros((2, len(splits), len(has_weight)), bool)
    try:
        for i, (train, test) in enumerate(splits):
            masks[0, i, train], masks[1, i, test] = True, True
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"validation must give pairs of training and test rows of X ({error})"
        ) from None
    trains, tests = masks & has_weight
    if (trains & tests).any() or not (trains.any(axis=1).all() and tests.any()):
        raise ValueError("validation must give training rows, and other rows to test on")
    return ~trains, tests
