"""Gradient boosting estimators: second-order boosting of leaf-wise trees on histograms."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..._core.predict.batch_predict import predict_values
from ..._core.predict.compiled_model import CompiledModel
from ..._data.parsing.objects import as_builtin
from ..._data.schema import Schema
from ..._data.targets import (
    check_index_alignment,
    match_classes,
    read_labels,
    read_regression_target,
)
from ..._data.weights import apply_partial_class_weight, read_weights
from ..._fit_data import Dataset, FitData, check_single_output, read_classification, read_regression
from ..._memory import check_memory
from ..._model.intervals import INTERVAL_ARRAYS, Calibration
from ..._model.link import Link
from ..._model.tree_model import BINNED_TRAVERSALS_PER_THREAD, TreeModel
from ..._threads import count_threads
from ..._tree.ordinal import with_category_sets
from ..._tree.tree import Tree
from ..._tree.tree_arrays import TreeArrays
from ...metrics._scorers import accuracy_scorer, r2_scorer
from ..base import BaseClassifier, BaseRegressor
from ..base_tree_model import BaseTreeModel
from ..docstrings import documented
from ..tree.cart import Constraints
from .callbacks import Callback, check_callbacks
from .early_stopping import FitArgs, LossRows, choose_scheme, hold_out, is_splitter
from .fitted_params import copy_params, record_params
from .heavy_weights import Floats, WeightScale
from .interactions import Interactions, check_no_new_interaction_cst
from .intervals import HeldOutRows, predict_interval
from .metric_history import MetricHistory
from .objectives import LossFunction, Objective, TargetSummary, make_objective
from .offsets import add_training_offsets, join_offsets, read_validation_offsets
from .params import UserParams, resolve_params
from .scoring import ScoringFunction, resolve_scoring
from .target_encoding import add_target_encodings, find_encoded_columns
from .to_trees import interleave_models, records_to_trees
from .train import BoostingData, LocalBoosters, TrainingResult, train
from .truncate import truncate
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
    read_later_rows,
    warm_start_scores,
)

if TYPE_CHECKING:
    from ..._files.contents import Contents

_VALIDATIONS = (None, "random", "blocks", "last", "splitter")  # a model file holds an index in this
_REQUIRED_ARRAYS = "train_loss_", "validation_loss_", "_gains", "_round_ends"

_PARAMETERS = """n_estimators : int or "auto", default="auto"
        A number gives one model of that many rounds, and makes each other "auto" a
        customary value. "auto" stops early: on ``X_val`` if it is given, and otherwise averages
        a few models, each of which holds out different rows.
    learning_rate : float or "auto", default="auto"
        A factor on each tree's values.
    max_leaf_nodes : int, None or "auto", default="auto"
        The maximum number of leaves in a tree. None allows 16,384, as does "auto" if
        ``max_depth`` is given.
    {max_depth}
    min_samples_leaf : int, float or "auto", default="auto"
        The minimum number of rows in a leaf, which must also have that many rows' fraction of its
        parent's hessian. A float is a fraction of all rows.
    l1_regularization : float, default=0.0
        Subtracted from the absolute value of each leaf's sum of gradients.
    l2_regularization : float, default=1.0
        Added to each leaf's sum of hessians.
    min_split_gain : float, default=0.0
        The minimum that a split must add to the sum of G**2 / (H + l2) over the leaves.
    subsample : float or "auto", default="auto"
        The probability that a tree sees each row.
    max_features : int, float, "sqrt", "log2", None or "auto", default="auto"
        How many columns to draw at random for each split.
    max_thresholds : int, None or "auto", default="auto"
        The maximum number of thresholds to try in a column for each split. They are evenly spaced
        from a random start.
    max_bins : int, default=255
        The maximum number of bins for the known values of a numeric column, up to 255.
    {monotonic_cst}
    interaction_cst : {"pairwise", "no_interactions"} or list of sets of columns, optional
        The columns on a path from a root to a leaf must all be in one set. A column is a name or
        a position, and those that are not listed form one more set. "pairwise" allows any two
        columns on a path, and "no_interactions" one.
    target_statistics : bool or "auto", default="auto"
        Whether to use target encoding: to derive counts and mean targets from high-cardinality
        columns, alone and in pairs. "auto" does so if ``n_estimators`` is "auto", and otherwise
        only for a column with more categories than bins.
    min_samples_statistic : int, default=3
        The minimum number of distinct rows, or groups, behind a target encoding. A rarer category
        or pair is treated as unseen, so that a saved model does not reveal its targets.
    early_stopping : bool or "auto", default="auto"
        Whether to keep only the rounds up to the best on the validation rows. "auto" does so if
        ``n_estimators`` is "auto", or ``X_val``, ``validation``, ``n_iter_no_change``, ``scoring``
        or ``tol`` is given.
    scoring : str, callable or None, default="loss"
        What to stop on: the loss, a name in ``fasttree.metrics`` or a scikit-learn scorer's, or a
        function ``(y, predicted)`` or ``(estimator, X, y)`` for which higher is better. None is
        the metric of ``score``.
    validation : {"auto", "random", "blocks", "last"}, splitter or None, default="auto"
        Which rows to stop on, if ``X_val`` is not given: random ones, contiguous blocks, the last
        ones, or the test rows of a scikit-learn splitter. "auto" keeps copies of a row together,
        and takes blocks if neighbouring rows are dependent. None holds out no rows.
    validation_fraction : float, default=0.1
        The fraction of the rows that each model stops on, if ``X_val`` is not given.
    n_iter_no_change : int, None or "auto", default="auto"
        How many rounds to wait for an improvement; None waits through them all.
    tol : float, default=0.0
        Stop when none of ``n_iter_no_change`` rounds beats the one before them by more than this.
    callbacks : list of callable, optional
        Each is called after every round with an object that has ``round``, ``train_loss`` and
        ``validation``, a dict of metrics for each validation set. A true result stops the fit.
    warm_start : bool, default=False
        Whether ``fit`` keeps the rounds that there are, and adds the rest of ``n_estimators``, or
        with "auto" as many as help. The rows may be new, and have new categories but no new class.
    {verbose}
    random_state : int or RandomState, optional
        Seeds the folds, and the samples of rows and columns. None is the same as 0.
    {table_parameters}"""

_ATTRIBUTES = """trees_ : list of Tree
        The fitted trees, whose values add up to the scores. After Ctrl-C they are those of the
        rounds that were finished, if any were.
    n_iter_ : int
        The number of rounds that were kept.
    train_loss_, validation_loss_ : ndarray
        The mean loss after each round, including those tried after the last that was kept. The
        second is empty if no rows were held out.
    validation_history_ : list of dict
        For each validation set, arrays by round of its "loss" and of the metric of ``scoring``.
    validation_ : str or None
        How rows were held out: "random", "blocks", "last" or "splitter". None if none were.
    params_ : dict
        Each parameter's value in the last fit, with what was chosen in place of each "auto". No
        parameter gives the number of averaged models, or the rise of an automatic learning rate.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's fraction of the gain of all the splits.
    {table_attributes}"""


class BaseGradientBoosting(BaseTreeModel):
    """An estimator whose trees add up to a raw score for each output."""

    n_estimators: int | str
    validation: Any
    callbacks: Sequence[Callback] | None
    warm_start: bool
    verbose: int

    train_loss_: Floats
    validation_loss_: Floats
    _gains: Floats  # by input column
    _round_ends: NDArray[np.int64]  # the number of trees after each round
    _validation: NDArray[np.int64] = np.zeros(1, np.int64)  # an index in _VALIDATIONS
    _params: dict[str, Any] | None = None  # None if the model was saved without them

    _saved_arrays: tuple[str, ...] = (*_REQUIRED_ARRAYS, *HISTORY_ARRAYS, "_validation")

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
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            Only their proportions count. A row of weight zero is ignored.
        groups : array-like of shape (n_rows,), optional
            Rows with the same value, such as a patient's, are held out together, and never give
            each other their target encodings.
        offset : array-like of shape (n_rows,) or (n_rows, n_classes), str or list of str, optional
            Added to the raw score: with a log link, the logarithm of an exposure. A name, or one
            for each of more than two classes, is that of a column of ``X``, which is then not a
            feature and is read again at prediction. An array must be given again instead.
        X_val, y_val, sample_weight_val, offset_val : optional
            Rows to evaluate each round on, and so to stop on. Nothing is fitted to them. Lists
            give several sets, of which the first decides when to stop.

        Returns
        -------
        self
        """
        read = partial(read_later_rows, self) if adds_rounds(self) else self._read_training_set
        data = read(X, y, sample_weight, groups)
        n_classes = 0 if data.classes is None else len(data.classes)
        data = add_training_offsets(
            data, X, offset, self._count_scores(n_classes), adds_rounds(self)
        )
        objective = make_objective(self, n_classes)
        objective.check_targets(data.rows.y.ravel(), "y")
        given = split_validation_sets(
            X_val, y_val, sample_weight_val=sample_weight_val, offset_val=offset_val
        )
        tables, validation_sets = [each.pop("X_val") for each in given], []
        for i, (table, others) in enumerate(zip(tables, given, strict=True)):
            with naming_set(i, len(tables)):
                check_index_alignment(table, **others)
                matrix = data.schema.read(table, type(self).__name__)
                targets, weights, own_offset = others.values()
                rows = self._read_validation_set(data, matrix, targets, weights)
                rows.offsets = read_validation_offsets(data, table, matrix, own_offset)
                objective.check_targets(rows.y.ravel(), "y_val")
                validation_sets.append(rows)
        return self._fit(FitArgs(X, y, groups, tables), data, objective, validation_sets)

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

    def _read_validation_set(self, data: FitData, matrix: Matrix, y: Any, weight: Any) -> Dataset:
        raise NotImplementedError

    def _fit(
        self, args: FitArgs, data: FitData, objective: Objective, validation_sets: list[Dataset]
    ) -> Self:
        given, is_warm = UserParams.from_estimator(self), is_warm_start(self, data, objective)
        scoring = resolve_scoring(self, objective.link, data.classes)
        callbacks = check_callbacks(self.callbacks)
        rows, seed, weights = data.rows, given.draw_seed(), _normalize_weights(data.rows)
        weights = WeightScale.from_weights(weights).for_histograms(weights)
        if rows.weights is not None:  # one that is too small to count may have become zero
            rows = replace(rows, weights=weights)
        objective.initialize(TargetSummary(rows.y.ravel(), weights, rows.offsets))

        if is_warm:
            obeyed = (self._params or {}).get("interaction_cst")
            check_no_new_interaction_cst(given.interaction_cst, obeyed, data.schema)
            column_sets = find_encoded_columns(self._schema, data.schema)
        else:
            column_sets = given.encoded_columns(data.schema, objective.n_outputs)
        holds_out = given.stops_early() and not validation_sets
        scheme = choose_scheme(given.validation, rows, holds_out or bool(column_sets))
        min_count = given.check_min_samples_statistic()
        features = add_target_encodings(
            data.schema, rows, weights, objective, column_sets, scheme, min_count, seed
        )

        schema, n_rows = features.schema, int(np.count_nonzero(weights))
        params = resolve_params(given, objective, schema, n_rows, seed, bool(validation_sets))
        held = hold_out(given.validation, args, rows, weights, scheme, params)
        params = held.update_params(params)
        matrices = [features.matrix, *map(features.read_validation_rows, args.X_val)]
        y = rows.y.ravel().astype(float, copy=False)
        loss_rows = LossRows(y, weights, held.masks, held.validation_weights).with_validation_sets(
            [each.y.ravel() for each in validation_sets],
            [*map(_normalize_weights, validation_sets)],
        )

        if (n_outputs := objective.n_outputs) > 1:
            subject = f"Scores for {len(rows.y):,} rows and {n_outputs:,} classes"
            check_memory(8 * len(rows.y) * n_outputs, subject, "Use RecallTreeClassifier")
        offsets = join_offsets([rows, *validation_sets])
        if is_warm:
            scores = warm_start_scores(self, args, features)
            scores += 0.0 if offsets is None else offsets
            params = continue_params(self, params)
        else:
            scores = objective.start_scores(len(loss_rows.y), offsets)
        table = BoostingData(matrices, loss_rows, scores)
        boosters = LocalBoosters(table, objective, params, self.n_jobs)
        metric = MetricHistory(scoring, loss_rows, boosters.read_scores) if scoring else None
        result = train(boosters, loss_rows.normalizers(objective), self.verbose, metric, callbacks)
        unseen = None
        if data.classes is None:
            unseen = HeldOutRows.collect(args, features, loss_rows, scheme.groups, boosters, result)
        del boosters, metric  # with the binned table, before the trees are built
        mean_prediction = partial(self._mean_prediction, args.X, rows, weights)
        columns = schema.training_columns
        self._set_trained(result, schema, columns, data.classes, mean_prediction, unseen)
        return self

    def _set_trained(
        self,
        result: TrainingResult,
        schema: Schema,
        features: list[int],
        classes: NDArray[Any] | None,
        mean_prediction: Callable[[TreeModel], float],
        unseen: HeldOutRows | None = None,
    ) -> None:
        """Become fitted, and then raise any Ctrl-C that ended the training.

        ``features`` gives the schema's column for each binned one. ``mean_prediction`` gives a
        model's weighted mean prediction for the training rows. ``unseen`` calibrates intervals.
        """
        objective, n_rounds, n_models = result.objective, result.n_rounds, len(result.records)
        if not n_rounds:  # a warm start with nothing to add
            return
        n_outputs, link = objective.n_outputs, objective.link
        nodes = interleave_models(result.records, n_rounds, n_outputs)
        trees = records_to_trees(nodes, result.bin_mapper, schema, features, n_outputs, n_models)
        gains = np.bincount(trees.arrays["feature"] + 1, nodes["split_gain"], schema.n_columns + 1)
        trees = with_category_sets(trees, schema)  # which reorders nodes, so after the gains
        attributes: dict[str, Any] = {
            "train_loss_": result.train_loss,
            "validation_loss_": result.validation_loss,
            "_gains": schema.attribute_to_sources(gains[1:] / n_models),
            "_round_ends": np.arange(1, n_rounds + 1) * n_models * n_outputs,
        }
        if result.params.validation is not None:
            attributes["_validation"] = np.array([_VALIDATIONS.index(result.params.validation)])
        if classes is None:
            attributes["_is_logarithmic"] = float(link == "exp")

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
            init_scores = np.repeat(objective.intercept, trees.sizes[:n_outputs])
            trees.arrays["value_data"][: len(init_scores)] += init_scores
        attributes |= pack_history(history)
        if objective.refits_intercept and (n_models > 1 or schema.derived is not None):
            # Each model reproduces the targets' total, but averaging logarithms lowers it, and
            # target encodings differ at prediction. The shortfall grows with the rounds, so each
            # new tree takes an equal part of the shift, and staged predictions stay near the total.
            mean = mean_prediction(TreeModel(schema, trees, classes, "sum", link=link))
            shift, n_trees = objective.init_score[0] - math.log(mean), n_rounds * n_models
            trees.arrays["value_data"][-trees.sizes[-n_trees:].sum() :] += shift / n_trees
        given, n_kept = self._class_and_params()[1], len(attributes["_round_ends"])
        attributes["_params"] = record_params(given, result.params, schema, n_kept)
        model = TreeModel(schema, trees, classes, "sum", link=link)
        self._set_fitted(model, **attributes, **(unseen.calibrate(model) if unseen else {}))
        if result.interrupt is not None:
            raise result.interrupt

    def _mean_prediction(self, X: Any, rows: Dataset, weights: Floats, model: TreeModel) -> float:
        offset = None if rows.offsets is None else rows.offsets.T
        scores = model.read_and_score(X, offset, type(self).__name__, self.n_jobs)
        return float(np.average(model.apply_link(scores, self.n_jobs).ravel(), weights=weights))

    def _predict_raw_scores(self, X: Any, offset: Any = None) -> Floats:
        self._check_is_fitted()
        return self._model.read_and_score(X, offset, type(self).__name__, self.n_jobs)

    def _staged_scores(self, X: Any, offset: Any) -> Iterator[Floats]:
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
        params |= {key: "custom" for key in ("loss", "scoring") if callable(params[key])}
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
        return bool(
            len(trees.arrays["value_data"]) == len(trees.arrays["kind"])
            and trees.arrays["missing_child"].min() >= 0
            and all(
                arrays[name].ndim == 1
                for name in arrays.keys() - HISTORY_ARRAYS - {*INTERVAL_ARRAYS}
            )
            and (calibration is None or calibration.is_valid(trees))
            and is_valid_history(arrays)
            and len(arrays["_gains"]) == len(contents.schema.features)
            and arrays.get("_validation", self._validation).tolist() in validations
            and ends.dtype.kind == "i"
            and ends[-1:].tolist() == [len(trees)]
            and (np.diff(ends, prepend=0) > 0).all()
        )

    def _load_model(self, contents: "Contents") -> tuple[TreeModel, dict[str, Any]]:
        link: Link = "softmax"
        if not isinstance(self, BaseClassifier):
            link = "exp" if contents.scalars["_is_logarithmic"] else "identity"
        trees = TreeArrays.of(contents.trees)
        model = TreeModel(contents.schema, trees, contents.classes, "sum", link=link)
        return model, {"_params": contents.fitted_params}


