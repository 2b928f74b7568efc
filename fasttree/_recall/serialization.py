"""A Recall Tree as the named arrays of a model file, with checks of all that the kernels trust."""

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

_LARGEST_WEIGHT = 1e15  # no sum of products with features overflows
_LARGEST = 1e38


def to_arrays(state: RecallState) -> Arrays:
    """All but the schema."""
    own = {
        "seed": np.array([state.seed], np.uint64).view(np.int64),
        "rows": np.array([state.n_rows, state.mean_weight], np.float64),
    }
    return own | state.encoding.arrays() | state.learner.arrays()


def from_arrays(arrays: Arrays, schema: Schema, n_classes: int) -> RecallState:
    """The inverse, which raises ValueError for arrays that no fit could have made."""
    take = _Taker(arrays)
    encoding = _read_encoding(take, schema)
    n_nodes = _check_nodes(take, n_classes, encoding.coder.width)
    take("scorers", "f4", (n_classes, encoding.coder.width), -_LARGEST_WEIGHT, _LARGEST_WEIGHT)
    take("scorer_squares", "f4", (n_classes,), 0, _LARGEST)
    n_features = len(take("scorer_sizes", "i4", (None,)))
    _require(n_features <= encoding.coder.n_features, "scorer_sizes")
    _check_shelves(take, "count", n_classes, n_nodes // 2 + 1, 0, _LARGEST)
    _check_shelves(take, "router", n_features, n_nodes, -_LARGEST_WEIGHT, _LARGEST_WEIGHT)
    _check_shelves(take, "scorer", n_features, n_classes, -_LARGEST_WEIGHT, _LARGEST_WEIGHT)
    seed, rows = take("seed", "i8", (1,)), take("rows", "f8", (2,), 0)
    return RecallState(
        encoding, model_from_arrays(arrays), int(seed.view(np.uint64)[0]), *rows.tolist()
    )


class _Taker:
    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays

    def __call__(
        self,
        name: str,
        dtype: str,
        shape: tuple[int | None, ...],
        least: float = -np.inf,
        most: float = np.inf,
    ) -> NDArray[Any]:
        """An array of finite numbers within limits. None in ``shape`` allows any length."""
        _require(name in self.arrays, name)
        array = self.arrays[name]
        _require(array.dtype == dtype and array.ndim == len(shape), name)
        _require(all(n in (None, m) for n, m in zip(shape, array.shape, strict=True)), name)
        _require_within(array, least, most, name)
        return array


def _read_encoding(take: _Taker, schema: Schema) -> RecallEncoding:
    n_columns, n_categories = len(schema.features), int(schema.count_categories().sum())
    _require(n_columns > 0 and schema.derived is None, "places")
    first = 2 * n_columns
    encoding = RecallEncoding(
        schema,
        take("places", "i4", (n_columns,), -1, n_columns),
        take("scales", "f8", (n_columns, COUNT + 1)),
        take("category_features", "i4", (n_categories,), first, first + n_categories - 1),
    )
    _require_within(encoding.scales[:, [KNEE, SPREAD]], 0, np.inf, "scales")
    _require_within(encoding.scales[:, COUNT], 0, MAX_SCALE_COUNT, "scales")
    _require(not encoding.scales[~encoding.is_number, ORIGIN].any(), "scales")  # codes stay codes
    return encoding


def _check_nodes(take: _Taker, n_classes: int, width: int) -> int:
    """Returns their number. `model_from_arrays` checks that they form a tree."""
    _require(take("progress", "i8", (2,), 0, 2**50)[0] <= MAX_DEPTH, "progress")
    take("bernstein_factor", "f8", (1,), 0, 1e6)
    n_pairs = len(take("parents", "i4", (None,)))
    n_nodes = 2 * n_pairs + 1
    room = take("labels", "i4", (n_nodes, 2, None), 0, n_classes - 1).shape[2]
    _require(1 <= room <= n_classes, "labels")
    take("n_labels", "i4", (n_nodes,), 0, room)
    amounts = take("amounts", "f4", (n_nodes, 3, room))
    _require_within(amounts[:, ::2], 0, _LARGEST, "amounts")
    _require_within(amounts[:, 1], -_LARGEST_WEIGHT, _LARGEST_WEIGHT, "amounts")
    sums = take("sums", "f8", (n_nodes, 3), 0, _LARGEST**2)
    _require_within(sums[sums[:, 0] > 0, 0], 1 / _LARGEST, _LARGEST, "sums")
    take("routers", "f4", (n_pairs, width), -_LARGEST_WEIGHT, _LARGEST_WEIGHT)
    take("router_squares", "f4", (n_pairs,), 0, _LARGEST)
    return n_nodes


def _check_shelves(
    take: _Taker, name: str, n_shelves: int, n_keys: int, least: float, most: float
) -> None:
    n_pairs = int(take(f"{name}_sizes", "i4", (n_shelves,), 0, n_keys).sum(dtype=np.int64))
    take(f"{name}_keys", "i4", (n_pairs,), 0, n_keys - 1)
    pairs = take(f"{name}_pairs", "f4", (n_pairs, 2), least, _LARGEST)
    _require_within(pairs[:, 0], least, most, f"{name}_pairs")
    _require_within(pairs[:, 1], 0, _LARGEST, f"{name}_pairs")


def _require_within(array: NDArray[Any], least: float, most: float, name: str) -> None:
    if array.size:
        low, high = float(array.min()), float(array.max())
        _require(least <= low <= high <= most and -np.inf < low and high < np.inf, name)


def _require(holds: bool, name: str) -> None:
    if not holds:
        raise ValueError(f"its array {name} is missing, or does not suit the model")
