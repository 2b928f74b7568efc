"""A reader of Universal Binary JSON (draft 12), in which XGBoost saves models by default."""

import struct
from typing import Any

import numpy as np

from .checks import require

_FORMATS = {"i": "b", "U": "B", "I": "h", "l": "i", "L": "q", "d": "f", "D": "d"}
_NUMBERS = {ord(marker): struct.Struct(">" + code) for marker, code in _FORMATS.items()}
_CONSTANTS = {ord("Z"): None, ord("T"): True, ord("F"): False}
_STRING, _CHARACTER, _ARRAY, _OBJECT, _TYPE, _COUNT = b"SC[{$#"
_MAX_DEPTH = 32
_TRUNCATED = "it is damaged: it ends in the middle of a value"


def parse_ubjson(data: bytes) -> Any:
    """As ``json.loads``, but an array of one type of number is a NumPy view of the data."""
    reader = _Reader(data)
    try:
        value = reader.read_value(0)
    except (IndexError, struct.error):
        raise ValueError(_TRUNCATED) from None
    require(reader.position == len(data), "there are bytes after its end")
    return value


class _Reader:
    """Every value takes at least one byte, so the data's length bounds the time and memory."""

    def __init__(self, data: bytes) -> None:
        self.data, self.position = data, 0

    def read_value(self, depth: int) -> Any:
        marker = self.data[self._advance(1)]
        if (number := _NUMBERS.get(marker)) is not None:
            return number.unpack_from(self.data, self._advance(number.size))[0]
        if marker == _STRING:
            return self._read_string()
        if marker in (_ARRAY, _OBJECT) and depth < _MAX_DEPTH:
            return self._read_array(depth + 1) if marker == _ARRAY else self._read_object(depth + 1)
        if marker == _CHARACTER:
            return chr(self.data[self._advance(1)])
        if marker not in _CONSTANTS:
            raise ValueError(f"it is damaged: no value can start at byte {self.position - 1:,}")
        return _CONSTANTS[marker]

    def _advance(self, n_bytes: int) -> int:
        start = self.position
        self.position += n_bytes
        if self.position > len(self.data):
            raise ValueError(_TRUNCATED)
        return start

    def _skip(self, marker: int) -> bool:
        is_next = self.data[self.position] == marker
        self.position += is_next
        return is_next

    def _read_length(self) -> int:
        length = self.read_value(_MAX_DEPTH) if self.data[self.position] in _NUMBERS else None
        if type(length) is not int or length < 0:
            raise ValueError(f"it is damaged: there is no length before byte {self.position:,}")
        return length

    def _read_string(self) -> str:
        start = self._advance(self._read_length())
        return self.data[start : self.position].decode()

    def _read_array(self, depth: int) -> Any:
        if self._skip(_TYPE):
            number = _NUMBERS.get(self.data[self._advance(1)])
            if number is None or not self._skip(_COUNT):
                raise ValueError("it is damaged: an array's type is not a number's, with a count")
            count = self._read_length()
            start = self._advance(count * number.size)
            return np.frombuffer(self.data, number.format, count, start)
        if self._skip(_COUNT):
            return [self.read_value(depth) for _ in range(self._read_length())]
        values = []
        while not self._skip(ord("]")):
            values.append(self.read_value(depth))
        return values

    def _read_object(self, depth: int) -> dict[str, Any]:
        if self._skip(_COUNT):
            return {self._read_string(): self.read_value(depth) for _ in range(self._read_length())}
        members = {}
        while not self._skip(ord("}")):
            key = self._read_string()
            members[key] = self.read_value(depth)
        return members
