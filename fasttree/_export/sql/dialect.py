"""The base class of SQL dialects, which differ in their literals, type conversions and limits."""

import math
from typing import ClassVar

from ..._data.features.feature_types import TimeFeature
from ..._data.parsing.text import MISSING_WORDS

MISSING_TEXTS = ", ".join(f"'{word}'" for word in sorted(MISSING_WORDS))
TIME_TYPES = {
    "datetime": "TIMESTAMP",
    "zoned datetime": "TIMESTAMPTZ",
    "duration": "INTERVAL",
    "time of day": "TIME",
}
_DAY, _HOUR = "[0-9]{4}-[0-9]{2}-[0-9]{2}", "[0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)?"
_ISO_TEXT = {  # the formats that a cast reads the same under any settings
    "datetime": f"{_DAY}([T ]{_HOUR})?",
    "zoned datetime": f"{_DAY}[T ]{_HOUR} ?(Z|UTC|[+-][0-9]{{2}}(:?[0-9]{{2}})?)",
    "time of day": _HOUR,
}
NUMBER_PATTERN = "[+-]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(e[+-]?[0-9]{1,4})?|inf|infinity)"


class Dialect:
    """Methods take and return SQL, apart from those that write a Python value."""

    title: str
    max_columns: int
    max_nesting = 64  # of CASE expressions
    joins_reorder_rows = True
    names_each_term = False  # of a long sum
    least, greatest = "least", "greatest"
    find, trim = "strpos", "trim"
    double_type, text_type = "DOUBLE PRECISION", "TEXT"
    spaces = "' ' || chr(9) || chr(10) || chr(13)"
    binary_collation = '"C"'
    float_types: ClassVar[str]
    number_types: ClassVar[str]
    time_types: ClassVar[dict[str, str]]  # by clock
    session_dependent_types: ClassVar[str] = ""  # whose text depends on the settings

    def name(self, name: str) -> str:
        """An identifier."""
        if not name:
            raise ValueError(f"{self.title} cannot have an empty name")
        return '"' + self._checked(name).replace('"', '""') + '"'

    def name_key(self, name: str) -> bytes:
        """A key that is equal for two names if the engine treats them as the same."""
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
        return f"(CAST({x} AS {self.text_type}) COLLATE {self.binary_collation})"

    def lower(self, text: str) -> str:
        """A text with its ASCII letters in lower case, and perhaps others too."""
        return f"lower({text})"

    def matches(self, text: str, pattern: str) -> str:
        """Whether a regular expression matches all of a text, apart from its outer spaces."""
        return f"{text} ~ '^ *{pattern} *$'"

    def number(self, x: str, name: str) -> str:
        """A column as numbers. NaN becomes NULL, and any other non-number raises an error."""
        return f"nullif(CAST({x} AS DOUBLE PRECISION), 'NaN')"

    def number_or_null(self, x: str) -> str:
        """A value of any type parsed as a number; NULL if it is not one."""
        raise NotImplementedError

    def exact_integer(self, x: str) -> str:
        """A column as exact integers; NULL if it holds floats."""
        raise NotImplementedError

    def ticks(self, x: str, feature: TimeFeature, name: str) -> tuple[str, str]:
        """A column of times as integers in some unit, and the unit."""
        raise NotImplementedError

    def divide_integers(self, x: str, divisor: int) -> str:
        """The quotient, rounded towards zero. ``x`` is a name, or is in parentheses."""
        return f"({x} / {divisor})"

    def weighted_median(self, values: list[str], weights: list[str], half: str) -> str | None:
        """The lowest value at which the weights add up to ``half``; None to use a subquery."""
        return None

    def raise_error(self, message: str) -> str:
        """An integer expression that fails with a message, which must depend on the row."""
        raise NotImplementedError

    def reject_value(self, x: str, name: str, expected: str) -> str:
        """A `raise_error` that shows the value."""
        message = self.text(f"column {name} must hold {expected}, not ")
        return self.raise_error(f"{message} || {self.as_text(x)}")

    def unhoisted(self, constant: str, column: str) -> str:
        """A constant, written so that the planner does not spend time hoisting it."""
        return constant

    def step(self, select: str, number: int) -> str:
        """The body of a CTE, fenced so that it is not inlined once for each use of a column."""
        return f"(\n{select}\n)"

    def add_up(self, terms: list[str]) -> str:
        """The sum of several doubles, from the first to the last."""
        return "\n  + ".join(terms)

    def column(self, expression: str) -> str:
        """An expression that a step selects, which may be very long."""
        return expression

    def _checked_time(self, x: str, feature: TimeFeature, name: str, ticks: str) -> str:
        """Reject other time types and non-ISO text, whose cast would depend on the session."""
        text, is_valid = self.as_text(x), f"{self.type_of(x)} IN ({self.time_types[feature.clock]})"
        if feature.clock in _ISO_TEXT:
            is_valid += f" OR {self.matches(text, _ISO_TEXT[feature.clock])}"
        return (
            f"CASE WHEN {is_valid} THEN {ticks}"
            f" WHEN {x} IS NULL OR lower(trim({text})) IN ({MISSING_TEXTS}) THEN NULL"
            f" ELSE {self.reject_value(x, name, expected_times(feature))} END"
        )

    def _checked(self, text: str) -> str:
        if "\0" in text or text.encode(errors="replace").decode() != text:
            raise ValueError(f"SQL cannot hold {text!r}, which has a NUL or is not valid Unicode")
        return text


def expected_times(feature: TimeFeature) -> str:
    return "intervals" if feature.clock == "duration" else f"{feature.clock} values in ISO 8601"


def double_at_most(value: float) -> float:
    """The largest double that does not exceed a number."""
    nearest = float(value)
    return nearest if nearest <= value else math.nextafter(nearest, -math.inf)
