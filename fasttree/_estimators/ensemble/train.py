"""The fit of forests and bagging: trees that grow in parallel, each on its own sample."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, count, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._data.validation.scheme import ValidationScheme
from ..._fit_data import Dataset, FitData
from ..._model.quantiles import LeafTargets
from ..._model.seen_values import scan_training_columns
from ..._model.shrinkage import shrink_model
from ..._model.tree_model import TreeModel
from ..._parameters import MAX_TREES, check_bool, check_integer, check_shrinkage, draw_seeds
from ..._progress import progress
from ..._threads import count_threads
from ..._tree.tree import Tree
from ..shrinkage_search import StrengthSearch, iter_folds
from ..tree.builder import EncodedData, TreeBuilder
from ..warm_start import trees_to_keep, warn_no_new_trees
from . import oob
from .base import with_member_class_weight
from .draws import Draws
from .intervals import CalibrationPlan
from .sampling import (
    FoldSample,
    RandomSample,
    checksum,
    has_uneven_weights,
    sample_features,
    with_groups_held_out,
)
from .workers import Workers

_MIN_ROWS_FOR_THREADS = 256  # a smaller tree takes less time than handing over the GIL
_ROWS_PER_EXTRA_THREAD = 4096  # for one tree, if there are more threads than trees
_OUT_OF_BAG_FRACTION = 0.37  # of the trees, for a row; a fold is predicted by as many

# The attributes that only some fits set, and that a model file does not keep.
UNSAVED_ATTRIBUTES = (
    "oob_prediction_",
    "oob_decision_function_",
    "_row_samples",
    "_draws",
    "_leaf_targets",
)


@dataclass(frozen=True)
class BaggingParams:
    """What differs between the estimators that `fit_bagged` fits."""

    n_rows: int | None  # drawn for each tree; None if it gets the rows as they are
    n_features: int | None = None  # likewise
    bootstrap_features: bool = False
    balance_each_sample: bool = False
    oob_importance: bool = False
    keep_targets: bool = False
    calibrates: bool = False  # for `predict_interval`


def fit_bagged(ensemble: Any, X: Any, data: FitData, params: BaggingParams) -> None:
    """Fit the ensemble. After Ctrl-C it keeps the trees that were finished."""
    n_trees = check_integer("n_estimators", ensemble.n_estimators, 1, MAX_TREES)
    strength = check_shrinkage(ensemble.shrinkage)
    trees = _trees_to_keep(ensemble, X, data, n_trees, params)
    n_kept = len(trees)
    grower = _ParallelGrower(ensemble, data, params, draw_seeds(ensemble.random_state, n_trees))
    samples = _plan_row_samples(ensemble, grower.rows, params, grower.seeds, n_kept)
    draws = _record_draws(ensemble, grower, samples, n_kept)
    make_model = partial(
        TreeModel, data.schema, classes=data.classes, multilabel=data.rows.multilabel
    )
    if n_kept == n_trees:
        warn_no_new_trees()
    calibrates = params.calibrates and _are_same_rows(grower.rows, samples[:n_kept])

    @cache
    def make_plan() -> CalibrationPlan:
        return CalibrationPlan.make(grower.rows, samples, grower.seeds[0])

    def find_temporary() -> Sequence[FoldSample]:
        return make_plan().temporary_samples if calibrates else ()

    try:
        with grower.grow(samples, n_kept, find_temporary) as new_trees:
            for tree in islice(new_trees, n_trees - n_kept):
                trees.append(tree)
            temporary_trees = list(new_trees)
        model = make_model(tuple(trees))
        if strength is None:
            strength = _choose_shrinkage(data, trees, grower, samples, ensemble.n_jobs)
        attributes = _evaluate_out_of_bag(ensemble, X, data, model, grower, samples, strength)
        seen = scan_training_columns(model, data.rows)
        attributes["_seen_values"] = seen & ensemble._seen_values if n_kept else seen
        if calibrates:
            attributes |= make_plan().calibrate(model, temporary_trees, ensemble.n_jobs)
        if params.keep_targets:
            attributes["_leaf_targets"] = _find_leaf_targets(ensemble, X, model, grower.rows)
            if not attributes["_leaf_targets"].is_valid():
                raise ValueError("X was changed during fit, so keep_targets cannot place its rows")
        ensemble._set_fitted(model, strength, _row_samples=samples, _draws=draws, **attributes)
    except KeyboardInterrupt:
        if len(trees) > n_kept:
            model, samples = make_model(tuple(trees)), samples[: len(trees)]
            ensemble._set_fitted(model, strength or 0.0, _row_samples=samples, _draws=draws)
        raise


class _ParallelGrower:
    """Grows an ensemble's trees from one encoded table."""

    def __init__(
        self, ensemble: Any, data: FitData, params: BaggingParams, seeds: list[int]
    ) -> None:
        member = ensemble._make_member()
        self.params, self.seeds = params, seeds
        self.rows = with_member_class_weight(member, data, data.rows)
        self._n_jobs, self._verbose = ensemble.n_jobs, ensemble.verbose
        spec = member._make_spec(data, params.n_features or self.rows.matrix.n_columns)
        self.criterion = spec.criterion
        encoded = EncodedData(data.schema, self.rows.matrix, ensemble.n_jobs)
        self._make_builder = encoded.builder_factory(spec, self.rows)

    @contextmanager
    def grow(
        self,
        samples: Sequence[RandomSample | None],
        first: int,
        find_temporary: Callable[[], Sequence[FoldSample]] = tuple,
    ) -> Iterator[Iterator[Tree]]:
        """Yield a tree for each sample from the ``first`` on, and then for each temporary one.

        Those are found while the other trees grow.
        """
        n_rows, n_members = len(self.rows.y), len(samples) - first
        n_tasks = n_members or len(find_temporary())
        per_tree = 1 + n_rows // _ROWS_PER_EXTRA_THREAD if n_rows >= _MIN_ROWS_FOR_THREADS else 0
        workers = Workers(
            count_threads(self._n_jobs, n_tasks * per_tree), n_tasks, self._make_builder
        )
        with workers.running() as parallel_map:
            grow = partial(parallel_map, partial(self._grow_tree, workers, len(samples)))
            members = grow(count(first), samples[first:])
            temporary = grow(count(len(samples)), find_temporary())
            with progress(members, n_members, self._verbose) as counted:
                yield chain(counted, temporary)

    def _grow_tree(
        self,
        workers: Workers[TreeBuilder],
        n_trees: int,
        index: int,
        sample: RandomSample | FoldSample | None,
    ) -> Tree:
        params, rows, features = self.params, self.rows, None
        seed = self.seeds[index % len(self.seeds)]  # temporary trees reuse the seeds
        if params.n_features is not None:
            sizes = params.n_features, rows.matrix.n_columns
            features = sample_features(seed, *sizes, params.bootstrap_features)
        if sample:
            rows = sample.draw(rows, params.balance_each_sample)
        # Memory peaks as the last trees are stored, so those free their workspace first.
        is_last = n_trees - len(workers) <= index < n_trees
        with workers.workspace() as builder:
            return builder.grow_member(rows, seed + 1, features, not is_last).tree


