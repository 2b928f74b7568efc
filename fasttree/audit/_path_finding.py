"""Path-finding (Tramer et al., 2016): measure one leaf's box, and step out of it into the next.

A leaf is identified by its prediction. Where leaves share one, a box may span several and be
inconsistent, and the copy is built from the queried points alone.
"""

from collections import defaultdict
from itertools import count
from typing import NamedTuple

import numpy as np

from ._encoding import MISSING, Axis, Codes, FeatureSpace, Indices, Mask
from ._oracle import Oracle, QueryResults, concatenate_results

NO_BOX = -1

_MAX_BOXES_PER_PREDICTION = 8
_FIRST_BATCH_SIZE = 16  # small, because a few seeds reveal a model that is not a tree
_CELLS_PER_BATCH = 2**24


class LeafBoxes(NamedTuple):
    """One row for each box."""

    low: Codes  # on each numeric axis, the lowest and highest code inside
    high: Codes
    is_inside: Mask  # whether each probe of the `BoxFinder` is inside
    is_consistent: Mask  # whether the corners predict as the seed does, as in a leaf


class BoxFinder:
    """Measures many boxes at once, by changing one column of their seed points at a time.

    The probes are the same for every seed: each category, both ends of each numeric range, and a
    missing value in each column that has any. If an end is outside the box, bisection finds the
    edge.
    """

    def __init__(self, axes: list[Axis], oracle: Oracle) -> None:
        self._oracle = oracle
        self._is_ordered = np.array([axis.is_ordered for axis in axes])
        self._has_missing = np.array([axis.has_missing for axis in axes])
        self._max_code = np.array([len(axis.values) - 1 for axis in axes], np.int32)
        probes = list(map(_probe_codes, axes))
        lengths = np.array(list(map(len, probes)))
        self._codes, self._axes = np.concatenate(probes), np.repeat(np.arange(len(axes)), lengths)
        # A column's missing-value probe comes just before the probe of its code 0.
        self._first_probe = np.cumsum(lengths) - lengths + self._has_missing
        n_bisections = np.ceil(np.log2(self._max_code[self._is_ordered] + 1)).sum()
        self.min_queries = len(self._codes) - len(axes)  # for one box
        self.max_queries = len(self._codes) + 2 * int(n_bisections) + 3

    def measure(self, seeds: QueryResults) -> tuple[LeafBoxes, QueryResults]:
        """The seeds' boxes, and the points just inside and outside their edges."""
        is_inside = seeds.points[:, self._axes] == self._codes
        seed, probe = np.nonzero(~is_inside)
        results, is_same = self._probe(seeds, seed, self._axes[probe], self._codes[probe])
        is_inside[seed, probe] = is_same
        low, high, beyond = self._find_edges(seeds, is_inside)
        corners, is_consistent = self._probe_corners(seeds, low, high, is_inside)
        # The corners cover these.
        is_end = self._is_ordered[self._axes[probe]] & is_inside[seed, probe]
        found = concatenate_results([results.take(~is_end), beyond, corners])
        return LeafBoxes(low, high, is_inside, is_consistent), found

    def contains(self, boxes: LeafBoxes, box: Indices, points: Codes) -> Mask:
        """Whether each point is in the box that ``box`` gives for it."""
        is_number = self._is_ordered & (points != MISSING)
        probes = self._first_probe + np.where(is_number, 0, points)
        is_inside = boxes.is_inside[box[:, None], probes]
        between = (boxes.low[box] <= points) & (points <= boxes.high[box])
        return np.asarray(np.where(is_number, between, is_inside).all(axis=1))

    def _probe(
        self, seeds: QueryResults, seed: Indices, axis: Indices, code: Codes
    ) -> tuple[QueryResults, Mask]:
        """Query seeds with one code changed, and report which predictions stay the same."""
        points = seeds.points[seed]
        points[np.arange(len(seed)), axis] = code
        results = self._oracle.query(points)
        return results, np.all(results.predictions == seeds.predictions[seed], axis=1)

    def _find_edges(
        self, seeds: QueryResults, is_inside: Mask
    ) -> tuple[Codes, Codes, QueryResults]:
        """The lowest and highest codes inside, and the nearest points outside."""
        ends = np.stack([np.zeros_like(self._max_code), self._max_code])[:, None]
        last_probe = self._first_probe + np.where(self._is_ordered, 1, self._max_code)
        reached = np.stack([is_inside[:, self._first_probe], is_inside[:, last_probe]])
        reached &= self._is_ordered
        # A missing value gives no start for bisection, so its box has all numbers or none.
        is_missing = seeds.points == MISSING
        edges = np.where(np.where(is_missing, reached.all(axis=0), reached), ends, seeds.points)

        side, seed, axis = np.nonzero(~reached & ~is_missing & self._is_ordered)
        inside, outside = seeds.points[seed, axis], ends[side, 0, axis]
        nearest, was_moved = seeds.take(seed), np.zeros(len(seed), bool)
        while (unresolved := np.flatnonzero(abs(inside - outside) > 1)).size:
            middle = (inside[unresolved] + outside[unresolved]) // 2
            results, same = self._probe(seeds, seed[unresolved], axis[unresolved], middle)
            out = unresolved[~same]
            inside[unresolved[same]] = middle[same]
            outside[out], was_moved[out] = middle[~same], True
            nearest.points[out], nearest.predictions[out] = results.take(~same)
        edges[side, seed, axis] = inside
        return edges[0], edges[1], nearest.take(was_moved)

    def _probe_corners(
        self, seeds: QueryResults, low: Codes, high: Codes, is_inside: Mask
    ) -> tuple[QueryResults, Mask]:
        """Query with every number at its lowest, then its highest, then missing where allowed."""
        corners = [low, high]
        if self._has_missing.any():
            allows_missing = self._has_missing & is_inside[:, self._first_probe - 1]
            corners.append(np.where(allows_missing, MISSING, seeds.points))
        results = self._oracle.query(np.concatenate(corners))
        predictions = results.predictions.reshape(len(corners), *seeds.predictions.shape)
        return results, np.all(predictions == seeds.predictions, axis=(0, 2))


