"""Measure the box of values around a point within which a model gives one answer."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._encoding import GAP, Axis, Codes
from ._oracle import Answered, Oracle, join


class Boxes(NamedTuple):
    """One row for each box."""

    low: Codes  # on each axis of numbers, the least and the greatest code inside
    high: Codes
    passes: NDArray[np.bool_]  # whether each of the surveyor's trials is inside
    is_sound: NDArray[np.bool_]  # whether its corners answer as its seed does, as a leaf's would


class Surveyor:
    """Measures many boxes at once, by changing one column of their seeds at a time.

    The trials are the same for every seed: each category, both ends of each range of numbers, and
    a gap in each column that has any. Where an end is outside the box, bisection finds the edge.
    """

    def __init__(self, axes: list[Axis], oracle: Oracle) -> None:
        self._oracle = oracle
        self._is_ordered = np.array([axis.is_ordered for axis in axes])
        self._has_gaps = np.array([axis.has_gaps for axis in axes])
        self._top = np.array([len(axis.values) - 1 for axis in axes], np.int32)
        trials = list(map(_trials, axes))
        lengths = np.array(list(map(len, trials)))
        self._codes, self._axes = np.concatenate(trials), np.repeat(np.arange(len(axes)), lengths)
        self._trial_of_zero = np.cumsum(lengths) - lengths + self._has_gaps  # a gap's is before it
        n_halvings = np.ceil(np.log2(self._top[self._is_ordered] + 1)).sum()
        self.least_queries = len(self._codes) - len(axes)  # for one box
        self.most_queries = len(self._codes) + 2 * int(n_halvings) + 3

    def measure(self, seeds: Answered) -> tuple[Boxes, Answered]:
        """The seeds' boxes, and the points that show where they end, from inside and outside."""
        passes = seeds.points[:, self._axes] == self._codes
        seed, trial = np.nonzero(~passes)
        tried, passes[seed, trial] = self._try(seeds, seed, self._axes[trial], self._codes[trial])
        low, high, beyond = self._find_edges(seeds, passes)
        corners, is_sound = self._try_corners(seeds, low, high, passes)
        is_end = self._is_ordered[self._axes[trial]] & passes[seed, trial]  # the corners show these
        return Boxes(low, high, passes, is_sound), join([tried.take(~is_end), beyond, corners])

    def contains(self, boxes: Boxes, box: NDArray[np.intp], points: Codes) -> NDArray[np.bool_]:
        """Whether each point is in the box that is named for it."""
        is_number = self._is_ordered & (points != GAP)
        passes = boxes.passes[box[:, None], self._trial_of_zero + np.where(is_number, 0, points)]
        between = (boxes.low[box] <= points) & (points <= boxes.high[box])
        return np.asarray(np.where(is_number, between, passes).all(axis=1))

    def _try(
        self, seeds: Answered, seed: NDArray[np.intp], axis: NDArray[np.intp], code: Codes
    ) -> tuple[Answered, NDArray[np.bool_]]:
        """Ask about seeds with one code changed, and say which answers stay the same."""
        points = seeds.points[seed]
        points[np.arange(len(seed)), axis] = code
        tried = self._oracle.ask(points)
        return tried, np.all(tried.answers == seeds.answers[seed], axis=1)

    def _find_edges(
        self, seeds: Answered, passes: NDArray[np.bool_]
    ) -> tuple[Codes, Codes, Answered]:
        """The lowest and highest codes inside, and the points that are next to them outside."""
        ends = np.stack([np.zeros_like(self._top), self._top])[:, None]
        last_trial = self._trial_of_zero + np.where(self._is_ordered, 1, self._top)
        reached = np.stack([passes[:, self._trial_of_zero], passes[:, last_trial]])
        reached &= self._is_ordered
        # From a gap there is nowhere to bisect from: its box has all of the numbers, or none.
        is_gap = seeds.points == GAP
        edges = np.where(np.where(is_gap, reached.all(axis=0), reached), ends, seeds.points)

        side, seed, axis = np.nonzero(~reached & ~is_gap & self._is_ordered)
        inside, outside = seeds.points[seed, axis], ends[side, 0, axis]
        nearest, was_moved = seeds.take(seed), np.zeros(len(seed), bool)
        while (unsure := np.flatnonzero(abs(inside - outside) > 1)).size:
            middle = (inside[unsure] + outside[unsure]) // 2
            tried, same = self._try(seeds, seed[unsure], axis[unsure], middle)
            out = unsure[~same]
            inside[unsure[same]], outside[out], was_moved[out] = middle[same], middle[~same], True
            nearest.points[out], nearest.answers[out] = tried.take(~same)
        edges[side, seed, axis] = inside
        return edges[0], edges[1], nearest.take(was_moved)

    def _try_corners(
        self, seeds: Answered, low: Codes, high: Codes, passes: NDArray[np.bool_]
    ) -> tuple[Answered, NDArray[np.bool_]]:
        """Ask with every number at its lowest, then at its highest, then with every gap allowed."""
        corners = [low, high]
        if self._has_gaps.any():
            takes_gap = self._has_gaps & passes[:, self._trial_of_zero - 1]
            corners.append(np.where(takes_gap, GAP, seeds.points))
        tried = self._oracle.ask(np.concatenate(corners))
        answers = tried.answers.reshape(len(corners), *seeds.answers.shape)
        return tried, np.all(answers == seeds.answers, axis=(0, 2))


def _trials(axis: Axis) -> Codes:
    codes = [0, len(axis.values) - 1] if axis.is_ordered else range(len(axis.values))
    return np.array([GAP] * axis.has_gaps + list(codes), np.int32)
