"""Any number of trees, held as one set of arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._core.tree.tree_view import TreeView, view_stacked_trees
from .layout import DTYPES, PER_NODE, parents, roots_of_nodes, run_lengths
from .tree import Tree


@dataclass(frozen=True, eq=False)
class TreeArrays(Sequence[Tree]):
    """The arrays of valid trees of these ``sizes``, joined end to end.

    Boosting makes so many small trees that a `Tree` for each would cost more than growing it.
    """

    arrays: dict[str, NDArray[Any]]
    sizes: NDArray[np.int64]
    n_features: int
    n_values: int

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "TreeArrays":
        """The same trees."""
        return trees if isinstance(trees, TreeArrays) else cls.joining(trees)

    @classmethod
    def joining(cls, parts: "Sequence[Tree | TreeArrays]") -> Self:
        """Concatenate trees, or groups of them."""
        arrays = [part.arrays for part in parts]
        sizes = [part.sizes if isinstance(part, TreeArrays) else [part.n_nodes] for part in parts]
        joined = {name: np.concatenate([each[name] for each in arrays]) for name in DTYPES}
        return cls(joined, np.concatenate(sizes), parts[0].n_features, parts[0].n_values)

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: Any) -> Any:
        return self._trees[index]

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self.arrays, self.sizes, self.n_features, self.n_values)

    def head(self, n_trees: int) -> Self:
        """A copy of the first trees."""
        stops = {name: self.lengths(name)[:n_trees].sum() for name in DTYPES}
        arrays = {name: self.arrays[name][:stop].copy() for name, stop in stops.items()}
        return type(self)(arrays, self.sizes[:n_trees].copy(), self.n_features, self.n_values)

    def take(self, indices: NDArray[np.int64]) -> Self:
        """A copy of the trees at these positions."""
        arrays = {}
        for name in DTYPES:
            lengths = self.lengths(name)
            own = lengths[indices]
            shifts = np.repeat(lengths.cumsum()[indices] - own.cumsum(), own)
            arrays[name] = self.arrays[name][shifts + np.arange(len(shifts))]
        return type(self)(arrays, self.sizes[indices], self.n_features, self.n_values)

    def lengths(self, name: str) -> NDArray[np.int64]:
        """The length of each tree's part of an array."""
        if name in PER_NODE or name.endswith("_start"):
            return self.sizes + (name not in PER_NODE)
        starts = self.arrays["category_start" if name == "categories" else "value_start"]
        found: NDArray[np.int64] = starts[np.cumsum(self.sizes + 1) - 1]
        return found

    def category_counts(self) -> NDArray[np.int64]:
        """The number of categories that lead to each node."""
        return run_lengths(self.arrays["category_start"], self.sizes)

    def first_children(self) -> NDArray[np.int64]:
        """Each node's first child, numbered through all the trees; arbitrary for a leaf."""
        found: NDArray[np.int64] = roots_of_nodes(self.sizes) + self.arrays["first_child"]
        return found

    def category_features(self) -> NDArray[np.int32]:
        """The feature that each entry of ``categories`` belongs to."""
        splits = parents(self.first_children(), self.arrays["n_children"])
        return np.repeat(self.arrays["feature"][splits], self.category_counts())

    @cached_property
    def views(self) -> list[TreeView]:
        """A view of each tree, for the core."""
        return view_stacked_trees(self.arrays, self.sizes, self.n_features, self.n_values)

    @cached_property
    def _trees(self) -> tuple[Tree, ...]:
        return tuple(
            Tree._from_core(dict(zip(DTYPES, each, strict=True)), self.n_features, self.n_values)
            for each in zip(*map(self._split, DTYPES), strict=True)
        )

    def _split(self, name: str) -> Iterable[NDArray[Any]]:
        ends = np.cumsum(self.lengths(name)).tolist()
        return map(self.arrays[name].__getitem__, map(slice, [0, *ends], ends))
