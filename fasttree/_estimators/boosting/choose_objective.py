"""Choose the objective that an estimator's parameters and targets ask for."""

from typing import Any

from ..._data.multilabel import MultiLabel
from ..._parameters import check_alpha, check_choice, check_in_range
from .classification_objectives import LogLoss, MultiLabelLogLoss
from .custom_objectives import CustomClassification, CustomRegression
from .objectives import Objective
from .regression_objectives import (
    REGRESSION_OBJECTIVES,
    MultiOutputSquaredError,
    Quantile,
    SquaredError,
)
from .several_quantiles import SeveralQuantiles


def make_multilabel_objective(model: Any, multilabel: MultiLabel) -> Objective:
    """The objective of a classifier that is given several labels."""
    if not (isinstance(model.loss, str) and model.loss == LogLoss.name):
        raise ValueError(f'y has {len(multilabel)} labels, which needs loss="log_loss"')
    if not multilabel.is_binary:
        label = int((multilabel.n_classes > 2).argmax())
        raise ValueError(
            f"label {multilabel.name(label)!r} has {multilabel.n_classes[label]} classes, but "
            "gradient boosting fits several labels only if each has two. Use a forest, or a "
            "model for each label"
        )
    return MultiLabelLogLoss()


def make_objective(model: Any, n_classes: int, n_targets: int = 1) -> Objective:
    """The objective that an estimator's parameters ask for. A regressor has 0 classes."""
    loss = model.loss
    if n_classes:
        if callable(loss):
            return CustomClassification(loss, n_classes)
        check_choice("loss", loss, (LogLoss.name,))
        return LogLoss(n_classes)
    alpha = check_alpha(model.alpha)
    tweedie_power = check_in_range("tweedie_power", model.tweedie_power, 1, 2)
    if isinstance(alpha, tuple) and not (isinstance(loss, str) and loss == Quantile.name):
        raise ValueError(f'a list as alpha needs loss="quantile"; got loss={loss!r}')
    if n_targets > 1:
        if not (isinstance(loss, str) and loss == SquaredError.name):
            raise ValueError(f'y has {n_targets} outputs, which needs loss="squared_error"')
        return MultiOutputSquaredError()
    if isinstance(alpha, tuple):
        return SeveralQuantiles(alpha)
    if callable(loss):
        return CustomRegression(loss, 0)
    name = check_choice("loss", loss, REGRESSION_OBJECTIVES)
    return REGRESSION_OBJECTIVES[name](alpha=alpha, tweedie_power=tweedie_power)
