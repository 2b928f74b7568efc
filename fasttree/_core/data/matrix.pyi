from typing import Any

import numpy as np
from numpy.typing import NDArray

class Matrix:
    n_rows: int
    n_columns: int
    n_values: int
    sparse: bool
    @staticmethod
    def from_array(array: NDArray[Any]) -> Matrix: ...
    @staticmethod
    def from_plain_array(
        array: object, n_columns: int, only_floats: bool = False
    ) -> Matrix | None: ...
    @staticmethod
    def from_columns(
        n_rows: int, columns: list[tuple[NDArray[Any], NDArray[np.bool_] | None, bool]]
    ) -> Matrix: ...
    @staticmethod
    def from_compressed(
        shape: tuple[int, int],
        values: NDArray[Any],
        indices: NDArray[np.int32],
        indptr: NDArray[np.int64],
        is_csr: bool,
        has_sorted_indices: bool,
    ) -> Matrix: ...
    def slice_rows(self, start: int, stop: int) -> Matrix: ...
    def hstack(self, other: Matrix) -> Matrix: ...
    def select_columns(self, columns: list[int]) -> Matrix: ...
    def to_doubles(self, columns: list[int]) -> NDArray[np.float64]: ...
    def to_dense(self) -> Matrix: ...
    def nonempty_columns(self) -> NDArray[np.intp]: ...
