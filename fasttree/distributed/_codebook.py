"""The codes by which trees and forests count their columns, and the values that those stand for."""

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
from ._encoding import Encoded, Kept


@dataclass
class Coded(Kept):
    """A partition."""

    codes: NDArray[np.unsignedinteger[Any]]  # by row and column


class Codebook:
    """A number's code is its bin, and a category's is its number. A column's last is for missing.

    Where each bin has one value, trees are grown on those values, so that thresholds fall where a
    single machine puts them. Other columns stand as their bins until the tree is `finished`.
    """

    def __init__(
        self,
        bin_mapper: BinMapper,
        sample: list[ConvertedColumn],
        n_categories: NDArray[np.int32],
        in_sample: NDArray[np.bool_],
    ) -> None:
        self._cuts, self._is_categorical = bin_mapper, n_categories > 0
        n_edges = np.diff(bin_mapper.arrays[0])
        self.n_codes = np.where(n_categories, n_categories + 1, n_edges + 2).astype(np.int32)
        self.has_many = (self._is_categorical & (n_edges > MAX_LOW_CARDINALITY)).view(np.uint8)
        self._values: list[NDArray[Any]] = []
        self._is_coarse = np.zeros(len(sample), bool)
        for i, (values, gaps, categorical) in enumerate(sample):
            known = in_sample & (values == values) & (True if gaps is None else ~gaps)
            distinct = np.unique(values[known])
            self._is_coarse[i] = not categorical and len(distinct) != n_edges[i] + 1
            stands_as_code = categorical or self._is_coarse[i]
            self._values.append(np.resize(np.arange(256.0) if stands_as_code else distinct, 256))

    @property
    def row_bytes(self) -> int:
        """Of a row's codes, target and weight."""
        return len(self.n_codes) * self._dtype.itemsize + 16

    def encode(self, part: Encoded) -> Coded:
        """A partition."""
        codes = part.bins.T.astype(self._dtype, order="C")
        places = np.flatnonzero(self._is_categorical)
        for i, numbers in zip(places, part.categories, strict=True):
            codes[:, i] = np.where(numbers < 0, self.n_codes[i] - 1, numbers)
        return Coded(part.y, part.weights, part.keys, codes)

    def samples(self) -> tuple[Matrix, Matrix]:
        """Row i has each number's code i: as a value, and as the code itself."""
        flags, rows = self._is_categorical.tolist(), np.arange(256.0)
        values: list[ConvertedColumn] = [
            (v, None, f) for v, f in zip(self._values, flags, strict=True)
        ]
        codes: list[ConvertedColumn] = [(rows, None, flag) for flag in flags]
        return Matrix.from_columns(256, values), Matrix.from_columns(256, codes)

    def as_codes(self, codes: NDArray[Any]) -> Matrix:
        """For sending rows down a tree that has codes as thresholds."""
        return self._matrix(list(codes.T), codes)

    def as_values(self, codes: NDArray[Any]) -> Matrix:
        """For growing a tree."""
        columns = [
            column if flag else values[column]
            for column, values, flag in zip(
                codes.T, self._values, self._is_categorical, strict=True
            )
        ]
        return self._matrix(columns, codes)

    def ballast(self) -> NDArray[Any]:
        """Rows to give no weight, beside which a column's many categories never seem few."""
        turns = np.arange((MAX_LOW_CARDINALITY + 1) * self.has_many.any())
        return np.where(self.has_many, turns[:, None], self.n_codes - 1).astype(self._dtype)

    def finished(self, tree: Tree) -> Tree:
        """With the edges of bins in place of their numbers."""
        starts, edges, remainders, _ = self._cuts.arrays
        tests = np.flatnonzero(np.isfinite(tree.threshold) & self._is_coarse[tree.feature])
        chosen = starts[tree.feature[tests]] + tree.threshold[tests].astype(np.intp)
        upper, remainder = tree.upper.copy(), tree.upper_remainder.copy()
        lefts = tree.first_child[tests]
        upper[lefts], remainder[lefts] = edges[chosen], remainders[chosen]
        return edits.with_arrays(tree, upper=upper, upper_remainder=remainder)

    @property
    def _dtype(self) -> np.dtype[Any]:
        return np.min_scalar_type(int(self.n_codes.max()) - 1)

    def _matrix(self, columns: list[NDArray[Any]], codes: NDArray[Any]) -> Matrix:
        is_missing = codes == (self.n_codes - 1).astype(codes.dtype)
        has_gaps = is_missing.any(axis=0) if is_missing.any() else np.zeros(len(columns), bool)
        gaps = [mask_or_none(is_missing[:, i]) if has else None for i, has in enumerate(has_gaps)]
        flags = self._is_categorical.tolist()
        return Matrix.from_columns(len(codes), list(zip(columns, gaps, flags, strict=True)))
