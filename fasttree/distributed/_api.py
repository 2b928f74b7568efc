"""The public functions: choose the engine, check the model, and fit or predict."""

from collections import Counter
from collections.abc import Hashable
from typing import Any, TypeVar

from .._data.inputs.sources import check_unique_names
from .._data.offsets import offset_names
from .._data.targets import check_discrete_target
from .._estimators.boosting.base import BaseGradientBoosting
from .._estimators.boosting.choose_objective import make_objective
from .._estimators.boosting.early_stopping import is_splitter
from .._estimators.boosting.estimators import GradientBoostingRegressor
from .._estimators.boosting.regression_objectives import can_distribute
from .._estimators.ensemble.forest import RandomForestClassifier, RandomForestRegressor
from .._estimators.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from .._evaluation.model_adapter import find_listwise_task
from .._threads import count_threads
from ._boosting import fit_boosting
from ._cart import fit_forest, fit_tree
from ._columns import ColumnRoles
from ._engines import DistributedFrame, PartitionPredictor
from ._schema_inference import summarize_frame

_Model = TypeVar("_Model")

_TREES = DecisionTreeClassifier | DecisionTreeRegressor
_FORESTS = RandomForestClassifier | RandomForestRegressor

# These need all of a node's rows in one place, or the training rows after the fit.
_DEFAULT_ONLY = "keep_targets", "oob_importance", "oob_score", "splitter", "warm_start"
_DEFAULT_ONLY_IN_BOOSTING = "callbacks", "init", "scoring"  # a small fit runs on one worker
_DEFAULT_ONLY_IN_CART = "max_leaf_nodes", "monotonic_cst"
_UNSUPPORTED_VALUES = {
    "ccp_alpha": ("cv", "cv_1se"),
    "class_weight": ("balanced_subsample",),
    "criterion": ("absolute_error", "poisson"),
    "shrinkage": ("cv",),
}


def fit(
    model: _Model,
    frame: Any,
    target: Hashable | list[Hashable],
    *,
    sample_weight: Hashable | None = None,
    groups: Hashable | None = None,
    offset: str | list[str] | None = None,
) -> _Model:
    """Fit a tree, a random forest or gradient boosting to a Dask or Spark frame.

    The rows stay on the workers. Numbers are put into at most 255 bins, for trees and forests too.

    Parameters
    ----------
    model : estimator
        A ``DecisionTree``, ``RandomForest`` or ``GradientBoosting`` classifier or regressor.
    frame : Dask or Spark DataFrame
        The model learns from every column but the target, the weights and the groups.
    target : str or list of str
        The name of the column to predict. A ``GradientBoostingRegressor`` takes several.
    sample_weight : str, optional
        The name of a column of weights.
    groups : str, optional
        The name of a column that tells which rows belong together, such as a person's. Boosting
        divides no group when it holds rows out or builds target encodings, wherever its rows lie.
    offset : str or list of str, optional
        For gradient boosting, the name of a column that is added to the raw score, or of one for
        each of more than two classes. The model reads it again when it predicts.

    Returns
    -------
    estimator
        ``model`` itself, fitted, and like any other from then on.

    Raises
    ------
    ValueError
        If a parameter cannot be honoured on partitioned rows, or a column cannot be read.
    """
    _check_supported(model)
    return fit_frame(model, open_frame(frame), target, sample_weight, groups, offset)


def predict(model: Any, frame: Any, *, method: str = "predict") -> Any:
    """Predict for the rows of a Dask or Spark frame lazily, where they are.

    Parameters
    ----------
    model : estimator
        Any fitted fasttree model, wherever it was fitted.
    frame : Dask or Spark DataFrame
        Its columns are matched by name, and others are ignored.
    method : {"predict", "predict_proba"}, default="predict"

    Returns
    -------
    Dask Series or DataFrame, or Spark DataFrame
        For Dask, a series named ``prediction`` with the frame's index, or a frame with a column
        for each class or output. For Spark, the frame with one more column, ``prediction`` or
        ``probability``, which holds an array where a row has several values.
    """
    opened = open_frame(frame)
    return opened.predict(PartitionPredictor(model, method, opened.columns))


