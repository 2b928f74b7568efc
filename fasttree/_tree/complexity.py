"""Cost-complexity pruning: the least impurity plus alpha for each leaf."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.links import weakest_links
from .._data.compromise import compromise
from . import edits
from .importance import impurity_masses, impurity_removed
from .tree import Tree

_SLACK = 1 + 1e-9  # an alpha from the path prunes its link, whoever rounded it

# A tree with its `held_out_losses`, under weights that sum to 1 over all the folds.
Fold: TypeAlias = tuple[Tree, NDArray[np.float64], NDArray[np.float64]]


def prune(tree: Tree, alpha: float) -> Tree:
    """Collapse every link that removes no more than ``alpha`` per leaf; none if that is 0."""
    return edits.collapse(tree, _links(tree)[0] > alpha * _SLACK) if alpha else tree


def path(tree: Tree) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Zero and each link's alpha, in ascending order, and the impurity that is left after each."""
    alphas, restored = _links(tree)
    heads = np.flatnonzero(~np.isnan(restored))
    heads = heads[np.argsort(alphas[heads], kind="stable")]
    masses = impurity_masses(tree)
    if np.any(tree.missing_child == Tree.NO_CHILD):  # some rows end before the leaves
        unpruned = max(masses[0] - restored[heads].sum(), 0)
    else:
        unpruned = masses[tree.kind == Tree.LEAF].sum()
    return np.append(0, alphas[heads]), np.cumsum(np.append(unpruned, restored[heads]))


def cross_validate(
    tree: Tree,
    folds: Iterable[Fold],
    random_folds: Iterable[Fold] | None,
    tolerance: float,
    n_groups: int,
    one_standard_error: bool,
) -> float:
    """The alpha with the least held-out loss, or the largest within a standard error of that.

    If the ``folds`` are blocks of dependent rows, ``random_folds`` give a second opinion; see
    `compromise` for the ``tolerance``.
    """
    steps = path(tree)[0]
    steps = steps[np.append(steps[1:] > steps[:-1] * _SLACK, True)]  # ties, however rounded
    # One alpha from each stretch over which the pruned tree is the same; the last has no end.
    candidates = np.append(np.sqrt(steps[:-1]) * np.sqrt(steps[1:]), np.inf)
    limits = np.where(candidates, candidates * _SLACK, -1)  # as in `prune`
    curves = [_loss_curve(each, limits, n_groups) for each in (folds, random_folds) if each]
    best = curves[0].losses.argmin()
    if random_folds is not None:
        new, familiar = (curve.losses[::-1] for curve in curves)  # from the smallest tree
        best = compromise(new, familiar, tolerance)[::-1].argmin()
    is_as_good = np.ones(len(candidates), bool)
    for losses, errors in curves:
        is_as_good &= losses <= losses[best] + errors[best] * one_standard_error + 1e-9 * losses[0]
    return float(min(candidates[np.flatnonzero(is_as_good)[-1]], 2 * steps[-1]))


class _Curve(NamedTuple):
    """By candidate alpha."""

    losses: NDArray[np.float64]
    errors: NDArray[np.float64]


def _loss_curve(folds: Iterable[Fold], limits: NDArray[np.float64], n_groups: int) -> _Curve:
    """The standard error is that of the loss or, if less, of the gain over a lone leaf.

    With a rare class or a skewed target, most of a loss's variance is common to every tree.
    """
    totals, squared_gains, n_folds = np.zeros((2, len(limits))), np.zeros(len(limits)), 0
    for fold_tree, as_leaf, saved in folds:
        # From the leaves up, so that a large loss at the root cannot drown the small ones.
        own = np.repeat(as_leaf[fold_tree.kind == Tree.LEAF].sum(axis=0)[:, None], len(limits), 1)
        judged = np.flatnonzero((saved[:, 0] != 0) | (saved[:, 1] != 0))  # few, in a full tree
        first_to_prune = np.searchsorted(limits, _links(fold_tree)[0][judged])
        for total, savings in zip(own, saved[judged].T, strict=True):
            total += np.cumsum(np.bincount(first_to_prune, savings, len(limits)))
        totals += own
        squared_gains += (own[0, -1] - own[0]) ** 2
        n_folds += 1
    losses, squares = totals
    of_loss = (squares - losses**2) / n_groups
    of_gain = (n_folds * squared_gains - (losses[-1] - losses) ** 2) / max(n_folds - 1, 1)
    return _Curve(losses, np.sqrt(np.maximum(np.minimum(of_loss, of_gain), 0)))


def _links(tree: Tree) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    return weakest_links(impurity_removed(tree), tree.n_children, tree.parent)
