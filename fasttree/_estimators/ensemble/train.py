"""Averages of trees that grow independently, each on its own sample."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._data.schema import Schema
from ..._fit_data import Dataset
from ..._parameters import check_bool, check_integer, draw_seeds
from ..._progress import one_to_a_thread, progress
from ..._threads import count_threads
from ..._tree.tree import Tree
from ..tree.builder import EncodedData, TreeBuilder
from ..tree.spec import FitData
from . import oob
from .base import BaseEnsemble, as_member_sees
from .sampling import (
    RandomSample,
    checksum,
    has_uneven_weights,
    out_of_bag_groups,
    setting_groups_aside,
)
from .warm_start import MAX_TREES, Grove

_ROWS_WORTH_A_THREAD = 256  # smaller trees take less time than passing the GIL about

# Given every tree's bag and the number of the first tree to grow, yields the trees in order.
Growing: TypeAlias = Callable[
    [Sequence[RandomSample | None], int], AbstractContextManager[Iterable[Tree]]
]

SAMPLING = """oob_score : bool, default=False
        Whether to predict each training row from the trees that did not see it, and score that.
    random_state : int or RandomState, optional
        Seeds the samples of rows and columns.
    warm_start : bool, default=False
        Whether ``fit`` keeps the trees that there are, and adds the rest of ``n_estimators``.
    {verbose}"""


class Bagged(BaseEnsemble):
    """An ensemble whose members do not depend on each other."""

    bootstrap: bool
    max_samples: float | None
    oob_score: bool
    warm_start: bool
    oob_score_: float

    _numbers: tuple[str, ...] = ("oob_score_",)
    _row_samples: tuple[RandomSample | None, ...] = ()  # by tree; a model file does not keep them

    def _grow(self, X: Any, task: FitData, balanced: bool = False) -> Self:
        n_trees = check_integer("n_estimators", self.n_estimators, 1, MAX_TREES)
        member, n_columns = self._make_member(), task.rows.matrix.n_columns
        schema, rows, classes = task.schema, as_member_sees(member, task, task.rows), task.classes
        trees = self._trees_to_keep(X, task, n_trees)
        seeds = draw_seeds(self.random_state, n_trees)
        bags = self._choose_bags(rows, seeds, len(trees))
        column_bags = self._choose_column_bags(n_columns, seeds)
        plan = member._plan(task, column_bags[0].n_draws if column_bags else n_columns)
        equip = EncodedData(schema, rows.matrix, self.n_jobs).side_by_side(plan, rows)

        @contextmanager
        def growing(bags: Sequence[RandomSample | None], first: int) -> Iterator[Iterable[Tree]]:
            def grow(grower: TreeBuilder, number: int) -> Tree:
                columns = np.flatnonzero(column_bags[number].draws()) if column_bags else None
                sample = bag.draw(rows, balanced) if (bag := bags[number]) else rows
                return self._grow_member(grower, sample, seeds[number] + 1, columns).tree

            numbers = range(first, n_trees)
            n_tasks = len(numbers) * (len(rows.y) >= _ROWS_WORTH_A_THREAD)
            with (
                one_to_a_thread(grow, numbers, equip, count_threads(self.n_jobs, n_tasks)) as grown,
                progress(grown, len(numbers), self.verbose) as counted,
            ):
                yield counted

        if (n_kept := len(trees)) == n_trees:
            self._warn_of_no_new_trees()
        try:
            with growing(bags, n_kept) as grown:
                for tree in grown:
                    trees.append(tree)
            with self._all_or_nothing():
                self._keep(schema, trees, classes, _row_samples=bags)
                if self._wants_out_of_bag():
                    # A tree that drew a copy of a row, or one of its group, has as good as seen it.
                    grouped = replace(rows, groups=out_of_bag_groups(task.rows))
                    self._score_out_of_bag(X, grouped, *self._out_of_bag_trees(grouped, growing))
                self._look_back(X, task._replace(rows=rows))
        except KeyboardInterrupt:
            if len(trees) > n_kept:
                self._keep(schema, trees, classes, _row_samples=bags[: len(trees)])
            raise
        return self

    def _wants_out_of_bag(self) -> str | None:
        """The parameter that asks for rows to be left out, if one does."""
        return "oob_score" if check_bool("oob_score", self.oob_score) else None

    def _count_draws(self, n_rows: int) -> int | None:
        """The size of each tree's sample; None if it gets the rows as they are."""
        raise NotImplementedError

    def _choose_bags(
        self, rows: Dataset, seeds: list[int], n_kept: int
    ) -> tuple[RandomSample | None, ...]:
        kept, asker = (self._row_samples or (None,) * n_kept)[:n_kept], self._wants_out_of_bag()
        n_rows, source = int(rows.has_weight.sum()), checksum(rows)
        replaces, n_draws = (
            check_bool("bootstrap", self.bootstrap),
            self._count_draws(n_rows),
        )
        if n_draws is None:
            if asker:
                raise ValueError(f"{asker} needs bootstrap=True")
            return (*kept, *[None] * (len(seeds) - n_kept))
        if asker and not all(
            bag and (bag.n_eligible, bag.source) == (n_rows, source) for bag in kept
        ):
            raise ValueError(
                f"{asker} with warm_start needs the same rows and weights as before, and a model "
                "that was fitted with bootstrap=True and not loaded from a file"
            )
        by_weight = replaces and has_uneven_weights(rows)
        recipe = n_draws, n_rows, replaces, source, by_weight
        return (*kept, *(RandomSample(seed, *recipe) for seed in seeds[n_kept:]))

    def _choose_column_bags(self, n_columns: int, seeds: list[int]) -> list[RandomSample]:
        """One for each tree; none if every tree has all the columns."""
        return []

    def _trees_to_keep(self, X: Any, task: FitData, n_trees: int) -> list[Tree]:
        if not (check_bool("warm_start", self.warm_start) and self.__sklearn_is_fitted__()):
            return []
        if n_trees < len(self._trees):
            raise ValueError(f"n_estimators is {n_trees}, but {len(self._trees)} trees are fitted")
        self._require_like_table(task)
        return self.trees_

    def _out_of_bag_trees(
        self, rows: Dataset, growing: Growing
    ) -> tuple[Grove, list[RandomSample]]:
        """The model's own; or, if they have all seen most groups, others grown for the purpose.

        Asking for out-of-bag figures therefore never changes the model.
        """
        bags = list(filter(None, self._row_samples))
        if (without_groups := setting_groups_aside(bags, rows)) is None:
            return self._grove, bags
        with growing(without_groups, 0) as grown:
            return self._make_grove(list(grown), rows.classifies), without_groups

    def _score_out_of_bag(
        self, X: Any, rows: Dataset, grove: Grove, bags: list[RandomSample]
    ) -> None:
        if self.oob_score:
            n_threads = self._count_threads(len(rows.y))
            found = oob.predictions(grove.router, self._read(X), rows, bags, n_threads)
            vars(self).update(found)

    def _look_back(self, X: Any, task: FitData) -> None:
        """Learn whatever else needs both the finished trees and their training rows."""

    def _keep(
        self, schema: Schema, trees: Sequence[Tree], classes: NDArray[Any] | None, **learnt: Any
    ) -> None:
        with self._all_or_nothing():
            for unsaved in ("oob_prediction_", "oob_decision_function_"):
                vars(self).pop(unsaved, None)
            super()._keep(schema, trees, classes, **learnt)
