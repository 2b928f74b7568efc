"""Check parameters and turn them into what the core takes."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._data.features.categories import CategoryFeature
from ._data.features.feature_types import OffsetFeature
from ._data.schema import Schema
from ._data.seeds import make_random_state

UNLIMITED = 2**40  # beyond any count of rows or nodes
MAX_TREES = 1_000_000
MAX_QUANTILES = 1000

_Option = TypeVar("_Option", bound=str | None)


def _raise_invalid(name: str, allowed: str, value: object) -> NoReturn:
    raise ValueError(f"{name} must be {allowed}; got {value!r}")


def _is_integer(value: object) -> bool:
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def _is_float(value: object) -> bool:
    return type(value) is float or (isinstance(value, Real) and not isinstance(value, Integral))


def check_choice(name: str, value: Any, options: Collection[_Option]) -> _Option:
    """One of a few strings."""
    for option in options:
        if isinstance(value, str | None) and value == option:
            return option
    _raise_invalid(name, "one of " + ", ".join(map(repr, options)), value)


def check_bool(name: str, value: Any) -> bool:
    """True or False."""
    if not isinstance(value, bool | np.bool_):
        _raise_invalid(name, "True or False", value)
    return bool(value)


def check_integer(name: str, value: Any, low: int, high: int | None = None) -> int:
    """An integer within limits."""
    if not (_is_integer(value) and low <= value and (high is None or value <= high)):
        limits = f"of at least {low}" if high is None else f"from {low} to {high}"
        _raise_invalid(name, f"an integer {limits}", value)
    return min(int(value), UNLIMITED)


def check_indices(name: str, value: Any, n_nodes: int) -> NDArray[np.intp]:
    """One node number, or any number of them."""
    numbers = np.asarray(value).ravel()
    if numbers.size and not (
        numbers.dtype.kind in "iu" and 0 <= numbers.min() <= numbers.max() < n_nodes
    ):
        _raise_invalid(name, f"one or more integers from 0 to {n_nodes - 1}", value)
    return numbers.astype(np.intp)


def check_max_depth(max_depth: Any) -> int:
    """The maximum depth, which is `UNLIMITED` for None."""
    return check_optional_integer("max_depth", max_depth, 1) or UNLIMITED


def check_ccp_alpha(ccp_alpha: Any) -> float | str:
    """A cost for each leaf, or the rule that chooses one."""
    if isinstance(ccp_alpha, str):
        return check_choice("ccp_alpha", ccp_alpha, ("cv", "cv_1se"))
    return check_non_negative("ccp_alpha", ccp_alpha)


def check_shrinkage(shrinkage: Any) -> float | None:
    """A strength of hierarchical shrinkage; None if it is to be cross-validated."""
    if isinstance(shrinkage, str):
        check_choice("shrinkage", shrinkage, ("cv",))
        return None
    return check_non_negative("shrinkage", shrinkage)


def check_confidence(value: Any) -> float:
    """The confidence level of error-based pruning."""
    if not (_is_float(value) and 0 < value <= 0.5):
        _raise_invalid("confidence", "a number in (0, 0.5]", value)
    return float(value)


def check_optional_integer(name: str, value: Any, low: int) -> int | None:
    """An integer, or None for no limit."""
    if value is not None and not (_is_integer(value) and value >= low):
        _raise_invalid(name, f"None or an integer of at least {low}", value)
    return None if value is None else min(int(value), UNLIMITED)


def check_non_negative(name: str, value: Any, high: float = math.inf) -> float:
    """A number from 0 to ``high``."""
    if not ((_is_float(value) or _is_integer(value)) and 0 <= value <= high):
        _raise_invalid(name, f"a number from 0 to {high}", value)
    return float(value)


def resolve_min_samples(name: str, value: Any, low: int, n_rows: int) -> int:
    """A number of rows, given as such or as a fraction of them all."""
    if _is_integer(value) and value >= low:
        return min(int(value), UNLIMITED)
    if _is_float(value) and 0 < value <= 1:
        return max(low, math.ceil(value * n_rows))
    _raise_invalid(name, f"an integer of at least {low} or a float in (0, 1]", value)


def resolve_max_features(value: Any, n_features: int) -> int:
    """How many features ``max_features`` draws for each split."""
    if value is None:
        return n_features
    if isinstance(value, str) and value in ("sqrt", "log2"):
        return max(1, math.isqrt(n_features) if value == "sqrt" else n_features.bit_length() - 1)
    if _is_integer(value) and value >= 1:
        return min(int(value), n_features)
    if _is_float(value) and 0 < value <= 1:
        return max(1, int(value * n_features))
    _raise_invalid(
        "max_features", "None, 'sqrt', 'log2', a positive integer or a float in (0, 1]", value
    )


def resolve_seed(random_state: Any, needed: bool) -> int:
    """A seed for the core. No generator is drawn from unless one is ``needed``."""
    if _is_integer(random_state) and 0 <= random_state < 2**64:
        return int(random_state)
    if random_state is not None and not isinstance(random_state, np.random.RandomState):
        _raise_invalid(
            "random_state", "None, a non-negative integer or a RandomState", random_state
        )
    return int.from_bytes((random_state or np.random).bytes(8), "little") if needed else 0


def draw_seeds(random_state: Any, count: int) -> list[int]:
    """Seeds under 2**63. A longer list from the same integer starts with the shorter one."""
    generator = make_random_state(resolve_seed(random_state, needed=True))
    drawn: list[int] = (np.frombuffer(generator.bytes(8 * count), "<u8") >> 1).tolist()
    return drawn


def resolve_max_samples(max_samples: Any, n_rows: int) -> int:
    """The size of a bootstrap sample, which may be up to 100 times that of the table."""
    if max_samples is None:
        return n_rows
    if _is_float(max_samples) and 0 < max_samples <= 100:
        return max(1, round(max_samples * n_rows))
    if _is_integer(max_samples) and 1 <= max_samples <= 100 * n_rows:
        return int(max_samples)
    allowed = f"None, an integer from 1 to {100 * n_rows} or a float in (0, 100]"
    _raise_invalid("max_samples", allowed, max_samples)


def check_quantiles(name: str, value: Any) -> NDArray[np.float64]:
    """One probability, or a row of them."""
    numbers = np.asarray(value)
    if numbers.ndim > 1 or numbers.dtype.kind not in "iuf" or not np.all(abs(numbers - 0.5) <= 0.5):
        _raise_invalid(name, "a number from 0 to 1, or a list of them", value)
    return numbers.astype(np.float64)


def check_in_range(name: str, value: Any, low: float, high: float) -> float:
    """A number within limits."""
    if not ((_is_float(value) or _is_integer(value)) and low <= value <= high):
        _raise_invalid(name, f"a number from {low:g} to {high:.10g}", value)
    return float(value)


def check_alpha(alpha: Any) -> float | tuple[float, ...]:
    """Boosting's ``alpha``: one quantile, or a tuple of several."""
    if not (isinstance(alpha, list | tuple) or getattr(alpha, "ndim", 0) == 1):
        return check_in_range("alpha", alpha, 1e-9, 1 - 1e-9)
    if not 0 < len(alpha) <= MAX_QUANTILES:
        raise ValueError(f"alpha must list from 1 to {MAX_QUANTILES} quantiles; got {len(alpha)}")
    levels = tuple(check_in_range("each quantile in alpha", q, 1e-9, 1 - 1e-9) for q in alpha)
    if len(set(levels)) < len(levels):
        raise ValueError(f"alpha repeats the quantile {max(levels, key=levels.count):g}")
    return levels


def check_positive(name: str, value: Any, high: float = 1e6) -> float:
    """A number above 0."""
    if not ((_is_float(value) or _is_integer(value)) and 1e-100 <= value <= high):
        _raise_invalid(name, f"a positive number of at most {high:g}", value)
    return float(value)


def resolve_monotonic_cst(monotonic_cst: Any, schema: Schema) -> NDArray[np.int8] | None:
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
        _raise_invalid(
            "monotonic_cst", f"-1, 0 or 1 for each of {len(names)} columns", monotonic_cst
        )
    for i in np.flatnonzero(signs).tolist():
        if isinstance(feature := schema.features[i], OffsetFeature):
            raise ValueError(
                f"monotonic_cst constrains {names[i]!r}, which is the offset and not a feature. "
                "The raw score always rises with it; drop the constraint"
            )
        if isinstance(feature, CategoryFeature) and not feature.ordered:
            raise ValueError(
                f"monotonic_cst constrains {names[i]!r}, whose categories are used in no order. "
                "Give it an ordered categorical dtype"
            )
    return signs[schema.used_columns].astype(np.int8) if signs.any() else None
