"""Copy a model by asking it questions, and measure how well that went."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._data.features.unseen_categories import warn_once_per_column
from .._data.inputs.replace_columns import make_replacer
from .._estimators.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from .._evaluation import model_adapter
from .._fit_data import Dataset, FitData, with_input_features
from .._model.tree_model import TreeModel
from .._parameters import check_optional_integer, resolve_seed
from .._pickling import pickled_by_name
from .._tree import edits
from .._tree.tree import Tree
from ..metrics import r2
from ..metrics._inputs import read_classes
from ._encoding import GAP, Grid
from ._oracle import Answered, Oracle, join
from ._path_finding import PathFinder
from ._synthetic_rows import Generator
from ._tree_assembly import assemble

Model: TypeAlias = DecisionTreeClassifier | DecisionTreeRegressor

_BUDGET = 1_000_000
_LEAST_BUDGET = 10
_MOST_LEAVES = 4096  # that path-finding follows
_SURROGATE_LEAVES = 1024
_ROWS_PER_LEAF = 200  # that are generated for a surrogate
_LEAST_GENERATED = 20_000
_MOST_GENERATED_CELLS = 2**25
_FRESH_ROWS = 2000
_FILLED_ROWS = 16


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
        Whether every row of ``X`` was asked about, and gets the same answer from the copy.
    agreement : float
        The share of fresh rows that get the same answer: the label, or every number to 9 digits.
    fidelity : float
        The share of fresh rows that get the same class or, for values, R² on those rows.
    baseline_fidelity : float
        That of a tree of at most as many leaves, fitted only to the answers to the rows of ``X``.
    ignored : list
        The columns that were not varied, and that the copy does not read.
    """

    model: Model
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
            "same answer on fresh rows": f"{self.agreement:.4f}",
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
    task: model_adapter.FitData = "auto",
    categorical_features: Any = None,
    random_state: "int | np.random.RandomState | None" = 0,
) -> Extraction:
    """Find how many queries would copy your model, by copying it.

    A tree whose leaves answer distinctly is copied leaf for leaf, by path-finding. Any other model
    gets a surrogate: a tree fitted to its answers on ``X`` and on many rows like those.

    Parameters
    ----------
    predict : callable
        Takes a table of the type of ``X``, and returns a label, a float, or a row of
        probabilities or floats for each row.
    X : table
        Rows that show which values each column takes.
    X_test : table, optional
        The fresh rows on which the copy is measured. By default they are generated from ``X``,
        and real ones may agree less.
    max_queries : int, optional
        The most rows to pass to ``predict``; by default a million, plus those of the tables.
    max_leaf_nodes : int, optional
        The largest copy. By default path-finding follows up to 4,096 leaves, and a surrogate
        has up to 1,024.
    classes : array-like, optional
        The label of each column of probabilities. By default they are the ``classes_`` of the
        model whose method ``predict`` is, or else 0, 1, 2 and so on.
    task : {"auto", "classification", "regression"}, default="auto"
        Needed only if a plain function gives integers that are amounts, or floats that are labels.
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
    predictor = model_adapter.ModelAdapter.of(predict, task)
    if classes is not None:
        predictor = replace(predictor, classes=read_classes(classes))
    max_leaves = check_optional_integer("max_leaf_nodes", max_leaf_nodes, 2)
    budget = check_optional_integer("max_queries", max_queries, _LEAST_BUDGET)
    rng = np.random.default_rng(resolve_seed(random_state, needed=True))
    grid = Grid(X, categorical_features, fine=True)
    n_fresh = _count_fresh_rows(grid, X_test, budget)
    oracle = Oracle(predictor, grid, (budget or _BUDGET + grid.n_rows + n_fresh) - n_fresh)

    oracle.purpose = "given rows"
    rows = np.arange(grid.n_rows)
    if grid.n_rows > oracle.n_left:
        rows = np.sort(rng.choice(rows, oracle.n_left, replace=False))
    given = oracle.ask(grid.points()[rows], rows)
    generator = Generator(grid.axes, given.points, rng)
    copier = _Copier(grid, oracle, generator, given)
    found = copier.by_paths(max_leaves)
    model = found or copier.by_surrogate(max_leaves or _SURROGATE_LEAVES)
    baseline = copier.fit(given, model.get_n_leaves())
    is_exact = _compare(model, oracle, given.answers, grid.table(given.points, rows))[0] == 1

    oracle.purpose = "measuring"
    if X_test is None:
        X_test = grid.table(generator.draw(n_fresh), rng.integers(grid.n_rows, size=n_fresh))
    answers = oracle.ask_table(make_replacer(X_test).take(np.arange(n_fresh)), n_fresh)  # a copy
    return Extraction(
        model,
        "path-finding" if found else "surrogate",
        oracle.n_queries,
        dict(oracle.spent),
        is_exact and len(rows) == grid.n_rows,
        *_compare(model, oracle, answers, X_test),
        _compare(baseline, oracle, answers, X_test)[1],
        grid.ignored,
    )


@dataclass
class _Copier:
    """The two ways to a copy."""

    grid: Grid
    oracle: Oracle
    generator: Generator
    given: Answered

    def by_paths(self, max_leaves: int | None) -> Model | None:
        """The copy of a tree; None if the model is not one that the budget can copy."""
        self.oracle.purpose = "path-finding"
        finder = PathFinder(self.grid, self.oracle, self.given, max_leaves or _MOST_LEAVES)
        if np.any(self.given.points == GAP, axis=1).all():  # the search starts without gaps
            rows = self.given.points[: min(_FILLED_ROWS, self.oracle.n_left)]
            finder.add(self.oracle.ask(self.generator.fill_gaps(rows)))
        if not finder.explore():
            return None
        if not finder.answers_distinctly:  # leaves that answer alike hide the tests between them
            finder.add(self._ask_generated(_LEAST_GENERATED, self.oracle.n_left // 2))
            self.oracle.purpose = "path-finding"
            finder.explore()
        classes, targets = self.oracle.targets(finder.seen.answers)
        n_classes = 0 if classes is None else len(classes)
        tree = assemble(self.grid, finder, targets, n_classes, max_leaves or 4 * _MOST_LEAVES)
        if tree is None:
            return None
        return self._as_model(with_input_features(tree, self.grid.schema), classes)

    def by_surrogate(self, max_leaves: int) -> Model:
        """A tree fitted to the answers to the given rows, and to many like them."""
        wanted = max(_ROWS_PER_LEAF * max_leaves, _LEAST_GENERATED)
        generated = self._ask_generated(wanted, self.oracle.n_left)
        return self.fit(join([self.given, generated]), max_leaves)

    def fit(self, examples: Answered, max_leaves: int) -> Model:
        """CART. Probabilities are fitted as values, so that a near tie counts as one."""
        classes, targets = self.oracle.targets(examples.answers)
        model: Model = DecisionTreeRegressor() if targets.ndim == 2 else DecisionTreeClassifier()
        width = targets.shape[1] if classes is None else len(classes)
        rows = Dataset(self.grid.matrix(examples.points), targets, width, None)
        model.set_params(max_leaf_nodes=max(max_leaves, 2))
        tree = model._fit(
            FitData(self.grid.schema, rows, classes if rows.classifies else None)
        ).tree_
        if classes is not None:  # rounding can leave a mean of zeros just under zero
            tree = edits.with_arrays(tree, value_data=tree.value_data.clip(0, 1))
        return self._as_model(tree, classes)

    def _ask_generated(self, wanted: int, affordable: int) -> Answered:
        self.oracle.purpose = "generated rows"
        n_points = min(wanted, affordable, _MOST_GENERATED_CELLS // len(self.grid.axes))
        return self.oracle.ask(self.generator.draw(n_points))

    def _as_model(self, tree: Tree, classes: NDArray[Any] | None) -> Model:
        model: Model = DecisionTreeRegressor() if classes is None else DecisionTreeClassifier()
        model._set_fitted(TreeModel(self.grid.schema, (tree,), classes), ccp_alpha_=0.0)
        return model


def _count_fresh_rows(grid: Grid, X_test: Any, budget: int | None) -> int:
    if X_test is None:
        return _FRESH_ROWS if budget is None else min(_FRESH_ROWS, budget // 10)
    n_rows: int = grid.schema.read(X_test, "extract_tree").n_rows
    if not n_rows:
        raise ValueError("X_test has no rows")
    if budget is not None and n_rows >= budget:
        raise ValueError(f"max_queries={budget} leaves none after the {n_rows} rows of X_test")
    return n_rows


def _compare(
    model: Model, oracle: Oracle, answers: NDArray[np.float64], table: Any
) -> tuple[float, float]:
    """The agreement and the fidelity of a copy, on a table that the original has answered."""
    classes, targets = oracle.targets(answers)
    if classes is not None and targets.ndim == 1:
        share = float(np.mean(model.predict(table) == classes[targets]))
        return share, share
    estimates = model._predict_values(table)
    is_same = np.isclose(estimates, targets, rtol=1e-9, atol=0).all(axis=1)
    if classes is None:
        return float(is_same.mean()), r2(targets, estimates)
    return float(is_same.mean()), float(np.mean(estimates.argmax(axis=1) == targets.argmax(axis=1)))
