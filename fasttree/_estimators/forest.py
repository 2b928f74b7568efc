"""Random forests: CART trees on bootstrap samples, with columns drawn for each split."""

from collections.abc import Collection, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._core.cart import grow_cart
from .._core.search import Search
from .._core.team import Team
from .._data.schema import Schema
from .._errors import warn
from .._metrics import r2
from .._threads import count_threads
from .._tree import complexity
from .._tree.tree import Tree
from . import parameters
from .bags import Bag, out_of_bag_means
from .base import ProbabilisticClassifier, Regressor
from .cart_recipe import Constraints, GrowsCart
from .docstrings import documented
from .ensemble import Ensemble
from .nursery import growing
from .training import Rows, for_all_columns, read_classification, read_regression

MOST_TREES = 1_000_000
_ROWS_WORTH_A_THREAD = 256  # smaller trees take less time than passing the GIL about

_PARAMETERS = """{max_depth}
    {cart_limits}
    bootstrap : bool, default=True
        Whether each tree gets its own sample of the rows, drawn with replacement.
    max_samples : int or float, optional
        The size of that sample, or its share of the rows. By default it is as large as the table.
    oob_score : bool, default=False
        Whether to predict each training row from the trees that did not see it, and score that.
    random_state : int or RandomState, optional
        Seeds the samples of rows and columns.
    warm_start : bool, default=False
        Whether ``fit`` keeps the trees that there are, and adds the rest of ``n_estimators``.
    verbose : bool or int, default=0
        Whether to show a progress bar. Needs tqdm.
    ccp_alpha : float, default=0.0
        Cost-complexity pruning for each tree.
    {monotonic_cst}
    {table_parameters}"""

_ATTRIBUTES = """trees_ : list of Tree
        The fitted trees. After Ctrl-C they are those that were finished, if any were.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the impurity removed, averaged over the trees.
    {table_attributes}
    oob_score_ : float
        With ``oob_score``, the ``score`` of the rows that some tree left out."""


class _Forest(GrowsCart, Ensemble):
    n_estimators: int
    bootstrap: bool
    max_samples: float | None
    oob_score: bool
    warm_start: bool
    verbose: int
    ccp_alpha: float

    _bags: tuple[Bag | None, ...] = ()  # by tree; a model file does not keep them

    def _grow(
        self, X: Any, schema: Schema, rows: Rows, classes: NDArray[Any] | None, balanced: bool
    ) -> Self:
        n_trees = parameters.integer("n_estimators", self.n_estimators, 1, MOST_TREES)
        recipe = self._check_recipe(schema, rows)
        rules = self._stopping_rules(len(rows.y), rows.total_weight)
        alpha = parameters.number("ccp_alpha", self.ccp_alpha)
        trees = self._trees_to_keep(schema, classes, rows.width, n_trees)
        seeds = parameters.seeds(self.random_state, n_trees)
        bags = self._choose_bags(rows, seeds, len(trees))

        def grow(search: Search, number: int) -> Tree:
            bag = bags[number]
            sample = bag.draw(rows, balanced) if bag else rows
            own_rules = {**rules, "total_weight": sample.total_weight}
            targets = sample.targets(recipe.criterion)
            arrays = grow_cart(search, targets, own_rules, recipe.max_leaves, seeds[number] + 1)
            return for_all_columns(complexity.prune(rows.tree(arrays), alpha), schema)

        table, template = rows.encode(self.n_jobs, "ranked"), rows.targets(recipe.criterion)
        numbers = range(len(trees), n_trees)
        n_threads = count_threads(self.n_jobs, len(numbers) * (len(rows.y) >= _ROWS_WORTH_A_THREAD))

        def make_search(team: Team) -> Search:
            # Were the first column to win every tie, it would seem to matter more than it does.
            return Search(table, template, team, recipe.max_features, recipe.trends, shuffles=True)

        try:
            with growing(grow, numbers, make_search, n_threads, bool(self.verbose)) as grown:
                for tree in grown:
                    trees.append(tree)
        except KeyboardInterrupt:
            if trees:
                self._keep(schema, trees, classes)
                self._bags = bags[: len(trees)]
            raise
        self._keep(schema, trees, classes)
        self._bags = bags
        if self.oob_score:
            self._score_out_of_bag(X, rows)
        return self

    def _choose_bags(self, rows: Rows, seeds: list[int], n_kept: int) -> tuple[Bag | None, ...]:
        scores, n_rows = parameters.flag("oob_score", self.oob_score), int(rows.taking_part.sum())
        kept = (self._bags or (None,) * n_kept)[:n_kept]
        if not parameters.flag("bootstrap", self.bootstrap):
            if scores or self.max_samples is not None:
                raise ValueError(f"{'oob_score' if scores else 'max_samples'} needs bootstrap=True")
            return (*kept, *[None] * (len(seeds) - n_kept))
        if scores and not all(bag and bag.n_eligible == n_rows for bag in kept):
            raise ValueError(
                "oob_score with warm_start needs the same rows as before, and a forest that was "
                "fitted with bootstrap=True and not loaded from a file"
            )
        n_draws = parameters.draw_count(self.max_samples, n_rows)
        return (*kept, *(Bag(seed, n_draws, n_rows) for seed in seeds[n_kept:]))

    def _trees_to_keep(
        self, schema: Schema, classes: NDArray[Any] | None, width: int, n_trees: int
    ) -> list[Tree]:
        if not (parameters.flag("warm_start", self.warm_start) and self.__sklearn_is_fitted__()):
            return []
        if n_trees < len(self._trees):
            raise ValueError(f"n_estimators is {n_trees}, but {len(self._trees)} trees are fitted")
        if schema != self._schema:
            raise ValueError("warm_start needs the same columns, categories and units of time")
        if width != self._trees[0].n_values or np.any(classes != getattr(self, "classes_", None)):
            raise ValueError("warm_start needs the same classes or number of outputs")
        return self.trees_

    def _score_out_of_bag(self, X: Any, rows: Rows) -> None:
        bags, n_threads = [bag for bag in self._bags if bag], self._count_threads(len(rows.y))
        means = out_of_bag_means(self._router, self._read(X), rows, bags, n_threads)
        scored = ~np.isnan(means[:, 0]) & rows.taking_part
        if rows.classifies:
            self.oob_decision_function_ = means
        else:
            self.oob_prediction_ = means[:, 0] if rows.width == 1 else means
        if not scored.any():
            warn("No row was left out of any tree's sample, so oob_score_ is NaN.")
            self.oob_score_ = np.nan
        elif rows.classifies:
            self.oob_score_ = float(np.mean((means.argmax(axis=1) == rows.y)[scored]))
        else:
            self.oob_score_ = r2(rows.y[scored], means[scored], None)