def _trees_to_keep(
    ensemble: Any, X: Any, data: FitData, n_trees: int, params: BaggingParams
) -> list[Tree]:
    """Those of an earlier fit, under ``warm_start``."""
    trees = trees_to_keep(ensemble, data, n_trees)
    if trees and params.keep_targets:
        model = ensemble._get_unshrunk_model()
        if not _find_leaf_targets(ensemble, X, model, data.rows).is_valid():
            raise ValueError("keep_targets with warm_start needs the same rows as before")
    return trees


def _plan_row_samples(
    ensemble: Any, rows: Dataset, params: BaggingParams, seeds: list[int], n_kept: int
) -> tuple[RandomSample | None, ...]:
    """One for each tree, with those of the kept trees first. A loaded model's are not known."""
    kept = getattr(ensemble, "_row_samples", (None,) * n_kept)[:n_kept]
    bootstrap = check_bool("bootstrap", ensemble.bootstrap)
    oob_score = oob.check_oob_score(ensemble.oob_score)
    oob_option = "oob_score" if oob_score else "oob_importance" if params.oob_importance else None
    if params.n_rows is None:
        if oob_option:
            raise ValueError(f"{oob_option} needs bootstrap=True")
        return (*kept, *[None] * (len(seeds) - n_kept))
    if oob_option and not _are_same_rows(rows, kept):
        raise ValueError(
            f"{oob_option} with warm_start needs the same rows and weights as before, and a model "
            "that was fitted with bootstrap=True and not loaded from a file"
        )
    n_eligible, source = int(rows.has_weight.sum()), checksum(rows)
    settings = params.n_rows, n_eligible, bootstrap, source, bootstrap and has_uneven_weights(rows)
    return (*kept, *(RandomSample(seed, *settings) for seed in seeds[n_kept:]))


