"""What the SQL and ONNX exports share: the inputs that a model needs, and its exact arithmetic."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._data.parsing.objects import as_builtin
from .._data.schema import Schema
from .._model.tree_model import TreeModel
from .._tree.tree import Tree
from .._tree.tree_arrays import TreeArrays
from .._tree.unused_categories import without_unused_categories

# These must equal the constants of the core's predict/leaf_quantiles and predict/fractional.
MEDIAN_FRACTION = 0.5 * (1 - 1e-12)
NEAR_TIE = 1 - 2e-12

NEXT_DOUBLE = 2.0**-53 + 2.0**-105  # x + x * NEXT_DOUBLE is the double after a positive x


class EncodingTable(NamedTuple):
    """Target-encoded ``columns``, keyed by the sum of (category code + 1) times ``factors``."""

    factors: dict[int, int]  # by input column
    keys: NDArray[np.int64]
    columns: list[int]
    values: NDArray[np.float64]  # a row for unknown keys, then one for each key


def prepare_model(model: TreeModel) -> TreeModel:
    """The same model with its trees stacked, and without the categories that no split needs."""
    trees = TreeArrays.of(model.trees)
    return replace(model, schema=without_unused_categories(model.schema, trees), trees=trees)


def tree_weights(model: TreeModel) -> NDArray[np.float64]:
    """The weight of each tree: 1 if the model has none."""
    return np.ones(len(model.trees)) if model.tree_weights is None else model.tree_weights


def score_divisor(model: TreeModel) -> float:
    """What the sum over the trees is divided by. Weights are added in order, as in prediction."""
    if model.aggregation in ("sum", "vote_sum"):
        return 1.0
    return float(np.cumsum(tree_weights(model))[-1])


def is_voting(model: TreeModel) -> bool:
    """Whether each tree gives its weight to its most probable class."""
    return model.aggregation in ("vote", "vote_sum")


def class_labels(classes: NDArray[Any]) -> list[Any]:
    """The classes as Python values of one type: bool, int, float or, failing those, str."""
    labels: list[Any] = list(map(as_builtin, classes))
    types = set(map(type, labels))
    if len(types) == 1 and (types != {int} or -(2**63) <= min(labels) <= max(labels) < 2**63):
        return labels
    texts = list(map(str, labels))
    if len(set(texts)) < len(texts):
        raise ValueError("classes of mixed types are exported as text, but two have the same text")
    return texts


def input_name(schema: Schema, column: int) -> str:
    """The name of an input column in the exported model."""
    return f"x{column}" if schema.names is None else str(schema.names[column])


def required_columns(model: TreeModel) -> list[int]:
    """The input columns on which a prediction can depend."""
    split_on = np.flatnonzero(model.find_used_features()[: len(model.schema.features)])
    return sorted(set(split_on.tolist()).union(*(each.factors for each in encoding_tables(model))))


def encoding_tables(model: TreeModel) -> Iterator[EncodingTable]:
    """The target encodings that some tree splits on."""
    derived = model.schema.derived
    if derived is None:
        return
    is_used, width = model.find_used_features(), derived.values.shape[1]
    for table, sources in enumerate(derived.sources):
        first = len(model.schema.features) + table * width
        if used := [i for i in range(width) if is_used[first + i]]:
            sources = sources[sources >= 0].tolist()
            factors = {source: 1 << 63 // len(sources) * i for i, source in enumerate(sources)}
            rows = slice(*derived.starts[table : table + 2])
            values = derived.values[rows, used].astype(np.float64)
            yield EncodingTable(factors, derived.keys[rows][1:], [first + i for i in used], values)


def find_near_ties(tree: Tree) -> Iterator[tuple[int, int, list[int]]]:
    """Yield each node whose best class barely wins, with that class and its rivals.

    Only nodes that send a missing value down every branch count. Prediction keeps their class ahead
    if rounding in the weighted average would overturn it.
    """
    starts, probabilities = tree.value_start, tree.value_data
    largest = np.repeat(np.maximum.reduceat(probabilities, starts[:-1]), np.diff(starts))
    is_rival = (largest * NEAR_TIE < probabilities) & (probabilities < largest)
    has_rival = np.logical_or.reduceat(is_rival, starts[:-1])
    for node in np.flatnonzero(has_rival & (tree.missing_child == Tree.EVERY_CHILD)).tolist():
        entries = slice(starts[node], starts[node + 1])
        classes = tree.value_index[entries]
        winner = int(classes[probabilities[entries].argmax()])
        yield node, winner, classes[is_rival[entries]].tolist()


def total_child_weight(tree: Tree, node: int) -> float:
    """The children's weights, added in order so that the sum rounds as in prediction."""
    children = tree.children(node)
    return float(np.cumsum(tree.weight[children.start : children.stop])[-1])
