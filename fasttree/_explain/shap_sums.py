"""SHAP values of a sum of trees."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.shap.compile import ShapPrograms
from .._core.shap.tree_shap import add_shap_values
from .._data.schema import Schema
from .._memory import check_memory
from .._threads import count_threads

Floats: TypeAlias = NDArray[np.float64]

_STEPS_PER_THREAD = 1 << 18  # times rows
_ROWS_PER_THREAD = 8
_NO_SOURCES = np.empty((0, 1), np.int32)


@dataclass(frozen=True, eq=False)
class Explainer:
    """Explains the sum of some trees over ``divisor``, whose mean is ``expected``, by output."""

    programs: ShapPrograms
    divisor: float
    expected: Floats

    def explain(self, matrix: Matrix, schema: Schema, n_jobs: int | None) -> Floats:
        """By row, column of the table, and output."""
        values = _allocate(matrix.n_rows, len(schema.features), len(self.expected))
        derived, n_steps = schema.derived, matrix.n_rows * self.programs.n_operations
        sources = derived.sources.repeat(derived.values.shape[1], 0) if derived else _NO_SOURCES
        n_portions = min(matrix.n_rows // _ROWS_PER_THREAD, n_steps // _STEPS_PER_THREAD)
        n_threads = count_threads(n_jobs, n_portions)
        add_shap_values(self.programs, matrix, sources, self.divisor, values, n_threads)
        return values


def _allocate(n_rows: int, n_columns: int, n_outputs: int) -> Floats:
    subject = f"SHAP values for {n_rows:,} rows, {n_columns:,} columns and {n_outputs:,} output(s)"
    check_memory(8 * n_rows * n_columns * n_outputs, subject, "Explain fewer rows at a time")
    return np.zeros((n_rows, n_columns, n_outputs))
