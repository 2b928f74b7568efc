"""What differs between the engines: literals, the reading of types, and limits."""

import math
from typing import ClassVar

from ..._data.features import TimeFeature
from ..._data.text import MISSING_WORDS

_MISSING_WORDS = ", ".join(f"'{word}'" for word in sorted(MISSING_WORDS))
_TIME_TYPES = {
    "datetime": "TIMESTAMP",
    "zoned datetime": "TIMESTAMPTZ",
    "duration": "INTERVAL",
    "time of day": "TIME",
}
_DAY, _HOUR = "[0-9]{4}-[0-9]{2}-[0-9]{2}", "[0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)?"
_ISO_TEXT = {  # the spellings that a cast reads alike under any settings
    "datetime": f"{_DAY}([T ]{_HOUR})?",
    "zoned datetime": f"{_DAY}[T ]{_HOUR} ?(Z|UTC|[+-][0-9]{{2}}(:?[0-9]{{2}})?)",
    "time of day": _HOUR,
}
_NUMERAL = "[+-]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(e[+-]?[0-9]{1,4})?|inf|infinity)"


class Dialect:
    """Methods take and return SQL, apart from those that write a Python value."""

    title: str
    most_columns: int
    most_nested = 64  # CASEs within each other
    joins_shuffle = True
    greatest = "greatest"
    find = "strpos"
    spaces = "' ' || chr(9) || chr(10) || chr(13)"
    binary_collation = '"C"'
    float_types: ClassVar[str]
    number_types: ClassVar[str]
    time_types: ClassVar[dict[str, str]]  # by clock
    unspelt_types: ClassVar[str] = ""  # whose text depends on the session's settings

    def name(self, name: str) -> str:
        """An identifier."""
        if not name:
            raise ValueError(f"{self.title} cannot have an empty name")
        return '"' + self._checked(name).replace('"', '""') + '"'

    def identity(self, name: str) -> bytes:
        """What two names share if the engine takes them for one."""
        return name.encode(errors="replace").lower()

    def text(self, text: str) -> str:
        """A string."""
        return "'" + self._checked(text).replace("'", "''") + "'"

    def double(self, value: float) -> str:
        """A double, exactly."""
        raise NotImplementedError

    def integer(self, value: int) -> str:
        """An integer, to compare others with."""
        return str(value)

    def literal(self, value: object) -> str:
        """A string, boolean or number."""
        if isinstance(value, str):
            return self.text(value)
        return self.double(value) if isinstance(value, float) else str(value).upper()

    def type_of(self, x: str) -> str:
        """The name of a value's type."""
        return f"typeof({x})"

    def is_number(self, x: str) -> str:
        """Whether a value has a numeric type."""
        return f"{self.type_of(x)} IN ({self.number_types})"

    def as_text(self, x: str) -> str:
        """A value of any type as text that is compared byte by byte."""
        return f"(CAST({x} AS TEXT) COLLATE {self.binary_collation})"

    def lower(self, text: str) -> str:
        """A text with its ASCII letters in lower case, and perhaps others too."""
        return f"lower({text})"

    def matches(self, text: str, pattern: str) -> str:
        """Whether a regular expression matches all of a text, apart from its outer spaces."""
        return f"{text} ~ '^ *{pattern} *$'"

    def number(self, x: str, name: str) -> str:
        """A column as numbers. NaN becomes NULL, and what is no number an error."""
        return f"nullif(CAST({x} AS DOUBLE PRECISION), 'NaN')"

    def number_or_null(self, x: str) -> str:
        """The number that a value of any type is or spells."""
        raise NotImplementedError

    def whole(self, x: str) -> str:
        """A column that is not of floats as exact integers; otherwise NULL."""
        raise NotImplementedError

    def ticks(self, x: str, feature: TimeFeature, name: str) -> tuple[str, str]:
        """A column of times as whole numbers of some unit, and the unit."""
        raise NotImplementedError

    def failure(self, message: str) -> str:
        """An integer that stops the query with a message, which must depend on the row."""
        raise NotImplementedError

    def unreadable(self, x: str, name: str, expected: str) -> str:
        """A `failure` that shows the value."""
        message = self.text(f"column {name} must hold {expected}, not ")
        return self.failure(f"{message} || {self.as_text(x)}")

    def at_run_time(self, constant: str, column: str) -> str:
        """A constant, as a large model should write it."""
        return constant

    def step(self, select: str, number: int) -> str:
        """A query's step, kept from being pasted into the next once for each use of a column."""
        return f"(\n{select}\n)"

    def shield(self, total: str) -> str:
        """A long sum, hidden from an optimiser that would take long over it."""
        return total

    def _if_time(self, x: str, feature: TimeFeature, name: str, ticks: str) -> str:
        """A cast from any other kind of time, or other text, would depend on the session."""
        text, test = self.as_text(x), f"{self.type_of(x)} IN ({self.time_types[feature.clock]})"
        if feature.clock in _ISO_TEXT:
            test += f" OR {self.matches(text, _ISO_TEXT[feature.clock])}"
        return (
            f"CASE WHEN {test} THEN {ticks}"
            f" WHEN {x} IS NULL OR lower(trim({text})) IN ({_MISSING_WORDS}) THEN NULL"
            f" ELSE {self.unreadable(x, name, _expected_times(feature))} END"
        )

    def _checked(self, text: str) -> str:
        if "\0" in text or text.encode(errors="replace").decode() != text:
            raise ValueError(f"SQL cannot hold {text!r}, which has a NUL or is not valid Unicode")
        return text


