"""Read and check a right-censored target.

It is kept as one number for each row, its signed time, which is negative if the row is censored. A
censored time of 0 is -0.0, so only `has_event` may test the sign.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .inputs.series import as_narwhals, is_pandas
from .targets import read_numbers

_FORMS = (
    "y must have the fields or columns 'event' and 'time', as a structured array, a data frame "
    "or a dict"
)


def read_signed_times(y: Any, n_rows: int) -> NDArray[np.float64]:
    """From a table with the columns "event" and "time", or a structured array."""
    events, times = map(_read_column, split_survival_target(y), ("event", "time"), [n_rows] * 2)
    if (is_other := (events != 0) & (events != 1)).any():
        row = is_other.argmax()
        raise ValueError(
            f"y's event is {events[row]:g} at row {row}; it must be True or 1 for an event, and "
            "False or 0 for a censored row"
        )
    if times.min() < 0:
        raise ValueError(f"y's time is negative at row {times.argmin()}")
    if times.max() == np.inf:
        raise ValueError(
            f"y's time is infinite at row {times.argmax()}; give a censored row the last time at "
            "which it was observed"
        )
    return np.copysign(times, events - 0.5)


def read_times(times: Any) -> NDArray[np.float64]:
    """The times at which to evaluate survival curves: one number, or several."""
    if times is None or isinstance(times, str | Mapping):
        raise TypeError(f"times must be a number or a list of them; got {type(times).__name__}")
    times = np.atleast_1d(times) if np.ndim(times) == 0 else times
    if not len(times):
        return np.empty(0)
    values = read_numbers(times, "times", len(times))
    if values.shape[1] > 1 or values.min() < 0:
        raise ValueError("times must be one-dimensional, and none may be negative")
    return values[:, 0]


def has_event(signed_times: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which rows are not censored."""
    return ~np.signbit(signed_times)


def has_fields(y: Any) -> bool:
    """Whether it is a structured array or a dict, which only a survival target may be."""
    return isinstance(y, Mapping) or (isinstance(y, np.ndarray) and y.dtype.names is not None)


def split_survival_target(y: Any) -> tuple[Any, Any]:
    """The events and the times, as they were given."""
    if isinstance(y, np.ndarray) and (fields := y.dtype.names):
        names = list(fields)
        # scikit-survival's arrays have a boolean field and then the time, under any names.
        if len(names) == 2 and y.dtype[0].kind == "b" and names[0] != "time":
            return y[names[0]], y[names[1]]
    elif isinstance(y, Mapping) or is_pandas(y, "DataFrame"):
        names = list(y)
    elif hasattr(frame := as_narwhals(y), "columns"):
        y, names = frame, frame.columns
    elif y is None:  # in the words that scikit-learn's checks look for
        raise ValueError("The model requires y to be passed, but the target y is None")
    else:
        raise ValueError(f"{_FORMS}; got {type(y).__name__} without such names")
    if not {"event", "time"} <= set(names):
        raise ValueError(f"{_FORMS}; it has {names[:10]}")
    return y["event"], y["time"]


def _read_column(source: Any, name: str, n_rows: int) -> NDArray[np.float64]:
    values = read_numbers(source, f"y's {name}", n_rows)
    if values.shape[1] > 1:
        raise ValueError(f"y's {name} has {values.shape[1]} columns, but must have one")
    return values[:, 0]
