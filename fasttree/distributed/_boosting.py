"""Set gradient boosting up on the partitions, as its recipe does on one machine."""

from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.base.thread_pool import ThreadPool
from .._core.boosting.find_bins import find_bins
from .._core.data.bin_mapper import BinMapper
from .._data.features.target_encoding import as_source_pairs
from .._data.schema import Schema
from .._estimators.boosting import objectives
from .._estimators.boosting.boosters import for_typical_weight
from .._estimators.boosting.early_stopping import HeldOut
from .._estimators.boosting.heavy_weights import Heaviest, WeightScale, heaviest_of, join_heaviest
from .._estimators.boosting.objectives import Floats, Loss
from .._estimators.boosting.params import Settings
from .._estimators.boosting.rounds import Rounds
from .._estimators.boosting.target_encoding import averager
from .._estimators.boosting.train import Outline
from .._parameters import check_choice
from .._tree.ordinal import count_unordered
from . import _target_encoding
from ._boosting_driver import Driver
from ._boosting_single_worker import Replay
from ._boosting_worker import BoostingPartition
from ._columns import Roles
from ._dependence import find_dependence
from ._encoding import Encoded, Encoder, Totals, add, add_up
from ._engines import Frame, Partitions
from ._predict import Scorer
from ._schema_inference import Survey
from ._shuffle import regroup
from ._validation import Dealer, Holding

MAX_WORK_FOR_ONE_WORKER = 24_000_000  # cells times a round's trees: as long as its passes wait
MAX_ROWS_FOR_SHARED_SCALE = (
    1 << 24
)  # with more, a row's gradient would be too few of the tree's units


def fit_boosting(model: Any, frame: Frame, survey: Survey) -> None:
    """In place."""
    seed = model._seed()
    encoder = Encoder(frame, survey, getattr(model, "class_weight", None), model._count_bins())
    divides_rows = model._stops_early(False) or bool(model._encoded_columns(survey.schema, 1))
    dependence = find_dependence(model.validation, frame, survey, encoder, divides_rows)
    encode = partial(encoder, find_groups=dependence.find_groups)
    with ExitStack() as stack:
        encoded = stack.enter_context(frame.partitions(survey.roles.names).keep(encode))
        totals = add_up(encoded, len(survey.class_counts))
        scale = WeightScale.among(encoded.reduce(_heaviest, join_heaviest), totals.n_rows)
        loss = _find_loss(model, encoded, totals, survey, scale)
        if divides_rows:
            encoded = stack.enter_context(regroup(encoded, dependence, survey.n_partitions))
        dealer = Dealer(encoded, dependence, survey.class_counts, totals.n_rows)
        schema, binner = _derive(model, encoded, encoder, survey, totals, loss, dealer)
        features = np.array(schema.training_columns)
        settings = model._settings(totals.n_rows, len(features), loss, False, seed)
        trends = model._trends(schema, len(loss.bases))
        kept = _splittable(encoded.reduce(binner.count, add), settings.shape.min_samples_leaf)
        n_drawn = (settings.shape.max_features * len(kept) - 1) // len(features) + 1
        settings = replace(settings, shape=replace(settings.shape, max_features=n_drawn))
        bin_mapper, features = _some_cuts(binner.bin_mapper, kept), features[kept]
        if holding := dealer.holding(model.validation, settings):
            settings = replace(settings, n_models=holding.n_models)
        parts = encoded.keep(
            _Preparer(binner, kept, bin_mapper, loss, settings, totals, scale, holding)
        )

    trends = np.empty(0, np.int8) if trends is None else trends[features]
    masses = parts.reduce(_masses, add)
    if settings.patience is not None and not masses[:2, 0].all():
        parts.release()
        raise ValueError("there are too few rows to hold some out; give a number of n_estimators")
    driver: Driver | Replay
    if totals.n_rows * len(kept) * len(loss.bases) * settings.n_models <= MAX_WORK_FOR_ONE_WORKER:
        driver = Replay(parts, trends, masses)
    else:
        settings = for_typical_weight(settings, scale.typical_in_sums())
        driver = Driver(parts, bin_mapper, loss, settings, trends, totals.n_rows)
    with closing(driver):
        rounds = Rounds(
            driver.models, bin_mapper, settings.n_rounds, settings.patience, driver.advance
        )
        mean = partial(_mean_prediction, frame, survey.roles, totals.weight)
        outline = Outline(schema, features, survey.classes, loss, masses, mean_prediction=mean)
        if holding:
            outline = outline._replace(n_discarded=holding.n_discarded, validation=holding.method)
        model._take_rounds(nullcontext(rounds), outline)


def _class_totals(scale: WeightScale, n_classes: int, part: Encoded) -> NDArray[Any]:
    return np.bincount(part.y.astype(np.intp), scale.for_start(part.weights), n_classes)


def _heaviest(part: Encoded) -> Heaviest:
    return heaviest_of(part.weights)


def _mean_prediction(frame: Frame, roles: Roles, weight: float, model: Any) -> float:
    scorer = Scorer(model, "predict", roles.features)
    total = frame.partitions(roles.names).reduce(partial(_sum_predictions, scorer, roles), add)
    return float(total / weight)


def _sum_predictions(scorer: Scorer, roles: Roles, rows: Any) -> float | None:
    return float(scorer(rows) @ roles.weights(rows)) if len(rows) else None