@documented(parameters=_PARAMETERS, attributes=_ATTRIBUTES)
class RandomForestClassifier(_Forest, ProbabilisticClassifier):
    """A random forest of exact CART trees, whose class shares are averaged.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"gini", "entropy", "log_loss", "misclassification", "gain_ratio"}, default="gini"
        What a split must improve.
    max_features : int, float, "sqrt", "log2" or None, default="sqrt"
        How many columns to draw at random for each split.
    {parameters}
    class_weight : dict, "balanced" or "balanced_subsample", optional
        A factor on the weights of each class's rows. "balanced" is inverse to their number, and
        "balanced_subsample" to their number in each tree's sample.

    Attributes
    ----------
    {class_attributes}
    {attributes}
    oob_decision_function_ : ndarray of shape (n_rows, n_classes)
        With ``oob_score``, those rows' probabilities; NaN for a row that no tree left out.

    Examples
    --------
    >>> import fasttree as ft
    >>> X = {"sky": ["sun", "rain"] * 10, "wind": [3, 12, None, 5] * 5}
    >>> model = ft.RandomForestClassifier(random_state=0).fit(X, ["play", "stay"] * 10)
    >>> model.predict({"sky": "sun", "wind": 3}).tolist()
    ['play']
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool = False,
        random_state: "int | np.random.RandomState | None" = None,
        warm_start: bool = False,
        verbose: int = 0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Constraints = None,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
    ) -> None:
        self._store(dict(locals()))

    @documented()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees.

        {fit_classes}
        """
        class_weight = self.class_weight
        per_bag = isinstance(class_weight, str) and class_weight == "balanced_subsample"
        if per_bag:
            class_weight = None if self.bootstrap else "balanced"
        schema, classes, rows = read_classification(
            X, y, sample_weight, self.categorical_features, class_weight
        )
        return self._grow(X, schema, rows, classes, per_bag)


@documented(parameters=_PARAMETERS, attributes=_ATTRIBUTES)
class RandomForestRegressor(_Forest, Regressor):
    """A random forest of exact CART trees, whose estimates are averaged.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"squared_error", "poisson", "absolute_error"}, default="squared_error"
        What a split must improve.
    max_features : int, float, "sqrt", "log2" or None, default=1.0
        How many columns to draw at random for each split.
    {parameters}

    Attributes
    ----------
    n_outputs_ : int
        The number of columns in ``y``.
    {attributes}
    oob_prediction_ : ndarray of shape (n_rows,) or (n_rows, n_outputs)
        With ``oob_score``, those rows' estimates; NaN for a row that no tree left out.

    Examples
    --------
    >>> import fasttree as ft
    >>> model = ft.RandomForestRegressor(random_state=0).fit([[1], [9]] * 20, [10, 30] * 20)
    >>> model.predict([[0], [7]]).tolist()
    [10.0, 30.0]
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool = False,
        random_state: "int | np.random.RandomState | None" = None,
        warm_start: bool = False,
        verbose: int = 0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Constraints = None,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(dict(locals()))

    @documented()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees.

        {fit_values}
        """
        schema, rows = read_regression(X, y, sample_weight, self.categorical_features)
        return self._grow(X, schema, rows, None, False)
