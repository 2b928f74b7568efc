"""A table and its targets, read once and ready for the core."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._core.data.matrix import Matrix
from ._core.split.targets import Targets
from ._data.multilabel import Codes, MultiLabel, has_several_columns
from ._data.omitted_categories import pool_zero_weight_categories
from ._data.schema import Schema, infer_schema
from ._data.targets import (
    check_discrete_target,
    check_index_alignment,
    declared_class_order,
    read_columns,
    read_labels,
    read_regression_target,
    warn_column_vector,
)
from ._data.validation.scheme import ValidationScheme, read_groups
from ._data.weights import apply_class_weight, apply_label_weights, read_weights
from ._tree.tree import Tree

Layout: TypeAlias = Literal["presorted", "ranks", "raw"] | None


@dataclass(slots=True)
class Dataset:
    """A matrix with its labels or targets, of ``width`` classes or outputs, and their weights.

    With several labels, ``y`` holds their indicators, which are fitted as outputs.
    """

    matrix: Matrix
    y: NDArray[Any]
    width: int
    weights: NDArray[np.float64] | None
    groups: NDArray[np.int32] | None = None  # as the user gave them
    offsets: NDArray[np.float64] | None = None  # boosting's, by score and row
    multilabel: MultiLabel | None = None

    @property
    def classifies(self) -> bool:
        """Whether ``y`` holds the classes of a single label."""
        return self.y.ndim == 1

    @property
    def has_one_score(self) -> bool:
        """Whether one number determines a prediction: for one output, or two classes."""
        return self.width <= 1 + self.classifies

    @property
    def n_targets(self) -> int:
        """The number of columns of ``y``."""
        return 1 if self.classifies else self.width

    @property
    def squeezed_y(self) -> NDArray[Any]:
        """``y`` by row, and by output only if there are several."""
        return self.y if self.n_targets > 1 else self.y.ravel()

    @property
    def total_weight(self) -> float:
        """The sum of the weights."""
        return len(self.y) if self.weights is None else float(self.weights.sum())

    @property
    def has_weight(self) -> NDArray[np.bool_]:
        """Which rows have a positive weight."""
        return np.ones(len(self.y), bool) if self.weights is None else self.weights > 0

    def loss_unit(self, tree: Tree) -> float:
        """A size of residual in which a tree's losses can be squared without overflow."""
        sizes = np.abs(self.y[self.has_weight]).max(), np.abs(tree.value_data).max()
        return float(max(sizes)) or 1.0

    def with_normalized_weights(self) -> "Dataset":
        """The same rows, with weights that sum to 1."""
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        return replace(self, weights=weights / self.total_weight)

    def with_count_weights(self) -> "Dataset":
        """The same rows, with weights that are at least 1 on average."""
        if self.weights is None:
            return self
        n_rows = int(np.count_nonzero(self.weights))
        return replace(self, weights=as_count_weights(self.weights, n_rows, self.total_weight))

    def targets(self, criterion: str, left_out: NDArray[np.bool_] | None = None) -> Targets:
        """The targets that a tree is fitted to or evaluated on, as the core takes them."""
        return Targets(criterion, self.y, self.width, self.weights, left_out)

    @property
    def labels(self) -> NDArray[np.int32] | None:
        """The classes that folds spread evenly; None in regression."""
        return self.y if self.classifies else None

    @property
    def codes_by_label(self) -> Codes:
        """The index of each row's class, by label and row. For classification."""
        return self.y[None] if self.multilabel is None else self.multilabel.best_classes(self.y).T

    def validation_scheme(self) -> ValidationScheme:
        """Infer how rows may be held out, from their groups, duplicates and order."""
        return ValidationScheme.infer(self.matrix, self.y, self.has_weight, self.groups)

    def tree(self, arrays: dict[str, NDArray[Any]]) -> Tree:
        """The tree that the core has grown from these rows."""
        if self.multilabel is not None:
            arrays = arrays | {"impurity": arrays["impurity"] * self.multilabel.gini_scale}
        return Tree._from_core(arrays, self.matrix.n_columns, self.width)


class FitData(NamedTuple):
    """Everything that ``fit`` was given, read and checked."""

    schema: Schema
    rows: Dataset
    classes: NDArray[Any] | None = None
    given_labels: object = None  # as the user passed them; they may declare an order

    def class_ranks(self) -> tuple[NDArray[np.intp], int]:
        """Each class's rank among those that the labels declare, and their number."""
        assert self.classes is not None
        return declared_class_order(self.given_labels, self.classes, len(self.rows.y))


