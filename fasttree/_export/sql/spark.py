"""The Spark SQL dialect, whose results do not depend on ANSI mode or the parser's settings."""

import math
import re
from itertools import combinations
from string import ascii_lowercase, ascii_uppercase
from typing import ClassVar

from ..._data.features.feature_types import TimeFeature
from .dialect import NUMBER_PATTERN, Dialect

_FIELDS = "day", "hour", "minute", "second"
_INTERVAL_TYPES = ", ".join(
    f"'interval {fields}'" for fields in (*_FIELDS, *map(" to ".join, combinations(_FIELDS, 2)))
)
_MAX_COMPILED_LENGTH = 2000
_EPOCH = "TIMESTAMP_NTZ '1970-01-01'"


class Spark(Dialect):
    title = "Spark"
    max_columns = 100_000
    joins_reorder_rows = False  # they may, but to restore the order would take one task
    find, trim = "instr", "btrim"
    double_type, text_type = "DOUBLE", "STRING"
    binary_collation = "UTF8_BINARY"
    float_types = "'float', 'double'"
    time_types: ClassVar = {
        # A TIMESTAMP is Spark's usual type for both. Like toPandas, we take a datetime without a
        # zone to be its local time in the session's.
        "datetime": "'date', 'timestamp_ntz', 'timestamp'",
        "zoned datetime": "'timestamp'",
        "duration": _INTERVAL_TYPES,
        "time of day": ", ".join(f"'time({digits})'" for digits in range(10)),
    }
    session_dependent_types = f"'binary', {_INTERVAL_TYPES}"

    def name(self, name: str) -> str:
        super().name(name)
        if "${" in name:
            raise ValueError(f"Spark would substitute a variable in the name {name!r}")
        return "`" + name.replace("`", "``") + "`"

    def name_key(self, name: str) -> bytes:
        return name.lower().encode(errors="replace")

    def text(self, text: str) -> str:
        # Settings decide what escapes mean, and ${...} is substituted even in a string.
        if re.search(r"['\\$]", self._checked(text)):
            return f"CAST(X'{text.encode().hex()}' AS STRING)"
        return f"'{text}'"

    def double(self, value: float) -> str:
        return f"double('{value}')" if math.isinf(value) else f"{value!r}D"

    def is_number(self, x: str) -> str:
        return self.matches(f"typeof({x})", "([a-z]*int|float|double|decimal.*)")

    def lower(self, text: str) -> str:
        # Spark's own function would also choose between the two forms of the Greek sigma.
        return f"translate({text}, '{ascii_uppercase}', '{ascii_lowercase}')"

    def matches(self, text: str, pattern: str) -> str:
        return f"({text} RLIKE '^ *{pattern} *$')"

    def number(self, x: str, name: str) -> str:
        # Outside ANSI mode, a plain cast would make NULL of any other text.
        number = f"try_cast({x} AS DOUBLE)"
        is_text = f"typeof({x}) RLIKE '^(string|varchar|char)'"
        is_numeral = self.matches(f"lower({self.as_text(x)})", f"({NUMBER_PATTERN}|nan)")
        is_plain = f"{self.is_number(x)} OR typeof({x}) = 'boolean'"
        is_valid = f"{is_plain} OR {x} IS NULL OR {is_text} AND {is_numeral}"
        return (
            f"CASE WHEN {is_valid} THEN nanvl({number}, NULL)"
            f" ELSE {self.reject_value(x, name, 'numbers')} END"
        )

    def number_or_null(self, x: str) -> str:
        text = self.as_text(x)  # the one cast that every type has; a float's keeps all its digits
        is_numeral = self.matches(f"lower({text})", NUMBER_PATTERN)
        return (
            f"CASE WHEN typeof({x}) = 'boolean' THEN double({text} = 'true')"
            f" WHEN typeof({x}) = 'float' THEN nanvl(double(try_cast({text} AS FLOAT)), NULL)"
            f" WHEN {is_numeral} THEN try_cast({text} AS DOUBLE) END"
        )

    def exact_integer(self, x: str) -> str:
        is_exact = f"typeof({x}) NOT IN ({self.float_types})"
        return f"CASE WHEN {is_exact} THEN try_cast({x} AS DECIMAL(38)) END"

    def ticks(self, x: str, feature: TimeFeature, name: str) -> tuple[str, str]:
        if feature.clock == "duration":
            seconds = f"CAST(CAST({x} AS INTERVAL DAY TO SECOND) AS DECIMAL(20, 6))"
            ticks = f"CAST({seconds} * 1000000000 AS DECIMAL(30))"
            return self._checked_time(x, feature, name, ticks), "ns"
        text = f"trim({self.as_text(x)})"
        if feature.clock == "zoned datetime":
            micros = f"unix_micros(CAST({x} AS TIMESTAMP_LTZ))"
        else:
            iso = f"'1970-01-01 ' || {text}" if feature.clock == "time of day" else text
            micros = f"timestampdiff(MICROSECOND, {_EPOCH}, to_timestamp_ntz({iso}))"
        ticks = f"CAST({micros} AS DECIMAL(20)) * 1000"
        if feature.unit == "ns":  # only text can have them
            digits = f"regexp_extract({text}, '[.][0-9]{{6}}([0-9]*)')"
            ticks += f" + int(rpad({digits}, 3, '0'))"
        # Outside ANSI mode, a date such as February 30 is NULL.
        error = self.reject_value(x, name, "valid times")
        ticks = f"coalesce({ticks}, CASE WHEN {x} IS NOT NULL THEN {error} END)"
        return self._checked_time(x, feature, name, ticks), "ns"

    def divide_integers(self, x: str, divisor: int) -> str:
        return f"({x} div {divisor})"

    def weighted_median(self, values: list[str], weights: list[str], half: str) -> str:
        # A subquery with a window cannot read the outer query's columns.
        pairs = ", ".join(map("struct({} AS v, {} AS w)".format, values, weights))
        add = f"if(total.w >= {half}, total, struct(next.v AS v, total.w + next.w AS w))"
        start = "struct(0D AS v, 0D AS w)"
        return f"aggregate(sort_array(array({pairs})), {start}, (total, next) -> {add}).v"

    def raise_error(self, message: str) -> str:
        return f"int(raise_error({message}))"

    def add_up(self, terms: list[str]) -> str:
        # Spark inlines each step's sum in the next, and a chain of additions overflows its stack.
        listed = ",\n  ".join(terms)
        return f"aggregate(array({listed}), 0D, (total, term) -> total + term)"

    def column(self, expression: str) -> str:
        # Spark interprets what is in a zip_with. It runs out of memory compiling trees to Java.
        if len(expression) <= _MAX_COMPILED_LENGTH:
            return expression
        return f"zip_with(array(0), array(0), (a, b) -> {expression})[0]"
