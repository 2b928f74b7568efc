"""Fit and predict on Dask and Spark frames that no one machine could hold."""

from ._api import fit, predict

__all__ = ["fit", "predict"]
