"""The least loss of any binary tree within a depth and a number of leaves, by brute force."""

from functools import cache

import numpy as np

from .cart import every_split, impurity


def leaf_loss(criterion, y, w):
    """Summed over the rows."""
    if criterion == "error_and_gini":
        return leaf_loss("misclassification", y, w) + leaf_loss("gini", y, w) / 2
    return w.sum() * impurity(criterion, y, w)


def loss_of_leaves(criterion, leaves, y, w):
    """Of a tree that puts each row in this leaf."""
    return sum(leaf_loss(criterion, y[leaves == leaf], w[leaves == leaf]) for leaf in set(leaves))


def least_loss(criterion, X, y, w, max_depth, max_leaves, min_rows=1):
    @cache
    def losses(rows, depth):
        """For at most 1, 2, ... leaves."""
        rows = np.array(rows)
        best = [leaf_loss(criterion, y[rows], w[rows])] * max_leaves
        for left in (left for x in X[rows].T for left in every_split(x, False)) if depth else ():
            if min(left.sum(), (~left).sum()) >= min_rows:
                a, b = (losses(tuple(rows[side]), depth - 1) for side in (left, ~left))
                for n in range(1, max_leaves):
                    best[n] = min(best[n], *(a[i] + b[n - 1 - i] for i in range(n)))
        return best

    return losses(tuple(range(len(y))), max_depth)[-1]
