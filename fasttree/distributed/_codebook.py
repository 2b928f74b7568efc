"""The histogram codes of distributed trees and forests, and the values that they stand for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.data.bin_mapper import BinMapper
from .._core.data.encoded_table import MAX_LOW_CARDINALITY
from .._core.data.matrix import Matrix
from .._data.columns import ConvertedColumn, mask_or_none
from .._tree import edits
from .._tree.tree import Tree
from ._encoding import EncodedPartition, RowPartition


@dataclass
class CodedPartition(RowPartition):
    """A partition of a tree or a forest."""

    codes: NDArray[np.unsignedinteger[Any]]  # by row and column


class Codebook:
    """Numbers are coded by bin and categories by index. A column's last code means missing.

    Where each bin has one value, trees are grown on those values, so that thresholds fall where a
    single machine puts them. Other columns use their bin numbers until `with_bin_edges`.
    """

    def __init__(
        self,
        bin_mapper: BinMapper,
        sample: list[ConvertedColumn],
        n_categories: NDArray[np.int32],
        in_sample: NDArray[np.bool_],
    ) -> None:
        self._bin_mapper, self._is_categorical = bin_mapper, n_categories > 0
        n_edges = np.diff(bin_mapper.arrays[0])
        self.n_codes = np.where(n_categories, n_categories + 1, n_edges + 2).astype(np.int32)
        is_high_cardinality = self._is_categorical & (n_edges > MAX_LOW_CARDINALITY)
        self.is_high_cardinality = is_high_cardinality.view(np.uint8)
        self._values: list[NDArray[Any]] = []
        self._is_coarse = np.zeros(len(sample), bool)
        for i, (values, missing, categorical) in enumerate(sample):
            known = in_sample & (values == values) & (True if missing is None else ~missing)
            distinct = np.unique(values[known])
            self._is_coarse[i] = not categorical and len(distinct) != n_edges[i] + 1
            uses_codes = categorical or self._is_coarse[i]
            self._values.append(np.resize(np.arange(256.0) if uses_codes else distinct, 256))

    @property
    def row_bytes(self) -> int:
        """The size of a row's codes, target and weight."""
        return len(self.n_codes) * self._dtype.itemsize + 16

    def encode(self, part: EncodedPartition) -> CodedPartition:
        """Turn a partition's bins and categories into codes."""
        codes = part.bins.T.astype(self._dtype, order="C")
        categorical = np.flatnonzero(self._is_categorical)
        for i, numbers in zip(categorical, part.categories, strict=True):
            codes[:, i] = np.where(numbers < 0, self.n_codes[i] - 1, numbers)
        return CodedPartition(part.y, part.weights, part.keys, codes)

    def samples(self) -> tuple[Matrix, Matrix]:
        """Row i has each number's code i: as a value, and as the code itself."""
        flags, rows = self._is_categorical.tolist(), np.arange(256.0)
        values: list[ConvertedColumn] = [
            (v, None, f) for v, f in zip(self._values, flags, strict=True)
        ]
        codes: list[ConvertedColumn] = [(rows, None, flag) for flag in flags]
        return Matrix.from_columns(256, values), Matrix.from_columns(256, codes)

    def as_codes(self, codes: NDArray[Any]) -> Matrix:
        """A matrix for routing rows down a tree that has codes as thresholds."""
        return self._matrix(list(codes.T), codes)

    def as_values(self, codes: NDArray[Any]) -> Matrix:
        """A matrix for growing a tree."""
        by_column = zip(codes.T, self._values, self._is_categorical, strict=True)
        columns = [column if flag else values[column] for column, values, flag in by_column]
        return self._matrix(columns, codes)

    def padding_rows(self) -> NDArray[Any]:
        """Rows of weight 0, so that a high-cardinality column is still one in a small node."""
        codes = np.arange((MAX_LOW_CARDINALITY + 1) * self.is_high_cardinality.any())
        rows = np.where(self.is_high_cardinality, codes[:, None], self.n_codes - 1)
        return rows.astype(self._dtype)

    def with_bin_edges(self, tree: Tree) -> Tree:
        """The tree with bin edges as thresholds, in place of bin numbers."""
        starts, edges, remainders, _ = self._bin_mapper.arrays
        splits = np.flatnonzero(np.isfinite(tree.threshold) & self._is_coarse[tree.feature])
        chosen = starts[tree.feature[splits]] + tree.threshold[splits].astype(np.intp)
        upper, remainder = tree.upper.copy(), tree.upper_remainder.copy()
        lefts = tree.first_child[splits]
        upper[lefts], remainder[lefts] = edges[chosen], remainders[chosen]
        return edits.with_arrays(tree, upper=upper, upper_remainder=remainder)

    @property
    def _dtype(self) -> np.dtype[Any]:
        return np.min_scalar_type(int(self.n_codes.max()) - 1)

    def _matrix(self, columns: list[NDArray[Any]], codes: NDArray[Any]) -> Matrix:
        is_missing = codes == (self.n_codes - 1).astype(codes.dtype)
        has_missing = is_missing.any(axis=0) if is_missing.any() else np.zeros(len(columns), bool)
        missing = [
            mask_or_none(is_missing[:, i]) if has else None for i, has in enumerate(has_missing)
        ]
        flags = self._is_categorical.tolist()
        return Matrix.from_columns(len(codes), list(zip(columns, missing, flags, strict=True)))
