"""Generated features as SQL, with the arithmetic of the core's data/generated in the same order.

Results stay doubles, since SQLite has no float32. `ExportModel` adjusts the thresholds instead.
"""

import math
from collections.abc import Mapping

from ..._data.features.generated import (
    DAYS_FROM_MARCH_1600,
    DAYS_IN_400_YEARS,
    LARGEST,
    LARGEST_RESULT,
    SMALLEST,
    Formula,
    Kind,
)
from .query import Query

_MAX_TERMS = 100  # in one expression, whose depth is limited
_MAX_TICKS = 2**63 - 1


class SqlGenerator:
    """Takes the names of the input columns and, for times, the ticks in one of the model's unit."""

    def __init__(
        self, query: Query, names: Mapping[int, str], ticks_per_unit: Mapping[int, int]
    ) -> None:
        self._query, self._dialect = query, query.dialect
        self._names, self._ticks_per_unit = names, ticks_per_unit
        self._defined: dict[str, str] = {}

    def define(self, formula: Formula) -> str:
        """The name of a feature, in which NULL is missing."""
        if formula.kind == Kind.SUM:
            value = self._sum(formula)
        elif formula.kind == Kind.CENTERED:
            value = self._centered(formula)
        elif formula.kind in (Kind.PRODUCT, Kind.RATIO):
            a, b = map(self._input, formula.columns)
            value = f"{a} * {b}" if formula.kind == Kind.PRODUCT else f"{a} / nullif({b}, 0)"
        else:
            value = f"CAST({self._date_part(formula)} AS {self._dialect.double_type})"
        value, limit = self._let(value), self._dialect.double(LARGEST_RESULT)
        return self._let(f"CASE WHEN abs({value}) <= {limit} THEN {value} END")

    def _sum(self, formula: Formula) -> str:
        double, unhoisted = self._dialect.double, self._dialect.unhoisted
        terms: list[str] = []
        for column, weight, fill in zip(*formula[1:4], strict=True):
            x = self._input(column)
            value = x if math.isnan(fill) else f"coalesce({x}, {unhoisted(double(fill), x)})"
            if len(terms) == _MAX_TERMS:
                terms = [self._let("\n  + ".join(terms))]
            terms.append(value if weight == 1 else f"{unhoisted(double(weight), x)} * {value}")
        return "\n  + ".join(terms)

    def _centered(self, formula: Formula) -> str:
        (number, category), overall, double = (
            formula.columns,
            formula.fills[1],
            self._dialect.double,
        )
        means = enumerate(formula.table.tolist())
        rows = {str(code): [double(mean)] for code, mean in means if mean != overall}
        [mean] = self._query.lookup(self._names[category], rows, 1)
        return f"{self._input(number)} - coalesce({mean}, {double(overall)})"

    def _date_part(self, formula: Formula) -> str:
        ticks, per_day = self._ticks(formula.columns[0]), int(formula.weights[0])
        # The core leaves out what rounds to 2**63, since it may have been clipped.
        ticks = self._let(f"CASE WHEN abs({ticks}) < {2**63 - 512} THEN {ticks} END")
        divide = self._dialect.divide_integers
        if formula.kind == Kind.HOUR:
            return divide(f"(({ticks} % {per_day} + {per_day}) % {per_day})", per_day // 24)
        cycle, shift = DAYS_IN_400_YEARS, DAYS_IN_400_YEARS + DAYS_FROM_MARCH_1600
        day = self._let(f"({self._divide_down(ticks, per_day)} % {cycle} + {shift}) % {cycle}")
        if formula.kind == Kind.WEEKDAY:
            return f"({day} + 2) % 7"
        day = self._let(f"{day} + {divide(f'(4 * {day} + 3)', cycle)}")
        day = self._let(divide(f"((4 * {day} + 3) % 1461)", 4))  # of the year, from March
        if formula.kind == Kind.MONTH:
            return f"({divide(f'(5 * {day} + 2)', 153)} + 2) % 12 + 1"
        return f"{divide(f'((5 * {day} + 2) % 153)', 5)} + 1"

    def _input(self, column: int) -> str:
        if column in self._ticks_per_unit:
            return self._let(f"CAST({self._ticks(column)} AS {self._dialect.double_type})")
        double = self._dialect.double
        x = f"CAST({self._names[column]} AS {self._dialect.double_type})"
        is_small, is_finite = f"abs({x}) < {double(SMALLEST)}", f"abs({x}) <= {double(LARGEST)}"
        return self._let(f"CASE WHEN {is_small} THEN {double(0.0)} WHEN {is_finite} THEN {x} END")

    def _ticks(self, column: int) -> str:
        """A time in the model's unit, rounded down and clipped to 64 bits."""
        x, factor = self._names[column], self._ticks_per_unit[column]
        limit = self._dialect.integer(_MAX_TICKS * factor)
        return self._let(
            f"CAST(CASE WHEN {x} > {limit} THEN {_MAX_TICKS} WHEN {x} < -{limit} THEN -{_MAX_TICKS}"
            f" ELSE {self._divide_down(x, factor)} END AS BIGINT)"
        )

    def _divide_down(self, x: str, divisor: int) -> str:
        if divisor == 1:
            return x
        towards_zero = self._dialect.divide_integers(x, divisor)
        return f"({towards_zero} - CASE WHEN {x} % {divisor} < 0 THEN 1 ELSE 0 END)"

    def _let(self, expression: str) -> str:
        """Features share their inputs, and the parts of a date their steps."""
        if expression not in self._defined:
            self._defined[expression] = self._query.let("generated", expression)
        return self._defined[expression]