def _record_draws(
    ensemble: Any, grower: _ParallelGrower, samples: Sequence[RandomSample | None], n_kept: int
) -> Draws | None:
    """None if a warm start keeps trees whose draws are not known, or were made otherwise."""
    rows, params = grower.rows, grower.params
    needs_weights = any(s and s.by_weight for s in samples) or not rows.has_weight.all()
    weights = np.array(rows.weights) if needs_weights else None  # the user's array may change
    draws = Draws(len(rows.y), weights, grower.seeds, params.n_features, params.bootstrap_features)
    if not n_kept:
        return draws
    earlier = ensemble._draws
    if earlier is None or not draws.continues(earlier):
        return None
    return replace(draws, seeds=earlier.seeds[:n_kept] + draws.seeds[n_kept:])


def _are_same_rows(rows: Dataset, kept: Sequence[RandomSample | None]) -> bool:
    """Whether the samples of any trees that a warm start keeps are known to be of these rows."""
    if not kept:
        return True
    n_eligible, source = int(rows.has_weight.sum()), checksum(rows)
    return all(s and (s.n_eligible, s.source) == (n_eligible, source) for s in kept)


def _choose_shrinkage(
    data: FitData,
    trees: Sequence[Tree],
    grower: _ParallelGrower,
    samples: Sequence[RandomSample | None],
    n_jobs: int | None,
) -> float:
    """By out-of-bag rows if those are independent of a tree's own; otherwise by folds."""
    seed, own = grower.seeds[0], list(filter(None, samples))
    rows = replace(grower.rows, groups=oob.find_groups(data.rows))
    has_out_of_bag = _are_same_rows(rows, samples) and not with_groups_held_out(own, rows)
    per_fold = samples[-math.ceil(_OUT_OF_BAG_FRACTION * len(samples)) :]

    def hold_out(scheme: ValidationScheme) -> Iterator[tuple[Tree, NDArray[np.bool_]]]:
        if has_out_of_bag and scheme.method == "random":
            yield from zip(trees, (~sample.in_bag(rows) for sample in own), strict=True)
            return
        folds = [FoldSample(f, like) for f in iter_folds(rows, scheme, seed) for like in per_fold]
        with grower.grow((), 0, lambda: folds) as temporary:
            yield from zip(temporary, (sample.is_held_out for sample in folds), strict=True)

    search = StrengthSearch(data.schema, rows, grower.criterion, seed, n_jobs)
    return search.choose(data.rows.validation_scheme(), hold_out)


def _evaluate_out_of_bag(
    ensemble: Any,
    X: Any,
    data: FitData,
    model: TreeModel,
    grower: _ParallelGrower,
    row_samples: Sequence[RandomSample | None],
    shrinkage: float,
) -> dict[str, Any]:
    """Compute the ``oob_`` attributes that were asked for. Asking never changes the model."""
    if not (ensemble.oob_score or grower.params.oob_importance):
        return {}
    # A tree that drew a copy of a row, or a row of the same group, has as good as seen it.
    rows = replace(grower.rows, groups=oob.find_groups(data.rows))
    samples = list(filter(None, row_samples))
    if grouped_samples := with_groups_held_out(samples, rows):
        # The model's own trees have all seen most groups, so others are grown for the purpose.
        with grower.grow(grouped_samples, 0) as trees:
            model, samples = replace(model, trees=tuple(trees)), grouped_samples
    model, matrix = shrink_model(model, shrinkage), model.read(X, type(ensemble).__name__)
    arguments = model, matrix, rows, samples, model.count_threads(len(rows.y), ensemble.n_jobs)
    metric = ensemble.oob_score if callable(ensemble.oob_score) else None
    attributes = oob.predict_and_score(*arguments, metric) if ensemble.oob_score else {}
    if grower.params.oob_importance:
        attributes |= oob.permutation_importances(*arguments)
    return attributes


def _find_leaf_targets(ensemble: Any, X: Any, model: TreeModel, rows: Dataset) -> LeafTargets:
    matrix, kept = model.read(X, type(ensemble).__name__, ordered=False), rows.has_weight
    leaves = np.ascontiguousarray(model.predict_leaves(matrix, ensemble.n_jobs)[kept].T, np.int32)
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    return LeafTargets(model.trees, leaves, rows.y[kept, 0], weights[kept])
