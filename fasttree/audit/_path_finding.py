"""Path-finding (Tramer et al., 2016): measure one leaf's box, and step out of it into the next.

A leaf is known by its answer. Where leaves share one, a box may span several and be unsound, and
the copy rests on the answered points alone.
"""

from collections import defaultdict
from itertools import count

import numpy as np
from numpy.typing import NDArray

from ._encoding import GAP, Grid
from ._leaf_boxes import Boxes, Surveyor
from ._oracle import Answered, Oracle, join

NO_BOX = -1

_BOXES_PER_ANSWER = 8
_FIRST_WAVE = 16  # seeds; few, because a model that is no tree soon shows it
_CELLS_PER_WAVE = 2**24


class PathFinder:
    """The points that have been answered, and the boxes that account for them.

    Attributes
    ----------
    seen : Answered
        The given rows come first.
    identities : ndarray
        For each point, a number that stands for its answer.
    """

    def __init__(self, grid: Grid, oracle: Oracle, given: Answered, most_leaves: int) -> None:
        self._oracle, self._surveyor = oracle, Surveyor(grid.axes, oracle)
        self._most_leaves, self.n_given = most_leaves, len(given.points)
        self._numbers: dict[bytes, int] = defaultdict(count().__next__)
        self.seen, self.identities = given, self._identify(given)
        self._box = np.full(self.n_given, NO_BOX)  # around each point
        self._boxes: Boxes | None = None
        self._boxes_of = np.full((len(self._numbers), _BOXES_PER_ANSWER), NO_BOX)  # each answer
        self._n_boxes = self._n_boxes_from_gaps = self._n_queries = 0

    def add(self, found: Answered) -> None:
        """Take in more answered points."""
        self.seen = join([self.seen, found])
        self.identities = np.append(self.identities, self._identify(found))
        self._box = np.append(self._box, np.full(len(found.points), NO_BOX))
        n_new = len(self._numbers) - len(self._boxes_of)
        self._boxes_of = np.pad(self._boxes_of, ((0, n_new), (0, 0)), constant_values=NO_BOX)
        for slot in range(_BOXES_PER_ANSWER if self._boxes else 0):
            assert self._boxes is not None
            box = self._boxes_of[self.identities, slot]
            loose = np.flatnonzero((self._box == NO_BOX) & (box != NO_BOX))
            inside = loose[
                self._surveyor.contains(self._boxes, box[loose], self.seen.points[loose])
            ]
            self._box[inside] = box[inside]

    def explore(self) -> bool:
        """Measure boxes until every point has one, and say whether the model seems to be a tree."""
        cost = self._surveyor.most_queries
        widest = max(1, _CELLS_PER_WAVE // (cost * self.seen.points.shape[1]))
        while not self._is_hopeless():
            size = min(max(_FIRST_WAVE, self._n_boxes), widest, self._oracle.n_left // cost)
            seeds = self._choose_seeds()[:size]
            if not seeds.size:
                return bool(self._are_lone_leaves().mean() > 0.5)
            self._measure(seeds)
        return False

    @property
    def answers_distinctly(self) -> bool:
        """Whether each answer to rows without gaps comes from one box."""
        return bool(self._are_lone_leaves().all())

    def sound_boxes(self) -> NDArray[np.intp]:
        """For each point, the box that holds it, if that seems to be a leaf."""
        assert self._boxes is not None
        return np.where((self._box != NO_BOX) & self._boxes.is_sound[self._box], self._box, NO_BOX)

    def is_stray(self) -> NDArray[np.bool_]:
        """Which points have gaps and an answer that was not followed up."""
        is_stray = self._has_gaps()
        is_stray &= self._boxes_of[self.identities, 0] == NO_BOX
        is_stray[: self.n_given] = False
        return is_stray

    def _identify(self, found: Answered) -> NDArray[np.intp]:
        answers = np.ascontiguousarray(found.answers + 0.0)  # which turns -0.0 into 0.0
        keys = answers.view(f"V{8 * answers.shape[1]}").ravel().tolist()
        return np.fromiter(map(self._numbers.__getitem__, keys), np.intp, len(keys))

    def _has_gaps(self) -> NDArray[np.bool_]:
        return np.asarray(np.any(self.seen.points == GAP, axis=1))

    def _plain_identities(self) -> NDArray[np.intp]:
        """Those of the points without gaps."""
        return np.flatnonzero(np.bincount(self.identities[~self._has_gaps()]))

    def _is_hopeless(self) -> bool:
        """Whether there are too many leaves, for the limit or for the queries that are left."""
        leaves = self._plain_identities()
        n_waiting = np.count_nonzero(self._boxes_of[leaves, 0] == NO_BOX)
        cost = self._n_queries / self._n_boxes if self._n_boxes else self._surveyor.least_queries
        return bool(len(leaves) > self._most_leaves or n_waiting * cost > self._oracle.n_left)

    def _are_lone_leaves(self) -> NDArray[np.bool_]:
        """For each answer to rows without gaps, whether one sound box holds them all."""
        if self._boxes is None:
            return np.array([False])
        is_elsewhere = (self.sound_boxes() == NO_BOX) | (
            self._box != self._boxes_of[self.identities, 0]
        )
        n_elsewhere = np.bincount(self.identities, is_elsewhere & ~self._has_gaps())
        return np.equal(n_elsewhere[self._plain_identities()], 0)

    def _choose_seeds(self) -> NDArray[np.intp]:
        """Points in no box, one for each answer. Those without gaps go first."""
        is_loose = (self._box == NO_BOX) & (self._boxes_of[self.identities, -1] == NO_BOX)
        if (plain := self._one_for_each_answer(is_loose & ~self._has_gaps())).size:
            return plain
        seeds = self._one_for_each_answer(is_loose)
        # C4.5 blends its leaves for a gap, in far more ways than it has leaves. Then only the
        # blends that the given rows meet are measured.
        if 2 * self._n_boxes_from_gaps + len(seeds) > self._n_boxes + _FIRST_WAVE:
            seeds = seeds[seeds < self.n_given]
        return seeds[: max(self._most_leaves - self._n_boxes_from_gaps, 0)]

    def _one_for_each_answer(self, flags: NDArray[np.bool_]) -> NDArray[np.intp]:
        places = np.flatnonzero(flags)
        return places[np.unique(self.identities[places], return_index=True)[1]]

    def _measure(self, seeds: NDArray[np.intp]) -> None:
        before = self._oracle.n_queries
        boxes, found = self._surveyor.measure(self.seen.take(seeds))
        self._n_queries += self._oracle.n_queries - before
        if self._boxes is not None:
            boxes = Boxes._make(map(np.concatenate, zip(self._boxes, boxes, strict=True)))
        owners = self.identities[seeds]
        slots = np.count_nonzero(self._boxes_of[owners] != NO_BOX, axis=1)
        self._boxes_of[owners, slots] = self._n_boxes + np.arange(len(seeds))
        self._boxes, self._n_boxes = boxes, len(boxes.low)
        self._n_boxes_from_gaps += int(np.any(self.seen.points[seeds] == GAP, axis=1).sum())
        self.add(found)
