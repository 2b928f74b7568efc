"""A tree as indented text."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.schema import Schema
from .._tree.tree import Tree
from .conditions import describe_sides, listed_categories, printable

# For each column tested above a node, the only categories that can reach it.
_Possible = dict[int, frozenset[int]]


def tree_to_text(
    tree: Tree, schema: Schema, classes: NDArray[Any] | None, max_depth: int | None
) -> str:
    """One line for each branch, ending in the prediction if the branch goes no further."""
    digits = _digits_to_tell_apart(tree.value_data)
    lines = []
    pending: list[tuple[int, int, str, _Possible]] = [(0, 0, "all rows", {})]
    while pending:
        node, depth, condition, possible = pending.pop()
        line = "|   " * (depth - 1) + condition
        if tree.kind[node] == Tree.LEAF or depth == max_depth:
            cut_off = "" if tree.kind[node] == Tree.LEAF else " ..."
            lines.append(f"{line}: {_describe_prediction(tree, node, classes, digits)}{cut_off}")
            continue
        lines += [line] if depth else []
        feature = int(tree.feature[node])
        conditions = describe_sides(tree, node, schema, possible.get(feature))
        narrowed = _narrow(tree, node, schema, possible)
        for side in (1, 0):
            child = int(tree.first_child[node]) + side
            pending.append((child, depth + 1, conditions[side], narrowed[side]))
    return "\n".join(lines)


def _narrow(tree: Tree, node: int, schema: Schema, possible: _Possible) -> list[_Possible]:
    if tree.kind[node] != Tree.CATEGORY_SET:
        return [possible, possible]
    feature, listed = int(tree.feature[node]), frozenset(listed_categories(tree, node))
    n_categories = len(getattr(schema.features[feature], "categories", ()))
    before = possible.get(feature, frozenset(range(n_categories)) if n_categories <= 100 else None)
    rest = possible if before is None else {**possible, feature: before - listed}
    return [{**possible, feature: listed}, rest]


def _digits_to_tell_apart(values: NDArray[np.float64]) -> int:
    """Six significant digits, and more if the values share leading ones."""
    size, extent = float(np.abs(values).max()), float(values.max()) - float(values.min())
    shared = int(math.log10(size / extent)) if 0 < extent < size else 0
    return min(6 + shared, 17) if extent else 15


def _describe_prediction(tree: Tree, node: int, classes: NDArray[Any] | None, digits: int) -> str:
    start, stop = tree.value_start[node : node + 2]
    values, n_rows = tree.value_data[start:stop], tree.n_samples[node]
    rows = f"{n_rows} row{'' if n_rows == 1 else 's'}"
    if classes is None:
        estimates = ", ".join(f"{value:.{digits}g}" for value in values)
        return f"{estimates} ({rows})" if len(values) == 1 else f"[{estimates}] ({rows})"
    best = values.argmax()
    share = 1 if values[best] == 1 else min(values[best], 0.999)  # rounding must not claim purity
    return f"{printable(classes[tree.value_index[start + best]])} ({100 * share:.3g}% of {rows})"
