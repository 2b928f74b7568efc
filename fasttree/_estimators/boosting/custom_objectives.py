"""Objectives whose gradients come from a user's function."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._model.link import Link
from ..._parameters import check_choice
from .classification_objectives import LogLoss
from .heavy_weights import Floats
from .objectives import Objective, scores_by_row
from .target_summary import (
    TargetSummary,
    log_mean_exposure,
)

LossFunction: TypeAlias = Callable[[NDArray[Any], Floats], tuple[Any, Any]]

_CUSTOM_LINKS: dict[str, Link] = {"identity": "identity", "log": "exp"}


class _CustomObjective(Objective):
    """A user's function that returns gradients and hessians. It may have an ``init_score``."""

    name = "custom"
    validation_tolerance: float | None = None

    def __init__(self, function: LossFunction, n_classes: int) -> None:
        self._function, self.n_classes = function, n_classes

    def gradients(self, y: NDArray[Any], scores: Floats) -> tuple[Any, Any]:
        return self._function(y, scores)

    def _find_intercept(self, targets: TargetSummary) -> Floats | None:
        given = getattr(self._function, "init_score", None)
        if given is None:
            return super()._find_intercept(targets)
        if callable(given):
            offset = {} if targets.offsets is None else {"offset": scores_by_row(targets.offsets)}
            given = given(self.read_only_targets(targets.y), targets.weights.copy(), **offset)
        try:
            scores = np.broadcast_to(np.asarray(given, float), self.n_outputs).copy()
        except (TypeError, ValueError):
            scores = np.array([np.nan])
        if not np.isfinite(scores).all():
            each = ", or one for each class" if self.n_outputs > 1 else ""
            raise ValueError(f"loss.init_score must give a finite number{each}; got {given!r}")
        return scores


class CustomClassification(_CustomObjective, LogLoss):
    """A custom objective whose scores are log-odds."""

    def __init__(self, function: LossFunction, n_classes: int) -> None:
        super().__init__(function, n_classes)
        check_choice("a classifier's loss.link", getattr(function, "link", "logit"), ("logit",))


class CustomRegression(_CustomObjective):
    """A custom objective whose scores are the predictions or, by its ``link``, their logarithms."""

    def __init__(self, function: LossFunction, n_classes: int) -> None:
        super().__init__(function, n_classes)
        name = getattr(function, "link", "identity")
        self.link = _CUSTOM_LINKS[check_choice("loss.link", name, _CUSTOM_LINKS)]

    @property
    def has_log_scores(self) -> bool:
        """Without a link, assumed if the best constant is the logarithm of the mean."""
        return self.link == "exp" or self._starts_at_log_mean

    def initialize(self, targets: TargetSummary) -> None:
        """Also decide `has_log_scores`."""
        mean = targets.mean()
        if self.link == "exp" and mean <= 0:
            raise ValueError('loss.link="log" needs y to have a positive mean')
        super().initialize(targets)
        log_exposure = log_mean_exposure(targets)[1] if targets.has_offsets else 0.0
        start = self.intercept[0] + log_exposure
        self._starts_at_log_mean = mean > 0 and abs(start - math.log(mean)) < 1e-6
        if self._starts_at_log_mean and targets.has_offsets:
            self.init_score, self.offset_center = np.array([start]), np.array([log_exposure])
