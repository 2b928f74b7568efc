"""Boost on gradients and hessians that a caller works out."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.boosting.booster import Booster
from .line_search import best_constant
from .objectives import Derivatives, Floats, Loss


def custom_loss(usual: Loss, derivatives: Derivatives, y: NDArray[Any], weights: Floats) -> Loss:
    """A user's loss, in the units of the usual one, and starting from its own best constant."""
    targets, n_outputs = _as_given(y, usual), len(usual.bases)

    def at_constant(scores: Floats) -> Floats:
        return _call(derivatives, targets, np.broadcast_to(scores[:, None], (n_outputs, len(y))))

    guesses = usual.bases, np.zeros(n_outputs), np.ones(n_outputs)
    bases = best_constant(at_constant, weights, guesses, usual.size)
    loss = replace(usual, derivatives=derivatives, factor=1.0)
    if bases is None:  # the first round will say what is wrong
        return loss
    mean = usual.bases[0]
    if usual.family == "squared" and mean > 0 and abs(bases[0] - math.log(mean)) < 1e-6:
        loss = replace(loss, longest_step=1.0)  # a log link, on which Newton's steps overshoot
    return replace(loss, bases=bases)


def replace_slopes(booster: Booster, gradients: Floats, hessians: Floats) -> None:
    """For the next round. They are by output and counted row, weighted, and about 1 at most."""
    for part, slopes in enumerate((gradients, hessians)):
        bounded = np.clip(slopes, -1e30, 1e30)
        booster.slopes.values[:, : slopes.shape[1], part] = bounded
        booster.slopes.sizes[:, part] = np.abs(bounded).sum(axis=1)


@dataclass
class Steered:
    """A booster under a user's loss, whose change is integrated from its gradients."""

    booster: Booster
    loss: Loss
    targets: Floats
    weights: Floats
    held_out: NDArray[np.bool_]
    n_counted: int  # the rest were given for validation
    validation_weights: NDArray[np.float32] | None = None  # as `Gradients` takes them

    def __post_init__(self) -> None:
        self._scores = self.booster.slopes.scores
        self._y = _as_given(self.targets, self.loss)
        self._sides = np.zeros((3, len(self.weights)))
        self._sides[:2] = np.array([~self.held_out, self.held_out]) * self.weights
        if self.validation_weights is not None:
            self._sides[1:] = self.validation_weights
        self._changes = np.zeros(3)
        self._look()

    def advance(self, losses: Floats) -> None:
        """As `Booster.advance`."""
        counted = slice(self.n_counted)
        for totals in losses:
            scores, (gradients, hessians) = self._scores.copy(), self._slopes
            if not hessians[:, counted].any():
                raise ValueError("loss must return some hessians above 0")
            weighted = self._slopes[:, :, counted] * self._sides[0, counted]
            replace_slopes(self.booster, weighted[0] / self.loss.step, weighted[1])
            totals[:] = self._changes  # in case Ctrl-C comes before the round is judged
            self.booster.advance(np.empty((1, 0)))
            self._look()
            by_row = ((gradients + self._slopes[0]) * (self._scores - scores)).sum(axis=0)
            totals[:] = self._changes = self._changes + (self._sides * by_row).sum(axis=1) / 2

    def _look(self) -> None:
        derivatives: Any = self.loss.derivatives
        parts = [slice(self.n_counted), slice(self.n_counted, None)]
        found = [
            _checked_slopes(derivatives, self._y[rows], self._scores[:, rows])
            for rows in parts[: 1 + (self.n_counted < len(self._y))]
        ]
        self._slopes = np.concatenate(found, axis=2)


def _as_given(targets: NDArray[Any], loss: Loss) -> NDArray[Any]:
    """Values or class numbers, which a user's function cannot overwrite."""
    y = targets.astype(float if loss.family == "squared" else int)
    y.setflags(write=False)
    return y


def _call(derivatives: Derivatives, y: NDArray[Any], scores: Floats) -> Floats:
    """The gradients and the hessians, each by output and row as ``scores`` are."""
    given = scores[0].copy() if len(scores) == 1 else scores.T.copy()
    answer = derivatives(y, given)
    try:
        gradients, hessians = (np.broadcast_to(np.asarray(a, float), given.shape) for a in answer)
    except (TypeError, ValueError):
        raise ValueError(
            f"loss must return gradients and hessians of shape {given.shape}"
        ) from None
    return np.array([gradients.T, hessians.T]).reshape(2, *scores.shape)


def _checked_slopes(derivatives: Derivatives, y: NDArray[Any], scores: Floats) -> Floats:
    slopes = _call(derivatives, y, scores)
    if not np.isfinite(slopes).all():
        raise ValueError("loss returned a gradient or hessian that is not finite")
    if slopes[1].min() < 0:
        raise ValueError("loss must return hessians of at least 0")
    return slopes
