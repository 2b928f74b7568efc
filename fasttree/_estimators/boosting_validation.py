"""Which rows each of a booster's models holds out, to stop on."""

from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from .._data.folds import Division, Method
from . import parameters
from .boosting_settings import Settings, is_auto
from .training import Rows

_FEWEST_TO_JUDGE = 10  # rows of a class


class Given(NamedTuple):
    """Arguments of ``fit``, as the user gave them."""

    X: Any
    y: Any
    groups: Any
    X_val: Any


def choose_division(validation: Any, rows: Rows, is_needed: bool) -> Division:
    """As ``validation`` says. Only "auto" looks at the rows."""
    if is_auto(validation):
        return rows.division() if is_needed else Division()
    method: Any = parameters.choice("validation", validation, get_args(Method))
    return Division(method, rows.groups)


def classes_that_judge(counts: NDArray[Any]) -> NDArray[np.bool_]:
    """A rare class needs all its rows, and may weigh enough to end the fit."""
    judges: NDArray[np.bool_] = counts >= min(_FEWEST_TO_JUDGE, counts.max() / 4)
    return judges


def hold_out(rows: Rows, division: Division, settings: Settings) -> NDArray[np.bool_]:
    """By model and row, whether it is held out. No two models judge themselves on the same row."""
    eligible, share, seed = rows.taking_part, settings.held_out_share, settings.seed
    labels = rows.labels
    if not share:
        return ~eligible[None]
    if labels is not None:
        eligible &= classes_that_judge(np.bincount(labels[eligible], minlength=rows.width))[labels]
    held_out: NDArray[np.bool_]
    if settings.n_models > 1 and division.method != "last":
        folds = division.folds(eligible, labels, round(1 / share), seed)
        held_out = folds == np.arange(min(settings.n_models, folds.max() + 1))[:, None]
    else:
        held_out = division.hold_out(eligible, labels, share, seed)[None]
    return held_out | ~rows.taking_part
