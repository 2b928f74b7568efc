"""The schema of an imported model, which reads tables by the conventions of its library."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core.data.matrix import Matrix
from .._memory import check_memory
from .columns import Column, ColumnError, ConvertedColumn, FactorColumn, NumberColumn, prefix_errors
from .features.feature_types import NumberFeature, UnusedFeature, all_missing
from .features.imported import ImportedCategoryFeature, Library
from .features.unseen_categories import FindUsed
from .inputs.sources import TableSource, is_sparse, read_sparse
from .schema import Schema

_CELLS_PER_BLOCK = 1 << 24


@dataclass(frozen=True)
class ImportedSchema(Schema):
    """Reads tables as ``library`` does.

    For LightGBM and XGBoost, an array of numbers holds the codes of categories, not their names.
    Their column names are text, and LightGBM's have underscores for spaces. For XGBoost, an absent
    sparse entry is missing.
    """

    library: Library = "scikit-learn"

    def own_name(self, name: Hashable) -> Hashable:
        """How ``names`` would spell the name of a table's column."""
        if self.library == "scikit-learn":
            return name
        return str(name).replace(" ", "_") if self.library == "LightGBM" else str(name)

    def makes_dense(self, X: Any) -> bool:
        """Whether ``X`` is sparse, and its absent entries may be other than the number 0."""
        return is_sparse(X) and (self.library == "XGBoost" or not self.is_all_numeric)

    def split_rows(self, X: Any, find_used: FindUsed) -> Iterator[Any]:
        """A matrix that is made dense, in one or more blocks of rows, to bound the memory."""
        n_rows = read_sparse(X, "csr", False).n_rows  # which checks what SciPy would trust
        X, step = X.tocsr(), 1 + _CELLS_PER_BLOCK // (1 + np.count_nonzero(find_used()))
        return (X[start : start + step] for start in range(0, max(n_rows, 1), step))

    def find_columns(self, source: TableSource, model_name: str) -> Sequence[int]:
        """Each feature's index: by name if both tables have names, otherwise by position."""
        if source.names is not None:
            source = replace(source, names=list(map(self.own_name, source.names)))
        return super().find_columns(source, model_name)

    def convert(self, source: TableSource, indices: Sequence[int]) -> list[ConvertedColumn]:
        """Each feature's column for the core, read from its index in the source."""
        if source.names is not None or source.numbers is None:
            return super().convert(source, indices)
        numbers = source.numbers
        return [self._convert_numbers(i, numbers[:, i]) for i in range(len(self.features))]

    def _read(self, X: Any, model_name: str, ordered: bool, find_used: FindUsed | None) -> Matrix:
        if type(X) is np.ndarray:
            if X.dtype.kind in "iu" and self.library == "LightGBM":
                X = X.astype(np.float32)  # as LightGBM does, in training too
            find_used = None  # its warning would quote codes as if they were names
        elif self.makes_dense(X):
            return self._read_as_dense(X, model_name, find_used)
        return super()._read(X, model_name, ordered, find_used)

    def _convert(
        self,
        source: TableSource,
        indices: Sequence[int],
        i: int,
        convert: Callable[[Column], ConvertedColumn],
    ) -> ConvertedColumn:
        def check_and_convert(column: Column) -> ConvertedColumn:
            is_declared = isinstance(column, FactorColumn) and column.declared
            if is_declared and self.library != "scikit-learn" and i not in self.categorical:
                raise ColumnError(
                    f"has a categorical dtype, of which {self.library} would use the codes, but "
                    "the model records no categories for it. Pass numbers, or give the names in "
                    "the order of their codes: from_model(..., categories={column: names})"
                )
            return convert(column)

        return super()._convert(source, indices, i, check_and_convert)

    def _read_as_dense(self, X: Any, model_name: str, find_used: FindUsed | None) -> Matrix:
        """Only the columns that trees split on take memory."""
        checked = read_sparse(X, "csr", False)
        self._check_width(checked.n_columns, model_name)
        used = np.arange(len(self.features)) if find_used is None else np.flatnonzero(find_used())
        shape, dtype = (checked.n_rows, len(used)), np.result_type(X.dtype, np.float32)
        subject = f"{shape[0]:,} rows of the {shape[1]:,} columns that the model splits on"
        check_memory(dtype.itemsize * shape[0] * shape[1], subject, "Pass fewer rows at a time")
        stored = X.tocsr()[:, used].tocsc()
        stored.sum_duplicates()
        dense = np.full(shape, np.nan if self.library == "XGBoost" else 0, dtype, order="F")
        dense[stored.indices, np.arange(len(used)).repeat(np.diff(stored.indptr))] = stored.data
        columns = [*map(self._convert_numbers, used.tolist(), dense.T), all_missing(shape[0])]
        positions = np.full(len(self.features), len(used))
        positions[used] = np.arange(len(used))
        return Matrix.from_columns(shape[0], columns).select_columns(positions.tolist())

    def _convert_numbers(self, i: int, values: Any) -> ConvertedColumn:
        if type(feature := self.features[i]) is NumberFeature:
            return values, None, False
        column = NumberColumn(values)
        if isinstance(feature, UnusedFeature):
            return all_missing(len(values))
        if isinstance(feature, ImportedCategoryFeature) and self.library != "scikit-learn":
            return feature.convert_codes(column)
        with prefix_errors(f"column {self.name(i)!r}"):
            return feature.convert(column)
