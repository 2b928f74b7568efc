"""The PostgreSQL dialect, in which a cast must be valid for every type that a column might have."""

from typing import ClassVar

from ..._data.features.feature_types import TimeFeature
from .dialect import NUMBER_PATTERN, TIME_TYPES, Dialect


class PostgreSQL(Dialect):
    title = "PostgreSQL"
    max_columns = 1664
    float_types = "'real', 'double precision'"
    number_types = f"{float_types}, 'smallint', 'integer', 'bigint', 'numeric'"
    time_types: ClassVar = {
        "datetime": "'date', 'timestamp without time zone'",
        "zoned datetime": "'timestamp with time zone'",
        "duration": "'interval'",
        "time of day": "'time without time zone'",
    }
    session_dependent_types = "'timestamp with time zone', 'interval', 'money', 'bytea'"

    def name_key(self, name: str) -> bytes:
        return name.encode(errors="replace")[:63]

    def text(self, text: str) -> str:
        quoted = super().text(text)  # E'' reads alike whatever standard_conforming_strings is
        return "E" + quoted.replace("\\", "\\\\") if "\\" in text else quoted

    def double(self, value: float) -> str:
        return f"float8 '{value!r}'"

    def type_of(self, x: str) -> str:
        return f"CAST(pg_typeof(coalesce({x}, NULL)) AS TEXT)"  # coalesce sees through a domain

    def as_text(self, x: str) -> str:
        is_datetime = f"{self.type_of(x)} IN ({self.time_types['datetime']})"
        iso = f"replace(to_json({x}) #>> '{{}}', 'T', ' ')"  # a cast would follow datestyle
        return f'(CASE WHEN {is_datetime} THEN {iso} ELSE CAST({x} AS TEXT) END COLLATE "C")'

    def number_or_null(self, x: str) -> str:
        text = super().as_text(x)  # the one cast that every type has
        is_numeral = self.matches(f"lower({text})", NUMBER_PATTERN)
        # PostgreSQL raises an error for a number outside the range of doubles.
        size = f"abs(CAST({text} AS NUMERIC))"
        is_double = f"{size} = 0 OR {size} BETWEEN 2.5e-324 AND 1.7976931348623158e308"
        return (
            f"CASE WHEN {self.type_of(x)} = 'boolean' THEN CAST({text} = 'true' AS INTEGER)"
            f" WHEN length({text}) > 4000 OR NOT {is_numeral} THEN NULL"
            f" WHEN {text} ~* 'inf' THEN CAST({text} AS FLOAT8)"
            f" WHEN {self.type_of(x)} = 'real' THEN {self._decode_float(x, 32, 23)}"
            f" WHEN {self.type_of(x)} = 'double precision' THEN {self._decode_float(x, 64, 52)}"
            f" WHEN {is_double} THEN CAST({text} AS FLOAT8) END"
        )

    def exact_integer(self, x: str) -> str:
        is_exact = f"{self.type_of(x)} NOT IN ({self.float_types})"
        return f"CASE WHEN {is_exact} THEN nullif(CAST({x} AS NUMERIC), 'NaN') END"

    def ticks(self, x: str, feature: TimeFeature, name: str) -> tuple[str, str]:
        ticks = f"extract(epoch FROM CAST({x} AS {TIME_TYPES[feature.clock]})) * 1000000000"
        return self._checked_time(x, feature, name, ticks), "ns"

    def divide_integers(self, x: str, divisor: int) -> str:
        return f"div({x}, {divisor})"  # ticks are NUMERIC, for which "/" keeps a fraction

    def raise_error(self, message: str) -> str:
        return f"CAST({message} AS INTEGER)"

    def step(self, select: str, number: int) -> str:
        # To plan a CTE, PostgreSQL copies all earlier ones back to the last materialized one.
        return f"MATERIALIZED (\n{select}\n)" if number % 12 == 11 else f"(\n{select} OFFSET 0\n)"

    def _decode_float(self, x: str, n_bits: int, n_fraction_bits: int) -> str:
        """A finite float, from its bits.

        Its text is rounded if extra_float_digits is low, and a direct cast would not even compile
        for a column of another type. The bits follow 12 bytes that describe the row.
        """
        digits = f"encode(substr(record_send(ROW({x})), 13), 'hex')"
        bits = f"CAST(CAST('x' || {digits} AS BIT({n_bits})) AS BIGINT)"
        n_exponent_bits, one = n_bits - 1 - n_fraction_bits, 1 << n_fraction_bits
        exponent = f"(bits >> {n_fraction_bits} & {(1 << n_exponent_bits) - 1})"
        bias = (1 << n_exponent_bits - 1) - 1 + n_fraction_bits
        return (
            f"(SELECT (1 - 2 * (bits >> {n_bits - 1} & 1))"
            f" * ((bits & {one - 1}) + least({exponent}, 1) * {one})"
            f" * power(float8 '2', greatest({exponent}, 1) - {bias})"
            f" FROM (SELECT {bits} AS bits OFFSET 0) AS decoded)"
        )
