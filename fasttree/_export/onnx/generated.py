"""Generated features in ONNX, with the arithmetic of the core's data/generated in the same order.

Results stay doubles, since a runtime may optimise away a cast to float32 and back. `ExportModel`
adjusts the thresholds instead.
"""

import math
from collections.abc import Mapping

import numpy as np

from ..._data.features.generated import (
    DAYS_FROM_MARCH_1600,
    DAYS_IN_400_YEARS,
    LARGEST,
    LARGEST_RESULT,
    SMALLEST,
    Formula,
    GeneratedFeatures,
    Kind,
)
from .graph import DOUBLE, Graph


class OnnxGenerator:
    """Takes each source as doubles, and each time as int64 ticks too. NaN is missing."""

    def __init__(
        self,
        graph: Graph,
        generated: GeneratedFeatures,
        doubles: Mapping[int, str],
        ticks: Mapping[int, str],
    ) -> None:
        self._graph, self._ticks, self._columns = graph, ticks, np.unique(generated.columns)
        x = graph.stack([doubles[column] for column in self._columns.tolist()])
        sizes = graph.Abs(x)
        x = graph.Where(graph.Less(sizes, SMALLEST), 0.0, x)
        self._inputs = graph.Where(graph.Greater(sizes, LARGEST), math.nan, x)

    def define(self, formula: Formula) -> str:
        """The name of a feature."""
        graph, positions = self._graph, np.searchsorted(self._columns, formula.columns)
        if formula.kind == Kind.SUM:
            x = graph.Gather(self._inputs, positions, axis=1)
            x = graph.Where(graph.IsNaN(x), np.array(formula.fills), x)
            totals = graph.CumSum(graph.Mul(x, np.array(formula.weights)), 1)  # in order
            value = graph.Gather(totals, -1, axis=1)
        else:
            inputs = [graph.Gather(self._inputs, i, axis=1) for i in positions.tolist()]
            if formula.kind == Kind.CENTERED:
                value = graph.Sub(inputs[0], self._mean(formula, inputs[1]))
            elif formula.kind in (Kind.PRODUCT, Kind.RATIO):
                value = (graph.Mul if formula.kind == Kind.PRODUCT else graph.Div)(*inputs)
            else:
                is_known = graph.Less(graph.Abs(inputs[0]), 2.0**63)
                value = graph.Cast(self._date_part(formula), to=DOUBLE)
                value = graph.Where(is_known, value, math.nan)
        return graph.Where(graph.Greater(graph.Abs(value), LARGEST_RESULT), math.nan, value)

    def _mean(self, formula: Formula, codes: str) -> str:
        own = np.flatnonzero(formula.table != formula.fills[1])
        rows = {float(code): row for row, code in enumerate(own.tolist(), 1)}
        means = np.append(formula.fills[1], formula.table[own])
        return self._graph.Gather(means, self._graph.lookup(codes, rows, np.float64, 0))

    def _date_part(self, formula: Formula) -> str:
        """ONNX's remainder has the sign of the divisor."""
        graph, ticks, per_day = (
            self._graph,
            self._ticks[formula.columns[0]],
            int(formula.weights[0]),
        )

        def affine(factor: int, x: str, constant: int) -> str:
            return graph.Add(graph.Mul(x, factor), constant)

        if formula.kind == Kind.HOUR:
            return graph.Div(graph.Mod(ticks, per_day), per_day // 24)
        day = graph.Mod(graph.divide_down(ticks, per_day), DAYS_IN_400_YEARS)
        day = graph.Mod(graph.Add(day, DAYS_FROM_MARCH_1600), DAYS_IN_400_YEARS)
        if formula.kind == Kind.WEEKDAY:
            return graph.Mod(graph.Add(day, 2), 7)
        day = graph.Add(day, graph.Div(affine(4, day, 3), DAYS_IN_400_YEARS))
        day = graph.Div(graph.Mod(affine(4, day, 3), 1461), 4)  # of the year, from March
        if formula.kind == Kind.MONTH:
            return graph.Add(graph.Mod(graph.Add(graph.Div(affine(5, day, 2), 153), 2), 12), 1)
        return graph.Add(graph.Div(graph.Mod(affine(5, day, 2), 153), 5), 1)
