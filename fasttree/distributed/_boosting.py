"""Set up gradient boosting on the partitions, with the steps of a fit on one machine."""

import math
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.base.thread_pool import ThreadPool
from .._core.boosting.feature_groups import find_splittable
from .._core.boosting.find_bins import find_bins
from .._core.boosting.grower import count_drawn_features
from .._core.data.bin_mapper import BinMapper
from .._data.features.target_encoding import as_source_pairs
from .._data.schema import Schema
from .._estimators.boosting.base import BaseGradientBoosting
from .._estimators.boosting.binned_columns import concatenate_edges, select_edges
from .._estimators.boosting.choose_objective import make_objective
from .._estimators.boosting.early_stopping import HoldOut, LossRows
from .._estimators.boosting.heavy_weights import Floats, WeightScale, WeightSummary
from .._estimators.boosting.objectives import Objective
from .._estimators.boosting.params import BoostingParams, UserParams, resolve_params
from .._estimators.boosting.target_encoding import TargetTransform
from .._estimators.boosting.target_summary import RowFunction, TargetSummary, root_mean_square
from .._estimators.boosting.train import train
from .._model.tree_model import TreeModel
from .._tree.ordinal import count_unordered
from ._boosting_driver import BATCH_BYTES, ClusterBoosters, count_report_words, train_on_one_worker
from ._boosting_worker import BoostingPartition
from ._columns import ColumnRoles
from ._dependence import find_dependence, regroup
from ._encoding import EncodedPartition, PartitionEncoder, add, compute_totals
from ._engines import DistributedFrame, Partitions
from ._schema_inference import FrameSummary
from ._target_encoding import CrossFitEncoder, KeySummer, find_sorted, fit_target_encodings
from ._validation import FoldSampler, HoldOutRule

MAX_WORK_FOR_ONE_WORKER = 24_000_000  # values read per round; below it, latency dominates
_BINS_SENT_PER_LATENCY = 750_000  # take as long to send and add as all the round trips of a round
_BYTES_PER_SCORE = 16  # with its gradient and hessian
MAX_ROWS_FOR_SHARED_SCALE = 1 << 24  # with more, a row's gradient would be quantised too coarsely


def fit_boosting(
    model: BaseGradientBoosting, frame: DistributedFrame, summary: FrameSummary
) -> None:
    """Fit the model in place."""
    given, n_classes = UserParams.from_estimator(model), len(summary.class_counts)
    objective = make_objective(model, n_classes, len(summary.roles.targets))
    seed = given.draw_seed()
    class_weight = getattr(model, "class_weight", None)
    encoder = PartitionEncoder(frame, summary, class_weight, given.check_max_bins())
    needs_folds = given.stops_early() or bool(given.encoded_columns(summary.schema, 1))
    dependence = find_dependence(given.validation, frame, summary, encoder, needs_folds)
    encode = partial(encoder, find_groups=dependence.find_groups)
    with ExitStack() as stack:
        encoded = stack.enter_context(frame.partitions(summary.roles.names).keep(encode))
        targets = _PartitionedTargets(encoded, summary, objective)
        objective.initialize(targets)
        n_rows = targets.totals.n_rows
        if needs_folds:
            encoded = stack.enter_context(regroup(encoded, dependence, summary.n_partitions))
        folds = FoldSampler(encoded, dependence, summary.class_counts, n_rows)
        schema, binner = _add_target_encodings(
            given, encoder, summary, targets.mean_weight, objective, folds
        )
        params = resolve_params(given, objective, schema, n_rows, seed)
        kept, params = _drop_unsplittable(encoded.reduce(binner.count_bins, add), params)
        bin_mapper = select_edges(binner.bin_mapper, kept)
        rule = HoldOutRule(folds, given.validation, params) if params.validation_fraction else None
        params = rule.params if rule else params
        prepare = _PartitionPreparer(
            binner, kept, bin_mapper, objective, params, targets.scale, targets.mean_weight, rule
        )
        parts = encoded.keep(prepare)

    normalizers = parts.reduce(methodcaller("normalizers"), add)
    if params.patience is not None and not normalizers[:2, 0].all():
        parts.release()
        raise ValueError("there are too few rows to hold some out; give a number of n_estimators")
    if _suits_one_worker(n_rows, bin_mapper, objective.n_outputs, params):
        result = train_on_one_worker(parts, normalizers, model.verbose)
    else:
        params = params.with_typical_weight(targets.scale.typical_in_histograms())
        boosters = ClusterBoosters(parts, bin_mapper, objective, params, n_rows)
        result = train(boosters, normalizers, model.verbose)
    features = np.array(schema.training_columns)[kept].tolist()
    mean_prediction = partial(_mean_prediction, frame, summary.roles, targets.totals.weight)
    model._set_trained(result, schema, features, summary.classes, mean_prediction)