class _SQLite(Dialect):
    title = "SQLite"
    most_columns = 2000
    most_nested = 8  # before 3.46 the parser's stack holds 100 symbols, and a CASE takes 5
    joins_shuffle = False
    greatest = "max"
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
            f" WHEN {word} IN ({_MISSING_WORDS}) THEN NULL"
            f" WHEN {word} IN ('inf', '+inf', 'infinity', '+infinity') THEN 9e999"
            f" WHEN {word} IN ('-inf', '-infinity') THEN -9e999"
            f" ELSE coalesce({self.number_or_null(x)}, {self.unreadable(x, name, 'numbers')}) END"
        )

    def number_or_null(self, x: str) -> str:
        # A cast reads any prefix, but a comparison converts only text that is all one number.
        return f"CASE WHEN CAST({x} AS NUMERIC) = {x} THEN CAST({x} AS NUMERIC) END"

    def whole(self, x: str) -> str:
        return f"CASE WHEN typeof({x}) <> 'real' THEN {self.number_or_null(x)} END"

    def ticks(self, x: str, feature: TimeFeature, name: str) -> tuple[str, str]:
        if feature.clock == "duration":
            raise ValueError(
                f"SQLite has no type for the durations in column {name!r}; fit the model on them "
                "as numbers of seconds"
            )
        iso = f"('1970-01-01 ' || trim({x}))" if feature.clock == "time of day" else f"trim({x})"
        # Its own functions round to milliseconds, so the fraction is read apart.
        has_fraction = f"substr({iso}, 20, 1) = '.'"
        whole = f"substr({iso}, 1, 19) || ltrim(substr({iso}, 20), '.0123456789')"
        seconds = f"strftime('%s', CASE WHEN {has_fraction} THEN {whole} ELSE {iso} END)"
        fraction = f"({has_fraction}) * CAST(round(substr({iso}, 20) * 1e9) AS INTEGER)"
        unit = "ns" if feature.unit == "ns" else "us"
        ticks = (
            f"1000000000 + {fraction}" if unit == "ns" else f"1000000 + ({fraction} + 999) / 1000"
        )
        zone = f"substr({iso}, 11) {'NOT ' * (feature.clock != 'zoned datetime')}GLOB '*[-+Zz]*'"
        return (
            f"CASE WHEN {x} IS NULL OR lower(trim({x})) IN ({_MISSING_WORDS}) THEN NULL"
            f" WHEN {iso} GLOB '????-??-??*' AND {zone} AND {seconds} NOT NULL"
            f" THEN {seconds} * {ticks}"
            f" ELSE {self.unreadable(x, name, _expected_times(feature))} END"
        ), unit

    def failure(self, message: str) -> str:
        return f"json_extract('0', {message})"  # only a trigger may RAISE; a bad path is quoted

    def at_run_time(self, constant: str, column: str) -> str:
        # It hoists each plain constant, after comparing it with all that it has hoisted.
        return f"ifnull({constant}, {column})"

    def step(self, select: str, number: int) -> str:
        return f"(\n{select} LIMIT -1 OFFSET 0\n)"


