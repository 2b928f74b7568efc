"""The Recall Tree: linear classification among very many classes."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from .._core.base.thread_pool import ThreadPool
from .._core.data.matrix import Matrix
from .._core.recall.model import MAX_DEPTH
from .._core.recall.predict import find_probabilities, find_top_k
from .._data.extend_schema import extend_schema
from .._data.omitted_categories import pool_zero_weight_categories
from .._data.schema import Schema, infer_schema
from .._data.targets import check_index_alignment, match_classes, read_labels
from .._data.weights import apply_class_weight, read_weights
from .._memory import check_memory
from .._parameters import (
    check_integer,
    check_non_negative,
    check_optional_integer,
    check_positive,
    resolve_seed,
)
from .._progress import progress
from .._recall.batches import encode_labels, read_declared_classes
from .._recall.encoding import RecallEncoding
from .._recall.state import RecallBatch, RecallState, make_learner
from .._threads import count_threads
from .base import BaseClassifier
from .docstrings import documented

if TYPE_CHECKING:
    from .._files.contents import Contents

_ROWS_PER_THREAD = 1024  # to learn from
_SCORES_PER_THREAD = 1 << 15
_MAX_PROBES = 64


@documented()
class RecallTreeClassifier(BaseClassifier):
    """An online linear classifier whose time per row grows with the logarithm of the classes.

    Linear routers send a row down a tree, to a node that lists a few likely classes. Only those
    are scored. The method is that of Daumé, Karampatziakis, Langford and Mineiro (2017).

    Parameters
    ----------
    n_passes : int, optional
        Shuffled passes over the table in ``fit``. By default 3, or up to 20 for a small table.
    max_candidates : int, optional
        The classes that a node lists; by default 8 times log2 of the number of classes. More are
        slower and more accurate. With all the classes, the model is one-against-all.
    max_depth : int, optional
        The maximum number of routers on a path, up to 30; by default enough for the leaves to list
        every class 16 times. 0 is one-against-all, unless ``max_candidates`` is given.
    n_probes : int, default=2
        The nodes whose candidates are scored in predicting: the one that the routers choose,
        then those that they most nearly chose. It can be changed after fitting.
    learning_rate : float, default=1.0
        A factor on every step.
    bernstein_factor : float, default=1.0
        The penalty on a node's recall for resting on few rows. A larger one stops descent sooner.
    {class_weight}
    {table_parameters}
    random_state : int or RandomState, optional
        Decides the order of the rows.
    {verbose}

    Attributes
    ----------
    {class_attributes}
    max_candidates_, max_depth_ : int
        The limits in force.
    n_nodes_ : int
        The nodes that have been grown.
    n_iter_ : int
        The passes made by the last call to ``fit`` or ``partial_fit``.
    {table_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> import fasttree as ft
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(20_000) % 500
    >>> X = rng.normal(size=(500, 20))[y] + rng.normal(0, 0.2, (20_000, 20))
    >>> model = ft.RecallTreeClassifier(n_passes=3, random_state=0).fit(X[500:], y[500:])
    >>> model.score(X[:500], y[:500]) > 0.95
    True
    """

    _state: RecallState

    def __init__(
        self,
        *,
        n_passes: int | None = None,
        max_candidates: int | None = None,
        max_depth: int | None = None,
        n_probes: int = 2,
        learning_rate: float = 1.0,
        bernstein_factor: float = 1.0,
        class_weight: Mapping[Any, float] | str | None = None,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    n_passes: int | None
    max_candidates: int | None
    max_depth: int | None
    n_probes: int
    learning_rate: float
    bernstein_factor: float
    categorical_features: Collection[Any] | None
    n_jobs: int | None
    random_state: int | np.random.RandomState | None
    verbose: int

    @documented()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a table, from the start.

        {fit_classes}
        """
        n_passes = check_optional_integer("n_passes", self.n_passes, 1)
        check_index_alignment(X, y=y, sample_weight=sample_weight)
        schema, matrix = self._read_first(X)
        classes, labels = read_labels(y, matrix.n_rows)
        batch = self._make_batch(matrix, classes, labels, sample_weight)
        if n_passes is None:
            n_passes = min(max(3, 300_000 // len(batch.weighted_rows())), 20)
        if not matrix.sparse:
            schema = pool_zero_weight_categories(
                schema, matrix.select_columns(schema.used_columns), batch.weights
            )
        state = self._make_state(schema, batch, len(classes))
        self._train(state, state.encoding, batch, n_passes, self.verbose)
        self._set_fitted(state, classes, n_passes)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch, in one shuffled pass.

        Categories that earlier batches lacked are learned too. After Ctrl-C the model keeps what
        it has learned from the batch.

        Parameters
        ----------
        X : array, data frame, sparse matrix, list of rows or dict of columns
            With the columns of the first batch.
        y : array-like of shape (n_rows,)
        classes : array-like, optional
            Every label that can occur. It is required for a model that is not fitted yet.
        sample_weight : array-like of shape (n_rows,), optional
            On one scale for all batches.

        Returns
        -------
        self
        """
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            raise ValueError("class_weight='balanced' needs all rows at once; give a dict instead")
        check_index_alignment(X, y=y, sample_weight=sample_weight)
        known, name = self._known_classes(classes), type(self).__name__
        if is_fitted := self.__sklearn_is_fitted__():
            schema = extend_schema(self._schema, X, self.categorical_features, name)
            matrix = schema.read(X, name)
        else:
            schema, matrix = self._read_first(X)
        batch = self._make_batch(
            matrix, known, encode_labels(y, matrix.n_rows, known), sample_weight
        )
        state = self._state if is_fitted else self._make_state(schema, batch, len(known))
        try:
            self._train(state, state.encoding.extended(schema), batch, 1, False)
        finally:
            if state.learner.n_rows_seen:
                self._set_fitted(state, known, 1)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Predict class probabilities.

        The estimated chance that the class is not among the row's candidates is spread evenly
        over all classes. The candidates share the rest, by a softmax of their scores.

        Parameters
        ----------
        X : table, or one row as a dict

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``. For many classes, see `predict_top_k`.
        """
        matrix = self._read(X)
        self._check_memory(matrix, self.n_classes_, 8)
        return find_probabilities(*self._prediction_arguments(matrix))

    def predict_top_k(self, X: Any, k: int = 5) -> tuple[NDArray[Any], NDArray[np.float64]]:
        """Predict each row's most probable classes, with no matrix of rows by classes.

        Parameters
        ----------
        X : table, or one row as a dict
        k : int, default=5
            At most the number of classes.

        Returns
        -------
        labels : ndarray of shape (n_rows, k)
            The most probable first.
        probabilities : ndarray of shape (n_rows, k)
            Theirs, as in `predict_proba`.
        """
        matrix = self._read(X)
        k = check_integer("k", k, 1, self.n_classes_)
        self._check_memory(matrix, k, 16 + self.classes_.itemsize)
        best, probabilities = find_top_k(*self._prediction_arguments(matrix), k, True)
        return self.classes_[best], probabilities

    def _read(self, X: Any) -> Matrix:
        self._check_is_fitted()
        schema = self._schema
        return schema.read(X, type(self).__name__, True, lambda: np.ones(schema.n_columns, bool))

    def _predict_class_indices(self, X: Any) -> NDArray[np.intp]:
        return find_top_k(*self._prediction_arguments(self._read(X)), 1, False)[0].ravel()

    def _prediction_arguments(self, matrix: Matrix) -> tuple[Any, Any, Matrix, int, int]:
        state, n_rows, n_threads = self._state, matrix.n_rows, 1
        if n_rows > 1:
            n_tasks = min(n_rows, n_rows * self.max_candidates_ // _SCORES_PER_THREAD)
            n_threads = count_threads(self.n_jobs, n_tasks)
        n_probes = check_integer("n_probes", self.n_probes, 1, _MAX_PROBES)
        return state.learner, state.encoding.coder, matrix, n_probes, n_threads

    @staticmethod
    def _check_memory(matrix: Matrix, n_classes: int, size: int) -> None:
        if (size := size * matrix.n_rows * n_classes) > 1 << 20:
            subject = f"Probabilities for {matrix.n_rows:,} rows and {n_classes:,} classes"
            check_memory(size, subject, "Ask predict_top_k for fewer, or pass fewer rows")

    def _read_first(self, X: Any) -> tuple[Schema, Matrix]:
        """The matrix has all the columns, and is stored by rows if it is sparse."""
        schema, matrix = infer_schema(X, self.categorical_features)
        if matrix.sparse or matrix.n_columns < len(schema.features):
            matrix = schema.read(X, type(self).__name__)
        return schema, matrix

    def _make_batch(
        self, matrix: Matrix, classes: NDArray[Any], labels: NDArray[np.int32], sample_weight: Any
    ) -> RecallBatch:
        weights = read_weights(sample_weight, matrix.n_rows)
        return RecallBatch(
            matrix, labels, apply_class_weight(self.class_weight, classes, labels, weights)
        )

    def _known_classes(self, classes: Any) -> NDArray[Any]:
        if not self.__sklearn_is_fitted__():
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit")
            return read_declared_classes(classes)
        if classes is not None:
            given, known = read_declared_classes(classes), self.classes_
            if len(given) != len(known) or match_classes(given, known).min() < 0:
                raise ValueError("classes is not the same as when the model was first fitted")
        return np.asarray(self.classes_)

    def _make_state(self, schema: Schema, batch: RecallBatch, n_classes: int) -> RecallState:
        check_integer("n_probes", self.n_probes, 1, _MAX_PROBES)
        factor = check_non_negative("bernstein_factor", self.bernstein_factor, 1e6)
        depth = self.max_depth
        if depth is not None:
            depth = check_integer("max_depth", depth, 0, MAX_DEPTH)
        default = n_classes if depth == 0 else 8 * max(1, (n_classes - 1).bit_length())
        n_candidates = check_optional_integer("max_candidates", self.max_candidates, 1) or default
        n_candidates = min(n_candidates, n_classes)
        if depth is None:
            # Deeper nodes can list nearly every row that they saw, which inflates their recall.
            depth = min(((n_classes - 1) // n_candidates).bit_length() + 4, MAX_DEPTH)
        shape = n_candidates, depth if n_candidates < n_classes else 0, factor
        encoding = RecallEncoding.from_first_batch(schema, batch.matrix)
        seed = resolve_seed(self.random_state, needed=True)
        return RecallState(encoding, make_learner(batch, encoding, n_classes, shape), seed)

    def _train(
        self,
        state: RecallState,
        encoding: RecallEncoding,
        batch: RecallBatch,
        n_passes: int,
        verbose: int,
    ) -> None:
        rate = check_positive("learning_rate", self.learning_rate, 1000)
        order = batch.weighted_rows()
        # Only routing and scoring run side by side, so more threads would do nothing but wait.
        with ThreadPool(count_threads(self.n_jobs, min(2, len(order) // _ROWS_PER_THREAD))) as pool:
            training_set = state.prepare(batch, encoding, pool)
            budget = state.memory_budget(batch)
            with progress(range(n_passes), n_passes, verbose, "pass") as passes:
                for _ in passes:
                    state.learn(training_set, order, rate, budget)

    def _set_fitted(self, state: RecallState, classes: NDArray[Any], n_iter: int) -> None:
        with self._all_or_nothing():
            self._set_input_attributes(state.encoding.schema, classes, len(classes))
            self._schema = state.encoding.schema
            self._state, self.n_iter_, learner = state, n_iter, state.learner
            self.max_candidates_, self.max_depth_ = learner.max_candidates, learner.max_depth
            self.n_nodes_ = learner.n_nodes

    def _to_contents(self) -> "Contents":
        from .._files.contents import Contents
        from .._recall.serialization import to_arrays

        self._check_is_fitted()
        scalars = {"n_iter_": float(self.n_iter_)}
        arrays = to_arrays(self._state)
        return Contents(*self._class_and_params(), self._schema, self.classes_, scalars, [], arrays)

    def _from_contents(self, contents: "Contents") -> None:
        from .._recall.serialization import from_arrays

        classes, n_iter = contents.classes, contents.scalars.get("n_iter_", 0)
        if contents.trees or classes is None or not len(classes) or not 1 <= n_iter < np.inf:
            raise ValueError(f"its contents are not those of a {type(self).__name__}")
        self._set_fitted(
            from_arrays(contents.arrays, contents.schema, len(classes)), classes, int(n_iter)
        )
