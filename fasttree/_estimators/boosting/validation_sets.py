"""One or several validation sets: tell them apart in ``fit``, and keep the history of each."""

from collections.abc import Iterator, Mapping, Sized
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .heavy_weights import Floats

History = list[dict[str, Floats]]  # by set, metric and round

# What a model keeps beyond `validation_loss_`, if there are several sets or a metric.
HISTORY_ARRAYS = "_history", "_history_metric"


def split_validation_sets(X_val: Any, y_val: Any, **optional: Any) -> list[dict[str, Any]]:
    """The arguments of ``fit`` for each validation set, by their names."""
    if X_val is None or y_val is None:
        if any(value is not None for value in (X_val, y_val, *optional.values())):
            raise ValueError("X_val and y_val must be given together")
        return []
    given = {"X_val": X_val, "y_val": y_val, **optional}
    if not _is_list_of_tables(X_val, y_val):
        return [given]
    n_sets = len(X_val)
    for name, value in given.items():
        if value is None or (name == "offset_val" and isinstance(value, str)):
            given[name] = [value] * n_sets
        elif not isinstance(value, list | tuple) or len(value) != n_sets:
            raise ValueError(
                f"X_val is a list of {n_sets} validation set(s), so {name} must be a list with "
                "an entry for each"
            )
    return [{name: values[i] for name, values in given.items()} for i in range(n_sets)]


def _is_list_of_tables(X: Any, y: Any) -> bool:
    """As opposed to a list of rows, which may be lists or dicts too."""
    if not (isinstance(X, list | tuple) and X):
        return False
    first = X[0]
    if hasattr(first, "shape"):
        return len(first.shape) == 2
    if hasattr(first, "columns"):
        return True
    if not isinstance(first, Mapping | list | tuple):
        return False
    items = list(first.values()) if isinstance(first, Mapping) else first[:1]
    has_several_targets = isinstance(y, list | tuple) and bool(y) and _is_collection(y[0])
    return bool(items) and all(map(_is_collection, items)) and has_several_targets


def _is_collection(value: object) -> bool:
    return isinstance(value, Sized) and not isinstance(value, str | bytes)


@contextmanager
def naming_set(index: int, n_sets: int) -> Iterator[None]:
    """Say in an error which of several sets is at fault."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if n_sets == 1:
            raise
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"In the validation set at index {index}: {error}") from None


def pack_history(history: History) -> dict[str, NDArray[Any]]:
    """The `HISTORY_ARRAYS`: values by set, metric and round, and the code points of the name."""
    if sum(map(len, history)) <= 1:
        return {}
    name = "".join(list(history[0])[1:])
    return {
        "_history": np.array([list(by_metric.values()) for by_metric in history]),
        "_history_metric": np.array([*map(ord, name)], np.int64),
    }


def unpack_history(attributes: Mapping[str, Any]) -> History:
    """The inverse of `pack_history`, for the rounds that ``validation_loss_`` has."""
    losses = attributes["validation_loss_"]
    if "_history" not in attributes:
        return [{"loss": losses.copy()}] if len(losses) else []
    name = "".join(map(chr, attributes["_history_metric"]))
    names = ["loss", name] if name else ["loss"]
    values = attributes["_history"][:, :, : len(losses)].copy()
    return [dict(zip(names, by_metric, strict=True)) for by_metric in values]


def is_valid_history(arrays: Mapping[str, NDArray[Any]]) -> bool:
    """Whether a model file's arrays can be unpacked."""
    values, name = map(arrays.get, HISTORY_ARRAYS)
    if values is None or name is None:
        return values is name
    return bool(
        (values.ndim, values.dtype.kind, name.ndim, name.dtype.kind) == (3, "f", 1, "i")
        and ((name > 0) & (name < 128)).all()
        and values.shape[1] == 1 + bool(len(name))
        and values.shape[2] >= len(arrays["validation_loss_"])
    )


def join_histories(old: History, n_old: int, new: History) -> History:
    """After a warm start. Sets are matched by position; what was not recorded before is NaN."""
    if not new:
        return [{name: values[:n_old] for name, values in each.items()} for each in old]
    joined: History = []
    for index, by_metric in enumerate(new):
        before = old[index] if index < len(old) else {}
        joined.append({})
        for name, values in by_metric.items():
            known = before.get(name, np.empty(0))[:n_old]
            joined[-1][name] = np.concatenate([known, np.full(n_old - len(known), np.nan), values])
    return joined
