"""The SQLite dialect: values are dynamically typed, and builds parse decimals differently."""

import math

from ..._data.features.feature_types import TimeFeature
from .dialect import MISSING_TEXTS, Dialect, double_at_most, expected_times


class SQLite(Dialect):
    title = "SQLite"
    max_columns = 2000
    max_nesting = 8  # before 3.46 the parser's stack holds 100 symbols, and a CASE takes 5
    joins_reorder_rows = False
    least, greatest = "min", "max"
    find = "instr"
    spaces = "char(32, 9, 10, 13)"
    binary_collation = "BINARY"
    float_types = "'real'"
    number_types = "'integer', 'real'"

    def double(self, value: float) -> str:
        if math.isinf(value):
            return "9e999" if value > 0 else "-9e999"
        return _exact_decimal(value) or _exact_product(value)

    def integer(self, value: int) -> str:
        return str(value) if -(2**63) <= value < 2**63 else self.double(double_at_most(value))

    def number(self, x: str, name: str) -> str:
        word = f"lower(trim({x}))"
        return (
            f"CASE WHEN typeof({x}) IN ('integer', 'real', 'null') THEN {x}"
            f" WHEN {word} IN ({MISSING_TEXTS}) THEN NULL"
            f" WHEN {word} IN ('inf', '+inf', 'infinity', '+infinity') THEN 9e999"
            f" WHEN {word} IN ('-inf', '-infinity') THEN -9e999"
            f" ELSE coalesce({self.number_or_null(x)}, {self.reject_value(x, name, 'numbers')}) END"
        )

    def number_or_null(self, x: str) -> str:
        # A cast reads any prefix, but a comparison converts only text that is all one number.
        return f"CASE WHEN CAST({x} AS NUMERIC) = {x} THEN CAST({x} AS NUMERIC) END"

    def exact_integer(self, x: str) -> str:
        return f"CASE WHEN typeof({x}) <> 'real' THEN {self.number_or_null(x)} END"

    def ticks(self, x: str, feature: TimeFeature, name: str) -> tuple[str, str]:
        if feature.clock == "duration":
            raise ValueError(
                f"SQLite has no type for the durations in column {name!r}; fit the model on them "
                "as numbers of seconds"
            )
        iso = f"('1970-01-01 ' || trim({x}))" if feature.clock == "time of day" else f"trim({x})"
        # SQLite's date functions round to milliseconds, so the fraction is parsed separately.
        has_fraction = f"substr({iso}, 20, 1) = '.'"
        whole_seconds = f"substr({iso}, 1, 19) || ltrim(substr({iso}, 20), '.0123456789')"
        seconds = f"strftime('%s', CASE WHEN {has_fraction} THEN {whole_seconds} ELSE {iso} END)"
        fraction = f"({has_fraction}) * CAST(round(substr({iso}, 20) * 1e9) AS INTEGER)"
        unit = "ns" if feature.unit == "ns" else "us"
        ticks = (
            f"1000000000 + {fraction}" if unit == "ns" else f"1000000 + ({fraction} + 999) / 1000"
        )
        glob = "GLOB" if feature.clock == "zoned datetime" else "NOT GLOB"
        zone = f"substr({iso}, 11) {glob} '*[-+Zz]*'"
        return (
            f"CASE WHEN {x} IS NULL OR lower(trim({x})) IN ({MISSING_TEXTS}) THEN NULL"
            f" WHEN {iso} GLOB '????-??-??*' AND {zone} AND {seconds} NOT NULL"
            f" THEN {seconds} * {ticks}"
            f" ELSE {self.reject_value(x, name, expected_times(feature))} END"
        ), unit

    def raise_error(self, message: str) -> str:
        return f"json_extract('0', {message})"  # only a trigger may RAISE; a bad path is quoted

    def unhoisted(self, constant: str, column: str) -> str:
        # SQLite hoists each plain constant, after comparing it with all that it has hoisted.
        return f"ifnull({constant}, {column})"

    def step(self, select: str, number: int) -> str:
        return f"(\n{select} LIMIT -1 OFFSET 0\n)"


def _exact_decimal(value: float) -> str | None:
    """A literal that every build of SQLite reads as this double, if one is found.

    Builds whose long double has 64 bits round the digits to a double, and divide that by a power
    of ten. That is right if both are exact. Other builds round twice, which is right unless the
    decimal is nearly halfway between two doubles.
    """
    if value.is_integer():
        return f"{value:.1f}" if abs(value) < 1e17 else None
    size, first = abs(value), 14 - math.floor(math.log10(abs(value)))
    numerator, denominator = size.as_integer_ratio()
    spacing = size - math.nextafter(size, 0)
    for n_decimals in range(max(first, 1), min(first + 4, 23)):  # 15 to 18 digits; 1e22 is exact
        scale = 10**n_decimals
        digits = int(float((2 * numerator * scale + denominator) // (2 * denominator)))
        if abs(digits * denominator - numerator * scale) / (denominator * scale) < 0.45 * spacing:
            whole, fraction = divmod(digits, scale)
            return f"{'-' * (value < 0)}{whole}.{fraction:0{n_decimals}}".rstrip("0")
    return None


def _exact_product(value: float) -> str:
    """A double as an integer times powers of two, each of which SQLite reads as an integer."""
    fraction, exponent = math.frexp(value)
    n_steps, rest = divmod(abs(exponent - 53), 62)
    steps = (f" {'*' if exponent > 53 else '/'} {2**n}" for n in [rest, *[62] * n_steps])
    # SQLite compares each plain constant with all earlier ones, unless it is inside a function.
    return f"(abs({int(abs(fraction) * 2**53)}) * {math.copysign(1, value)}{''.join(steps)})"
