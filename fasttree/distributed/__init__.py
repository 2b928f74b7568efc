"""Fit and predict on Dask and Spark frames that no one machine could hold."""

from ._fitting import fit
from ._predicting import predict

__all__ = ["fit", "predict"]
