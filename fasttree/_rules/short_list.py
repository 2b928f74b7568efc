"""The rule list of limited length with the least training error, by local search."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.rules.coverage import RuleCoverage
from .._core.rules.insertion import find_best_insertions, find_first_rules
from .._fit_data import Dataset

_N_DEFAULTS = 3  # the search starts from each of the most common classes as the default
_TOLERANCE = 1e-9  # as a fraction of the total weight


class _Solution(NamedTuple):
    """A list of candidates with a default class, and what it does to the training rows."""

    order: list[int]
    default: int
    first: NDArray[np.int32]  # by row: the position of the rule that decides it
    is_correct: NDArray[np.bool_]
    correct_weight: float


class ShortListSearch:
    """Chooses and orders some of the candidate rules. The earlier candidate wins a tie."""

    def __init__(
        self,
        coverage: RuleCoverage,
        rows: Dataset,
        rules: NDArray[np.int32],
        classes: NDArray[np.int32],
    ) -> None:
        self._coverage, self._labels, self._rules, self._classes = coverage, rows.y, rules, classes
        self._weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        self._min_gain = _TOLERANCE * rows.total_weight

    def run(self, max_rules: int, long_list: list[int]) -> tuple[list[int], int]:
        """The best order and default that are reached from empty lists, or from a longer list."""
        common = np.argsort(-np.bincount(self._labels, self._weights), kind="stable")
        starts = [self._evaluate([], default) for default in common[:_N_DEFAULTS].tolist()]
        first = self._evaluate(long_list, 0).first
        supports = np.bincount(first, self._weights, len(long_list) + 1)[:-1]
        largest = np.sort(np.argsort(-supports, kind="stable")[:max_rules])
        starts.append(self._evaluate([long_list[i] for i in largest]))

        found = [self._drop_useless(self._improve(start, max_rules)) for start in starts]
        enough = max(each.correct_weight for each in found) - self._min_gain
        best = min((s for s in found if s.correct_weight >= enough), key=lambda s: len(s.order))
        return best.order, best.default

    def _improve(self, current: _Solution, max_rules: int) -> _Solution:
        """Fill the list, then replace or move each rule in turn, until that gains nothing."""
        while True:
            before = current
            while len(current.order) < max_rules:
                if (longer := self._insert_best(current)) is current:
                    break
                current = longer
            for position in range(len(current.order)):
                shorter = self._evaluate(_without(current.order, position), current.default)
                current = self._better(current, self._evaluate(self._insert_best(shorter).order))
            current = self._better(current, self._evaluate(current.order))
            if current is before:
                return current

    def _insert_best(self, current: _Solution) -> _Solution:
        gains, positions = find_best_insertions(
            self._coverage,
            self._rules,
            self._classes,
            current.first,
            current.is_correct.view(np.uint8),
            len(current.order),
        )
        if gains.max() <= self._min_gain:
            return current
        best, order = int(np.argmax(gains >= gains.max() - self._min_gain)), list(current.order)
        order.insert(positions[best], best)
        return self._evaluate(order, current.default)

    def _drop_useless(self, current: _Solution) -> _Solution:
        for position in reversed(range(len(current.order))):
            shorter = self._evaluate(_without(current.order, position))
            current = self._better(shorter, current)
        return current

    def _better(self, incumbent: _Solution, other: _Solution) -> _Solution:
        is_better = other.correct_weight > incumbent.correct_weight + self._min_gain
        return other if is_better else incumbent

    def _evaluate(self, order: list[int], default: int | None = None) -> _Solution:
        """Without a ``default``, it is the most common class of the rows that meet no rule."""
        first = find_first_rules(self._coverage, self._rules[order])
        if default is None:
            default = int(np.bincount(self._labels, self._weights * (first == len(order))).argmax())
        is_correct = np.append(self._classes[order], np.intp(default))[first] == self._labels
        return _Solution(order, default, first, is_correct, float(self._weights[is_correct].sum()))


def _without(order: list[int], position: int) -> list[int]:
    return order[:position] + order[position + 1 :]