def _suits_one_worker(
    n_rows: int, bin_mapper: BinMapper, n_outputs: int, params: BoostingParams
) -> bool:
    """Whether passes would spend more on latency and on moving histograms than they could save."""
    n_features, n_trees = len(bin_mapper.arrays[3]), params.count_trees_per_round(n_outputs)
    work_per_row = n_features + n_outputs if params.has_vector_leaves else n_features * n_outputs
    n_sent = n_trees * count_report_words(bin_mapper, params)
    if n_rows * (n_features + _BYTES_PER_SCORE * n_outputs * params.n_models) > BATCH_BYTES:
        n_sent = 0  # the worker would need more memory for the rows than for the histograms
    limit = MAX_WORK_FOR_ONE_WORKER * (1 + n_sent * params.n_models / _BINS_SENT_PER_LATENCY)
    return n_rows * work_per_row * params.n_models <= limit


class _PartitionedTargets(TargetSummary):
    """Checks the targets, and computes each further statistic with a pass over the partitions."""

    def __init__(
        self, parts: Partitions[EncodedPartition], summary: FrameSummary, objective: Objective
    ) -> None:
        label = f"column {', '.join(map(repr, summary.roles.targets))}"
        check = partial(objective.check_targets, label=label)
        self._parts, self.totals = parts, compute_totals(parts, len(summary.class_counts), check)
        self.mean_weight = self.totals.weight / self.totals.n_rows
        self.scale, self.has_offsets = WeightScale(self.totals.n_rows), bool(summary.roles.offset)
        if self.totals.min_weight < self.totals.max_weight:
            self.scale = WeightScale.from_summary(parts.reduce(_weights, WeightSummary.merge))

    def minus_offsets(self) -> TargetSummary:
        return _PartitionedResiduals(self)

    def average(self, function: RowFunction, reduce_heavy: bool = False) -> Floats:
        summer = partial(_weighted_sum, function, self.scale if reduce_heavy else None)
        total, weight = self._parts.reduce(summer, add)
        return np.asarray(total / weight)

    def mean(self) -> float:
        return float(self.totals.center[0])

    def maximum(self) -> float:
        return self.totals.max_y

    def mean_deviation(self, center: float) -> float:
        deviation: float = self._parts.reduce(partial(_deviation, center, self.totals.weight), add)
        return deviation

    def means_and_deviations(self) -> tuple[Floats, Floats]:
        deviations = partial(_standard_deviations, self.totals.center, self.totals.weight)
        return self.totals.center, self._parts.reduce(deviations, np.hypot)

    def class_totals(self, n_classes: int) -> NDArray[Any]:
        return np.asarray(self._parts.reduce(partial(_class_totals, self.scale, n_classes), add))

    def product_scale(self) -> WeightScale:
        return WeightScale.from_summary(self._parts.reduce(_products, WeightSummary.merge))


class _PartitionedResiduals(TargetSummary):
    """The targets minus their offsets, with the statistics that squared error needs."""

    def __init__(self, targets: TargetSummary) -> None:
        self._targets = targets

    def mean(self) -> float:
        return float(self._targets.average(_residuals))

    def mean_deviation(self, center: float) -> float:
        return float(self._targets.average(partial(_residual_deviations, center)))


def _residuals(y: Floats, offsets: Floats) -> Floats:
    residuals: Floats = y - offsets[0]
    return residuals


def _residual_deviations(center: float, y: Floats, offsets: Floats) -> Floats:
    return np.abs(_residuals(y, offsets) - center)


def _weighted_sum(
    function: RowFunction, scale: WeightScale | None, part: EncodedPartition
) -> tuple[Floats, float]:
    assert part.offsets is not None
    weights = part.weights if scale is None else scale.for_init_score(part.weights)
    return (function(part.y, part.offsets) * weights).sum(axis=-1), float(weights.sum())


def _weights(part: EncodedPartition) -> WeightSummary:
    return WeightSummary.from_weights(part.weights)


def _products(part: EncodedPartition) -> WeightSummary:
    return WeightSummary.from_weights(part.weights * part.y)


def _deviation(center: float, total_weight: float, part: EncodedPartition) -> float:
    return float(np.sum(np.abs(part.y - center) * (part.weights / total_weight)))


def _standard_deviations(means: Floats, total_weight: float, part: EncodedPartition) -> Floats:
    """The partition's parts of them, whose squares add up."""
    fraction = math.sqrt(part.weights.sum() / total_weight)
    return root_mean_square(part.y - means, part.weights) * fraction


def _class_totals(scale: WeightScale, n_classes: int, part: EncodedPartition) -> NDArray[Any]:
    return np.bincount(part.y.astype(np.intp), scale.for_init_score(part.weights), n_classes)