def _find_loss(
    model: Any, parts: Partitions[Encoded], totals: Totals, survey: Survey, scale: WeightScale
) -> Loss:
    if survey.classes is not None:
        check_choice("loss", model.loss, ("log_loss",))
        class_totals = parts.reduce(partial(_class_totals, scale, len(survey.classes)), add)
        return objectives.of_class_totals(class_totals)
    name, mean = model._loss_name(), float(totals.centre[0])
    label = f"column {survey.roles.target!r}"
    size = parts.reduce(partial(_deviation, name, label, mean, totals.weight), add)
    objectives.check_targets(name, np.array([totals.highest]), None, "y")
    loss = objectives.about(name, mean, size, *model._loss_parameters())
    return objectives.unless_outliers_dominate(loss, partial(_scale_of_amounts, parts))


def _scale_of_amounts(parts: Partitions[Encoded]) -> WeightScale:
    """Of the products of the weights and the targets."""
    largest = parts.reduce(_largest_amounts, join_heaviest)
    return WeightScale.among(largest, parts.reduce(_count_amounts, add))


def _largest_amounts(part: Encoded) -> Heaviest:
    return heaviest_of(part.weights * part.y)


def _count_amounts(part: Encoded) -> int:
    return int(np.count_nonzero(part.weights * part.y))


def _deviation(name: str, label: str, mean: float, weight: float, part: Encoded) -> float:
    objectives.check_targets(name, part.y, None, label)
    return float(np.sum(np.abs(part.y - mean) * (part.weights / weight)))


@dataclass(frozen=True)
class _Binner:
    """Gives a partition's bins, with those of any derived columns after its own."""

    bin_mapper: BinMapper
    derive: _target_encoding.OwnColumns | None = None

    def __call__(self, part: Encoded) -> NDArray[np.uint8]:
        if self.derive is None:
            return part.bins
        derived = np.arange(len(part.bins), len(self.bin_mapper.arrays[3]))
        return np.concatenate(
            (part.bins, _some_cuts(self.bin_mapper, derived).transform(self.derive(part)))
        )

    def count(self, part: Encoded) -> NDArray[np.int64]:
        return np.array([np.bincount(column, minlength=256) for column in self(part)])


def _derive(
    model: Any,
    parts: Partitions[Encoded],
    encoder: Encoder,
    survey: Survey,
    totals: Totals,
    loss: Loss,
    dealer: Dealer,
) -> tuple[Schema, _Binner]:
    schema, groups = survey.schema, model._encoded_columns(survey.schema, len(loss.bases))
    if not groups or (sample := encoder(survey.sample)) is None:
        return schema, _Binner(encoder.bin_mapper)
    is_categorical = count_unordered(schema) > 0
    places = np.append(np.cumsum(is_categorical) - 1, -1)
    sources = places[as_source_pairs(groups)].astype(np.int32)
    to_average = averager(sample.y, len(survey.class_counts), loss)
    mean_weight = totals.weight / totals.n_rows
    halves = dealer.halving(), _target_encoding.find_sorted(dealer.dependence.runs, sources)
    tallier = _target_encoding.Tallier(sources, to_average, mean_weight, *halves, model._seed())
    tables, derive = _target_encoding.learn(
        parts,
        tallier,
        np.array(schema.used_columns, np.int32)[is_categorical],
        model._min_samples_statistic(),
    )
    every_row = np.arange(len(sample.y), dtype=np.uint32)
    own, more = (
        encoder.bin_mapper.arrays,
        find_bins(derive(sample), every_row, model._count_bins(), ThreadPool(1)).arrays,
    )
    bin_mapper = BinMapper(
        np.append(own[0], own[0][-1] + more[0][1:]), *map(np.append, own[1:], more[1:])
    )
    return replace(schema, derived=tables), _Binner(bin_mapper, derive)


def _splittable(counts: NDArray[np.int64], leaf_rows: int) -> NDArray[np.intp]:
    """The columns that could give two leaves, as `lay_out` keeps them; but at least one."""
    n_uncommon = counts.sum(axis=1) - counts.max(axis=1)
    kept = np.flatnonzero(n_uncommon >= leaf_rows)
    return kept if len(kept) else np.array([n_uncommon.argmin()])


def _some_cuts(bin_mapper: BinMapper, kept: NDArray[np.intp]) -> BinMapper:
    """Those of some ascending columns."""
    starts, edges, remainders, categorical = bin_mapper.arrays
    is_kept = np.repeat(np.isin(np.arange(len(categorical)), kept), np.diff(starts))
    new_starts = np.append(0, np.cumsum(np.diff(starts)[kept]))
    return BinMapper(new_starts, edges[is_kept], remainders[is_kept], categorical[kept])


@dataclass(frozen=True)
class _Preparer:
    binner: _Binner
    kept: NDArray[np.intp]
    bin_mapper: BinMapper
    loss: Loss
    settings: Settings
    totals: Totals
    scale: WeightScale
    holding: Holding | None

    def __call__(self, part: Encoded) -> BoostingPartition:
        columns, n_rows = self.binner(part), self.totals.n_rows
        mean_weight = self.totals.weight / n_rows
        if self.holding is None:
            held_out = HeldOut(np.zeros((1, len(part.y)), bool))
        else:
            held_out = self.holding(part, mean_weight)
        return BoostingPartition(
            part.y,
            self.scale.for_sums(part.weights) / mean_weight,
            part.keys,
            columns if len(self.kept) == len(columns) else columns[self.kept],
            np.ascontiguousarray(held_out.rows, np.uint8),
            held_out.weights,
            self.bin_mapper,
            self.loss,
            self.settings,
            n_rows > MAX_ROWS_FOR_SHARED_SCALE,
        )


def _masses(part: BoostingPartition) -> Floats:
    return part.loss.masses(part.y, part.weights, part.held_out, part.validation_weights)
