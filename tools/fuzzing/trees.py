"""Valid trees that no fit would grow, and a slow reference traversal."""

import math
from itertools import accumulate, chain

import numpy as np

from fasttree import Tree
from fasttree._tree.layout import DTYPES

THRESHOLDS = [-np.inf, -1e300, -1.0, -0.0, 5e-324, 0.1, 1.0, 2.0, 17.0, 1e39, 2.0**60, np.inf]
HUGE_CATEGORIES = [27, 28, 29, 255, 4095, 2**16, 2**24, 2**30, 2**31 - 2]
WEIGHTS = [1.0, 1.0, 1.0, 7.5, 0.0, 1e-200, 1e200]


def random_tree(rng, n_categories, n_values, *, binary, dense=True, invalid=False):
    """The arrays of a tree for columns of `n_categories` each, which is 0 for numbers.

    A `binary` tree also sends missing values one way, as the fastest engines require.
    An `invalid` one has either kind of split on any column, and may list unknown categories.
    """
    nodes, size = [{"upper": np.nan, "listed": []}], rng.choice([1, 3, 7, 15, 30])
    for number, node in enumerate(nodes):  # which grows meanwhile
        node |= {"kind": Tree.LEAF, "feature": -1, "first_child": -1, "n_children": 0}
        node |= {"missing_child": 0, "upper_remainder": 0, "n_samples": 1, "impurity": 0.5}
        node["weight"] = rng.choice(WEIGHTS) if number else 1.0
        node["values"] = range(n_values) if dense else [rng.randrange(n_values)]
        if len(nodes) >= size or (number < len(nodes) - 1 and rng.random() < 0.3):
            continue
        column, n = rng.randrange(len(n_categories)), 2 if binary else rng.choice([2, 2, 3, 5])
        by_category = rng.random() < 0.5 if invalid else n_categories[column] > 0
        node["kind"] = Tree.CATEGORY_SET if by_category else Tree.THRESHOLD
        node |= {"feature": column, "first_child": len(nodes), "n_children": n}
        node["missing_child"] = rng.randrange(0 if binary else Tree.NO_CHILD, n)
        known = {*range(n_categories[column]), *rng.sample(HUGE_CATEGORIES, 2 * invalid)}
        nodes += _sets(rng, n, sorted(known)) if by_category else _intervals(rng, n)
    arrays = {name: [node[name] for node in nodes] for name in nodes[0]}
    for starts, name, runs in (
        ("category_start", "categories", arrays["listed"]),
        ("value_start", "value_index", arrays["values"]),
    ):
        arrays[starts], arrays[name] = [0, *accumulate(map(len, runs))], list(chain(*runs))
    arrays["value_data"] = [rng.random() for _ in arrays["value_index"]]
    return {name: np.array(arrays[name], dtype) for name, dtype in DTYPES.items()}


def _intervals(rng, n):
    bounds = [*sorted(rng.choices(THRESHOLDS, k=n - 1)), np.inf]
    return [{"upper": bound, "listed": []} for bound in bounds]


def _sets(rng, n, categories):
    children = [{"upper": np.nan, "listed": []} for _ in range(n)]
    listing = children[: n - (rng.random() < 0.7)]
    for category in categories:
        if rng.random() < 0.6:
            rng.choice(listing)["listed"].append(category)
    return children


def traverse(tree, row):
    """The node that a row of numbers ends in, as Tree's docstring specifies."""
    node, starts = 0, tree.category_start
    while tree.kind[node] != Tree.LEAF:
        value, children = row[tree.feature[node]], tree.children(node)
        if math.isnan(value):
            matches = []
        elif tree.kind[node] == Tree.THRESHOLD:
            matches = [child for child in children if value <= tree.upper[child]]
        else:
            lists = {c: tree.categories[starts[c] : starts[c + 1]].tolist() for c in children}
            matches = [child for child in children if value in lists[child]]
            matches += [] if lists[children[-1]] else [children[-1]]
        if not matches and tree.missing_child[node] < 0:
            break
        node = matches[0] if matches else children[tree.missing_child[node]]
    return node
