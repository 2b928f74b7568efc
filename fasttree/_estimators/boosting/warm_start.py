"""Add rounds to a fitted boosting model, on the rows that it was fitted to or on others.

The new trees are grown under a schema of their own: the model's, with any new categories, and with
target encodings of this fit's rows. `extend_model` restates the earlier trees to go with them.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._data.extend_schema import find_earlier_codes, read_later_table
from ..._data.omitted_categories import pool_zero_weight_categories
from ..._data.parsing.objects import as_builtin
from ..._data.schema import Schema
from ..._data.targets import check_index_alignment, match_classes, read_labels
from ..._data.validation.scheme import read_groups
from ..._data.weights import apply_partial_class_weight, read_weights
from ..._fit_data import (
    Dataset,
    FitData,
    check_single_output,
    multilabel_rows,
    read_regression_rows,
)
from ..._model.tree_model import TreeModel
from ..._parameters import check_bool
from ..._tree.recode import recode_encodings, recode_generated, recode_trees
from ..._tree.tree_arrays import TreeArrays
from ..._tree.unused_categories import used_target_encodings
from ..warm_start import check_constraints, warn_no_new_trees
from .early_stopping import FitArgs
from .heavy_weights import Floats
from .objectives import Objective
from .params import BoostingParams, UserParams, is_auto
from .target_encoding import TrainingFeatures

if TYPE_CHECKING:
    from .base import BaseGradientBoosting

_NO_NEW_CLASS = "warm_start cannot add a class; set warm_start=False to refit"


def adds_rounds(estimator: "BaseGradientBoosting") -> bool:
    """Whether the next fit keeps the rounds that there are."""
    return check_bool("warm_start", estimator.warm_start) and estimator.__sklearn_is_fitted__()


def read_later_rows(
    fitted: "BaseGradientBoosting", X: Any, y: Any, sample_weight: Any, groups: Any
) -> FitData:
    """Read the training data of a warm start, with the model's columns and classes."""
    check_index_alignment(X, y=y, sample_weight=sample_weight, groups=groups)
    model, name = fitted._get_model(), type(fitted).__name__
    schema, matrix = read_later_table(model.schema, X, fitted.categorical_features, name)
    class_weight = fitted.get_params(deep=False).get("class_weight")
    if model.multilabel is not None:
        codes = model.multilabel.match(y, matrix.n_rows)
        model.multilabel.check_known(codes < 0, "y", f". {_NO_NEW_CLASS}")
        rows = multilabel_rows(matrix, model.multilabel, codes, sample_weight, class_weight)
    elif model.classes is None:
        rows = read_regression_rows(matrix, y, sample_weight)
        if rows.width != model.n_targets:
            raise ValueError(f"y has {rows.width} outputs; the model has {model.n_targets}")
        if rows.width == 1:
            check_single_output(y, rows, name)
    else:
        classes, labels = read_labels(y, matrix.n_rows)
        indices = match_classes(classes, np.asarray(model.classes))
        if indices.min() < 0:
            unknown = as_builtin(classes[indices.argmin()])
            raise ValueError(f"y has the class {unknown!r}, which the model lacks. {_NO_NEW_CLASS}")
        weights = read_weights(sample_weight, matrix.n_rows)
        weights = apply_partial_class_weight(class_weight, classes, labels, weights)
        rows = Dataset(matrix, indices.astype(np.int32)[labels], len(model.classes), weights)
    rows.groups = read_groups(groups, matrix.n_rows)
    schema = pool_zero_weight_categories(schema, matrix, rows.weights, model.schema)
    return FitData(schema, rows, model.classes, y)


def is_warm_start(fitted: "BaseGradientBoosting", data: FitData, objective: Objective) -> bool:
    """Whether this fit adds rounds. Raises if it should and cannot."""
    if not adds_rounds(fitted):
        return False
    check_constraints(fitted, data.schema)
    if objective.quantiles != (earlier := fitted._model.quantiles):
        had = f"alpha={list(earlier)}" if earlier else "none"
        raise ValueError(f"warm_start needs the same list of quantiles; the model has {had}")
    if objective.link != fitted._model.link:
        raise ValueError("warm_start needs a loss on the same scale: of logarithms, or not")
    return True