def as_count_weights(
    weights: NDArray[np.float64], n_rows: int, total: float
) -> NDArray[np.float64]:
    """Scale weights up to a mean of 1 if they are smaller, so that they can count as rows."""
    if total < 1e-290:  # too small to divide by
        weights, total = weights * 2.0**900, total * 2.0**900
    return weights if total >= n_rows else weights * (n_rows / total)


def read_classification(
    X: Any,
    y: Any,
    sample_weight: Any,
    categorical_features: Any,
    class_weight: Any,
    groups: Any = None,
    takes_several_labels: bool = False,
) -> FitData:
    """Read a classifier's training data. With several labels, it has no ``classes``."""
    check_index_alignment(X, y=y, sample_weight=sample_weight, groups=groups)
    schema, matrix = infer_schema(X, categorical_features)
    if takes_several_labels and has_several_columns(y):
        multilabel, codes = MultiLabel.read(y, matrix.n_rows)
        classes, rows = (
            None,
            multilabel_rows(matrix, multilabel, codes, sample_weight, class_weight),
        )
    else:
        classes, rows = read_labeled_rows(matrix, y, sample_weight, class_weight)
    rows.groups = read_groups(groups, matrix.n_rows)
    return FitData(pool_zero_weight_categories(schema, matrix, rows.weights), rows, classes, y)


def read_regression(
    X: Any, y: Any, sample_weight: Any, categorical_features: Any, groups: Any = None
) -> FitData:
    """Read a regressor's training data."""
    check_index_alignment(X, y=y, sample_weight=sample_weight, groups=groups)
    schema, matrix = infer_schema(X, categorical_features)
    rows = read_regression_rows(matrix, y, sample_weight)
    rows.groups = read_groups(groups, matrix.n_rows)
    return FitData(pool_zero_weight_categories(schema, matrix, rows.weights), rows)


def read_unlabeled(X: Any, sample_weight: Any, categorical_features: Any) -> FitData:
    """Read a table without targets. Each row's is its position, so that no node of two is pure."""
    check_index_alignment(X, sample_weight=sample_weight)
    schema, matrix = infer_schema(X, categorical_features)
    positions = np.arange(matrix.n_rows, dtype=np.float64)[:, None]
    rows = Dataset(matrix, positions, 1, read_weights(sample_weight, matrix.n_rows))
    return FitData(pool_zero_weight_categories(schema, matrix, rows.weights), rows)


def read_labeled_rows(
    matrix: Matrix, y: Any, sample_weight: Any, class_weight: Any
) -> tuple[NDArray[Any], Dataset]:
    """Read the labels and weights of a matrix's rows. The classes come first."""
    classes, labels = read_labels(y, matrix.n_rows)
    check_discrete_target(y, classes, matrix.n_rows)
    weights = read_weights(sample_weight, matrix.n_rows)
    weights = apply_class_weight(class_weight, classes, labels, weights)
    return classes, Dataset(matrix, labels, len(classes), weights)


def multilabel_rows(
    matrix: Matrix, multilabel: MultiLabel, codes: Codes, sample_weight: Any, class_weight: Any
) -> Dataset:
    """A matrix's rows, with the indicators of these classes, and their weights."""
    weights = read_weights(sample_weight, matrix.n_rows)
    weights = apply_label_weights(class_weight, multilabel, codes, weights)
    indicators = multilabel.indicators(codes)
    return Dataset(matrix, indicators, multilabel.n_indicators, weights, multilabel=multilabel)


def read_regression_rows(matrix: Matrix, y: Any, sample_weight: Any) -> Dataset:
    """Read the targets and weights of a matrix's rows."""
    values = read_regression_target(y, matrix.n_rows)
    return Dataset(matrix, values, values.shape[1], read_weights(sample_weight, len(values)))


def check_single_output(y: Any, rows: Dataset, model: str) -> None:
    """For a regressor that cannot fit several."""
    if rows.width > 1:
        raise ValueError(f"{model} takes one output; y has {rows.width}")
    if read_columns(y, "y", len(rows.y))[1]:
        warn_column_vector()


def with_input_features(tree: Tree, schema: Schema) -> Tree:
    """A tree grown on the schema's used columns, with its features numbered among them all."""
    if tree.n_features == len(schema.features):
        return tree
    feature = schema.from_used_indices(tree.feature)
    return Tree._from_core({**tree.arrays, "feature": feature}, len(schema.features), tree.n_values)


def matrix_columns(schema: Schema) -> NDArray[np.intp]:
    """Where each of the schema's columns is in a training matrix; 0 for one that is not used."""
    indices = np.zeros(len(schema.features), np.intp)
    indices[schema.used_columns] = np.arange(len(schema.used_columns))
    return indices
