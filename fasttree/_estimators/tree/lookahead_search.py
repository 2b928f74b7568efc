"""Prepare the lookahead search for one set of training rows, and run it for any size of tree."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..._core.grow.cart import grow_cart
from ..._core.lookahead.coarse_table import CoarseTable, select_features
from ..._core.lookahead.search import grow_lookahead
from ..._core.split.splitter import Splitter
from ..._data.seeds import make_random_state
from ..._fit_data import Dataset
from ..._parameters import UNLIMITED
from ..._tree.class_probabilities import max_probabilities
from ..._tree.importance import impurity_importances, weighted_impurities
from ..._tree.tree import Tree

# Of the coarse table. With the smaller sample, a final tree lost a fifth of its gain over CART.
MAX_SAMPLE_ROWS, MAX_FOLD_SAMPLE_ROWS = 80_000, 16_384
MAX_FEATURES = 100

_MAX_LOSS_FOR_BRIEF_SEARCH = 0.05
_MIN_MINORITY_FRACTION = 0.2  # of a sample, for all the classes but the largest
_N_SCREENING_TREES, _SCREENING_ROWS, _SCREENING_LEAVES = 6, 4096, 32


class Objective(NamedTuple):
    """What a tree minimises on its training rows."""

    criterion: str  # of the nodes' impurities
    gini_weight: float | None = None  # if given, the loss is the errors plus so much Gini impurity

    @property
    def search_criteria(self) -> tuple[str, str]:
        """For a split that has others below it, and for one that has two leaves."""
        if self.gini_weight is None:
            return self.criterion, self.criterion
        return "gini", "misclassification"

    def loss(self, tree: Tree) -> float:
        """The mean over the training rows."""
        return float(self._node_losses(tree)[tree.kind == Tree.LEAF].sum())

    def leaves_little_to_gain(self, tree: Tree) -> bool:
        """Whether the tree has removed nearly all of its root's loss."""
        return bool(self.loss(tree) < _MAX_LOSS_FOR_BRIEF_SEARCH * self._node_losses(tree)[0])

    def _node_losses(self, tree: Tree) -> NDArray[np.float64]:
        losses = weighted_impurities(tree)
        if self.gini_weight is not None:
            errors = (1 - max_probabilities(tree)) * (tree.weight / tree.weight[0])
            losses = errors + self.gini_weight * losses
        return losses


class SizeLimits(NamedTuple):
    """On a tree. ``max_leaves`` is finite."""

    max_depth: int
    max_leaves: int
    min_rows: int  # in a leaf


class _Effort(NamedTuple):
    """How widely to search; `_core/lookahead/search.pyx` has the steps."""

    # On twelve tables at depth 3, about twice as many came no nearer to the optimum.
    n_root_candidates: int = 48
    n_roots: int = 4
    n_candidates: int = 24
    n_finalists: int = 2
    tries_greedy: bool = True
    refines_finalists: bool = True

    @classmethod
    def choose(cls, is_fold: bool, is_brief: bool, is_sampled: bool) -> Self:
        """In a long table, the work on all the rows would far exceed that on the sample."""
        if is_fold:
            return cls(16, 2, 8, 1, tries_greedy=not is_sampled, refines_finalists=not is_sampled)
        if is_brief:
            return cls(16, 2, 8, 1, tries_greedy=False)
        return cls(n_finalists=1, tries_greedy=False) if is_sampled else cls()


