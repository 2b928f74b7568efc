"""SHAP values of AdaBoost's ``decision_function``, which is linear in the trees' votes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.predict.batch_predict import predict_classes, predict_leaves, predict_values
from .._core.shap.compile import ShapPrograms
from .._data.schema import Schema
from .._model.link import vote_slope_and_offset
from .._tree.class_probabilities import best_classes
from .._tree.edits import with_arrays
from .._tree.tree import Tree
from .shap_sums import Explainer, Floats


@dataclass(frozen=True, eq=False)
class _Votes(Explainer):
    """A tree that divides a row votes once, for the blend's best class, and not leaf by leaf.

    The difference goes to the column at which the row is first divided.
    """

    blenders: list[tuple[Tree, Tree, float]]  # each such tree, its ballots and its vote

    def explain(self, matrix: Matrix, schema: Schema, n_jobs: int | None) -> Floats:
        values = super().explain(matrix, schema, n_jobs)
        for tree, ballots, vote in self.blenders:
            ends = predict_leaves(tree._compiled, matrix, 1)[:, 0]
            rows = np.flatnonzero(tree.missing_child[ends] == Tree.EVERY_CHILD)
            if len(rows):
                gaps = -predict_values(ballots._compiled, matrix, 1)[rows]
                gaps[np.arange(len(rows)), predict_classes(tree._compiled, matrix, 1)[rows]] += vote
                values[rows, tree.feature[ends[rows]]] += gaps[:, -values.shape[2] :] / self.divisor
        return values


def explain_votes(trees: Sequence[Tree], votes: NDArray[np.float64]) -> Explainer:
    """Of trees that each cast their vote for one class."""
    n_classes = trees[0].n_values
    slope, offset = vote_slope_and_offset(n_classes)
    members = [(tree, _ballots(tree, vote), vote) for tree, vote in zip(trees, votes, strict=True)]
    programs = ShapPrograms([ballots._view for _, ballots, _ in members], n_classes == 2)
    divisor = float(votes.sum()) / slope
    blenders = [member for member in members if Tree.EVERY_CHILD in member[0].missing_child]
    return _Votes(programs, divisor, programs.expected_values / divisor - offset, blenders)


def _ballots(tree: Tree, vote: float) -> Tree:
    """The tree, with each node holding the vote for its best class."""
    return with_arrays(
        tree,
        value_start=np.arange(tree.n_nodes + 1, dtype=np.int64),
        value_index=best_classes(tree),
        value_data=np.full(tree.n_nodes, vote),
    )