def _probe_codes(axis: Axis) -> Codes:
    codes = [0, len(axis.values) - 1] if axis.is_ordered else range(len(axis.values))
    return np.array([MISSING] * axis.has_missing + list(codes), np.int32)


class PathFinder:
    """The points that have been queried, and the boxes that account for them.

    Attributes
    ----------
    queried : QueryResults
        The given rows come first.
    prediction_ids : ndarray
        For each point, an integer that identifies its prediction.
    """

    def __init__(
        self, space: FeatureSpace, oracle: Oracle, given: QueryResults, max_leaves: int
    ) -> None:
        self._oracle, self._box_finder = oracle, BoxFinder(space.axes, oracle)
        self._max_leaves, self.n_given = max_leaves, len(given.points)
        self._id_of_prediction: dict[bytes, int] = defaultdict(count().__next__)
        self.queried, self.prediction_ids = given, self._identify(given)
        self._box = np.full(self.n_given, NO_BOX)  # around each point
        self._boxes: LeafBoxes | None = None
        # The boxes of each prediction.
        self._boxes_of = np.full((len(self._id_of_prediction), _MAX_BOXES_PER_PREDICTION), NO_BOX)
        self._n_boxes = self._n_missing_seeds = self._n_queries = 0

    def add(self, found: QueryResults) -> None:
        self.queried = concatenate_results([self.queried, found])
        self.prediction_ids = np.append(self.prediction_ids, self._identify(found))
        self._box = np.append(self._box, np.full(len(found.points), NO_BOX))
        n_new = len(self._id_of_prediction) - len(self._boxes_of)
        self._boxes_of = np.pad(self._boxes_of, ((0, n_new), (0, 0)), constant_values=NO_BOX)
        if self._boxes is None:
            return
        for slot in range(_MAX_BOXES_PER_PREDICTION):
            box = self._boxes_of[self.prediction_ids, slot]
            unboxed = np.flatnonzero((self._box == NO_BOX) & (box != NO_BOX))
            points = self.queried.points[unboxed]
            inside = unboxed[self._box_finder.contains(self._boxes, box[unboxed], points)]
            self._box[inside] = box[inside]

    def explore(self) -> bool:
        """Measure boxes until every point has one. Returns whether the model seems to be a tree."""
        cost = self._box_finder.max_queries
        max_batch_size = max(1, _CELLS_PER_BATCH // (cost * self.queried.points.shape[1]))
        while not self._exceeds_limits():
            affordable = self._oracle.n_remaining // cost
            size = min(max(_FIRST_BATCH_SIZE, self._n_boxes), max_batch_size, affordable)
            seeds = self._choose_seeds()[:size]
            if not seeds.size:
                return bool(self._has_single_box().mean() > 0.5)
            self._measure(seeds)
        return False

    @property
    def has_distinct_leaves(self) -> bool:
        """Whether each prediction for rows without missing values comes from one box."""
        return bool(self._has_single_box().all())

    def consistent_boxes(self) -> Indices:
        """For each point, the box that holds it, if that seems to be a leaf."""
        assert self._boxes is not None
        is_leaf = (self._box != NO_BOX) & self._boxes.is_consistent[self._box]
        return np.where(is_leaf, self._box, NO_BOX)

    def is_unexplored(self) -> Mask:
        """Which generated points have missing values and a prediction with no measured box."""
        is_unexplored = self._has_missing()
        is_unexplored &= self._boxes_of[self.prediction_ids, 0] == NO_BOX
        is_unexplored[: self.n_given] = False
        return is_unexplored

    def _identify(self, found: QueryResults) -> Indices:
        predictions = np.ascontiguousarray(found.predictions + 0.0)  # which turns -0.0 into 0.0
        keys = predictions.view(f"V{8 * predictions.shape[1]}").ravel().tolist()
        return np.fromiter(map(self._id_of_prediction.__getitem__, keys), np.intp, len(keys))

    def _has_missing(self) -> Mask:
        return np.asarray(np.any(self.queried.points == MISSING, axis=1))

    def _complete_row_ids(self) -> Indices:
        """The prediction ids of the points without missing values."""
        return np.flatnonzero(np.bincount(self.prediction_ids[~self._has_missing()]))

    def _exceeds_limits(self) -> bool:
        """Whether there are too many leaves, for the limit or for the queries that are left."""
        leaves = self._complete_row_ids()
        n_waiting = np.count_nonzero(self._boxes_of[leaves, 0] == NO_BOX)
        cost = self._n_queries / self._n_boxes if self._n_boxes else self._box_finder.min_queries
        return bool(len(leaves) > self._max_leaves or n_waiting * cost > self._oracle.n_remaining)

    def _has_single_box(self) -> Mask:
        """For each prediction of complete rows, whether one consistent box holds all those rows."""
        if self._boxes is None:
            return np.array([False])
        first_box = self._boxes_of[self.prediction_ids, 0]
        is_elsewhere = (self.consistent_boxes() == NO_BOX) | (self._box != first_box)
        n_elsewhere = np.bincount(self.prediction_ids, is_elsewhere & ~self._has_missing())
        return np.equal(n_elsewhere[self._complete_row_ids()], 0)

    def _choose_seeds(self) -> Indices:
        """Points in no box, one for each prediction. Those without missing values go first."""
        is_unboxed = (self._box == NO_BOX) & (self._boxes_of[self.prediction_ids, -1] == NO_BOX)
        if (complete := self._first_per_prediction(is_unboxed & ~self._has_missing())).size:
            return complete
        seeds = self._first_per_prediction(is_unboxed)
        # For a missing value C4.5 averages leaves, which gives far more distinct predictions than
        # it has leaves. In that case only the predictions of the given rows are measured.
        if 2 * self._n_missing_seeds + len(seeds) > self._n_boxes + _FIRST_BATCH_SIZE:
            seeds = seeds[seeds < self.n_given]
        return seeds[: max(self._max_leaves - self._n_missing_seeds, 0)]

    def _first_per_prediction(self, flags: Mask) -> Indices:
        indices = np.flatnonzero(flags)
        return indices[np.unique(self.prediction_ids[indices], return_index=True)[1]]

    def _measure(self, seeds: Indices) -> None:
        before = self._oracle.n_queries
        boxes, found = self._box_finder.measure(self.queried.take(seeds))
        self._n_queries += self._oracle.n_queries - before
        if self._boxes is not None:
            boxes = LeafBoxes._make(map(np.concatenate, zip(self._boxes, boxes, strict=True)))
        seed_ids = self.prediction_ids[seeds]
        slots = np.count_nonzero(self._boxes_of[seed_ids] != NO_BOX, axis=1)
        self._boxes_of[seed_ids, slots] = self._n_boxes + np.arange(len(seeds))
        self._boxes, self._n_boxes = boxes, len(boxes.low)
        self._n_missing_seeds += int(np.any(self.queried.points[seeds] == MISSING, axis=1).sum())
        self.add(found)
