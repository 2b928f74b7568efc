"""Tagged JSON for labels, names and parameters, which preserves their Python types."""

import datetime as dt
import json
import math
import operator
from collections.abc import Callable, KeysView, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any
from uuid import UUID

import numpy as np

from .._data.columns import object_array
from .._data.inputs.series import is_pandas

# A type's tag, and how one of its values is written as a string and read back.
_AS_TEXT: dict[type, tuple[str, Callable[[Any], str], Callable[[str], Any]]] = {
    float: ("float", repr, float),
    bytes: ("bytes", bytes.hex, bytes.fromhex),
    Decimal: ("decimal", str, Decimal),
    UUID: ("uuid", str, UUID),
    dt.datetime: ("datetime", lambda value: value.isoformat(), dt.datetime.fromisoformat),
    dt.date: ("date", dt.date.isoformat, dt.date.fromisoformat),
    dt.time: ("time", dt.time.isoformat, dt.time.fromisoformat),
}
_FROM_TEXT = {tag: read for tag, _, read in _AS_TEXT.values()}
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_MAX_PADDING, _PADDING_PER_BYTE = 1 << 26, 64


def parse_json(text: bytes) -> Any:
    """Parse a header, limiting the memory that its arrays can ask for.

    A string dtype can declare any width, so arrays that would be mostly padding get dtype object.
    """
    budget = _MAX_PADDING + _PADDING_PER_BYTE * len(text)

    def limit_padding(data: dict[str, Any]) -> dict[str, Any]:
        nonlocal budget
        match data:
            case {"array": [dtype, items] as array} | {"scalar": [dtype, items] as array}:
                size = np.dtype(dtype).itemsize * len(items)
                if size > budget and np.dtype(dtype).kind in "US":
                    array[0] = "O"
                else:
                    budget -= size
        return data

    return json.loads(text, object_hook=limit_padding)


def to_json(value: Any) -> Any:
    """Convert a value to JSON data, in which every object is ``{tag: contents}``."""
    if value is None or type(value) in (str, int, bool):
        return value
    if type(value) is float and math.isfinite(value):
        return value
    if isinstance(value, np.ndarray) and value.ndim == 1 and _is_portable(value.dtype):
        return {"array": _array_to_json(value)}
    if isinstance(value, np.generic) and _is_portable(value.dtype):
        return {"scalar": _array_to_json(np.array([value]))}
    if isinstance(value, list | range | KeysView) or is_pandas(value, "Index", "Series"):
        is_plain = set(map(type, value)) <= {str, int, bool, type(None)}
        return list(value if is_plain else map(to_json, value))
    if isinstance(value, tuple | set | frozenset):
        tag = next(tag for tag, kind in _COLLECTIONS.items() if isinstance(value, kind))
        items = [to_json(item) for item in value]
        return {tag: items if tag == "tuple" else sorted(items, key=repr)}  # not in hash order
    if isinstance(value, Mapping):
        return {"dict": [[to_json(key), to_json(item)] for key, item in value.items()]}
    if isinstance(value, dt.timedelta) and not getattr(value, "nanoseconds", 0):
        return {"timedelta": [value.days, value.seconds, value.microseconds]}
    if isinstance(value, Fraction):
        return {"fraction": [value.numerator, value.denominator]}
    if isinstance(value, np.random.RandomState) and _is_mersenne_twister(value):
        return {"random_state": to_json(value.get_state())}
    if is_pandas(value, "Interval"):  # what pandas.cut makes
        return {"interval": [to_json(value.left), to_json(value.right), value.closed]}
    if is_pandas(value, "Period"):
        return {"period": [value.ordinal, value.freqstr]}
    for kind, (tag, write, _) in _AS_TEXT.items():
        if isinstance(value, kind) and not getattr(value, "nanosecond", 0):
            return {tag: write(value)}
    raise TypeError(
        f"cannot save {value!r}: a model file holds no objects of type {type(value).__name__}. "
        "Use strings, numbers or dates as labels and names, or pickle the model"
    )


def from_json(data: Any) -> Any:
    """The inverse of `to_json`."""
    if isinstance(data, list):
        return [from_json(item) for item in data]
    if not isinstance(data, dict):
        return data
    ((tag, contents),) = data.items()
    if tag in _FROM_TEXT:
        value = _FROM_TEXT[tag](contents)
        if isinstance(value, Decimal) and value.is_snan():
            raise ValueError("it holds a signalling NaN, which cannot even be compared")
        return value
    if tag in ("array", "scalar") and list(map(type, contents)) != [str, list]:
        raise ValueError("it holds an array that is not a dtype and a list")
    contents = from_json(contents)
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](contents)
    match tag:
        case "array":
            return _array_from_json(*contents)
        case "scalar":
            return _array_from_json(*contents)[0]
        case "dict":
            return dict(contents)
        case "timedelta":
            return dt.timedelta(*contents)
        case "fraction":
            return Fraction(*map(operator.index, contents))
        case "random_state":
            return _random_state_from_json(*contents)
        case "interval":
            import pandas

            return pandas.Interval(*contents)
        case "period":
            import pandas

            return pandas.Period(ordinal=operator.index(contents[0]), freq=contents[1])
    raise ValueError(f"it holds a value of unknown type {tag!r}")


def _is_portable(dtype: np.dtype[Any]) -> bool:
    if dtype.kind == "M":  # a datetime64 without a unit cannot be printed
        return np.datetime_data(dtype)[0] != "generic"
    return dtype.kind in "biumUSTO" or (dtype.kind == "f" and dtype.itemsize <= 8)


def _is_mersenne_twister(generator: np.random.RandomState) -> bool:
    return bool(generator.get_state(legacy=False)["bit_generator"] == "MT19937")


def _array_to_json(array: Any) -> list[Any]:
    items = array.astype(np.int64) if array.dtype.kind in "Mm" else array
    return ["T" if array.dtype.kind == "T" else array.dtype.str, to_json(items.tolist())]


def _array_from_json(name: str, items: list[Any]) -> Any:
    dtype = np.dtype(name)
    if not _is_portable(dtype) or not dtype.itemsize:
        raise ValueError(f"it holds an array of dtype {name!r}")
    if dtype.kind == "O":
        return object_array(items)
    if not all(isinstance(item, str | bytes | int | float) for item in items):
        raise ValueError("it holds an array that is not flat")  # `parse_json` would undercount it
    return np.array(items, np.int64).astype(dtype) if dtype.kind in "Mm" else np.array(items, dtype)


def _random_state_from_json(*state: Any) -> np.random.RandomState:
    if not 0 <= state[2] <= len(state[1]) == 624:  # NumPy does not check this position
        raise ValueError("its random state is out of range")
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator
