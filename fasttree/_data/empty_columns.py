"""Leave the empty columns of a wide sparse table out of a fit, so that they cost nothing."""

from .._core.data.matrix import Matrix

# Up to this many cost little and are kept, so that a fit samples the same features as on dense X.
MAX_EMPTY_COLUMNS = 1 << 14


def without_empty_columns(matrix: Matrix) -> tuple[tuple[int, ...] | None, Matrix]:
    """The non-empty columns of a CSC matrix, or None if all are kept; and a matrix of those."""
    nonempty = matrix.nonempty_columns()
    if matrix.n_columns - len(nonempty) <= max(MAX_EMPTY_COLUMNS, len(nonempty)):
        return None, matrix
    kept = nonempty.tolist() or [0]
    return tuple(kept), matrix.select_columns(kept)
