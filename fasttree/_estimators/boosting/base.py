"""The fit and the fitted state that every gradient boosting estimator has."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..._core.predict.batch_predict import predict_values
from ..._core.predict.compiled_model import CompiledModel
from ..._data.multilabel import MultiLabel
from ..._data.schema import Schema
from ..._data.targets import (
    check_index_alignment,
)
from ..._export.derived_names import name_generated
from ..._fit_data import Dataset, FitData
from ..._memory import check_memory
from ..._model.intervals import INTERVAL_ARRAYS, Calibration
from ..._model.link import Link
from ..._model.tree_model import BINNED_TRAVERSALS_PER_THREAD, TreeModel
from ..._threads import count_threads
from ..._tree.ordinal import with_category_sets
from ..._tree.tree import Tree
from ..._tree.tree_arrays import TreeArrays
from ..._tree.unused_features import without_unused_generated
from ..base import BaseClassifier, BaseRegressor
from ..base_tree_model import BaseTreeModel
from ..docstrings import documented
from .callbacks import Callback, check_callbacks
from .choose_objective import make_multilabel_objective, make_objective
from .early_stopping import (
    FitArgs,
    LossRows,
    check_whole_queries,
    choose_scheme,
    hold_out,
    is_splitter,
)
from .fitted_params import copy_params, record_params
from .heavy_weights import Floats, WeightScale
from .initial_model import drop_intercept, fit_initial_model, initial_scores, is_zero
from .interactions import check_no_new_interaction_cst
from .intervals import Calibrator, FinishedFit
from .metric_history import MetricHistory
from .objectives import Objective
from .offsets import add_training_offsets, join_offsets, read_validation_offsets
from .params import UserParams, resolve_params
from .precision import round_values
from .scoring import ScoringFunction, resolve_scoring
from .several_quantiles import are_valid_quantiles
from .target_encoding import add_target_encodings, find_encoded_columns
from .target_summary import TargetSummary
from .to_trees import interleave_models, records_to_trees
from .train import BoostingData, LocalBoosters, TrainingResult, train
from .truncate import truncate
from .tuning.tune import Tuner, runs_pilots
from .validation_sets import (
    HISTORY_ARRAYS,
    History,
    is_valid_history,
    join_histories,
    naming_set,
    pack_history,
    split_validation_sets,
    unpack_history,
)
from .warm_start import (
    adds_rounds,
    append_rounds,
    append_trees,
    continue_params,
    is_warm_start,
    keep_generated_features,
    keep_strategy,
    read_later_rows,
    warm_start_scores,
)

if TYPE_CHECKING:
    from ..._files.contents import Contents

_VALIDATIONS = (None, "random", "blocks", "last", "splitter")  # a model file holds an index in this
_REQUIRED_ARRAYS = "train_loss_", "validation_loss_", "_gains", "_round_ends"
_TWO_OFFSETS = "init is an estimator, which gives the offsets; pass no others"


class BaseGradientBoosting(BaseTreeModel):
    """An estimator whose trees add up to a raw score for each output."""

    n_estimators: int | str
    scoring: str | ScoringFunction | None
    validation: Any
    callbacks: Sequence[Callback] | None
    warm_start: bool
    verbose: int
    init: Any = None

    init_: Any = None
    train_loss_: Floats
    validation_loss_: Floats
    _gains: Floats  # by input column
    _round_ends: NDArray[np.int64]  # the number of trees after each round
    _validation: NDArray[np.int64] = np.zeros(1, np.int64)  # an index in _VALIDATIONS
    _params: dict[str, Any] | None = None  # None if the model was saved without them

    _saved_arrays: tuple[str, ...] = (*_REQUIRED_ARRAYS, *HISTORY_ARRAYS, "_validation")
    _unsaved_attributes = ("init_",)
    _calibration_arrays: tuple[str, ...] = ()  # those that hold only for all the rounds together

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        offset: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        offset_val: Any = None,
    ) -> Self:
        """Grow the trees, one round after another.

        Parameters
        ----------
        X : array, data frame, sparse matrix, list of rows or dict of columns
            Numbers, booleans, text, categories and times, with or without missing values.
        y : array-like of shape (n_rows,), or (n_rows, n_outputs)
            A table holds several numeric targets, or several binary labels, which may be sparse.
        sample_weight : array-like of shape (n_rows,), optional
            Only their proportions count. A row of weight zero is ignored.
        groups : array-like of shape (n_rows,), optional
            Rows with the same value, such as a patient's, are held out together, and never give
            each other their target encodings.
        offset : array-like of shape (n_rows,) or (n_rows, n_scores), str or list of str, optional
            Added to the raw score: with a log link, the logarithm of an exposure. A name, or one
            for each of several scores, is that of a column of ``X``, which is then not a feature
            and is read again at prediction. An array must be given again instead.
        X_val, y_val, sample_weight_val, offset_val : optional
            Rows to evaluate each round on, and so to stop on. Nothing is fitted to them. Lists
            give several sets, of which the first decides when to stop.

        Returns
        -------
        self
        """
        given = {"sample_weight_val": sample_weight_val, "offset_val": offset_val}
        sets = split_validation_sets(X_val, y_val, **given)
        return self._read_and_fit(X, y, sample_weight, groups, offset, sets)

    def _read_and_fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        offset: Any,
        given: list[dict[str, Any]],
    ) -> Self:
        """``given`` holds the arguments of each validation set."""
        read = self._read_later_set if adds_rounds(self) else self._read_training_set
        data = read(X, y, sample_weight, groups)
        n_classes = 0 if data.classes is None else len(data.classes)
        objective = self._make_objective(data.rows, n_classes)
        objective.check_targets(data.rows.y.ravel(), "y")
        init = self.init_
        if not adds_rounds(self):
            init = fit_initial_model(self.init, X, y, sample_weight, data)
        if init is not None:
            if offset is not None or any(each["offset_val"] is not None for each in given):
                raise ValueError(_TWO_OFFSETS)
            offset = initial_scores(init, X, objective.link, data.classes)
        n_scores = max(self._count_scores(n_classes), data.rows.n_targets)
        data = add_training_offsets(data, X, offset, n_scores, adds_rounds(self))
        tables, validation_sets = [each.pop("X_val") for each in given], []
        for i, (table, others) in enumerate(zip(tables, given, strict=True)):
            with naming_set(i, len(tables)):
                check_index_alignment(table, **others)
                matrix = data.schema.read(table, type(self).__name__)
                own_offset = others.pop("offset_val")
                if init is not None:
                    own_offset = initial_scores(init, table, objective.link, data.classes)
                rows = self._read_validation_set(data, matrix, *others.values())
                rows.offsets = read_validation_offsets(data, table, matrix, own_offset)
                objective.check_targets(rows.y.ravel(), "y_val")
                validation_sets.append(rows)
        return self._fit(FitArgs(X, y, groups, tables, init), data, objective, validation_sets)

    @property
    def trees_(self) -> list[Tree]:
        """The fitted trees."""
        return list(self._get_model().trees)

    @property
    def n_iter_(self) -> int:
        """The number of rounds that were kept."""
        self._check_is_fitted()
        return len(self._round_ends)

    @property
    def n_estimators_(self) -> int:
        """scikit-learn's other name for ``n_iter_``."""
        return self.n_iter_

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """Flag the columns that were read as categories; None if there are none."""
        schema = self._get_model().schema
        flags = np.isin(np.arange(len(schema.features)), list(schema.categorical))
        return flags if flags.any() else None

    @property
    def validation_(self) -> str | None:
        """How rows were held out: "random", "blocks", "last" or "splitter"; None if none were."""
        self._check_is_fitted()
        return _VALIDATIONS[int(self._validation[0])]

    @property
    def params_(self) -> dict[str, Any]:
        """Each parameter's value in the last fit, with what was chosen in place of each "auto"."""
        self._check_is_fitted()
        if self._params is None:
            raise AttributeError("this model has no params_: an earlier fasttree fitted it")
        return copy_params(self._params)

    @property
    def generated_features_(self) -> list[str]:
        """The names of the generated features that the trees split on."""
        return name_generated(self._get_model().schema)

    @property
    def validation_history_(self) -> History:
        """For each validation set, its "loss" and the metric of ``scoring`` after each round."""
        self._check_is_fitted()
        return unpack_history(vars(self))

    @property
    def feature_importances_(self) -> Floats:
        """Each column's fraction of the gain of all the splits."""
        self._check_is_fitted()
        importances: Floats = self._gains / (self._gains.sum() or 1.0)
        return importances

    @documented()
    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the leaf that each row ends in, in each tree.

        {apply_ensemble}
        """
        return self._predict_leaves(X)

    def truncate(self, n_rounds: int) -> Self:
        """Make a model of the first rounds. This one is left as it is.

        Parameters
        ----------
        n_rounds : int
            From 1 to ``n_iter_``.

        Returns
        -------
        estimator
            It has the same parameters, and predicts as that stage of ``staged_predict`` does. Its
            importances and loss histories are those of its own rounds.
        """
        return truncate(self, n_rounds)

    def get_metadata_routing(self) -> Any:
        """Ask scikit-learn's routing for the keywords of ``fit`` and ``score``, and ``offset``.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest
        """
        request = super().get_metadata_routing()
        for method in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
            if hasattr(self, method):
                getattr(request, method).add_request(param="offset", alias=True)
        return request

    def _read_training_set(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> FitData:
        raise NotImplementedError

    def _read_later_set(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> FitData:
        return read_later_rows(self, X, y, sample_weight, groups)

    def _read_validation_set(self, data: FitData, matrix: Matrix, y: Any, weight: Any) -> Dataset:
        raise NotImplementedError

    def _make_objective(self, rows: Dataset, n_classes: int) -> Objective:
        if rows.multilabel is None:
            return make_objective(self, n_classes, rows.n_targets)
        return make_multilabel_objective(self, rows.multilabel)

    def _prepare_calibration(self, fit: FinishedFit) -> Calibrator | None:
        """Keep what is needed of the fit to compute attributes of the finished model."""
        return None

    def _fit(
        self, args: FitArgs, data: FitData, objective: Objective, validation_sets: list[Dataset]
    ) -> Self:
        given, is_warm = UserParams.from_estimator(self), is_warm_start(self, data, objective)
        classes = data.rows.multilabel or data.classes
        scoring = resolve_scoring(self, objective.link, classes)
        callbacks = check_callbacks(self.callbacks)
        rows, seed, weights = data.rows, given.draw_seed(), _normalize_weights(data.rows)
        weights = WeightScale.from_weights(weights).for_histograms(weights)
        if rows.weights is not None:  # one that is too small to count may have become zero
            rows = replace(rows, weights=weights)
        objective.initialize(TargetSummary(rows.squeezed_y, weights, rows.offsets))
        if is_zero(self.init):
            drop_intercept(objective)
        if (n_outputs := objective.n_outputs) > 1 and rows.classifies:
            subject = f"Scores for {len(rows.y):,} rows and {n_outputs:,} classes"
            check_memory(8 * len(rows.y) * n_outputs, subject, "Use RecallTreeClassifier")

        if is_warm:
            given = keep_strategy(self, given)
            obeyed = (self._params or {}).get("interaction_cst")
            check_no_new_interaction_cst(given.interaction_cst, obeyed, data.schema)
            column_sets = find_encoded_columns(self._schema, data.schema)
        else:
            column_sets = given.encoded_columns(data.schema, objective.n_outputs)
        holds_out = given.stops_early() and not validation_sets
        is_tuned = runs_pilots(given, rows, objective) and not is_warm
        scheme = choose_scheme(given.validation, rows, holds_out or is_tuned or bool(column_sets))
        min_count = given.check_min_samples_statistic()
        features = add_target_encodings(
            data.schema, rows, weights, objective, column_sets, scheme, min_count, seed
        )
        if is_warm:
            features = keep_generated_features(features, self._schema, args.X)
        elif is_tuned:
            tuner = Tuner(args, rows, weights, objective, scheme, seed, self.n_jobs)
            given, features = tuner.tune(given, features)

        schema, n_rows = features.schema, int(np.count_nonzero(weights))
        params = resolve_params(given, objective, schema, n_rows, seed, bool(validation_sets))
        held = hold_out(given.validation, args, rows, weights, scheme, params)
        params = held.update_params(params)
        matrices = [features.matrix, *map(features.read_validation_rows, args.X_val)]
        y = rows.squeezed_y.astype(float, copy=False)
        queries = rows.groups if objective.has_queries else None
        if queries is not None:
            check_whole_queries(held, queries, rows.has_weight)
        loss_rows = LossRows(y, weights, held.masks, held.validation_weights, queries=queries)
        set_weights = [*map(_normalize_weights, validation_sets)]
        loss_rows = loss_rows.with_validation_sets(validation_sets, set_weights)

        offsets = join_offsets([rows, *validation_sets])
        if is_warm:
            scores = warm_start_scores(self, args, features)
            scores += 0.0 if offsets is None else offsets
            params = continue_params(self, params)
        else:
            scores = objective.start_scores(len(loss_rows.y), offsets)
        table = BoostingData(matrices, loss_rows, scores).in_core_units(objective)
        boosters = LocalBoosters(table, objective, params, self.n_jobs)
        metric = MetricHistory(scoring, loss_rows, boosters.read_scores) if scoring else None
        result = train(boosters, loss_rows.normalizers(objective), self.verbose, metric, callbacks)
        calibrate = None
        if args.init is None or args.X_val:  # `init` saw the held-out rows
            fit = FinishedFit(args, features, loss_rows, offsets, scheme.groups, boosters, result)
            calibrate = self._prepare_calibration(fit)
            del fit
        del boosters, metric  # with the binned table, before the trees are built
        mean_prediction = partial(self._mean_prediction, args.X, rows, weights)
        columns = schema.training_columns
        self._set_trained(result, schema, columns, classes, mean_prediction, calibrate, args.init)
        return self

    def _set_trained(
        self,
        result: TrainingResult,
        schema: Schema,
        features: list[int],
        classes: NDArray[Any] | MultiLabel | None,
        mean_prediction: Callable[[TreeModel], float],
        calibrate: Calibrator | None = None,
        init: Any = None,
    ) -> None:
        """Become fitted, and then raise any Ctrl-C that ended the training.

        ``features`` gives the schema's column for each binned one. ``mean_prediction`` gives a
        model's weighted mean prediction for the training rows.
        """
        objective, n_rounds, n_models = result.objective, result.n_rounds, len(result.records)
        if not n_rounds:  # a warm start with nothing to add
            return
        n_outputs, link = objective.n_outputs, objective.link
        trees_per_round = result.params.count_trees_per_round(n_outputs)
        nodes = interleave_models(result.records, n_rounds, trees_per_round)
        trees = records_to_trees(nodes, result.bin_mapper, schema, features, n_outputs, n_models)
        if objective.output_scales is not None:
            trees.arrays["value_data"] *= objective.output_scales[trees.arrays["value_index"]]
        gains = np.bincount(trees.arrays["feature"] + 1, nodes["split_gain"], schema.n_columns + 1)
        trees = with_category_sets(trees, schema)  # which reorders nodes, so after the gains
        attributes: dict[str, Any] = {
            "train_loss_": result.train_loss,
            "validation_loss_": result.validation_loss,
            "_gains": schema.attribute_to_sources(gains[1:] / n_models),
            "_round_ends": np.arange(1, n_rounds + 1) * n_models * trees_per_round,
        }
        if init is not None:
            attributes["init_"] = init
        if result.params.validation is not None:
            attributes["_validation"] = np.array([_VALIDATIONS.index(result.params.validation)])
        if isinstance(self, BaseRegressor):
            attributes["_is_logarithmic"] = float(link == "exp")
        if quantiles := objective.quantiles:
            attributes["_quantiles"] = np.array(quantiles)

        history = result.validation_history
        if result.params.first_round:
            history = join_histories(self.validation_history_, self.n_iter_, history)
            attributes["_gains"] += self._gains
            attributes["_round_ends"] += len(self._model.trees)
            for name in ("_round_ends", "train_loss_", "validation_loss_"):
                attributes[name] = append_rounds(
                    getattr(self, name), self.n_iter_, attributes[name]
                )
            schema, trees = append_trees(self._model, schema, trees)
        else:  # the initial score goes into the first tree of each output
            n_values = trees.sizes[:trees_per_round].sum() * n_outputs // trees_per_round
            outputs = trees.arrays["value_index"][:n_values]
            trees.arrays["value_data"][:n_values] += objective.intercept[outputs]
        attributes |= pack_history(history)
        if objective.refits_intercept and (n_models > 1 or schema.n_columns > len(schema.features)):
            # Each model reproduces the targets' total, but averaging logarithms lowers it, and
            # derived features differ at prediction. The shortfall grows with the rounds, so each
            # new tree takes an equal part of the shift, and staged predictions stay near the total.
            mean = mean_prediction(TreeModel(schema, trees, None, "sum", link=link))
            shift, n_trees = objective.init_score[0] - math.log(mean), n_rounds * n_models
            trees.arrays["value_data"][-trees.sizes[-n_trees:].sum() :] += shift / n_trees
        if result.params.has_short_steps:  # but not in the trees that hold the initial score
            n_earlier = len(trees) - n_rounds * n_models * trees_per_round
            round_values(trees, n_earlier or trees_per_round)
        given, n_kept = self._class_and_params()[1], len(attributes["_round_ends"])
        attributes["_params"] = record_params(given, result.params, schema, n_kept)
        multilabel, classes = (
            (classes, None) if isinstance(classes, MultiLabel) else (None, classes)
        )
        model = TreeModel(
            schema, trees, classes, "sum", link=link, multilabel=multilabel, quantiles=quantiles
        )
        attributes |= calibrate(model) if calibrate else {}
        schema, trees = without_unused_generated(schema, trees)
        self._set_fitted(replace(model, schema=schema, trees=trees), **attributes)
        if result.interrupt is not None:
            raise result.interrupt

    def _mean_prediction(self, X: Any, rows: Dataset, weights: Floats, model: TreeModel) -> float:
        offset = None if rows.offsets is None else rows.offsets.T
        scores = model.read_and_score(X, offset, type(self).__name__, self.n_jobs)
        return float(np.average(model.apply_link(scores, self.n_jobs).ravel(), weights=weights))

    def _resolve_offset(self, X: Any, offset: Any) -> Any:
        """A prediction's offset: the one that is given, or else the scores of ``init_``."""
        if self.init_ is None:
            return offset
        if offset is not None:
            raise ValueError(_TWO_OFFSETS)
        return initial_scores(self.init_, X, self._model.link, self._model.classes)

    def _predict_raw_scores(self, X: Any, offset: Any = None) -> Floats:
        self._check_is_fitted()
        offset = self._resolve_offset(X, offset)
        return self._model.read_and_score(X, offset, type(self).__name__, self.n_jobs)

    def _staged_scores(self, X: Any, offset: Any) -> Iterator[Floats]:
        offset = self._resolve_offset(X, offset)
        matrix, offsets = self._get_model().read_with_offsets(X, offset, type(self).__name__)
        views = TreeArrays.of(self._model.trees).views
        scores = np.zeros((matrix.n_rows, self._model.n_scores))
        n_threads = count_threads(self.n_jobs, matrix.n_rows // BINNED_TRAVERSALS_PER_THREAD)
        for start, stop in pairwise([0, *self._round_ends.tolist()]):
            compiled = CompiledModel(views[start:stop], average=False)
            scores += predict_values(compiled, matrix, n_threads)
            yield scores.copy() if offsets is None else scores + offsets

    def _class_and_params(self) -> tuple[str, dict[str, Any]]:
        name, params = super()._class_and_params()
        params |= {key: "custom" for key in ("loss", "scoring") if callable(params.get(key))}
        params["callbacks"] = None
        if is_splitter(params["validation"]):
            params["validation"] = "splitter"
        if isinstance(params["interaction_cst"], np.ndarray):  # a file holds only flat arrays
            params["interaction_cst"] = params["interaction_cst"].tolist()
        return name, params

    def _to_contents(self) -> "Contents":
        return replace(super()._to_contents(), fitted_params=self._params)

    def _count_scores(self, n_classes: int) -> int:
        return n_classes if n_classes > 2 else 1

    def _are_valid_attributes(self, contents: "Contents") -> bool:
        scalars, arrays = contents.scalars, contents.arrays
        if scalars.keys() != set(self._saved_scalars) or set(_REQUIRED_ARRAYS) - arrays.keys():
            return False
        trees, ends = TreeArrays.of(contents.trees), arrays["_round_ends"]
        calibration = Calibration.from_arrays(arrays)
        validations = [[i] for i in range(len(_VALIDATIONS))]
        n_values = trees.lengths("value_data")
        return bool(
            ((n_values == trees.sizes) | (n_values == trees.sizes * trees.n_values)).all()
            and trees.arrays["missing_child"].min() >= 0
            and all(
                arrays[name].ndim == 1
                for name in arrays.keys() - HISTORY_ARRAYS - {*INTERVAL_ARRAYS}
            )
            and (calibration is None or calibration.is_valid(trees))
            and (contents.multilabel is None or contents.multilabel.is_binary)
            and is_valid_history(arrays)
            and (
                "_quantiles" not in arrays
                or are_valid_quantiles(arrays["_quantiles"], trees.n_values)
            )
            and len(arrays["_gains"]) == len(contents.schema.features)
            and arrays.get("_validation", self._validation).tolist() in validations
            and ends.dtype.kind == "i"
            and ends[-1:].tolist() == [len(trees)]
            and (np.diff(ends, prepend=0) > 0).all()
        )

    def _load_model(self, contents: "Contents") -> tuple[TreeModel, dict[str, Any]]:
        link: Link = "softmax" if contents.multilabel is None else "logistic"
        if not isinstance(self, BaseClassifier):
            link = "exp" if contents.scalars.get("_is_logarithmic") else "identity"
        if quantiles := tuple(contents.arrays.get("_quantiles", np.empty(0)).tolist()):
            link = "sort"
        trees = TreeArrays.of(contents.trees)
        model = TreeModel(contents.schema, trees, contents.classes, "sum", link=link)
        model = replace(model, quantiles=quantiles)
        return model, {"_params": contents.fitted_params}


def _normalize_weights(rows: Dataset) -> Floats:
    """The weights, scaled to a mean of 1 over the rows that have any."""
    if rows.weights is None:
        return np.ones(len(rows.y))
    weights: Floats = rows.weights / rows.weights.max()
    return weights * float(np.count_nonzero(weights) / weights.sum())
