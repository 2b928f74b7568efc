"""Check parameters and turn them into what the core takes."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._data.features import CategoryFeature
from .._data.schema import Schema

UNLIMITED = 2**40  # beyond any count of rows or nodes


def _refuse(name: str, allowed: str, value: object) -> NoReturn:
    raise ValueError(f"{name} must be {allowed}; got {value!r}")


def _is_integer(value: object) -> bool:
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def _is_float(value: object) -> bool:
    return type(value) is float or (isinstance(value, Real) and not isinstance(value, Integral))


def choice(name: str, value: Any, options: Collection[str]) -> str:
    """One of a few words."""
    if not isinstance(value, str) or value not in options:
        _refuse(name, "one of " + ", ".join(map(repr, options)), value)
    return str(value)


def limit(name: str, value: Any, least: int) -> int | None:
    """An integer, or None for no limit."""
    if value is not None and not (_is_integer(value) and value >= least):
        _refuse(name, f"None or an integer of at least {least}", value)
    return None if value is None else min(int(value), UNLIMITED)


def number(name: str, value: Any, most: float = math.inf) -> float:
    """A number from 0 to ``most``."""
    if not ((_is_float(value) or _is_integer(value)) and 0 <= value <= most):
        _refuse(name, f"a number from 0 to {most}", value)
    return float(value)


def row_count(name: str, value: Any, least: int, n_rows: int) -> int:
    """A number of rows, given as such or as a share of them all."""
    if _is_integer(value) and value >= least:
        return min(int(value), UNLIMITED)
    if _is_float(value) and 0 < value <= 1:
        return max(least, math.ceil(value * n_rows))
    _refuse(name, f"an integer of at least {least} or a float in (0, 1]", value)


def feature_count(value: Any, n_features: int) -> int:
    """How many features ``max_features`` draws for each split."""
    if value is None:
        return n_features
    if isinstance(value, str) and value in ("sqrt", "log2"):
        return max(1, math.isqrt(n_features) if value == "sqrt" else n_features.bit_length() - 1)
    if _is_integer(value) and value >= 1:
        return min(int(value), n_features)
    if _is_float(value) and 0 < value <= 1:
        return max(1, int(value * n_features))
    _refuse("max_features", "None, 'sqrt', 'log2', a positive integer or a float in (0, 1]", value)


def seed(random_state: Any, needed: bool) -> int:
    """A seed for the core. No generator is drawn from unless one is ``needed``."""
    if _is_integer(random_state) and 0 <= random_state < 2**64:
        return int(random_state)
    if random_state is not None and not isinstance(random_state, np.random.RandomState):
        _refuse("random_state", "None, a non-negative integer or a RandomState", random_state)
    return int.from_bytes((random_state or np.random).bytes(8), "little") if needed else 0


def trends(monotonic_cst: Any, schema: Schema) -> NDArray[np.int8] | None:
    """The constraint on each used column, or None if there is none."""
    if monotonic_cst is None:
        return None
    names = list(map(schema.name, range(len(schema.features))))
    if isinstance(monotonic_cst, Mapping):
        if unknown := monotonic_cst.keys() - names:
            raise ValueError(f"monotonic_cst names {unknown.pop()!r}, which is not a column of X")
        monotonic_cst = [monotonic_cst.get(name, 0) for name in names]
    signs = np.asarray(monotonic_cst)
    if signs.shape != (len(names),) or not np.isin(signs, (-1, 0, 1)).all():
        _refuse("monotonic_cst", f"-1, 0 or 1 for each of {len(names)} columns", monotonic_cst)
    for i in np.flatnonzero(signs).tolist():
        if isinstance(schema.features[i], CategoryFeature):
            raise ValueError(
                f"monotonic_cst constrains {names[i]!r}, whose categories have no order"
            )
    return signs[schema.used].astype(np.int8) if signs.any() else None
