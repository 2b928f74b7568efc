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
    def from_plain_array(array: object, n_columns: int) -> Matrix | None: ...
    @staticmethod
    def from_columns(
        n_rows: int, columns: list[tuple[NDArray[Any], NDArray[np.bool_] | None, bool]]
    ) -> Matrix: ...
    @staticmethod
    def from_compressed(
        shape: tuple[int, int],
        values: NDArray[Any],
        indices: NDArray[np.int32],
        starts: NDArray[np.int64],
        by_rows: bool,
        ascending: bool,
    ) -> Matrix: ...
    def rows(self, start: int, stop: int) -> Matrix: ...
    def beside(self, other: Matrix) -> Matrix: ...
    def columns(self, kept: list[int]) -> Matrix: ...
    def occupied_columns(self) -> NDArray[np.intp]: ...
