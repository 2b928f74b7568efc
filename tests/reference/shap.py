"""Shapley values by their definition, and random trees with every kind of node to try them on."""

import itertools
import math

import numpy as np

import fasttree as ft

Tree = ft.Tree


def branch_of(tree, node, value):
    children = tree.children(node)
    if value != value:
        return tree.missing_child[node]
    if tree.kind[node] == Tree.THRESHOLD:
        return next(i for i, child in enumerate(children) if value <= tree.upper[child])
    starts = tree.category_start
    lists = [tree.categories[starts[child] : starts[child + 1]].tolist() for child in children]
    unlisted = tree.missing_child[node] if lists[-1] else len(lists) - 1
    return next((i for i, listed in enumerate(lists) if value in listed), unlisted)


def predictions(tree, row, known, values, node=0):
    """The tree's expected prediction for a row, for each row of flags in `known`."""
    own = np.tile(values[node], (len(known), 1))
    if tree.kind[node] == Tree.LEAF:
        return own
    below = [predictions(tree, row, known, values, child) for child in tree.children(node)]
    weights = tree.weight[tree.children(node)]
    mean = np.average(below, axis=0, weights=weights if weights.any() else None)
    branch = branch_of(tree, node, row[tree.feature[node]])
    given = below[branch] if branch >= 0 else mean if branch == Tree.EVERY_CHILD else own
    return np.where(known[:, [tree.feature[node]]], given, mean)


def coalitions(players, n_features):
    """A row of flags for each subset of the players."""
    known = np.zeros((2 ** len(players), n_features), bool)
    known[:, players] = list(itertools.product((False, True), repeat=len(players)))
    return known


def shapley_values(payoffs, known):
    """By column and output, from the payoffs of all the `coalitions`."""
    players = np.flatnonzero(known[-1])
    n, found = len(players), np.zeros((known.shape[1], payoffs.shape[1]))
    for player in players:
        has = known[:, player]
        weights = [1 / (n * math.comb(n - 1, size)) for size in known[~has].sum(axis=1)]
        found[player] = weights @ (payoffs[has] - payoffs[~has])
    return found


def shapley(tree, rows, values=None):
    """By row, column and output; and the prediction with no column known."""
    values = tree.value if values is None else values
    known = coalitions(np.unique(tree.feature[tree.feature >= 0]), tree.n_features)
    payoffs = [predictions(tree, row, known, values) for row in rows]
    return np.array([shapley_values(each, known) for each in payoffs]), payoffs[0][0]


def interactions(tree, rows, values=None):
    """By row, two columns and output: half of Shapley's interaction index, and the main effects."""
    values = tree.value if values is None else values
    players = np.unique(tree.feature[tree.feature >= 0])
    n, known = len(players), coalitions(players, tree.n_features)
    found = np.zeros((len(rows), tree.n_features, tree.n_features, values.shape[1]))
    for cells, row in zip(found, rows, strict=True):
        payoffs = predictions(tree, row, known, values)
        for i, j in itertools.permutations(players, 2):
            a, b = known[:, i], known[:, j]
            weights = [1 / ((n - 1) * math.comb(n - 2, k)) for k in known[~a & ~b].sum(axis=1)]
            gains = payoffs[a & b] - payoffs[a & ~b] - payoffs[~a & b] + payoffs[~a & ~b]
            cells[i, j] = weights @ gains / 2
        cells[np.diag_indices(len(cells))] = shapley_values(payoffs, known) - cells.sum(axis=1)
    return found


def interventional(predict, rows, background):
    """By row, column and output, from any function's predictions for every mixture of two rows."""
    n = rows.shape[1]
    known, found = coalitions(range(n), n), []
    for row in rows:
        outputs = predict(np.where(known[:, None], row, background).reshape(-1, n))
        payoffs = outputs.reshape(len(known), len(background), -1).mean(axis=1)
        found.append(shapley_values(payoffs, known))
    return np.array(found)


def tree_of(nodes, n_features, n_values):
    """From a dict for each node; `value` is dense, and `listed` holds its categories."""
    defaults = {"kind": 0, "feature": -1, "first_child": -1, "n_children": 0, "missing_child": 0}
    defaults |= {"upper": np.nan, "upper_remainder": 0, "n_samples": 1, "weight": 1, "impurity": 0}
    arrays = {name: [node.get(name, usual) for node in nodes] for name, usual in defaults.items()}
    lists = [node.get("listed", []) for node in nodes]
    arrays["category_start"] = np.cumsum([0, *map(len, lists)])
    arrays["categories"] = np.array(list(itertools.chain(*lists)), np.int32)
    values = np.array([node["value"] for node in nodes], float)
    arrays["value_start"] = np.arange(len(nodes) + 1) * n_values
    arrays["value_index"] = np.tile(np.arange(n_values), len(nodes))
    arrays["value_data"] = values.ravel()
    return Tree(arrays, n_features, n_values)


def random_tree(rng, n_splits, n_features, categorical, n_values, routes):
    """For `tables.mixed_numbers`. Children may have no weight, and weights need not add up."""

    def leaf(**branch):
        value = rng.normal(size=n_values) * (rng.random(n_values) < 0.6)
        return {"value": value, "weight": rng.exponential() * (rng.random() < 0.8), **branch}

    nodes = [leaf()]
    for _ in range(n_splits):
        node = rng.choice([node for node in nodes if "kind" not in node][-6:])
        feature, n = rng.integers(n_features), rng.choice([2, 2, 3, 5])
        if feature in categorical:
            indices = rng.integers(-1, n - rng.integers(2), 5)
            children = [leaf(listed=np.flatnonzero(indices == i)) for i in range(n)]
        else:
            children = [leaf(upper=b) for b in [*np.sort(rng.integers(-2, 4, n - 1) / 2), np.inf]]
        missing = rng.choice([*routes, rng.integers(n)])
        children[0]["weight"] += missing == Tree.EVERY_CHILD
        kind = Tree.CATEGORY_SET if feature in categorical else Tree.THRESHOLD
        node |= {"kind": kind, "feature": feature, "missing_child": missing}
        node |= {"first_child": len(nodes), "n_children": n}
        nodes += children
    return tree_of(nodes, n_features, n_values)


def chain(features, fraction, values):
    """Each split sends 0 on, with this fraction of the weight, and 1 to a leaf of its value."""
    nodes = [{"value": [0]}]
    for feature, value in zip(features, values[:-1], strict=True):
        nodes[-2 if len(nodes) > 1 else 0] |= {
            "kind": Tree.THRESHOLD, "feature": feature, "first_child": len(nodes), "n_children": 2,
        }  # fmt: skip
        nodes.append({"value": values[-1:], "upper": 0.5, "weight": fraction})
        nodes.append({"value": [value], "upper": np.inf, "weight": 1 - fraction})
    return tree_of(nodes, max(features) + 1, 1)
