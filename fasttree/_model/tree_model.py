"""A fitted model of one tree or many, apart from the estimator that made it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.base.fast_paths import switches
from .._core.data.matrix import Matrix
from .._core.predict.batch_predict import predict_classes, predict_leaves, predict_values
from .._core.predict.compiled_model import CompiledModel
from .._data.multilabel import MultiLabel
from .._data.offsets import read_offset_columns, read_offsets
from .._data.schema import Schema
from .._threads import count_threads
from .._tree.tree import Tree
from .._tree.tree_arrays import TreeArrays
from .link import Link, apply_link, vote_scale

if TYPE_CHECKING:
    from .._core.predict.binned_trees import BinnedForest
    from .._core.predict.engine_bitvector import BitvectorForest
    from .._core.predict.leaf_quantiles import LeafDistributions

Aggregation: TypeAlias = Literal["mean", "sum", "vote", "vote_sum", "median"]

_TRAVERSALS_PER_THREAD = 2048  # rows times trees
BINNED_TRAVERSALS_PER_THREAD = 1 << 16
_BINNED_ROWS_PER_THREAD = 256
_MIN_BINNED_ROWS = 16  # the binned engine takes nearly as long for fewer as for a full block
_MAX_LEAVES_AT_ONCE = 1 << 20  # rows times trees
_MEDIAN = np.array([0.5])


@dataclass(frozen=True, eq=False, repr=False)
class TreeModel:
    """Everything that a prediction depends on. It never changes, so threads may share it.

    A row is read by the schema and sent down every tree. The leaves' values are aggregated into raw
    scores, and the link turns those into a prediction. Engines are compiled on first use.

    Attributes
    ----------
    schema : Schema
    trees : sequence of Tree
        Valid for the schema, and all with the same ``n_values``.
    classes : ndarray or None
        None in regression, and with several labels.
    aggregation : {"mean", "sum", "vote", "vote_sum", "median"}
        With "vote", each tree gives its weight to its most probable class, and a score is the
        class's fraction of all the weight; "vote_sum" does not divide. "median" is weighted too.
    tree_weights : ndarray of shape (n_trees,) or None
        For those last three. See `are_valid_tree_weights`.
    link : Link
        With "logistic", each score is the log-odds of one label, or of one class against the rest.
    multilabel : MultiLabel or None
        With several labels, their classes. The model then predicts their indicators.
    quantiles : tuple of float
        With the link "sort", the distinct quantile that each score estimates. Otherwise empty.
    link_scale : float
        A positive factor on the raw scores before the link "softmax" or "logistic".
    outlier_threshold : float or None
        With the link "isolation", the prediction below which a row is an outlier.
    """

    schema: Schema
    trees: Sequence[Tree]
    classes: NDArray[Any] | None = None
    aggregation: Aggregation = "mean"
    tree_weights: NDArray[np.float64] | None = None
    link: Link = "identity"
    multilabel: MultiLabel | None = None
    quantiles: tuple[float, ...] = ()
    link_scale: float = 1.0
    outlier_threshold: float | None = None

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        """Leave out the compiled engines."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @property
    def n_scores(self) -> int:
        """The number of raw scores for a row. A sum has one for two classes: the log-odds."""
        return self._parts[0].n_values

    @property
    def n_targets(self) -> int:
        """The number of a row's offsets and, in regression, of its targets. Quantiles share one."""
        return 1 if self.quantiles else self.n_scores

    @property
    def is_one_vs_rest(self) -> bool:
        """Whether each class has its own logistic link, so that probabilities need not sum to 1."""
        return self.link == "logistic" and self.classes is not None

    @cached_property
    def score_scale(self) -> float:
        """The factor on the raw scores before a softmax."""
        return vote_scale(self.n_scores) if self.aggregation == "vote" else self.link_scale

    @cached_property
    def compiled(self) -> CompiledModel:
        """The trees, compiled for the prediction engines."""
        trees = self.trees
        views = trees.views if isinstance(trees, TreeArrays) else [tree._view for tree in trees]
        votes = None if self.aggregation == "median" else self.tree_weights
        return CompiledModel(views, votes, average=self.aggregation not in ("sum", "vote_sum"))

    @cached_property
    def binned(self) -> "BinnedForest | None":
        """The faster engine for the sum of small trees; None if the trees are not such.

        A mean has it only if its trees are stacked already, which a forest's large trees are not.
        """
        is_stacked_mean = self.aggregation == "mean" and isinstance(self.trees, TreeArrays)
        if not (self.aggregation == "sum" or is_stacked_mean):
            return None
        from .binned_engine import compile_binned

        return compile_binned(TreeArrays.of(self.trees))

    @cached_property
    def bitvectors(self) -> "BitvectorForest | None":
        """The fastest engine for a few rows, if the trees suit the binned engine."""
        if self.binned is None or not switches()["bitvector_engine"]:
            return None
        from .._core.predict.engine_bitvector import compile_bitvectors

        return compile_bitvectors(self.binned)

    def find_used_features(self) -> NDArray[np.bool_]:
        """Flag the features that some tree splits on."""
        is_used = np.zeros(self.schema.n_columns + 1, bool)  # a leaf's -1 marks the last
        for part in self._parts:
            is_used[part.arrays["feature"]] = True
        return is_used[:-1]

    def read(self, X: Any, model_name: str, ordered: bool = True) -> Matrix:
        """Read rows to predict. See `Schema.read`."""
        return self.schema.read(X, model_name, ordered, self.find_used_features)

    def predict(self, matrix: Matrix, n_jobs: int | None) -> NDArray[np.float64]:
        """Predict probabilities by row and class, or targets by row and output."""
        scores = self.raw_scores(matrix, n_jobs)
        return scores if self.link == "identity" else self.apply_link(scores, n_jobs)

    def probabilities_from_scores(self, scores: NDArray[np.float64], n_jobs: int | None) -> Any:
        """A classifier's probabilities by row and class; with several labels, a list of those."""
        values = self.apply_link(scores, n_jobs)
        if self.multilabel is None:
            return values
        complements = self.apply_link(-scores, n_jobs) if self.link == "logistic" else None
        return self.multilabel.probabilities(values, complements)

    def predict_classes(self, matrix: Matrix, n_jobs: int | None) -> NDArray[np.intp]:
        """Predict the index of each row's most probable class; with several, by row and label."""
        if self.aggregation == "sum" or self.multilabel is not None:
            return self.classes_from_scores(self.raw_scores(matrix, n_jobs))
        return predict_classes(self.compiled, matrix, self.count_threads(matrix.n_rows, n_jobs))

    def predict_leaves(self, matrix: Matrix, n_jobs: int | None) -> NDArray[np.intp]:
        """Find the node in which each row ends, by row and tree."""
        return predict_leaves(self.compiled, matrix, self.count_threads(matrix.n_rows, n_jobs))

    def raw_scores(self, matrix: Matrix, n_jobs: int | None) -> NDArray[np.float64]:
        """The trees' scores plus any offset columns, by row and score."""
        scores = self.tree_scores(matrix, n_jobs)
        return scores + self.find_offsets(matrix) if self.schema.has_offset else scores

    def read_and_score(
        self, X: Any, offset: Any, model_name: str, n_jobs: int | None
    ) -> NDArray[np.float64]:
        """The raw scores of a table, by row and score. See `read_with_offsets`."""
        schema = self.schema
        if offset is None and not schema.has_offset:  # the fewest calls, for a single row
            matrix = Matrix.from_plain_array(X, schema.plain_width, True) or schema.read(
                X, model_name, False, self.find_used_features
            )
            return self.tree_scores(matrix, n_jobs)
        matrix, offsets = self.read_with_offsets(X, offset, model_name, False)
        assert offsets is not None
        return self.tree_scores(matrix, n_jobs) + offsets

    def read_with_offsets(
        self, X: Any, offset: Any, model_name: str, ordered: bool = True
    ) -> tuple[Matrix, NDArray[np.float64] | None]:
        """Read rows, and any offsets by row and score. An ``offset`` replaces the model's own."""
        schema = self.schema if offset is None else self.schema.without_offset_columns
        matrix = schema.read(X, model_name, ordered, self.find_used_features)
        if offset is not None:
            return matrix, read_offsets(offset, X, matrix.n_rows, self.n_targets)
        return matrix, self.find_offsets(matrix) if schema.has_offset else None

    def find_offsets(self, matrix: Matrix) -> NDArray[np.float64]:
        """The offset columns, by row and score, of a model that was fitted with an offset."""
        if self.schema.needs_offset:
            raise ValueError(
                "this model was fitted with an array as its offset, so it needs one to predict. "
                "Pass offset=..., or offset=0 for the trees alone, which with a log link give the "
                "rate per unit of exposure. For tools that pass only X, fit with the offset as a "
                'column of X: offset="name"'
            )
        return read_offset_columns(self.schema, matrix)

    def tree_scores(self, matrix: Matrix, n_jobs: int | None) -> NDArray[np.float64]:
        """Aggregate the trees' values, by row and score."""
        n_rows = matrix.n_rows
        if n_rows < _MIN_BINNED_ROWS and not matrix.sparse and (bitvectors := self.bitvectors):
            sums = bitvectors.predict_values(matrix)
            return sums if self.aggregation == "sum" else sums / len(self.trees)
        if self.aggregation == "median":
            return self.predict_quantiles(matrix, self._weighted_leaves, _MEDIAN, n_jobs)
        if n_rows >= _MIN_BINNED_ROWS and (binned := self.binned):
            from .._core.predict.engine_binned import predict_in_blocks

            n_tasks = n_rows * len(self.trees) // BINNED_TRAVERSALS_PER_THREAD
            n_tasks = min(n_tasks, n_rows // _BINNED_ROWS_PER_THREAD)
            sums = predict_in_blocks(binned, matrix, count_threads(n_jobs, n_tasks))
            return sums if self.aggregation == "sum" else sums / len(self.trees)
        n_threads = 1 if n_rows == 1 else self.count_threads(n_rows, n_jobs)
        return predict_values(self.compiled, matrix, n_threads)

    def apply_link(self, scores: NDArray[np.float64], n_jobs: int | None) -> NDArray[np.float64]:
        """Turn raw scores into predictions."""
        if self.aggregation == "vote" and self.link == "softmax":
            odds: NDArray[np.float64] = np.exp(scores * self.score_scale)
            odds /= odds.sum(axis=1, keepdims=True)
            return odds
        if self.link == "softmax" and self.classes is not None and len(self.classes) == 1:
            return np.ones_like(scores)
        scaled = scores if self.link_scale == 1 else scores * self.link_scale
        return apply_link(self.link, scaled, n_jobs, self.quantiles)

    def classes_from_scores(self, scores: NDArray[np.float64]) -> NDArray[np.intp]:
        """Find the index of each row's most probable class; with several, by row and label."""
        if self.multilabel is not None:
            return self.multilabel.best_classes(scores, 0.0 if self.link == "logistic" else 0.5)
        if scores.shape[1] > 1:
            return np.asarray(scores.argmax(axis=1))
        is_binary = self.classes is not None and len(self.classes) == 2
        return (scores[:, 0] > (0 if is_binary else np.inf)).astype(np.intp)

    def predict_quantiles(
        self,
        matrix: Matrix,
        distributions: "LeafDistributions",
        ascending_levels: NDArray[np.float64],
        n_jobs: int | None,
    ) -> NDArray[np.float64]:
        """Find quantiles of the mixture of each row's leaves' distributions, by row and level."""
        quantiles = np.empty((matrix.n_rows, len(ascending_levels)))
        n_threads = self.count_threads(matrix.n_rows, n_jobs)
        for rows, leaves in self.leaves_in_blocks(matrix, n_threads):
            quantiles[rows] = distributions.find_quantiles(leaves, ascending_levels, n_threads)
        return quantiles

    def leaves_in_blocks(
        self, matrix: Matrix, n_threads: int
    ) -> Iterator[tuple[slice, NDArray[np.intp]]]:
        """`predict_leaves` for a block of rows at a time, to bound the memory."""
        step = 1 + _MAX_LEAVES_AT_ONCE // len(self.trees)
        for start in range(0, matrix.n_rows, step):
            stop = min(start + step, matrix.n_rows)
            block = matrix.slice_rows(start, stop)
            yield slice(start, stop), predict_leaves(self.compiled, block, n_threads)

    def count_threads(self, n_rows: int, n_jobs: int | None) -> int:
        """The number of threads that are worth starting to predict this many rows."""
        if n_rows == 1:
            return 1
        n_traversals = n_rows * len(self.trees)
        return count_threads(n_jobs, min(n_rows, n_traversals // _TRAVERSALS_PER_THREAD))

    @property
    def _parts(self) -> Sequence[Tree | TreeArrays]:
        """The trees' arrays, without making a `Tree` for each of a boosted model's."""
        return [self.trees] if isinstance(self.trees, TreeArrays) else self.trees

    @cached_property
    def _weighted_leaves(self) -> "LeafDistributions":
        from .quantiles import weighted_leaf_values

        assert self.tree_weights is not None
        return weighted_leaf_values(self.trees, self.tree_weights)


def are_valid_tree_weights(weights: NDArray[np.float64]) -> bool:
    """Whether they are positive, and too small for their sum to overflow."""
    return bool(((weights > 0) & (weights < 1e300)).all())
