"""Cost-complexity pruning: the least impurity plus alpha for each leaf."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.prune.cost_complexity import find_weakest_links
from .._data.validation.model_size import combine_validation_losses
from . import edits
from .importance import impurity_decreases, weighted_impurities
from .tree import Tree

_SLACK = 1 + 1e-9  # an alpha from the path prunes its link, whoever rounded it
_MAX_CURVES = 100
_PROPER_SCORE = 1  # the index of the proper score among `held_out_losses`, after the error

# A tree with its `held_out_losses`, under weights that sum to 1 over all the folds.
Fold: TypeAlias = tuple[Tree, NDArray[np.float64], NDArray[np.float64]]


def prune(tree: Tree, alpha: float) -> Tree:
    """Collapse every link that removes no more than ``alpha`` per leaf; none if that is 0."""
    return edits.collapse(tree, _links(tree)[0] > alpha * _SLACK) if alpha else tree


def prune_to_size(tree: Tree, n_leaves: int) -> Tree:
    """Collapse a binary tree's weakest splits, until it has at most so many leaves."""
    keep = np.zeros(tree.n_nodes, bool)
    keep[_splits_by_strength(tree)[: n_leaves - 1]] = True
    return edits.collapse(tree, keep)


def path(tree: Tree) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Zero and each link's alpha, in ascending order, and the impurity that is left after each."""
    alphas, restored = _links(tree)
    heads = np.flatnonzero(~np.isnan(restored))
    heads = heads[np.argsort(alphas[heads], kind="stable")]
    impurities = weighted_impurities(tree)
    if np.any(tree.missing_child == Tree.NO_CHILD):  # some rows end before the leaves
        unpruned = max(impurities[0] - restored[heads].sum(), 0)
    else:
        unpruned = impurities[tree.kind == Tree.LEAF].sum()
    return np.append(0, alphas[heads]), np.cumsum(np.append(unpruned, restored[heads]))


def cross_validate(
    tree: Tree,
    folds: Iterable[Fold],
    random_folds: Iterable[Fold] | None,
    tolerance: float,
    one_standard_error: bool,
) -> float:
    """The alpha with the best held-out score, or the largest that is within a standard error.

    If the ``folds`` are blocks of dependent rows, ``random_folds`` are weighed against them; see
    `combine_validation_losses` for the ``tolerance``.
    """
    steps = path(tree)[0]
    steps = steps[np.append(steps[1:] > steps[:-1] * _SLACK, True)]  # ties, however rounded
    # One alpha from each interval over which the pruned tree is the same; the last has no end.
    candidates = np.append(np.sqrt(steps[:-1]) * np.sqrt(steps[1:]), np.inf)
    limits = np.where(candidates, candidates * _SLACK, -1)  # as in `prune`
    curves = [_losses_by_fold(each, limits) for each in (folds, random_folds) if each]
    chosen = choose_candidate(curves, tolerance, one_standard_error)
    return float(min(candidates[chosen], 2 * steps[-1]))


def choose_candidate(
    curves: list[NDArray[np.float64]], tolerance: float, one_standard_error: bool
) -> int:
    """The index of the best of some ever smaller trees, or of the last that is as good.

    A curve holds held-out losses by fold, kind of loss and tree. A second is for random folds.
    """
    scores = [curve[:, _PROPER_SCORE].sum(axis=0) for curve in curves]
    best = scores[0].argmin()
    if len(curves) > 1:  # `combine_validation_losses` goes from the smallest tree
        best = combine_validation_losses(scores[0][::-1], scores[1][::-1], tolerance)[::-1].argmin()
    is_as_good = np.ones(curves[0].shape[2], bool)
    for curve in curves:
        # Trees are compared fold by fold, since most of a loss's variance is common to them all.
        excess = curve - curve[:, :, best, None]
        errors = np.sqrt(len(curve)) * excess.std(axis=0, ddof=1) if one_standard_error else 0
        is_as_good &= (excess.sum(axis=0) <= errors + 1e-9 * curve[:, _PROPER_SCORE, 0].sum()).all(
            axis=0
        )
    return int(np.flatnonzero(is_as_good)[-1])


def losses_by_size(fold: Fold, max_leaves: int) -> NDArray[np.float64]:
    """By kind of loss, for `prune_to_size` with 1, 2, ... leaves."""
    tree, as_leaf, saved = fold
    steps = np.zeros((max_leaves, 2))
    steps[: tree.n_leaves - 1] = saved[_splits_by_strength(tree)]
    steps[-1] = as_leaf[tree.kind == Tree.LEAF].sum(axis=0)
    losses: NDArray[np.float64] = np.maximum(np.cumsum(steps[::-1], axis=0)[::-1].T, 0)
    return losses


def _losses_by_fold(folds: Iterable[Fold], limits: NDArray[np.float64]) -> NDArray[np.float64]:
    """By fold, kind of loss and candidate. A great many folds are pooled, to bound the memory."""
    curves: dict[int, NDArray[np.float64]] = {}
    for number, (fold_tree, as_leaf, saved) in enumerate(folds):
        curve = curves.setdefault(number % _MAX_CURVES, np.zeros((2, len(limits))))
        # From the leaves up, so that a large loss at the root cannot drown the small ones.
        curve += as_leaf[fold_tree.kind == Tree.LEAF].sum(axis=0)[:, None]
        reached = np.flatnonzero((saved[:, 0] != 0) | (saved[:, 1] != 0))  # few, in a full tree
        first_to_prune = np.searchsorted(limits, _links(fold_tree)[0][reached])
        for losses, savings in zip(curve, saved[reached].T, strict=True):
            losses += np.cumsum(np.bincount(first_to_prune, savings, len(limits)))
    return np.array(list(curves.values()))


def _splits_by_strength(tree: Tree) -> NDArray[np.intp]:
    """In a binary tree, from the last to be pruned. Each comes after its parent."""
    return np.argsort(-_links(tree)[0], kind="stable")[: tree.n_leaves - 1]


def _links(tree: Tree) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    return find_weakest_links(impurity_decreases(tree), tree.n_children, tree.parent)
