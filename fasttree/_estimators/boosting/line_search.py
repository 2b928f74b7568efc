"""Safeguarded Newton line search for the constant scores that minimise a loss."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from .heavy_weights import Floats

_TOLERANCE = 1e-9  # of a sum of gradients, relative to the sum of their absolute values
_MAX_DIRECTIONS, _MAX_DOUBLINGS, _MAX_REFINEMENTS = 20, 80, 100


class _Trial(NamedTuple):
    """Constant scores, and the weighted sums of the derivatives there. Each is by output."""

    scores: Floats
    gradient: Floats
    hessian: Floats
    scale: float  # the sum of the absolute gradients

    @property
    def is_stationary(self) -> bool:
        return bool(np.abs(self.gradient).sum() <= _TOLERANCE * self.scale)


def find_best_constant(
    derivatives: Callable[[Floats], Floats], weights: Floats, guesses: Iterable[Floats], step: float
) -> Floats | None:
    """Descend from the first guess at which the loss is finite; None if there is no such guess.

    ``derivatives`` takes a score for each output, and gives the gradients and the hessians, each
    by output and row. ``step`` is the first step. A loss that has no minimum stays at the guess.
    """

    def evaluate(scores: Floats) -> _Trial | None:
        try:
            with np.errstate(all="ignore"):  # a trial may overflow
                weighted = derivatives(scores) * weights
                sums, scale = weighted.sum(axis=2), np.abs(weighted[0]).sum()
        except ArithmeticError:
            return None
        return _Trial(scores, sums[0], sums[1], scale) if np.isfinite(sums + scale).all() else None

    point = next(filter(None, map(evaluate, guesses)), None)
    if point is None:
        return None
    for _ in range(1 if len(point.scores) == 1 else _MAX_DIRECTIONS):
        if point.is_stationary or (lower := _line_search(evaluate, point, step)) is None:
            break
        point = lower
    return point.scores


@np.errstate(all="ignore")
def _line_search(
    evaluate: Callable[[Floats], _Trial | None], start: _Trial, step: float
) -> _Trial | None:
    """Find where the loss stops falling in Newton's direction, if it does.

    Newton's steps alone converge slowly on an exponential, and the hessian may be only a
    surrogate. So the minimum is bracketed, and a step that is slow or leaves the bracket is
    replaced by bisection. A point where the loss is not finite, or is flat for every row, counts
    as past the minimum.
    """
    direction = -start.gradient / start.hessian
    if not (np.isfinite(direction).all() and start.hessian.min() > 0 and direction.any()):
        direction = -start.gradient
    direction /= np.abs(direction).max()
    low, high, distance, last_move = 0.0, math.inf, step, math.inf
    best, is_bracketed = start, False
    for i in range(_MAX_DOUBLINGS + _MAX_REFINEMENTS):
        point = evaluate(start.scores + distance * direction)
        move = math.nan
        if point is None or not point.scale:
            high = distance
        else:
            best, slope = point, float(point.gradient @ direction)
            if point.is_stationary or abs(slope) <= _TOLERANCE * np.abs(point.gradient).sum():
                return point
            low, high = (distance, high) if slope < 0 else (low, distance)
            is_bracketed |= slope > 0
            move = float(-slope / (point.hessian @ direction**2))
        if high == math.inf:
            if i >= _MAX_DOUBLINGS:
                break
            move = distance
        elif high - low <= 1e-15 * high:
            break
        elif not (low < distance + move < high and abs(move) < last_move / 2):
            move = (low + high) / 2 - distance
        distance, last_move = distance + move, abs(move) if high < math.inf else math.inf
    return best if is_bracketed else None
