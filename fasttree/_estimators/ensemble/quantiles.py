"""The distributions that leaves hold, from which quantiles are read."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..._core.predict.batch_predict import predict_leaves
from ..._core.predict.leaf_quantiles import LeafDistributions, running_medians
from ..._tree.tree import Tree
from .warm_start import Ensemble

_MOST_ENDS = 1 << 20  # rows times trees, held at once


def _roots(trees: Sequence[Tree]) -> NDArray[np.int64]:
    return np.cumsum([0, *(tree.n_nodes for tree in trees)], dtype=np.int64)


def of_training_rows(
    trees: Sequence[Tree],
    leaves: NDArray[np.int32],
    targets: NDArray[np.float64],
    weights: NDArray[np.float64],
) -> LeafDistributions:
    """Meinshausen's: a leaf shares a weight of 1 among the rows that ``leaves`` puts in it."""
    values, ranks = np.unique(targets, return_inverse=True)
    sizes, members, shares = [np.zeros(1, np.intp)], [], []
    for tree, ends in zip(trees, leaves, strict=True):
        order = np.argsort(ends, kind="stable")
        sizes.append(np.bincount(ends, minlength=tree.n_nodes))
        members.append(ranks[order].astype(np.int32))
        shares.append(np.maximum(weights / np.bincount(ends, weights)[ends], 1e-300)[order])
    starts = np.cumsum(np.concatenate(sizes), dtype=np.int64)
    return LeafDistributions(
        values, _roots(trees), starts, np.concatenate(members), np.concatenate(shares)
    )


def of_estimates(trees: Sequence[Tree], votes: NDArray[np.float64]) -> LeafDistributions:
    """A node puts its tree's whole vote on its one estimate."""
    values, ranks = np.unique(np.concatenate([t.value_data for t in trees]), return_inverse=True)
    roots = _roots(trees)
    starts, weights = np.arange(len(ranks) + 1, dtype=np.int64), np.repeat(votes, np.diff(roots))
    return LeafDistributions(values, roots, starts, ranks.astype(np.int32), weights)


class Distributing(Ensemble):
    """An ensemble that reads quantiles from its leaves."""

    def _distribute(self) -> LeafDistributions:
        raise NotImplementedError

    @property
    def _distributions(self) -> LeafDistributions:
        if "distributions" not in self._grove.compiled:
            self._grove.compiled["distributions"] = self._distribute()
        found: LeafDistributions = self._grove.compiled["distributions"]
        return found

    def _quantiles(self, X: Any, ascending: NDArray[np.float64]) -> NDArray[np.float64]:
        matrix = self._read(X)
        found = np.empty((matrix.n_rows, len(ascending)))
        n_threads = self._count_threads(matrix.n_rows)
        for rows, ends in self._ends_in_blocks(matrix, n_threads):
            found[rows] = self._distributions.find_quantiles(ends, ascending, n_threads)
        return found

    def _staged_medians(self, X: Any, votes: NDArray[np.float64]) -> NDArray[np.float64]:
        """By tree and row, the weighted median of the estimates of the trees up to that one."""
        matrix, first_nodes = self._read(X), _roots(self._trees)[:-1]
        values = np.concatenate([tree.value_data for tree in self._trees])
        found = np.empty((len(votes), matrix.n_rows))
        for rows, ends in self._ends_in_blocks(matrix, self._count_threads(matrix.n_rows)):
            estimates = np.ascontiguousarray(values[first_nodes + ends])
            found[:, rows] = running_medians(estimates, estimates.argsort(axis=1), votes)
        return found

    def _ends_in_blocks(
        self, matrix: Matrix, n_threads: int
    ) -> Iterator[tuple[slice, NDArray[np.intp]]]:
        step = 1 + _MOST_ENDS // len(self._trees)
        for start in range(0, matrix.n_rows, step):
            stop = min(start + step, matrix.n_rows)
            yield (
                slice(start, stop),
                predict_leaves(self._compiled, matrix.slice_rows(start, stop), n_threads),
            )
