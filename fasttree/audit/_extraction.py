"""Model extraction: copy a model through queries, and measure the copy's fidelity."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._data.features.unseen_categories import warn_once_per_column
from .._data.inputs.replace_columns import make_replacer
from .._estimators.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from .._evaluation.model_adapter import ModelAdapter, Task
from .._fit_data import Dataset, FitData, with_input_features
from .._model.tree_model import TreeModel
from .._parameters import check_optional_integer, resolve_seed
from .._pickling import pickled_by_name
from .._tree import edits
from .._tree.tree import Tree
from ..metrics import r2
from ..metrics._inputs import read_classes
from ._encoding import MISSING, FeatureSpace
from ._oracle import Oracle, QueryResults, concatenate_results
from ._path_finding import PathFinder
from ._synthetic_rows import RowSynthesizer
from ._tree_assembly import assemble_tree

Cart: TypeAlias = DecisionTreeClassifier | DecisionTreeRegressor

_DEFAULT_BUDGET = 1_000_000
_MIN_BUDGET = 10
_MAX_LEAVES = 4096  # that path-finding follows
_SURROGATE_LEAVES = 1024
_SYNTHETIC_ROWS_PER_LEAF = 200
_MIN_SYNTHETIC_ROWS = 20_000
_MAX_SYNTHETIC_CELLS = 2**25
_N_TEST_ROWS = 2000
_N_IMPUTED_ROWS = 16


@pickled_by_name
@dataclass(frozen=True, repr=False)
class Extraction:
    """What `extract_tree` found. It prints as a summary.

    Attributes
    ----------
    model : DecisionTreeClassifier or DecisionTreeRegressor
        The copy.
    method : {"path-finding", "surrogate"}
        How it was made.
    n_queries : int
        Every row that was passed to ``predict``.
    queries : dict of str to int
        The same rows, by what they were for.
    exact : bool
        Whether every row of ``X`` was queried, and gets the same prediction from the copy.
    agreement : float
        The fraction of test rows with the same prediction: the label, or every number to 9 digits.
    fidelity : float
        The fraction of test rows with the same class or, in regression, R² on those rows.
    baseline_fidelity : float
        That of a tree of at most as many leaves, fitted only to the predictions for ``X``.
    ignored : list
        The columns that were not varied, and that the copy does not read.
    """

    model: Cart
    method: Literal["path-finding", "surrogate"]
    n_queries: int
    queries: dict[str, int]
    exact: bool
    agreement: float
    fidelity: float
    baseline_fidelity: float
    ignored: list[Hashable]

    def __repr__(self) -> str:
        measure = "same class" if isinstance(self.model, DecisionTreeClassifier) else "R2"
        lines = {
            "copy": f"{self.model.get_n_leaves():,} leaves ({self.method})",
            "queries": f"{self.n_queries:,}",
            **{f"  {purpose}": f"{count:,}" for purpose, count in self.queries.items()},
            "exact on the given rows": "yes" if self.exact else "no",
            "agreement on new rows": f"{self.agreement:.4f}",
            f"fidelity ({measure})": f"{self.fidelity:.4f}",
            "  from the given rows alone": f"{self.baseline_fidelity:.4f}",
        }
        return "\n".join(f"{name:<29}{value}" for name, value in lines.items())


@warn_once_per_column()
def extract_tree(
    predict: Callable[[Any], Any],
    X: Any,
    *,
    X_test: Any = None,
    max_queries: int | None = None,
    max_leaf_nodes: int | None = None,
    classes: Any = None,
    task: Task = "auto",
    categorical_features: Any = None,
    random_state: "int | np.random.RandomState | None" = 0,
) -> Extraction:
    """Find how many queries would copy your model, by copying it.

    A tree whose leaves have distinct values is copied leaf for leaf, by path-finding. Any other
    model gets a surrogate: a tree fitted to its predictions on ``X`` and on many synthetic rows.

    Parameters
    ----------
    predict : callable
        Takes a table of the type of ``X``, and returns a label, a float, or a row of
        probabilities or floats for each row.
    X : table
        Rows that show which values each column takes.
    X_test : table, optional
        The rows on which the copy is evaluated. By default they are generated from ``X``,
        and real ones may agree less.
    max_queries : int, optional
        The query budget, in rows; by default a million, plus those of the tables.
    max_leaf_nodes : int, optional
        The largest copy. By default path-finding follows up to 4,096 leaves, and a surrogate
        has up to 1,024.
    classes : array-like, optional
        The label of each column of probabilities. By default they are the ``classes_`` of the
        model whose method ``predict`` is, or else 0, 1, 2 and so on.
    task : {"auto", "classification", "regression"}, default="auto"
        Needed only if a plain function returns integers in regression, or floats as labels.
    categorical_features : list of names, positions or booleans, optional
        Columns to read as categories, as in ``fit``.
    random_state : int, RandomState or None, default=0
        Seeds the generated rows.

    Returns
    -------
    Extraction

    Examples
    --------
    >>> import fasttree as ft
    >>> X = {"rooms": [1, 2, 3, 4, 2, 3], "view": ["sea", "sea", "sea", "yard", "yard", "yard"]}
    >>> model = ft.DecisionTreeRegressor().fit(X, [50, 70, 95, 80, 40, 60])
    >>> found = ft.audit.extract_tree(model.predict, X)
    >>> found.exact, found.model.get_n_leaves()
    (True, 6)
    """
    adapter = ModelAdapter.of(predict, task)
    if classes is not None:
        adapter = replace(adapter, classes=read_classes(classes))
    max_leaves = check_optional_integer("max_leaf_nodes", max_leaf_nodes, 2)
    budget = check_optional_integer("max_queries", max_queries, _MIN_BUDGET)
    rng = np.random.default_rng(resolve_seed(random_state, needed=True))
    space = FeatureSpace(X, categorical_features, refine=True)
    n_test = _count_test_rows(space, X_test, budget)
    oracle = Oracle(adapter, space, (budget or _DEFAULT_BUDGET + space.n_rows + n_test) - n_test)

    oracle.purpose = "given rows"
    rows = np.arange(space.n_rows)
    if space.n_rows > oracle.n_remaining:
        rows = np.sort(rng.choice(rows, oracle.n_remaining, replace=False))
    given = oracle.query(space.points()[rows], rows)
    synthesizer = RowSynthesizer(space.axes, given.points, rng)
    extractor = _Extractor(space, oracle, synthesizer, given)
    found = extractor.by_path_finding(max_leaves)
    model = found or extractor.by_surrogate(max_leaves or _SURROGATE_LEAVES)
    baseline = extractor.fit(given, model.get_n_leaves())
    is_exact = _compare(model, oracle, given.predictions, space.table(given.points, rows))[0] == 1

    oracle.purpose = "measuring"
    if X_test is None:
        X_test = space.table(synthesizer.draw(n_test), rng.integers(space.n_rows, size=n_test))
    test_copy = make_replacer(X_test).take(np.arange(n_test))  # the function may modify it
    predictions = oracle.query_table(test_copy, n_test)
    return Extraction(
        model,
        "path-finding" if found else "surrogate",
        oracle.n_queries,
        dict(oracle.queries_by_purpose),
        is_exact and len(rows) == space.n_rows,
        *_compare(model, oracle, predictions, X_test),
        _compare(baseline, oracle, predictions, X_test)[1],
        space.ignored,
    )


@dataclass
class _Extractor:
    """The two methods of extraction."""

    space: FeatureSpace
    oracle: Oracle
    synthesizer: RowSynthesizer
    given: QueryResults

    def by_path_finding(self, max_leaves: int | None) -> Cart | None:
        """The copy of a tree; None if the model is not one that the budget can copy."""
        self.oracle.purpose = "path-finding"
        finder = PathFinder(self.space, self.oracle, self.given, max_leaves or _MAX_LEAVES)
        # The search must start from rows without missing values.
        if np.any(self.given.points == MISSING, axis=1).all():
            rows = self.given.points[: min(_N_IMPUTED_ROWS, self.oracle.n_remaining)]
            finder.add(self.oracle.query(self.synthesizer.impute(rows)))
        if not finder.explore():
            return None
        if not finder.has_distinct_leaves:  # leaves with equal values hide the splits between them
            finder.add(self._query_synthetic(_MIN_SYNTHETIC_ROWS, self.oracle.n_remaining // 2))
            self.oracle.purpose = "path-finding"
            finder.explore()
        classes, targets = self.oracle.targets(finder.queried.predictions)
        n_classes = 0 if classes is None else len(classes)
        tree = assemble_tree(self.space, finder, targets, n_classes, max_leaves or 4 * _MAX_LEAVES)
        if tree is None:
            return None
        return self._as_model(with_input_features(tree, self.space.schema), classes)

    def by_surrogate(self, max_leaves: int) -> Cart:
        """A tree fitted to the predictions for the given rows, and for many synthetic ones."""
        wanted = max(_SYNTHETIC_ROWS_PER_LEAF * max_leaves, _MIN_SYNTHETIC_ROWS)
        generated = self._query_synthetic(wanted, self.oracle.n_remaining)
        return self.fit(concatenate_results([self.given, generated]), max_leaves)

    def fit(self, examples: QueryResults, max_leaves: int) -> Cart:
        """Fit CART. Probabilities are regression targets, so that a near tie is fitted as one."""
        classes, targets = self.oracle.targets(examples.predictions)
        model: Cart = DecisionTreeRegressor() if targets.ndim == 2 else DecisionTreeClassifier()
        width = targets.shape[1] if classes is None else len(classes)
        rows = Dataset(self.space.matrix(examples.points), targets, width, None)
        model.set_params(max_leaf_nodes=max(max_leaves, 2))
        data = FitData(self.space.schema, rows, classes if rows.classifies else None)
        tree = model._fit(data).tree_
        if classes is not None:  # rounding can leave a mean of zeros just under zero
            tree = edits.with_arrays(tree, value_data=tree.value_data.clip(0, 1))
        return self._as_model(tree, classes)

    def _query_synthetic(self, wanted: int, affordable: int) -> QueryResults:
        self.oracle.purpose = "generated rows"
        n_points = min(wanted, affordable, _MAX_SYNTHETIC_CELLS // len(self.space.axes))
        return self.oracle.query(self.synthesizer.draw(n_points))

    def _as_model(self, tree: Tree, classes: NDArray[Any] | None) -> Cart:
        model: Cart = DecisionTreeRegressor() if classes is None else DecisionTreeClassifier()
        model._set_fitted(TreeModel(self.space.schema, (tree,), classes), ccp_alpha_=0.0)
        return model


def _count_test_rows(space: FeatureSpace, X_test: Any, budget: int | None) -> int:
    if X_test is None:
        return _N_TEST_ROWS if budget is None else min(_N_TEST_ROWS, budget // 10)
    n_rows: int = space.schema.read(X_test, "extract_tree").n_rows
    if not n_rows:
        raise ValueError("X_test has no rows")
    if budget is not None and n_rows >= budget:
        raise ValueError(f"max_queries={budget} leaves none after the {n_rows} rows of X_test")
    return n_rows


def _compare(
    model: Cart, oracle: Oracle, predictions: NDArray[np.float64], table: Any
) -> tuple[float, float]:
    """The agreement and the fidelity of a copy, given the original's predictions for a table."""
    classes, targets = oracle.targets(predictions)
    if classes is not None and targets.ndim == 1:
        accuracy = float(np.mean(model.predict(table) == classes[targets]))
        return accuracy, accuracy
    copy_values = model._predict_values(table)
    is_same = np.isclose(copy_values, targets, rtol=1e-9, atol=0).all(axis=1)
    if classes is None:
        return float(is_same.mean()), r2(targets, copy_values)
    is_same_class = copy_values.argmax(axis=1) == targets.argmax(axis=1)
    return float(is_same.mean()), float(is_same_class.mean())
