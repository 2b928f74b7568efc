"""The checks that come before adding trees to a fitted ensemble."""

from typing import Any

import numpy as np

from .._data.omitted_categories import schemas_match
from .._data.schema import Schema
from .._errors import warn
from .._fit_data import FitData
from .._parameters import check_bool, resolve_monotonic_cst
from .._tree.tree import Tree
from .base_tree_model import BaseTreeModel


def trees_to_keep(ensemble: Any, data: FitData, n_trees: int) -> list[Tree]:
    """Those of an earlier fit of a forest or of bagging, under ``warm_start``."""
    if not (check_bool("warm_start", ensemble.warm_start) and ensemble._is_fitted):
        return []
    trees = ensemble._get_unshrunk_model().trees
    if n_trees < len(trees):
        raise ValueError(f"n_estimators is {n_trees}, but {len(trees)} trees are fitted")
    check_warm_start(ensemble, data)
    return list(trees)


def check_warm_start(ensemble: BaseTreeModel, data: FitData) -> None:
    """Raise unless new trees for this data could join the ensemble's."""
    if not schemas_match(ensemble._model.schema, data.schema):
        raise ValueError("warm_start needs the same columns, categories and units of time")
    model, multilabel = ensemble._get_model(), data.rows.multilabel
    if multilabel and model.multilabel:
        is_same = multilabel.has_same_classes(model.multilabel)
    else:
        is_same = multilabel is model.multilabel and data.rows.width == model.n_scores
    if not is_same or np.any(data.classes != model.classes):
        raise ValueError("warm_start needs the same classes or number of outputs")
    check_constraints(ensemble, data.schema)


def check_constraints(ensemble: BaseTreeModel, schema: Schema) -> None:
    """A constraint may be dropped, but new trees cannot make the old ones obey a new one."""
    wanted = resolve_monotonic_cst(ensemble._monotonic_cst(), schema)
    if wanted is None:
        return
    obeyed = resolve_monotonic_cst(ensemble._fitted_monotonic_cst, schema)
    if (is_new := (wanted != 0) & (wanted != obeyed)).any():
        name = schema.name(schema.used_columns[is_new.argmax()])
        raise ValueError(
            f"monotonic_cst constrains {name!r} in a way that the fitted trees need not obey; "
            "warm_start cannot add or reverse a constraint"
        )
    for i, earlier in ensemble._model.schema.categorical.items():
        has_grown = len(schema.categorical[i].category_codes) > len(earlier.categories)
        if has_grown and wanted[schema.used_columns.index(i)]:
            raise ValueError(
                f"monotonic_cst constrains {schema.name(i)!r}, which has a new category that the "
                "fitted trees do not keep in order. Drop the constraint, or set warm_start=False"
            )


def warn_no_new_trees() -> None:
    """Warn of a warm start that does nothing, in words that scikit-learn's users know."""
    warn(
        "Warm-start fitting without increasing n_estimators adds no trees, so nothing is "
        "learned from these rows. Raise n_estimators, or set warm_start=False to refit."
    )
