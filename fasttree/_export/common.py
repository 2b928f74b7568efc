"""What the SQL and ONNX exports share: the inputs that a model needs, and its exact arithmetic."""

import math
from collections.abc import Iterator
from dataclasses import fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._data.parsing.objects import as_builtin
from .._data.schema import Schema
from .._model.tree_model import TreeModel
from .._tree.float32 import widen_bounds
from .._tree.layout import parents
from .._tree.tree import Tree
from .._tree.tree_arrays import TreeArrays
from .._tree.unused_categories import without_unused_categories
from .._tree.unused_features import without_unused_generated

# These must equal the constants of the core's predict/leaf_quantiles and predict/fractional.
MEDIAN_FRACTION = 0.5 * (1 - 1e-12)
NEAR_TIE = 1 - 2e-12

NEXT_DOUBLE = 2.0**-53 + 2.0**-105  # x + x * NEXT_DOUBLE is the double after a positive x
_LINK_ROUNDING = 1e-14


class EncodingTable(NamedTuple):
    """Target-encoded ``columns``, keyed by the sum of (category code + 1) times ``factors``."""

    factors: dict[int, int]  # by input column
    keys: NDArray[np.int64]
    columns: list[int]
    values: NDArray[np.float64]  # a row for unknown keys, then one for each key


class ExportModel(TreeModel):
    """A model with its trees stacked, and without the categories that no split needs."""

    trees: TreeArrays

    @classmethod
    def of(cls, model: TreeModel) -> Self:
        """Prepare a model for export."""
        if model.schema.needs_offset:
            raise ValueError(
                "this model was fitted with an array as its offset, or with an estimator as init, "
                "which an export cannot read. Fit it with the offset as a column of X: "
                'offset="name"'
            )
        schema, trees = without_unused_generated(model.schema, TreeArrays.of(model.trees))
        schema, trees = without_unused_categories(schema, trees), _for_doubles(schema, trees)
        return cls(schema, trees, *(getattr(model, each.name) for each in fields(model)[2:]))

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        """The weight of each tree: 1 if the model has none."""
        return np.ones(len(self.trees)) if self.tree_weights is None else self.tree_weights

    @property
    def divisor(self) -> float:
        """What the sum over the trees is divided by. Weights add up in order, as in prediction."""
        if self.aggregation in ("sum", "vote_sum"):
            return 1.0
        return float(np.cumsum(self.weights)[-1])

    @property
    def is_voting(self) -> bool:
        """Whether each tree gives its weight to its most probable class."""
        return self.aggregation in ("vote", "vote_sum")

    @property
    def outlier_score(self) -> float:
        """The raw score below which a row is an outlier, since engines round the link differently.

        A row whose prediction is the threshold itself is no outlier.
        """
        assert self.outlier_threshold is not None
        return -math.log2(max(-self.outlier_threshold, 1e-300)) - _LINK_ROUNDING

    def input_name(self, column: int) -> str:
        """The name of an input column in the exported model."""
        return f"x{column}" if self.schema.names is None else str(self.schema.names[column])

    def required_columns(self) -> list[int]:
        """The input columns on which a prediction can depend."""
        needed = np.flatnonzero(self.schema.find_needed_columns(self.find_used_features()))
        return sorted({*needed.tolist(), *self.schema.offset_columns})

    def encodings(self) -> Iterator[EncodingTable]:
        """The target encodings that some tree splits on."""
        derived = self.schema.derived
        if derived is None:
            return
        is_used, width = self.find_used_features(), derived.values.shape[1]
        for table, sources in enumerate(derived.sources):
            first = self.schema.generated_columns.stop + table * width
            if used := [i for i in range(width) if is_used[first + i]]:
                sources = sources[sources >= 0].tolist()
                factors = {source: 1 << 63 // len(sources) * i for i, source in enumerate(sources)}
                rows = slice(*derived.starts[table : table + 2])
                keys, values = derived.keys[rows][1:], derived.values[rows, used].astype(np.float64)
                yield EncodingTable(factors, keys, [first + i for i in used], values)


def _for_doubles(schema: Schema, trees: TreeArrays) -> TreeArrays:
    """Trees that take the same branches on generated features that are not rounded to float32."""
    if schema.generated is None:
        return trees
    nodes, upper = trees.arrays, trees.arrays["upper"].copy()
    splits = parents(trees.first_children(), nodes["n_children"])
    is_generated = (splits >= 0) & np.isin(nodes["feature"][splits], schema.generated_columns)
    is_moved = is_generated & (np.abs(upper) < np.finfo(np.float32).max)
    upper[is_moved] = widen_bounds(upper[is_moved])
    return replace(trees, arrays=nodes | {"upper": upper})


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
