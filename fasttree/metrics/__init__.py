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
    f1,
    precision,
    recall,
)
from ._probabilities import RocCurve, average_precision, brier_score, log_loss, roc_auc, roc_curve
from ._ranking import mean_average_precision, mean_reciprocal_rank, ndcg
from ._regression import (
    gamma_deviance,
    mae,
    mape,
    pinball_loss,
    poisson_deviance,
    r2,
    rmse,
    tweedie_deviance,
)
from ._survival import concordance_index

__all__ = [
    "ConfusionMatrix",
    "RocCurve",
    "accuracy",
    "average_precision",
    "balanced_accuracy",
    "brier_score",
    "cohen_kappa",
    "concordance_index",
    "confusion_matrix",
    "f1",
    "gamma_deviance",
    "log_loss",
    "mae",
    "mape",
    "mean_average_precision",
    "mean_reciprocal_rank",
    "ndcg",
    "pinball_loss",
    "poisson_deviance",
    "precision",
    "r2",
    "recall",
    "rmse",
    "roc_auc",
    "roc_curve",
    "tweedie_deviance",
]
