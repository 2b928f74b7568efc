"""The DuckDB dialect."""

import math
from typing import ClassVar

from ..._data.features.feature_types import TimeFeature
from .dialect import NUMBER_PATTERN, TIME_TYPES, Dialect


class DuckDB(Dialect):
    title = "DuckDB"
    max_columns = 100_000
    names_each_term = True  # or it hashes every prefix of a sum, to find common subexpressions
    float_types = "'FLOAT', 'DOUBLE'"
    time_types: ClassVar = {
        "datetime": "'DATE', 'TIMESTAMP', 'TIMESTAMP_S', 'TIMESTAMP_MS', 'TIMESTAMP_NS'",
        "zoned datetime": "'TIMESTAMP WITH TIME ZONE'",
        "duration": "'INTERVAL'",
        "time of day": "'TIME', 'TIME_NS'",
    }
    session_dependent_types = "'TIMESTAMP WITH TIME ZONE', 'INTERVAL'"

    def double(self, value: float) -> str:
        if math.isinf(value):
            return f"CAST('{value}' AS DOUBLE)"
        text = repr(value)
        return text if "e" in text else text + "e0"  # or it would be a DECIMAL

    def is_number(self, x: str) -> str:
        return self.matches(f"typeof({x})", "([A-Z]*INT|U?INTEGER|BIGNUM|FLOAT|DOUBLE|DECIMAL.*)")

    def lower(self, text: str) -> str:
        # DuckDB lowers the Turkish dotted capital I to a plain i, and Python does not.
        return f"lower(replace({text}, chr(304), 'i' || chr(775)))"

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_full_match({text}, ' *{pattern} *')"

    def number_or_null(self, x: str) -> str:
        # A cast alone would also read 1_0.
        is_numeral = self.matches(f"lower({self.as_text(x)})", NUMBER_PATTERN)
        is_castable = f"typeof({x}) <> 'VARCHAR' OR {is_numeral}"
        return f"CASE WHEN {is_castable} THEN TRY_CAST({x} AS DOUBLE) END"

    def exact_integer(self, x: str) -> str:
        is_exact = f"typeof({x}) NOT IN ({self.float_types})"
        return f"CASE WHEN {is_exact} THEN TRY_CAST({x} AS HUGEINT) END"

    def ticks(self, x: str, feature: TimeFeature, name: str) -> tuple[str, str]:
        kind = TIME_TYPES[feature.clock]
        ticks = f"CAST(epoch_us(CAST({x} AS {kind})) AS HUGEINT) * 1000"
        if kind in ("TIMESTAMP", "TIME"):
            is_nano = f"typeof({x}) = '{kind}_NS'"
            if feature.unit == "ns":
                is_nano += f" OR typeof({x}) = 'VARCHAR'"
            ticks = f"CASE WHEN {is_nano} THEN epoch_ns(CAST({x} AS {kind}_NS)) ELSE {ticks} END"
        if kind.startswith("TIMESTAMP"):  # the epoch of an infinite one is NULL
            sign = f"CASE {self.as_text(x)} WHEN 'infinity' THEN 1 ELSE -1 END"
            ticks = f"coalesce({ticks}, CASE WHEN {x} IS NOT NULL THEN {2**126} * {sign} END)"
        return self._checked_time(x, feature, name, ticks), "ns"

    def divide_integers(self, x: str, divisor: int) -> str:
        return f"({x} // {divisor})"

    def raise_error(self, message: str) -> str:
        return f"error({message})"
