"""Add rounds to a fitted boosting model."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..._fit_data import FitData
from ..._parameters import check_bool
from ..._tree.unused_categories import used_target_encodings
from ..warm_start import check_warm_start, warn_no_new_trees
from .early_stopping import FitArgs
from .heavy_weights import Floats
from .objectives import Objective
from .params import is_auto
from .target_encoding import TrainingFeatures

if TYPE_CHECKING:
    from .estimators import BaseGradientBoosting


def is_warm_start(fitted: "BaseGradientBoosting", data: FitData, objective: Objective) -> bool:
    """Whether this fit adds rounds. Raises if it should and cannot."""
    if not (check_bool("warm_start", fitted.warm_start) and fitted.__sklearn_is_fitted__()):
        return False
    if is_auto(fitted.n_estimators):  # the rounds so far have seen any rows that it would stop on
        raise ValueError('to add rounds, warm_start needs a number of n_estimators, not "auto"')
    check_warm_start(fitted, data)
    if objective.link != fitted._model.link:
        raise ValueError("warm_start needs a loss on the same scale: of logarithms, or not")
    return True


def warm_start_scores(
    fitted: "BaseGradientBoosting", args: FitArgs, features: TrainingFeatures, n_rounds: int
) -> Floats:
    """The scores of the rounds so far, by output and row."""
    if n_rounds < fitted.n_iter_:
        raise ValueError(f"n_estimators is {n_rounds}, but {fitted.n_iter_} rounds are fitted")
    if n_rounds == fitted.n_iter_:
        warn_no_new_trees()
    # A model file holds only the target encodings that its trees use.
    model = fitted._model
    new, old = (used_target_encodings(s, model.trees) for s in (features.schema, model.schema))
    if new != old:
        raise ValueError(
            "this model has target encodings, so warm_start needs the same rows, targets and "
            "weights; fit with target_statistics=False to go on with others"
        )
    matrices = [features.read_training_rows(args.X)]
    if args.X_val is not None:
        matrices.append(fitted._read(args.X_val))
    return np.concatenate([model.raw_scores(each, fitted.n_jobs) for each in matrices]).T.copy()


def append_rounds(old: Any, n_old: int, new: Any) -> Any:
    """Join two arrays by round, with NaN for the old rounds if they had no values."""
    if len(new) and not len(old):
        old = np.full(n_old, np.nan)
    return np.append(old[:n_old], new)
