"""How to grow one kind of tree, for a model of its own or for an ensemble."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core.split.splitter import Splitter
from ..._data.schema import Schema
from ..._data.targets import declared_class_order
from ..._fit_data import Dataset, Layout
from ..._tree.tree import Tree

_FEW_ROWS_PER_CLASS = 32


class FitData(NamedTuple):
    """What is to be learnt."""

    schema: Schema
    rows: Dataset
    classes: NDArray[Any] | None = None
    given_labels: object = None  # as the user passed them; they may declare an order

    def class_ranks(self) -> tuple[NDArray[np.intp], int]:
        """Each class's place among those that the labels declare, and their number."""
        assert self.classes is not None
        return declared_class_order(self.given_labels, self.classes, len(self.rows.y))


class GrownTree(NamedTuple):
    """A tree, and the other numbers that its fit found."""

    tree: Tree
    learnt: dict[str, float]
    order: NDArray[np.uint32] | None = None  # of the rows, leaf by leaf, where no row is divided


@dataclass(slots=True)
class TreeSpec:
    """Checked parameters. ``grow`` takes a search, the task's rows with any weights, and a seed.

    Its tree is over the schema's used columns, until a `TreeBuilder` renumbers them.
    """

    grow: Callable[[Splitter, Dataset, int], GrownTree]
    criterion: str
    needs_seed: bool
    max_features: int | None = None
    trends: NDArray[np.int8] | None = None
    layout: Layout = None
    is_binary: bool = False

    @property
    def shared_layout(self) -> Layout:
        """For a table that many trees read, without a sorted copy each."""
        return self.layout or ("ranks" if self.is_binary else None)

    def layout_in_turn(self, rows: Dataset) -> Layout:
        """For trees that grow one after another, each with all the threads."""
        # Ranks are searched without sorting them only for one output or two classes.
        if rows.has_one_score:
            return self.shared_layout
        # The buckets of a root with few rows to a class would be nearly all empty.
        is_spread_thin = rows.classifies and len(rows.y) < _FEW_ROWS_PER_CLASS * rows.width
        return self.layout or ("presorted" if is_spread_thin else None)