class _DuckDB(Dialect):
    title = "DuckDB"
    most_columns = 100_000
    float_types = "'FLOAT', 'DOUBLE'"
    time_types: ClassVar = {
        "datetime": "'DATE', 'TIMESTAMP', 'TIMESTAMP_S', 'TIMESTAMP_MS', 'TIMESTAMP_NS'",
        "zoned datetime": "'TIMESTAMP WITH TIME ZONE'",
        "duration": "'INTERVAL'",
        "time of day": "'TIME', 'TIME_NS'",
    }
    unspelt_types = "'TIMESTAMP WITH TIME ZONE', 'INTERVAL'"

    def double(self, value: float) -> str:
        if math.isinf(value):
            return f"CAST('{value}' AS DOUBLE)"
        text = repr(value)
        return text if "e" in text else text + "e0"  # or it would be a DECIMAL

    def is_number(self, x: str) -> str:
        return self.matches(f"typeof({x})", "([A-Z]*INT|U?INTEGER|BIGNUM|FLOAT|DOUBLE|DECIMAL.*)")

    def lower(self, text: str) -> str:
        # It would lower the Turkish capital I with a dot to a plain i, which Python does not.
        return f"lower(replace({text}, chr(304), 'i' || chr(775)))"

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_full_match({text}, ' *{pattern} *')"

    def number_or_null(self, x: str) -> str:
        is_numeral = self.matches(f"lower({self.as_text(x)})", _NUMERAL)  # a cast also reads 1_0
        return (
            f"CASE WHEN typeof({x}) <> 'VARCHAR' OR {is_numeral} THEN TRY_CAST({x} AS DOUBLE) END"
        )

    def whole(self, x: str) -> str:
        return (
            f"CASE WHEN typeof({x}) NOT IN ({self.float_types}) THEN TRY_CAST({x} AS HUGEINT) END"
        )

    def ticks(self, x: str, feature: TimeFeature, name: str) -> tuple[str, str]:
        kind = _TIME_TYPES[feature.clock]
        ticks = f"CAST(epoch_us(CAST({x} AS {kind})) AS HUGEINT) * 1000"
        if kind in ("TIMESTAMP", "TIME"):
            is_fine = f"typeof({x}) = '{kind}_NS'"
            if feature.unit == "ns":
                is_fine += f" OR typeof({x}) = 'VARCHAR'"
            ticks = f"CASE WHEN {is_fine} THEN epoch_ns(CAST({x} AS {kind}_NS)) ELSE {ticks} END"
        if kind.startswith("TIMESTAMP"):  # the epoch of an infinite one is NULL
            sign = f"CASE {self.as_text(x)} WHEN 'infinity' THEN 1 ELSE -1 END"
            ticks = f"coalesce({ticks}, CASE WHEN {x} IS NOT NULL THEN {2**126} * {sign} END)"
        return self._if_time(x, feature, name, ticks), "ns"

    def failure(self, message: str) -> str:
        return f"error({message})"

    def shield(self, total: str) -> str:
        # It hashes every prefix of a sum to find repeats, but does not look inside a coalesce.
        return f"coalesce({total}, 0e0)"