def _mean_prediction(
    frame: DistributedFrame, roles: ColumnRoles, weight: float, model: TreeModel
) -> float:
    total = frame.partitions(roles.names).reduce(partial(_sum_predictions, model, roles), add)
    return float(total / weight)


def _sum_predictions(model: TreeModel, roles: ColumnRoles, rows: Any) -> float | None:
    if not len(rows):
        return None
    predictions = model.predict(model.read(rows, "GradientBoostingRegressor", False), 1)
    return float(predictions.ravel() @ roles.weights(rows))


@dataclass(frozen=True)
class _Binner:
    """Gives a partition's bins, with those of any derived features after its own."""

    bin_mapper: BinMapper
    derive: CrossFitEncoder | None = None

    def __call__(self, part: EncodedPartition) -> NDArray[np.uint8]:
        if self.derive is None:
            return part.bins
        derived = np.arange(len(part.bins), len(self.bin_mapper.arrays[3]))
        derived_bins = select_edges(self.bin_mapper, derived).transform(self.derive(part))
        return np.concatenate((part.bins, derived_bins))

    def count_bins(self, part: EncodedPartition) -> NDArray[np.int64]:
        return np.array([np.bincount(column, minlength=256) for column in self(part)])


def _add_target_encodings(
    given: UserParams,
    encoder: PartitionEncoder,
    summary: FrameSummary,
    mean_weight: float,
    objective: Objective,
    folds: FoldSampler,
) -> tuple[Schema, _Binner]:
    schema, column_sets = summary.schema, given.encoded_columns(summary.schema, objective.n_outputs)
    if not column_sets or (sample := encoder(summary.sample)) is None:
        return schema, _Binner(encoder.bin_mapper)
    is_categorical = count_unordered(schema) > 0
    among_categorical = np.append(np.cumsum(is_categorical) - 1, -1)
    sources = among_categorical[as_source_pairs(column_sets)].astype(np.int32)
    summer = KeySummer(
        sources,
        TargetTransform(sample.y, sample.offsets, len(summary.class_counts), objective),
        mean_weight,
        folds.cross_fit_keys(),
        find_sorted(folds.dependence.runs, sources),
        given.draw_seed(),
    )
    columns = np.array(schema.used_columns, np.int32)[is_categorical]
    min_count, max_bins = given.check_min_samples_statistic(), given.check_max_bins()
    tables, derive = fit_target_encodings(folds.parts, summer, columns, min_count)
    all_rows = np.arange(len(sample.y), dtype=np.uint32)
    derived_edges = find_bins(derive(sample), all_rows, max_bins, ThreadPool(1))
    bin_mapper = concatenate_edges([encoder.bin_mapper, derived_edges])
    return replace(schema, derived=tables), _Binner(bin_mapper, derive)


def _drop_unsplittable(
    bin_counts: NDArray[np.int64], params: BoostingParams
) -> tuple[NDArray[np.intp], BoostingParams]:
    """The features that a fit on one machine would keep, and the parameters for those alone."""
    kept = find_splittable(bin_counts, params.tree.min_samples_leaf)
    if not len(kept):  # the histograms need a feature, so keep the most nearly constant
        kept = np.array([bin_counts.max(axis=1).argmax()])
    n_drawn = count_drawn_features(params.tree.max_features, len(kept), len(bin_counts))
    tree = replace(params.tree, max_features=n_drawn)
    constraints = params.monotonic_cst[kept] if len(params.monotonic_cst) else params.monotonic_cst
    interactions = params.interaction_cst.select(kept) if params.interaction_cst else None
    return kept, replace(params, tree=tree, monotonic_cst=constraints, interaction_cst=interactions)


@dataclass(frozen=True)
class _PartitionPreparer:
    binner: _Binner
    kept: NDArray[np.intp]
    bin_mapper: BinMapper
    objective: Objective
    params: BoostingParams
    scale: WeightScale
    mean_weight: float
    hold_out_rule: HoldOutRule | None

    def __call__(self, part: EncodedPartition) -> BoostingPartition:
        columns = self.binner(part)
        if self.hold_out_rule is None:
            held = HoldOut(np.zeros((1, len(part.y)), bool))
        else:
            held = self.hold_out_rule(part, self.mean_weight)
        weights = self.scale.for_histograms(part.weights) / self.mean_weight
        scales = self.objective.output_scales
        y = part.y if scales is None else part.y / scales
        return BoostingPartition(
            part.keys,
            columns if len(self.kept) == len(columns) else columns[self.kept],
            LossRows(y, weights, np.ascontiguousarray(held.masks), held.validation_weights),
            self.bin_mapper,
            self.objective,
            self.params,
            self.scale.n_rows > MAX_ROWS_FOR_SHARED_SCALE,
            part.offsets,
        )
