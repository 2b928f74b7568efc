"""What workers do for a tree or a forest: count rows into histograms, and finish small nodes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.base.thread_pool import ThreadPool
from .._core.data.encoder import encode
from .._core.distributed.cart_worker import CartHistogramBuilder, group_rows_by_node
from .._core.grow.cart import grow_cart
from .._core.predict.batch_predict import predict_leaves
from .._core.predict.compiled_model import CompiledModel
from .._core.split.splitter import Splitter
from .._core.tree.tree_view import TreeView
from .._estimators.boosting.objectives import Floats
from .._fit_data import Dataset
from .._tree.tree import Tree
from .._tree.tree_arrays import TreeArrays
from ._bootstrap import Bootstrap
from ._codebook import Codebook, Coded

_TREES_AT_ONCE = 8  # share one reading of the rows; each takes 8 bytes a row


class Order(NamedTuple):
    """Some shoots of one tree."""

    arrays: dict[str, NDArray[Any]]  # of the tree so far, with codes as thresholds
    places: NDArray[np.int32]  # by node: among the shoots, or -1
    shoots: NDArray[Any]
    centres: Floats
    seed: int  # of its sample of the rows
    weight: float  # of its root


class Bundle(NamedTuple):
    """Adjacent shoots that one worker finishes."""

    order: int
    start: int
    stop: int


class _Piece(NamedTuple):
    """One partition's rows of a bundle."""

    first_key: int
    sizes: NDArray[np.int64]  # by shoot
    codes: NDArray[Any]
    y: Floats
    weights: Floats


@dataclass(frozen=True)
class Jobs:
    """What all the trees of a fit have in common."""

    codebook: Codebook
    n_classes: int  # 0 for values
    criterion: str
    rules: dict[str, float]
    n_draws: int
    shuffles: bool
    bootstrap: Bootstrap | None  # None for the rows as they are
    weight_unit: float  # a power of two that brings the weights to about 1

    def counter(self) -> CartHistogramBuilder:
        """For one thread."""
        return CartHistogramBuilder(
            self.codebook.n_codes, self.codebook.has_many, self.n_classes, self.shuffles
        )

    def draws_any(self, seed: int, part: Coded) -> bool:
        """Whether a tree's sample has a row here."""
        return bool(self._weights(seed, part).any())

    def count(self, orders: list[Order], part: Coded) -> list[tuple[Floats, Floats]]:
        """Each order's histograms, and the extremes of its shoots' targets."""
        counter = self.counter()
        return [
            counter.build(
                part.codes, part.y, weights * self.weight_unit, rows, starts, order.shoots,
                order.centres,
            )
            for order, weights, rows, starts in self._sorted(orders, part)
        ]  # fmt: skip

    def scatter(self, orders: list[Order], bundles: list[Bundle], part: Coded) -> dict[int, _Piece]:
        """The rows of each bundle."""
        pieces = {}
        for i, (_, weights, rows, starts) in enumerate(self._sorted(orders, part)):
            for number, (order, start, stop) in enumerate(bundles):
                own = rows[starts[start] : starts[stop]] if order == i else rows[:0]
                if len(own):
                    columns = part.codes.take(own, axis=0), part.y[own], weights[own]
                    sizes = np.diff(starts[start : stop + 1])
                    pieces[number] = _Piece(int(part.keys[0]), sizes, *columns)
        return pieces

    def finish(
        self, orders: list[Order], bundles: list[Bundle], number: int, pieces: list[_Piece]
    ) -> TreeArrays:
        """The subtree of each shoot in a bundle, grown in memory."""
        place, start, stop = bundles[number]
        _, sizes, *columns = zip(*sorted(pieces, key=lambda piece: piece.first_key), strict=True)
        shoot_of_row = np.repeat(np.tile(np.arange(stop - start), len(pieces)), np.ravel(sizes))
        in_order = np.argsort(shoot_of_row, kind="stable")
        codes, y, weights = (np.concatenate(each).take(in_order, axis=0) for each in columns)
        ranges = pairwise([0, *np.cumsum(np.sum(sizes, axis=0)).tolist()])
        order, pool = orders[place], ThreadPool(1)
        return TreeArrays.joining(
            [
                self._grow(order, shoot, codes[i:j], y[i:j], weights[i:j], pool)
                for shoot, (i, j) in zip(order.shoots[start:stop], ranges, strict=True)
            ]
        )

    def _grow(
        self,
        order: Order,
        shoot: Any,
        codes: NDArray[Any],
        y: Floats,
        weights: Floats,
        pool: ThreadPool,
    ) -> Tree:
        share = weights.sum() / order.weight if shoot["depth"] else 1
        rules = self.rules | {"max_depth": int(self.rules["max_depth"]) - int(shoot["depth"])}
        for name in "min_weight_fraction_leaf", "min_impurity_decrease":
            rules[name] /= max(float(share), 1e-300)
        ballast = self.codebook.ballast()
        matrix = self.codebook.as_values(np.concatenate((codes, ballast)))
        y, weights = (np.pad(each, (0, len(ballast))) for each in (y, weights))
        rows = Dataset(
            matrix,
            y.astype(np.int32) if self.n_classes else y[:, None],
            self.n_classes or 1,
            None if (weights == 1).all() else weights,
        )
        targets = rows.targets(self.criterion)
        table = encode(matrix, pool, "ranks" if self.n_draws < matrix.n_columns else None)
        splitter = Splitter(
            table, targets, pool, self.n_draws, None, shuffle_features=self.shuffles
        )
        return rows.tree(grow_cart(splitter, targets, rules, None, int(shoot["seed"]))[0])

    def _sorted(
        self, orders: list[Order], part: Coded
    ) -> Iterator[tuple[Order, Floats, NDArray[np.uint32], NDArray[np.int64]]]:
        """For each: the rows' weights, the rows shoot by shoot, and where each shoot's start."""
        matrix = self.codebook.as_codes(part.codes)
        for first in range(0, len(orders), _TREES_AT_ONCE):
            some = orders[first : first + _TREES_AT_ONCE]
            views = [TreeView(o.arrays, matrix.n_columns, self.n_classes or 1) for o in some]
            for order, ends in zip(
                some, predict_leaves(CompiledModel(views), matrix, 1).T, strict=True
            ):
                weights = self._weights(order.seed, part)
                yield (
                    order,
                    weights,
                    *group_rows_by_node(ends, order.places, len(order.shoots), weights),
                )

    def _weights(self, seed: int, part: Coded) -> Floats:
        return part.weights if self.bootstrap is None else self.bootstrap.weights(seed, part)
