"""Find the constant scores that minimise a loss, from its gradients and hessians alone."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from .objectives import Floats

_TOLERANCE = 1e-9  # of a sum of gradients, relative to the sum of their sizes
_MAX_DIRECTIONS, _MAX_DOUBLINGS, _MAX_REFINEMENTS = 20, 80, 100


class _Point(NamedTuple):
    """Constant scores, and the weighted sums of the derivatives there. Each is by output."""

    scores: Floats
    gradient: Floats
    hessian: Floats
    scale: float  # the sum of the gradients' sizes

    @property
    def is_stationary(self) -> bool:
        return bool(np.abs(self.gradient).sum() <= _TOLERANCE * self.scale)


def best_constant(
    derivatives: Callable[[Floats], Floats], weights: Floats, guesses: Iterable[Floats], size: float
) -> Floats | None:
    """Descend from the first guess at which the loss is finite; None if there is no such guess.

    ``derivatives`` takes a score for each output, and gives the gradients and the hessians, each
    by output and row. ``size`` is a first step. A loss that has no minimum stays at the guess.
    """

    def look(scores: Floats) -> _Point | None:
        try:
            with np.errstate(all="ignore"):  # a trial may be far out
                weighted = derivatives(scores) * weights
                sums, scale = weighted.sum(axis=2), np.abs(weighted[0]).sum()
        except ArithmeticError:
            return None
        return _Point(scores, sums[0], sums[1], scale) if np.isfinite(sums + scale).all() else None

    point = next(filter(None, map(look, guesses)), None)
    if point is None:
        return None
    for _ in range(1 if len(point.scores) == 1 else _MAX_DIRECTIONS):
        if point.is_stationary or (lower := _search_line(look, point, size)) is None:
            break
        point = lower
    return point.scores


@np.errstate(all="ignore")
def _search_line(
    look: Callable[[Floats], _Point | None], start: _Point, size: float
) -> _Point | None:
    """Where the loss stops falling in Newton's direction, if it does.

    Newton's steps alone will not do: they crawl down an exponential, and a hessian may be a mere
    stand-in. So the minimum is bracketed, and a step that is slow or leaves the bracket is
    replaced by bisection. A point where the loss is not finite, or is flat for every row, counts
    as past the minimum.
    """
    direction = -start.gradient / start.hessian
    if not (np.isfinite(direction).all() and start.hessian.min() > 0 and direction.any()):
        direction = -start.gradient
    direction /= np.abs(direction).max()
    low, high, distance, last_move = 0.0, math.inf, size, math.inf
    best, has_turned = start, False
    for trial in range(_MAX_DOUBLINGS + _MAX_REFINEMENTS):
        point = look(start.scores + distance * direction)
        move = math.nan
        if point is None or not point.scale:
            high = distance
        else:
            best, slope = point, float(point.gradient @ direction)
            if point.is_stationary or abs(slope) <= _TOLERANCE * np.abs(point.gradient).sum():
                return point
            low, high = (distance, high) if slope < 0 else (low, distance)
            has_turned |= slope > 0
            move = float(-slope / (point.hessian @ direction**2))
        if high == math.inf:
            if trial >= _MAX_DOUBLINGS:
                break
            move = distance
        elif high - low <= 1e-15 * high:
            break
        elif not (low < distance + move < high and abs(move) < last_move / 2):
            move = (low + high) / 2 - distance
        distance, last_move = distance + move, abs(move) if high < math.inf else math.inf
    return best if has_turned else None
