"""The estimators' own engine, for writing new ones. See docs/backend.md."""

from ._predictor import Predictor
from ._table import Table
from ._values import with_values

__all__ = ["Predictor", "Table", "with_values"]
