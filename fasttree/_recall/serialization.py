"""A Recall Tree as the named arrays of a model file, with checks of all that the core relies on."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.recall.features import MAX_SCALE_COUNT
from .._core.recall.model import MAX_DEPTH, model_from_arrays
from .._data.schema import Schema
from .encoding import RecallEncoding
from .scaling import COUNT, KNEE, ORIGIN, SPREAD
from .state import RecallState

Arrays: TypeAlias = dict[str, NDArray[Any]]
_Check: TypeAlias = Callable[..., NDArray[Any]]  # `_check_array`, bound to a file's arrays

_MAX_WEIGHT = 1e15  # no sum of products with features overflows
_MAX_FLOAT = 1e38


def to_arrays(state: RecallState) -> Arrays:
    """Everything except the schema."""
    own = {
        "seed": np.array([state.seed], np.uint64).view(np.int64),
        "rows": np.array([state.n_rows, state.mean_weight], np.float64),
    }
    return own | state.encoding.arrays() | state.learner.arrays()


def from_arrays(arrays: Arrays, schema: Schema, n_classes: int) -> RecallState:
    """The inverse of `to_arrays`. Raises ValueError for arrays that no fit could have produced."""
    check = partial(_check_array, arrays)
    encoding = _read_encoding(check, schema)
    n_nodes = _check_nodes(check, n_classes, encoding.coder.width)
    check("scorers", "f4", (n_classes, encoding.coder.width), -_MAX_WEIGHT, _MAX_WEIGHT)
    check("scorer_squares", "f4", (n_classes,), 0, _MAX_FLOAT)
    n_features = len(check("scorer_sizes", "i4", (None,)))
    _check(n_features <= encoding.coder.n_features, "scorer_sizes")
    _check_sparse_weights(check, "count", n_classes, n_nodes // 2 + 1, 0, _MAX_FLOAT)
    _check_sparse_weights(check, "router", n_features, n_nodes, -_MAX_WEIGHT, _MAX_WEIGHT)
    _check_sparse_weights(check, "scorer", n_features, n_classes, -_MAX_WEIGHT, _MAX_WEIGHT)
    seed, rows = int(check("seed", "i8", (1,)).view(np.uint64)[0]), check("rows", "f8", (2,), 0)
    return RecallState(encoding, model_from_arrays(arrays), seed, *rows.tolist())


def _check_array(
    arrays: Arrays,
    name: str,
    dtype: str,
    shape: tuple[int | None, ...],
    low: float = -np.inf,
    high: float = np.inf,
) -> NDArray[Any]:
    """Return an array of finite numbers within limits. None in ``shape`` allows any length."""
    _check(name in arrays, name)
    array = arrays[name]
    _check(array.dtype == dtype and array.ndim == len(shape), name)
    _check(all(n in (None, m) for n, m in zip(shape, array.shape, strict=True)), name)
    _check_range(array, low, high, name)
    return array


def _read_encoding(check: _Check, schema: Schema) -> RecallEncoding:
    n_columns, n_categories = len(schema.features), int(schema.count_categories().sum())
    _check(n_columns > 0 and schema.derived is None, "places")
    first = 2 * n_columns
    encoding = RecallEncoding(
        schema,
        check("places", "i4", (n_columns,), -1, n_columns),
        check("scales", "f8", (n_columns, COUNT + 1)),
        check("category_features", "i4", (n_categories,), first, first + n_categories - 1),
    )
    _check_range(encoding.scales[:, [KNEE, SPREAD]], 0, np.inf, "scales")
    _check_range(encoding.scales[:, COUNT], 0, MAX_SCALE_COUNT, "scales")
    _check(not encoding.scales[~encoding.is_number, ORIGIN].any(), "scales")  # codes stay codes
    return encoding


def _check_nodes(check: _Check, n_classes: int, width: int) -> int:
    """Return the number of nodes. `model_from_arrays` checks that they form a tree."""
    _check(check("progress", "i8", (2,), 0, 2**50)[0] <= MAX_DEPTH, "progress")
    check("bernstein_factor", "f8", (1,), 0, 1e6)
    n_pairs = len(check("parents", "i4", (None,)))
    n_nodes = 2 * n_pairs + 1
    capacity = check("labels", "i4", (n_nodes, 2, None), 0, n_classes - 1).shape[2]
    _check(1 <= capacity <= n_classes, "labels")
    check("n_labels", "i4", (n_nodes,), 0, capacity)
    amounts = check("amounts", "f4", (n_nodes, 3, capacity))
    _check_range(amounts[:, ::2], 0, _MAX_FLOAT, "amounts")
    _check_range(amounts[:, 1], -_MAX_WEIGHT, _MAX_WEIGHT, "amounts")
    sums = check("sums", "f8", (n_nodes, 3), 0, _MAX_FLOAT**2)
    _check_range(sums[sums[:, 0] > 0, 0], 1 / _MAX_FLOAT, _MAX_FLOAT, "sums")
    check("routers", "f4", (n_pairs, width), -_MAX_WEIGHT, _MAX_WEIGHT)
    check("router_squares", "f4", (n_pairs,), 0, _MAX_FLOAT)
    return n_nodes


def _check_sparse_weights(
    check: _Check, name: str, n_rows: int, n_keys: int, low: float, high: float
) -> None:
    n_pairs = int(check(f"{name}_sizes", "i4", (n_rows,), 0, n_keys).sum(dtype=np.int64))
    check(f"{name}_keys", "i4", (n_pairs,), 0, n_keys - 1)
    pairs = check(f"{name}_pairs", "f4", (n_pairs, 2), low, _MAX_FLOAT)
    _check_range(pairs[:, 0], low, high, f"{name}_pairs")
    _check_range(pairs[:, 1], 0, _MAX_FLOAT, f"{name}_pairs")


def _check_range(array: NDArray[Any], low: float, high: float, name: str) -> None:
    if array.size:
        lowest, highest = float(array.min()), float(array.max())
        _check(low <= lowest <= highest <= high and -np.inf < lowest and highest < np.inf, name)


def _check(holds: bool, name: str) -> None:
    if not holds:
        raise ValueError(f"its array {name} is missing, or does not match the model")