def keep_strategy(fitted: "BaseGradientBoosting", given: UserParams) -> UserParams:
    """Resolve ``multi_strategy="auto"`` to the strategy of the model's last round."""
    if not is_auto(given.multi_strategy):
        return given
    trees = TreeArrays.of(fitted._model.trees)
    has_vectors = trees.lengths("value_data")[-1] > trees.sizes[-1]
    return replace(given, multi_strategy="vector" if has_vectors else "per_output")


def keep_generated_features(features: TrainingFeatures, fitted: Schema, X: Any) -> TrainingFeatures:
    """For a warm start: the model's own, unless the new rows are sparse."""
    generated = recode_generated(fitted.generated, find_earlier_codes(fitted, features.schema))
    if generated is None or features.matrix.sparse:
        return features
    schema = replace(features.schema, generated=generated, derived=None)
    values = schema.read(X, "").select_columns(list(schema.generated_columns))
    return features.with_generated(generated, values)


def continue_params(fitted: "BaseGradientBoosting", params: BoostingParams) -> BoostingParams:
    """A number of ``n_estimators`` includes the rounds so far; the limit of "auto" does not."""
    if is_auto(fitted.n_estimators) and params.patience is None:
        raise ValueError('to stop early on one row, n_estimators="auto" needs X_val')
    n_fitted = fitted.n_iter_
    n_rounds = params.n_rounds + n_fitted * is_auto(fitted.n_estimators)
    if n_rounds < n_fitted:
        raise ValueError(f"n_estimators is {n_rounds}, but {n_fitted} rounds are fitted")
    if n_rounds == n_fitted:
        warn_no_new_trees()
    return replace(params, n_rounds=n_rounds, first_round=n_fitted)


def warm_start_scores(
    fitted: "BaseGradientBoosting", args: FitArgs, features: TrainingFeatures
) -> Floats:
    """The scores of the rounds so far, by output and row."""
    model = extend_model(fitted._model, features.schema)
    matrices = [features.read_training_rows(args.X, model.schema)]
    matrices += [model.read(table, type(fitted).__name__) for table in args.X_val]
    return np.concatenate([model.tree_scores(each, fitted.n_jobs) for each in matrices]).T.copy()


def extend_model(model: TreeModel, schema: Schema) -> TreeModel:
    """The same predictions, under the schema of a later fit. Its target encodings come last.

    The earlier trees keep their own encodings, unless this fit's are the same. New trees never
    split on the earlier ones, which may hold the targets of the rows that are being fitted.
    The generated features are always the model's.
    """
    codes = find_earlier_codes(model.schema, schema)
    schema = replace(schema, generated=recode_generated(model.schema.generated, codes))
    trees, later = recode_trees(TreeArrays.of(model.trees), codes), schema.derived
    if model.schema.derived is not None and later is not None:
        earlier = recode_encodings(model.schema.derived, codes)
        # A model file holds only the encodings that its trees use, so only those are compared.
        reused = replace(schema, derived=earlier.followed_by(later, len(later.sources)))
        used = used_target_encodings(replace(schema, derived=earlier), trees)
        is_same = used == used_target_encodings(reused, trees)
        schema = reused if is_same else replace(schema, derived=earlier.followed_by(later))
    return replace(model, schema=schema, trees=replace(trees, n_features=schema.n_columns))


def append_trees(model: TreeModel, schema: Schema, trees: TreeArrays) -> tuple[Schema, TreeArrays]:
    """Join a model's trees and those of a later fit, which were grown under this schema."""
    model, columns = extend_model(model, schema), trees.arrays["feature"].copy()
    columns[columns >= schema.generated_columns.stop] += model.schema.n_columns - schema.n_columns
    trees = replace(trees, arrays=trees.arrays | {"feature": columns})
    return model.schema, TreeArrays.joining([TreeArrays.of(model.trees), trees])


def append_rounds(old: Any, n_old: int, new: Any) -> Any:
    """Join two arrays by round, with NaN for the old rounds if they had no values."""
    if len(new) and not len(old):
        old = np.full(n_old, np.nan)
    return np.append(old[:n_old], new)
