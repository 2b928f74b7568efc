"""Leave the empty columns of a wide sparse table out of a fit, so that they cost nothing."""

from .._core.data.matrix import Matrix

# So few cost little, and while they stay a table draws the same columns as its dense form does.
MAX_EMPTY_COLUMNS = 1 << 14


def without_empty_columns(matrix: Matrix) -> tuple[tuple[int, ...] | None, Matrix]:
    """The columns of a CSC matrix that store a value, and a matrix of them. None stands for all."""
    occupied = matrix.nonempty_columns()
    if matrix.n_columns - len(occupied) <= max(MAX_EMPTY_COLUMNS, len(occupied)):
        return None, matrix
    kept = occupied.tolist() or [0]
    return tuple(kept), matrix.select_columns(kept)
