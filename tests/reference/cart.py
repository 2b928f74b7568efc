"""A slow, plain CART to check the real one against. It fractions no code with fasttree."""

import itertools
import math

import numpy as np

CLASS_CRITERIA = ["gini", "entropy", "misclassification", "gain_ratio"]
VALUE_CRITERIA = ["squared_error", "poisson", "absolute_error"]


def entropy(fractions):
    fractions = fractions[fractions > 0]
    return float(-(fractions * np.log2(fractions)).sum())


def weighted_median(y, w):
    """The middle of the interval on which the absolute error is lowest."""
    losses = np.array([(w * np.abs(y - candidate)).sum() for candidate in y])
    best = y[losses <= losses.min() * (1 + 1e-12)]
    return (best.min() + best.max()) / 2


def node_value(criterion, y, w, n_classes):
    if criterion in CLASS_CRITERIA:
        return np.bincount(y, w, n_classes) / w.sum()
    if criterion == "absolute_error":
        return np.array([weighted_median(column, w) for column in y.T])
    return np.average(y, axis=0, weights=w)


def impurity(criterion, y, w):
    value = node_value(criterion, y, w, 0)
    if criterion == "gini":
        return 1 - (value**2).sum()
    if criterion == "misclassification":
        return 1 - value.max()
    if criterion in CLASS_CRITERIA:
        return entropy(value)
    if criterion == "squared_error":
        losses = (y - value) ** 2
    elif criterion == "absolute_error":
        losses = np.abs(y - value)
    else:
        losses = y * np.log(np.where(y > 0, y, 1) / np.where(value > 0, value, 1))
    return np.average(losses.mean(axis=1), weights=w)


def split_gain(criterion, y, w, left):
    """The decrease in impurity, or the gain ratio; -inf where Poisson has no likelihood."""
    sides = left, ~left
    if criterion == "poisson" and not all(y[side].any(axis=0).all() for side in sides):
        return -math.inf
    fractions = np.array([w[side].sum() / w.sum() for side in sides])
    after = [impurity(criterion, y[side], w[side]) for side in sides]
    gain = impurity(criterion, y, w) - fractions @ after
    return gain / entropy(fractions) if criterion == "gain_ratio" else gain


def every_split(x, categorical):
    """Every way to divide one column in two, with missing values on either side."""
    missing = np.isnan(x)
    values = np.unique(x[~missing])
    if categorical:
        sizes = range(1, len(values) + 1)
        subsets = itertools.chain.from_iterable(itertools.combinations(values, n) for n in sizes)
        yield from (np.isin(x, subset) for subset in subsets)
        return
    for value in values:
        yield x <= value
        if missing.any():
            yield (x <= value) | missing


def best_gain(criterion, X, categorical, y, w, min_rows=1, min_weight=0.0):
    gains = [
        split_gain(criterion, y, w, left)
        for feature, x in enumerate(X.T)
        for left in every_split(x, feature in categorical)
        if min(left.sum(), (~left).sum()) >= min_rows
        and min(w[left].sum(), w[~left].sum()) >= min_weight
    ]
    return max(gains, default=-math.inf)


def goes_left(tree, node, x):
    """Apply a node's split as the documentation of `Tree` describes it."""
    if tree.kind[node] == tree.CATEGORY_SET:
        first = tree.first_child[node]
        left = np.isin(
            x, tree.categories[tree.category_start[first] : tree.category_start[first + 1]]
        )
    else:
        left = x <= tree.threshold[node]
    return np.where(np.isnan(x), tree.missing_child[node] == 0, left)


def rows_of_nodes(tree, X):
    rows = {0: np.arange(len(X))}
    for node in np.flatnonzero(tree.n_children):
        left = goes_left(tree, node, X[rows[node], tree.feature[node]])
        rows[tree.first_child[node]] = rows[node][left]
        rows[tree.first_child[node] + 1] = rows[node][~left]
    return rows
