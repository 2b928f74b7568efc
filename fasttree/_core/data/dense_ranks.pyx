"""Dense ranks of one column of numbers."""

from .factorize import dense_rank

__all__ = ["dense_rank"]