def _normalize_weights(rows: Dataset) -> Floats:
    """The weights, scaled to a mean of 1 over the rows that have any."""
    if rows.weights is None:
        return np.ones(len(rows.y))
    weights: Floats = rows.weights / rows.weights.max()
    return weights * float(np.count_nonzero(weights) / weights.sum())


@documented(parameters=_PARAMETERS, attributes=_ATTRIBUTES)
class GradientBoostingClassifier(BaseGradientBoosting, BaseClassifier):
    """A sum of trees that is fitted to the log-odds of the classes.

    Parameters
    ----------
    loss : "log_loss" or callable, default="log_loss"
        A function takes each row's index in ``classes_`` and its scores, shaped as those of
        ``decision_function``, and returns their gradients and hessians. An attribute
        ``init_score`` of the function sets the starting scores.
    {parameters}
    {class_weight}

    Attributes
    ----------
    {class_attributes}
    {attributes}

    Examples
    --------
    >>> import fasttree as ft
    >>> X = {"sky": ["sun", "rain"] * 20, "wind": [3, 12, None, 5] * 10}
    >>> model = ft.GradientBoostingClassifier(random_state=0).fit(X, ["play", "stay"] * 20)
    >>> model.predict({"sky": "sun", "wind": 3}).tolist()
    ['play']
    """

    def __init__(
        self,
        *,
        loss: str | LossFunction = "log_loss",
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: float | str = "auto",
        l1_regularization: float = 0.0,
        l2_regularization: float = 1.0,
        min_split_gain: float = 0.0,
        subsample: float | str = "auto",
        max_features: float | str | None = "auto",
        max_thresholds: int | str | None = "auto",
        max_bins: int = 255,
        monotonic_cst: Constraints = None,
        interaction_cst: Interactions = None,
        target_statistics: bool | str = "auto",
        min_samples_statistic: int = 3,
        early_stopping: bool | str = "auto",
        scoring: str | ScoringFunction | None = "loss",
        validation: Any = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str | None = "auto",
        tol: float = 0.0,
        callbacks: Sequence[Callback] | None = None,
        warm_start: bool = False,
        verbose: int = 0,
        random_state: "int | np.random.RandomState | None" = None,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
    ) -> None:
        self._store(dict(locals()))

    def _read_training_set(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> FitData:
        categorical, class_weight = self.categorical_features, self.class_weight
        return read_classification(X, y, sample_weight, categorical, class_weight, groups)

    def _read_validation_set(self, data: FitData, matrix: Matrix, y: Any, weight: Any) -> Dataset:
        own_classes, labels = read_labels(y, matrix.n_rows)
        indices = match_classes(own_classes, np.asarray(data.classes))
        if indices.min() < 0:
            unknown = as_builtin(own_classes[indices.argmin()])
            raise ValueError(f"y_val has the class {unknown!r}; y does not")
        weights = read_weights(weight, matrix.n_rows)
        weights = apply_partial_class_weight(self.class_weight, own_classes, labels, weights)
        return Dataset(matrix, indices[labels], data.rows.width, weights)

    @documented()
    def predict(self, X: Any, *, offset: Any = None) -> NDArray[Any]:
        """Predict each row's most probable class; the first in ``classes_`` if there is a tie.

        {rows_with_offset}

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        scores = self._predict_raw_scores(X, offset)
        labels: NDArray[Any] = self.classes_[self._model.classes_from_scores(scores)]
        return labels

    @documented()
    def predict_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """Predict class probabilities.

        {rows_with_offset}

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``.
        """
        scores = self._predict_raw_scores(X, offset)
        return self._model.apply_link(scores, self.n_jobs)

    @documented()
    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """Predict the natural logarithms of the class probabilities.

        {rows_with_offset}

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        keywords = {} if offset is None else {"offset": offset}  # a subclass may take none
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, **keywords))

    @documented()
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Measure accuracy.

        {score_with_offset}
        """
        scores = self._predict_raw_scores(X, offset)
        indices = self._model.classes_from_scores(scores)
        return accuracy_scorer(X, y, sample_weight, self.classes_, len(indices))(indices)

    @documented()
    def decision_function(self, X: Any, *, offset: Any = None) -> Floats:
        """Sum the trees and any offset.

        {rows_with_offset}

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or (n_rows,) for two
            With two classes, the log-odds of the second.
        """
        return _squeeze_single_output(self._predict_raw_scores(X, offset))

    @documented()
    def staged_decision_function(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """Sum the trees after each round.

        {rows_with_offset}

        {yields_by_round}
        """
        return map(_squeeze_single_output, self._staged_scores(X, offset))

    @documented()
    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """Predict probabilities after each round.

        {rows_with_offset}

        {yields_by_round}
        """
        return (self._model.apply_link(s, self.n_jobs) for s in self._staged_scores(X, offset))

    @documented()
    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[NDArray[Any]]:
        """Predict classes after each round.

        {rows_with_offset}

        {yields_by_round}
        """
        return (
            self.classes_[self._model.classes_from_scores(s)]
            for s in self._staged_scores(X, offset)
        )


def _squeeze_single_output(scores: Floats) -> Floats:
    return scores[:, 0] if scores.shape[1] == 1 else scores


@documented(parameters=_PARAMETERS, attributes=_ATTRIBUTES)
class GradientBoostingRegressor(BaseGradientBoosting, BaseRegressor):
    """A sum of trees that is fitted to a target, or to its logarithm.

    Parameters
    ----------
    loss : str or callable, default="squared_error"
        "squared_error", "absolute_error", "huber", "quantile", or with a log link
        "poisson", "gamma" or "tweedie". A function takes the targets and their predictions, and
        returns the gradients and hessians. If it has the attribute ``link = "log"``, it takes the
        logarithms of the predictions. An attribute ``init_score`` sets the starting score.
    alpha : float, default=0.9
        The quantile that "quantile" predicts, or that of the absolute residuals beyond which
        "huber" is linear.
    tweedie_power : float, default=1.5
        From 1, which is "poisson", to 2, which is "gamma".
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> import fasttree as ft
    >>> model = ft.GradientBoostingRegressor(random_state=0).fit([[1], [9]] * 20, [10, 30] * 20)
    >>> model.predict([[0], [7]]).round().tolist()
    [10.0, 30.0]
    """

    _is_logarithmic: float  # how a model file records the link

    _saved_scalars = ("_is_logarithmic",)
    _saved_arrays = (*BaseGradientBoosting._saved_arrays, *INTERVAL_ARRAYS)
    _is_multi_output = False

    def __init__(
        self,
        *,
        loss: str | LossFunction = "squared_error",
        alpha: float = 0.9,
        tweedie_power: float = 1.5,
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: float | str = "auto",
        l1_regularization: float = 0.0,
        l2_regularization: float = 1.0,
        min_split_gain: float = 0.0,
        subsample: float | str = "auto",
        max_features: float | str | None = "auto",
        max_thresholds: int | str | None = "auto",
        max_bins: int = 255,
        monotonic_cst: Constraints = None,
        interaction_cst: Interactions = None,
        target_statistics: bool | str = "auto",
        min_samples_statistic: int = 3,
        early_stopping: bool | str = "auto",
        scoring: str | ScoringFunction | None = "loss",
        validation: Any = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str | None = "auto",
        tol: float = 0.0,
        callbacks: Sequence[Callback] | None = None,
        warm_start: bool = False,
        verbose: int = 0,
        random_state: "int | np.random.RandomState | None" = None,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(dict(locals()))

    def _read_training_set(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> FitData:
        data = read_regression(X, y, sample_weight, self.categorical_features, groups)
        check_single_output(y, data.rows, type(self).__name__)
        return data

    def _read_validation_set(self, data: FitData, matrix: Matrix, y: Any, weight: Any) -> Dataset:
        values = read_regression_target(y, matrix.n_rows, 1)
        return Dataset(matrix, values, 1, read_weights(weight, matrix.n_rows))

    @documented()
    def predict(self, X: Any, *, offset: Any = None, raw_score: bool = False) -> Floats:
        """Predict each row's target.

        {rows_with_offset}
        {raw_score}

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        scores = self._predict_raw_scores(X, offset)
        if raw_score or self._model.link == "identity":
            return scores.ravel()
        return self._model.apply_link(scores, 1).ravel()

    def predict_interval(self, X: Any, coverage: float = 0.9, *, offset: Any = None) -> Floats:
        """Predict a range for each row's target, calibrated on rows that the fit held out.

        Parameters
        ----------
        X : table, or one row as a dict
        coverage : float, default=0.9
            The fraction of targets that it is meant to hold, with equal tails above and below.
        offset : array-like of shape (n_rows,) or float, optional
            As in ``predict``.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The lower and upper ends, which are included.

        Raises
        ------
        ValueError
            If the fit had neither held-out rows nor ``X_val``, or too few for this coverage.
        """
        return predict_interval(self, X, coverage, offset)

    @documented()
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Measure R², the fraction of the targets' variance that is explained.

        {score_with_offset}
        """
        scores = self._predict_raw_scores(X, offset)
        return r2_scorer(X, y, sample_weight, *scores.shape)(self._model.apply_link(scores, 1))

    @documented()
    def staged_predict(
        self, X: Any, *, offset: Any = None, raw_score: bool = False
    ) -> Iterator[Floats]:
        """Predict targets after each round.

        {rows_with_offset}
        {raw_score}

        {yields_by_round}
        """
        stages = self._staged_scores(X, offset)
        return ((s if raw_score else self._model.apply_link(s, 1))[:, 0] for s in stages)
