"""Evaluation metrics.

Every function takes the true values first, as a list, an array or a series of any library, then the
predictions and ``sample_weight``. Labels may be of any type that a classifier takes.
"""

from ._classification import (
    ConfusionMatrix,
    accuracy,
    balanced_accuracy,
    cohen_kappa,
    confusion_matrix,
    precision,
    recall,
)
from ._probabilities import RocCurve, log_loss, roc_auc, roc_curve
from ._regression import mae, mape, r2, rmse

__all__ = [
    "ConfusionMatrix",
    "RocCurve",
    "accuracy",
    "balanced_accuracy",
    "cohen_kappa",
    "confusion_matrix",
    "log_loss",
    "mae",
    "mape",
    "precision",
    "r2",
    "recall",
    "rmse",
    "roc_auc",
    "roc_curve",
]
