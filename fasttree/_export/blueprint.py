"""All that another engine must know of a fitted model in order to predict as it does."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._data.parsing.objects import as_builtin
from .._data.schema import Schema
from .._model.tree_model import Aggregation, TreeModel
from .._tree.tree import Tree
from .._tree.tree_arrays import TreeArrays
from .._tree.unused_categories import without_unused_categories

# These two are the kernels' own: see quantiles.pyx and blend.pxd.
MEDIAN_SHARE = 0.5 * (1 - 1e-12)
NEAR_TIE = 1 - 2e-12

NEXT_DOUBLE = 2.0**-53 + 2.0**-105  # x + x * NEXT_DOUBLE is the double after a positive x


class Lookup(NamedTuple):
    """Derived ``columns``, by a key that is the sum of (category number + 1) times ``factors``."""

    factors: dict[int, int]  # by column of the table
    keys: NDArray[np.int64]
    columns: list[int]
    values: NDArray[np.float64]  # a row for unknown keys, then one for each key


@dataclass(frozen=True, eq=False)
class Blueprint:
    """Trees, how their answers are pooled, and the ``link`` from that to a prediction."""

    schema: Schema
    trees: TreeArrays
    classes: NDArray[Any] | None
    votes: NDArray[np.float64]
    pooling: Aggregation = "mean"
    link: Literal["exp", "softmax"] | None = None
    sharpness: float = 1.0  # a factor on the scores, before a softmax

    @classmethod
    def of(cls, model: TreeModel) -> Self:
        """For any tree model."""
        trees = TreeArrays.of(model.trees)
        votes = np.ones(len(trees)) if model.tree_weights is None else model.tree_weights
        schema = without_unused_categories(model.schema, trees)
        link = None if model.link == "identity" else model.link
        return cls(schema, trees, model.classes, votes, model.aggregation, link, model.score_scale)

    @property
    def divisor(self) -> float:
        """Of the sums over the trees."""
        return 1.0 if self.pooling == "sum" else float(np.cumsum(self.votes)[-1])

    @property
    def is_log_odds(self) -> bool:
        """Whether the one score is the second class's, and the first's is 0."""
        return self.classes is not None and len(self.classes) > self.trees.n_values

    @cached_property
    def labels(self) -> list[Any]:
        """The classes, all of one type: bool, int, float, or failing those str."""
        assert self.classes is not None
        labels: list[Any] = list(map(as_builtin, self.classes))
        types = set(map(type, labels))
        if len(types) == 1 and (types != {int} or -(2**63) <= min(labels) <= max(labels) < 2**63):
            return labels
        texts = list(map(str, labels))
        if len(set(texts)) < len(texts):
            raise ValueError("classes of mixed types are exported as text, but two read the same")
        return texts

    @cached_property
    def tested(self) -> list[int]:
        """The columns that some tree tests, derived ones included."""
        features = self.trees.arrays["feature"]
        return np.unique(features[features >= 0]).tolist()  # type: ignore[no-any-return]

    @cached_property
    def needed(self) -> list[int]:
        """The columns of the table on which a prediction can depend."""
        own = [column for column in self.tested if column < len(self.schema.features)]
        return sorted(set(own).union(*(lookup.factors for lookup in self.lookups())))

    def lookups(self) -> Iterator[Lookup]:
        """Those that give a tested column."""
        derived, tested = self.schema.derived, set(self.tested)
        if derived is None:
            return
        width = derived.values.shape[1]
        for table, sources in enumerate(derived.sources):
            first = len(self.schema.features) + table * width
            if wanted := [i for i in range(width) if first + i in tested]:
                sources = sources[sources >= 0].tolist()
                factors = {source: 1 << 63 // len(sources) * i for i, source in enumerate(sources)}
                rows = slice(*derived.starts[table : table + 2])
                values = derived.values[rows, wanted].astype(np.float64)
                yield Lookup(factors, derived.keys[rows][1:], [first + i for i in wanted], values)

    def name(self, column: int) -> str:
        """What the other engine calls a column of the table."""
        return f"x{column}" if self.schema.names is None else str(self.schema.names[column])


def broken_ties(tree: Tree) -> Iterator[tuple[int, int, list[int]]]:
    """The nodes that divide rows and prefer a class by a hair: each, that class, and its rivals."""
    starts, shares = tree.value_start, tree.value_data
    largest = np.repeat(np.maximum.reduceat(shares, starts[:-1]), np.diff(starts))
    is_rival = (largest * NEAR_TIE < shares) & (shares < largest)
    has_rival = np.logical_or.reduceat(is_rival, starts[:-1])
    for node in np.flatnonzero(has_rival & (tree.missing_child == Tree.EVERY_CHILD)).tolist():
        own = slice(starts[node], starts[node + 1])
        classes = tree.value_index[own]
        yield node, int(classes[shares[own].argmax()]), classes[is_rival[own]].tolist()


def weight_of_children(tree: Tree, node: int) -> float:
    """Added up in order, so that it rounds as it does in prediction."""
    children = tree.children(node)
    return float(np.cumsum(tree.weight[children.start : children.stop])[-1])
