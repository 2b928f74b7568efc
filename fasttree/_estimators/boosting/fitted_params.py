"""``params_``: the value that each parameter had in a fit."""

import copy
from typing import Any

from ..._data.schema import Schema
from .params import BoostingParams, is_auto

_IMMUTABLE = {str, int, float, bool, type(None)}  # `deepcopy` would slow a small fit


def record_params(
    given: dict[str, Any], params: BoostingParams, schema: Schema, n_rounds: int
) -> dict[str, Any]:
    """The ``given`` parameters, with what the fit chose in place of each "auto"."""
    stops = params.patience is not None
    chosen = params.defaults | {
        "n_estimators": n_rounds,
        "target_statistics": schema.derived is not None,
        "generate_features": schema.generated is not None,
        "early_stopping": stops,
        "validation": params.validation,
        "n_iter_no_change": params.patience,
    }
    values = {
        name: chosen.get(name, value) if is_auto(value) else value for name, value in given.items()
    }
    return copy_params(values | {"random_state": params.seed})


def copy_params(params: dict[str, Any]) -> dict[str, Any]:
    """A copy that later changes to a list or dict among the values do not reach."""
    return {
        name: value if type(value) in _IMMUTABLE else _copy(value) for name, value in params.items()
    }


def _copy(value: Any) -> Any:
    try:
        return copy.deepcopy(value)
    except TypeError:  # a view of a dict, or a collection of them
        return list(map(_copy, value))