class LookaheadSearch:
    """Searches the rows that have weight and are not ``left_out``.

    The search is narrower for a fold, or if it ``is_brief``.
    """

    def __init__(
        self,
        splitter: Splitter,
        rows: Dataset,
        objective: Objective,
        seed: int,
        left_out: NDArray[np.bool_] | None = None,
        is_brief: bool = False,
    ) -> None:
        self._rows, self._objective = rows, objective
        self._targets = rows.targets(objective.criterion, left_out)
        included = rows.has_weight if left_out is None else rows.has_weight & ~left_out
        generator = make_random_state(seed)
        self._features = _screen_features(splitter, rows, included, generator)
        splitter = select_features(splitter, self._targets, self._features)
        max_rows = MAX_SAMPLE_ROWS if left_out is None else MAX_FOLD_SAMPLE_ROWS
        sample, sample_rows = _draw_sample(rows, included, max_rows, generator)
        n_rows = int(np.count_nonzero(included))
        self._sample_fraction = len(sample) / n_rows
        self._effort = _Effort.choose(left_out is not None, is_brief, n_rows > max_rows)

        criteria = objective.search_criteria
        inner, final = (sample_rows.targets(criterion) for criterion in criteria)
        self._table = CoarseTable(splitter, sample, final)
        self._coarse = self._table.splitter, inner, final
        inner, final = (rows.targets(criterion, left_out) for criterion in criteria)
        self._full = splitter, inner, final

    def grow(self, limits: SizeLimits) -> Tree:
        """The best tree that the search finds."""
        gini_weight = self._objective.gini_weight or 0.0
        min_sample_rows = max(round(limits.min_rows * self._sample_fraction), 1)
        arrays = grow_lookahead(
            (*self._full, limits._asdict(), gini_weight),
            (*self._coarse, limits._replace(min_rows=min_sample_rows)._asdict(), gini_weight),
            self._table,
            self._targets,
            self._effort._asdict(),
        )
        features = np.array([*self._features, -1], np.int32)  # the last is for leaves
        return self._rows.tree(arrays | {"feature": features[arrays["feature"]]})


def grow_greedy(
    splitter: Splitter,
    rows: Dataset,
    criterion: str,
    limits: SizeLimits,
    left_out: NDArray[np.bool_] | None = None,
) -> Tree:
    """CART's tree within the same limits."""
    rules = {
        "max_depth": limits.max_depth,
        "min_samples_leaf": limits.min_rows,
        "min_samples_split": 2 * limits.min_rows,
        "min_weight_fraction_leaf": 0.0,
        "min_impurity_decrease": 0.0,
    }
    targets = rows.targets(criterion, left_out)
    return rows.tree(grow_cart(splitter, targets, rules, limits.max_leaves, 0)[0])


def _screen_features(
    splitter: Splitter,
    rows: Dataset,
    included: NDArray[np.bool_],
    generator: "np.random.RandomState",
) -> list[int]:
    """All the features of a narrow table; of a wide one, those that a few greedy trees use most."""
    features = splitter.allowed_features()
    if len(features) <= MAX_FEATURES:
        return features
    criterion = "gini" if rows.classifies else "squared_error"
    limits = SizeLimits(UNLIMITED, _SCREENING_LEAVES, 1)
    importances = impurity_importances(grow_greedy(splitter, rows, criterion, limits, ~included))
    candidates = np.flatnonzero(included)
    for _ in range(_N_SCREENING_TREES):
        left_out, n_drawn = np.ones_like(included), min(len(candidates) // 2 + 1, _SCREENING_ROWS)
        left_out[generator.permutation(candidates)[:n_drawn]] = False
        tree = grow_greedy(splitter, rows, criterion, limits, left_out)
        importances += impurity_importances(tree) / _N_SCREENING_TREES
    best = np.argsort(-importances, kind="stable")[:MAX_FEATURES]
    return sorted(best[importances[best] > 0].tolist()) or features[:1]


def _draw_sample(
    rows: Dataset, included: NDArray[np.bool_], max_rows: int, generator: "np.random.RandomState"
) -> tuple[NDArray[np.uint32], Dataset]:
    """At most about ``max_rows`` rows, and their targets and weights.

    Heavy rows and rare classes are drawn more often, and then count for less.
    """
    sample = np.flatnonzero(included).astype(np.uint32)
    weights = None if rows.weights is None else rows.weights[sample]
    if len(sample) > max_rows:
        shares = np.ones(len(sample)) if weights is None else weights / weights.max()
        if rows.classifies:
            totals = np.bincount(rows.y[sample], shares)
            is_minority = rows.y[sample] != totals.argmax()
            fraction = max(1 - totals.max() / totals.sum(), 1 / len(sample))
            shares[is_minority] *= max(_MIN_MINORITY_FRACTION / fraction, 1)
        chances = np.minimum(shares * (max_rows / shares.sum()), 1)
        is_drawn = generator.random_sample(len(sample)) < chances
        sample, weights = sample[is_drawn], None if weights is None else weights[is_drawn]
        weights = (1.0 if weights is None else weights / weights.max()) / chances[is_drawn]
        if np.ptp(weights) <= 1e-9 * weights.max():  # unweighted rows are counted faster
            weights = None
    return sample, replace(rows, y=rows.y[sample], weights=weights)
