"""A boosted model as each library's reader describes it, and its conversion to `Contents`."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._data.columns import is_missing, prefix_errors
from .._data.features.feature_types import NUMBER, Feature, UnusedFeature
from .._data.features.imported import ImportedCategoryFeature, Library, MaskedNumberFeature
from .._data.imported_schema import ImportedSchema
from .._data.multilabel import MultiLabel
from .._data.parsing.objects import as_builtin
from .._files.contents import Contents
from .._model.link import Link
from .._tree.schema_check import check_trees
from .checks import require
from .source_trees import Flags, Floats, Integers, OrderedTrees, SourceTrees

Categories: TypeAlias = Mapping[Hashable, Iterable[Any]]  # by a column's name or position


@dataclass
class BoostedModel:
    """A sum of trees. Columns are given by their index."""

    library: Library
    objective: str
    trees: SourceTrees
    outputs: Integers | None  # by tree; None if the leaves are vectors
    initial_scores: Floats  # by output
    n_features: int
    names: tuple[str, ...] | None
    link: Link = "identity"
    link_scale: float = 1.0
    classes: NDArray[Any] | None = None
    multilabel: MultiLabel | None = None
    quantiles: Floats | None = None  # with the link "sort"
    categories: dict[int, list[Any]] = field(default_factory=dict)  # names, in the order of codes
    # The columns that may have held categories of unknown names, even if no split shows it.
    maybe_categorical: list[int] = field(default_factory=list)
    # The columns in which the numbers of a range are missing.
    masked_columns: list[int] = field(default_factory=list)
    masked_range: tuple[float, float] = (0.0, 0.0)

    def to_contents(self) -> Contents:
        """Convert and check the model. This edits its trees."""
        used = self.trees.feature[self.trees.is_split]
        require((used >= 0) & (used < self.n_features), "a split's column is out of range")
        if (names := self.names) is not None:
            are_names = set(map(type, names)) == {str} and len(set(names)) == len(names)
            require(are_names and len(names) == self.n_features, "each column needs its own name")
        self._split_categories_by_sets()
        schema = ImportedSchema(names, self._make_features(), library=self.library)
        trees = self._sum_trees().finish(self.n_features, self.outputs)
        check_trees(trees, schema, False, True)

        classifies = self.classes is not None or self.multilabel is not None
        name = "ImportedClassifier" if classifies else "ImportedRegressor"
        arrays = {} if self.quantiles is None else {"_quantiles": self.quantiles}
        contents = Contents(name, {}, schema, self.classes, {}, trees, arrays)
        contents.multilabel = self.multilabel
        keys = "objective", "link", "link_scale"
        contents.fitted_params = {key: getattr(self, key) for key in keys}
        return contents

    def _split_categories_by_sets(self) -> None:
        """LightGBM takes the codes of an ordered categorical for numbers."""
        trees, (low, high) = self.trees, self.masked_range
        has_names = np.isin(trees.feature, list(self.categories))
        splits = np.flatnonzero(trees.is_split & ~trees.is_set & has_names)
        columns, which = np.unique(trees.feature[splits], return_inverse=True)
        counts = np.array([len(self.categories[i]) for i in columns.tolist()], np.int64)

        def goes_left(nodes: Integers, codes: Integers) -> Flags:
            is_masked = np.isin(trees.feature[nodes], self.masked_columns)
            is_masked &= (codes >= low) & (codes <= high)
            return np.where(is_masked, trees.missing_left[nodes], codes <= trees.threshold[nodes])

        trees.list_categories(splits, counts[which], goes_left)

    def _make_features(self) -> tuple[Feature, ...]:
        """Also renumbers the codes of the columns whose categories have no names."""
        trees, features = self.trees, list[Feature]([NUMBER]) * self.n_features
        used = set(np.unique(trees.feature[trees.is_split]).tolist())
        for i in set(self.maybe_categorical) - used if used else ():
            features[i] = UnusedFeature(ignored=False)
        masked = MaskedNumberFeature(low=self.masked_range[0], high=self.masked_range[1])
        for i in self.masked_columns:
            features[i] = masked
        for i, names in self.categories.items():
            with prefix_errors(self._describe(i)):
                features[i] = ImportedCategoryFeature(_check_names(names), library=self.library)

        order = np.argsort(trees.feature[trees.set_nodes], kind="stable")
        columns = trees.feature[trees.set_nodes[order]]
        for i in np.unique(trees.feature[trees.is_set & trees.is_split]).tolist():
            entries = order[slice(*columns.searchsorted([i, i + 1]))]
            codes = trees.set_codes[entries]
            if i not in self.categories:
                listed, trees.set_codes[entries] = np.unique(codes, return_inverse=True)
                features[i] = feature = ImportedCategoryFeature(
                    [*listed.tolist(), None], ("integer",), library=self.library, has_names=False
                )
                require(feature.is_valid(), "a category is out of range")
            elif (highest := codes.max(initial=-1)) >= len(self.categories[i]):
                raise ValueError(
                    f"{self._describe(i)} has {len(self.categories[i])} names of categories, but a "
                    f"split lists the code {highest}"
                )
        return tuple(features)

    def _describe(self, column: int) -> str:
        return f"column {column if self.names is None else self.names[column]!r}"

    def _sum_trees(self) -> OrderedTrees:
        trees = OrderedTrees.of(self.trees)
        weight, starts = trees.arrays["weight"], np.cumsum(trees.sizes) - trees.sizes
        weight[starts] += weight[starts] == 0  # a tree that has no split may have no statistics
        trees.arrays["impurity"] /= np.where(weight > 0, weight, np.inf)
        trees.average_leaves()
        if self.outputs is None:
            trees.values[: trees.sizes[0]] += self.initial_scores
            return trees
        outputs, firsts = np.unique(self.outputs, return_index=True)
        n_outputs = len(self.initial_scores)
        require(np.array_equal(outputs, np.arange(n_outputs)), "each output must have trees")
        by_tree = np.zeros(len(starts))
        by_tree[firsts] = self.initial_scores
        trees.values[:, 0] += by_tree.repeat(trees.sizes)
        return trees


def find_columns(
    categories: Categories, names: tuple[str, ...] | None, n_features: int
) -> dict[int, list[Any]]:
    """The ``categories`` that a user gave, by the column's index."""
    indices: dict[Hashable, int] = {name: i for i, name in enumerate(names or ())}
    found = {}
    for key, values in categories.items():
        index = key if type(key) is int else indices.get(key, indices.get(_underscored(key), -1))
        if not 0 <= index < n_features:
            raise ValueError(f"categories names {key!r}, which is not a column of the model")
        found[index] = list(values)
    return found


def _underscored(name: Hashable) -> str:
    return str(name).replace(" ", "_")


def _check_names(names: list[Any]) -> list[Any]:
    known = [as_builtin(name) for name in names if not is_missing(name)]
    if len(set(known)) < len(names):
        raise ValueError("a column's categories must be distinct, and none may be missing")
    return known
