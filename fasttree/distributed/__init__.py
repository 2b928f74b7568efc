"""Fit and predict on Dask and Spark frames that no one machine could hold."""

from ._api import fit
from ._predict import predict

__all__ = ["fit", "predict"]