class _PostgreSQL(Dialect):
    title = "PostgreSQL"
    most_columns = 1664
    float_types = "'real', 'double precision'"
    number_types = f"{float_types}, 'smallint', 'integer', 'bigint', 'numeric'"
    time_types: ClassVar = {
        "datetime": "'date', 'timestamp without time zone'",
        "zoned datetime": "'timestamp with time zone'",
        "duration": "'interval'",
        "time of day": "'time without time zone'",
    }
    unspelt_types = "'timestamp with time zone', 'interval', 'money', 'bytea'"

    def identity(self, name: str) -> bytes:
        return name.encode(errors="replace")[:63]

    def text(self, text: str) -> str:
        quoted = super().text(text)  # E'' reads alike whatever standard_conforming_strings is
        return "E" + quoted.replace("\\", "\\\\") if "\\" in text else quoted

    def double(self, value: float) -> str:
        return f"float8 '{value!r}'"

    def type_of(self, x: str) -> str:
        return f"CAST(pg_typeof(coalesce({x}, NULL)) AS TEXT)"  # coalesce sees through a domain

    def as_text(self, x: str) -> str:
        is_moment = f"{self.type_of(x)} IN ({self.time_types['datetime']})"
        iso = f"replace(to_json({x}) #>> '{{}}', 'T', ' ')"  # a cast would follow datestyle
        return f'(CASE WHEN {is_moment} THEN {iso} ELSE CAST({x} AS TEXT) END COLLATE "C")'

    def number_or_null(self, x: str) -> str:
        text = super().as_text(x)  # the one cast that every type has
        is_numeral = self.matches(f"lower({text})", _NUMERAL)
        # It takes a number that no double can hold for an error.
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

    def whole(self, x: str) -> str:
        is_exact = f"{self.type_of(x)} NOT IN ({self.float_types})"
        return f"CASE WHEN {is_exact} THEN nullif(CAST({x} AS NUMERIC), 'NaN') END"

    def ticks(self, x: str, feature: TimeFeature, name: str) -> tuple[str, str]:
        ticks = f"extract(epoch FROM CAST({x} AS {_TIME_TYPES[feature.clock]})) * 1000000000"
        return self._if_time(x, feature, name, ticks), "ns"

    def failure(self, message: str) -> str:
        return f"CAST({message} AS INTEGER)"

    def step(self, select: str, number: int) -> str:
        # To plan a step it copies all those before it, as far back as one that is stored.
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


DIALECTS: dict[str, Dialect] = {
    "sqlite": _SQLite(),
    "duckdb": _DuckDB(),
    "postgresql": _PostgreSQL(),
}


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
    for n_places in range(max(first, 1), min(first + 4, 23)):  # 15 to 18 digits; 1e22 is exact
        scale = 10**n_places
        digits = int(float((2 * numerator * scale + denominator) // (2 * denominator)))
        if abs(digits * denominator - numerator * scale) / (denominator * scale) < 0.45 * spacing:
            whole, fraction = divmod(digits, scale)
            return f"{'-' * (value < 0)}{whole}.{fraction:0{n_places}}".rstrip("0")
    return None


def _exact_product(value: float) -> str:
    """A double as an integer times powers of two, each of which SQLite reads as an integer."""
    fraction, exponent = math.frexp(value)
    n_steps, rest = divmod(abs(exponent - 53), 62)
    steps = (f" {'*' if exponent > 53 else '/'} {2**n}" for n in [rest, *[62] * n_steps])
    # It compares each plain constant with all those before it, but not one in a function.
    return f"(abs({int(abs(fraction) * 2**53)}) * {math.copysign(1, value)}{''.join(steps)})"


def _expected_times(feature: TimeFeature) -> str:
    return "intervals" if feature.clock == "duration" else f"{feature.clock} values in ISO 8601"


def double_at_most(value: float) -> float:
    """The largest double that does not exceed a number."""
    nearest = float(value)
    return nearest if nearest <= value else math.nextafter(nearest, -math.inf)