def open_frame(frame: Any) -> DistributedFrame:
    """Neither engine is imported unless the frame is its own."""
    library = type(frame).__module__.partition(".")[0]
    if library.startswith("dask") and hasattr(frame, "columns"):
        from ._dask import DaskFrame

        return DaskFrame(frame)
    if library == "pyspark" and hasattr(frame, "mapInArrow"):
        from ._spark import SparkFrame

        return SparkFrame(frame)
    raise TypeError(
        f"frame must be a Dask or Spark DataFrame; got {library}'s {type(frame).__name__}. "
        "For a table in memory, call the model's own fit or predict"
    )


def fit_frame(
    model: _Model,
    frame: DistributedFrame,
    target: Hashable | list[Hashable],
    weight: Hashable | None,
    groups: Hashable | None,
    offset: Any = None,
) -> _Model:
    """Fit a supported model on any engine."""
    names = frame.columns
    check_unique_names(names)
    targets: list[Any] = target if isinstance(target, list) and target else [target]
    optional = {"sample_weight": weight, "groups": groups}
    named = [(role, name) for role, name in optional.items() if name is not None]
    for role, name in [*(("target", name) for name in targets), *named]:
        if not (isinstance(name, Hashable) and name in names):
            given = repr(name) if isinstance(name, str | int) else f"a {type(name).__name__}"
            raise ValueError(f"{role} must name a column of the frame; got {given}")
    if len(targets) > 1:
        _check_several_targets(model, targets, offset)
    features = [name for name in names if name not in (*targets, weight, groups)]
    offsets = () if offset is None else _check_offset(model, offset, features)
    roles = ColumnRoles(features, targets, weight, hasattr(model, "predict_proba"), groups, offsets)
    summary = summarize_frame(frame, roles, getattr(model, "categorical_features", None))
    if summary.classes is not None:
        check_discrete_target(summary.sample[roles.target], summary.classes, summary.n_rows)
    if isinstance(model, BaseGradientBoosting):
        fit_boosting(model, frame, summary)
    elif isinstance(model, _FORESTS):
        fit_forest(model, frame, summary)
    elif isinstance(model, _TREES):
        fit_tree(model, frame, summary)
    return model


def _check_several_targets(model: object, targets: list[Hashable], offset: Any) -> None:
    if not isinstance(model, GradientBoostingRegressor):
        raise ValueError(
            f"target names {len(targets)} columns, but a distributed fit of a "
            f"{type(model).__name__} takes one; only a GradientBoostingRegressor takes several"
        )
    if repeated := [name for name, count in Counter(targets).items() if count > 1]:
        raise ValueError(f"target names the column {repeated[0]!r} more than once")
    if offset is not None:
        raise ValueError(f"offset needs one output; target names {len(targets)} columns")
    make_objective(model, 0, len(targets))  # for its check of the loss, before the frame is read


def _check_offset(model: object, offset: Any, features: list[Hashable]) -> tuple[str, ...]:
    if not isinstance(model, BaseGradientBoosting):
        raise ValueError(f"offset is for gradient boosting; a {type(model).__name__} takes none")
    names = offset_names(offset)
    if not names or not all(name in features for name in names):
        raise ValueError(
            "offset must name a column of the frame that is not the target, weights or groups; "
            f"got {offset if names else type(offset).__name__!r}"
        )
    return tuple(names)


def _check_supported(model: object) -> None:
    if task := find_listwise_task(model):
        raise TypeError(f"a distributed fit cannot do {task}; fit the model on one machine")
    if not isinstance(model, _TREES | _FORESTS | BaseGradientBoosting):
        raise TypeError(
            "model must be a fasttree decision tree (CART), random forest or gradient boosting; "
            f"got {type(model).__name__}"
        )
    count_threads(model.n_jobs, 1)  # for its check: the model will predict with them
    is_boosting = isinstance(model, BaseGradientBoosting)
    fixed = _DEFAULT_ONLY + (_DEFAULT_ONLY_IN_BOOSTING if is_boosting else _DEFAULT_ONLY_IN_CART)
    if isinstance(model, BaseGradientBoosting) and is_splitter(model.validation):
        raise ValueError(
            f"validation={type(model.validation).__name__}(...) cannot be used in a distributed "
            'fit; give "random", "blocks" or "last", and any groups as groups="column"'
        )
    defaults = model._defaults()
    for name, value in model.get_params(deep=False).items():
        default = defaults[name]
        differs = name in fixed and (value is not None if default is None else value != default)
        is_refused = isinstance(value, str) and value in _UNSUPPORTED_VALUES.get(name, ())
        if differs or is_refused or (name == "loss" and not can_distribute(value)):
            raise ValueError(f"{name}={value!r} cannot be used in a distributed fit")
