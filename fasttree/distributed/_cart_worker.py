"""The worker's part in a tree or a forest: sample rows, build histograms, finish small nodes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.base.thread_pool import ThreadPool
from .._core.data.encoder import encode
from .._core.data.row_sampling import poisson_counts_by_key
from .._core.distributed.cart_worker import CartHistogramBuilder, group_rows_by_node
from .._core.grow.cart import grow_cart
from .._core.predict.batch_predict import predict_leaves
from .._core.predict.compiled_model import CompiledModel
from .._core.split.splitter import Splitter
from .._core.tree.tree_view import TreeView
from .._estimators.boosting.heavy_weights import Floats
from .._estimators.ensemble.sampling import split_weights
from .._fit_data import Dataset
from .._tree.tree import Tree
from .._tree.tree_arrays import TreeArrays
from ._codebook import Codebook, CodedPartition
from ._encoding import RowPartition, TargetTotals
from ._engines import Partitions

_TREES_AT_ONCE = 8  # share one reading of the rows; each takes 8 bytes a row
_MAX_MEAN_DRAWS = 100  # of one row; a heavier one weighs more in each draw


@dataclass(frozen=True)
class PoissonBootstrap:
    """Draws each row a Poisson number of times, in proportion to its weight."""

    draws_per_row: float  # of a row of the mean weight
    mean_weight: float | None = None  # None to draw evenly

    def weights(self, seed: int, part: RowPartition) -> Floats:
        """The rows' weights in one tree."""
        if self.mean_weight is None:
            return part.weights * poisson_counts_by_key(part.keys, self.draws_per_row, seed)
        rates, factors = split_weights(part.weights, self.mean_weight)
        means = rates * self.draws_per_row
        capped = np.minimum(means, _MAX_MEAN_DRAWS)
        counts = poisson_counts_by_key(part.keys, capped, seed)
        weights: Floats = counts * factors * (means / capped) * self.mean_weight
        return weights


def plan_bootstrap(parts: Partitions[Any], totals: TargetTotals, n_draws: int) -> PoissonBootstrap:
    """Plan samples of ``n_draws`` rows on average."""
    if totals.min_weight == totals.max_weight:
        return PoissonBootstrap(n_draws / totals.n_rows)
    mean = totals.weight / totals.n_rows
    return PoissonBootstrap(n_draws / parts.reduce(partial(_sum_rates, mean), add), mean)


def _sum_rates(mean_weight: float, part: RowPartition) -> float:
    return float(split_weights(part.weights, mean_weight)[0].sum())


class NodeRequest(NamedTuple):
    """Some open nodes of one tree."""

    arrays: dict[str, NDArray[Any]]  # of the tree so far, with codes as thresholds
    node_indices: NDArray[np.int32]  # by node of the tree: its index in `nodes`, or -1
    nodes: NDArray[Any]
    centers: Floats
    seed: int  # of its sample of the rows
    weight: float  # of its root


class Bundle(NamedTuple):
    """Adjacent open nodes that one worker finishes."""

    request: int
    start: int
    stop: int


class _BundleRows(NamedTuple):
    """One partition's rows of a bundle."""

    first_key: int
    sizes: NDArray[np.int64]  # by node
    codes: NDArray[Any]
    y: Floats
    weights: Floats


@dataclass(frozen=True)
class CartWorker:
    """The jobs that run on workers, with what all the trees of a fit have in common."""

    codebook: Codebook
    n_classes: int  # 0 in regression
    criterion: str
    rules: dict[str, float]
    max_features: int
    shuffle_features: bool
    bootstrap: PoissonBootstrap | None  # None for the rows as they are
    weight_unit: float  # a power of two that brings the weights to about 1

    def histogram_builder(self) -> CartHistogramBuilder:
        """Create one for a single thread."""
        return CartHistogramBuilder(
            self.codebook.n_codes,
            self.codebook.is_high_cardinality,
            self.n_classes,
            self.shuffle_features,
        )

    def draws_any(self, seed: int, part: CodedPartition) -> bool:
        """Whether a tree's sample has a row here."""
        return bool(self._weights(seed, part).any())

    def build_histograms(
        self, requests: list[NodeRequest], part: CodedPartition
    ) -> list[tuple[Floats, Floats]]:
        """Each request's histograms, and the extremes of its nodes' targets."""
        histogram_builder = self.histogram_builder()
        return [
            histogram_builder.build(
                part.codes, part.y, weights * self.weight_unit, rows, starts, request.nodes,
                request.centers,
            )
            for request, weights, rows, starts in self._group_rows(requests, part)
        ]  # fmt: skip

    def scatter(
        self, requests: list[NodeRequest], bundles: list[Bundle], part: CodedPartition
    ) -> dict[int, _BundleRows]:
        """The rows of each bundle."""
        pieces = {}
        for i, (_, weights, rows, starts) in enumerate(self._group_rows(requests, part)):
            for number, (request, start, stop) in enumerate(bundles):
                own = rows[starts[start] : starts[stop]] if request == i else rows[:0]
                if len(own):
                    columns = part.codes.take(own, axis=0), part.y[own], weights[own]
                    sizes = np.diff(starts[start : stop + 1])
                    pieces[number] = _BundleRows(int(part.keys[0]), sizes, *columns)
        return pieces

    def finish(
        self,
        requests: list[NodeRequest],
        bundles: list[Bundle],
        number: int,
        pieces: list[_BundleRows],
    ) -> TreeArrays:
        """The subtree of each node in a bundle, grown in memory."""
        request_index, start, stop = bundles[number]
        _, sizes, *columns = zip(*sorted(pieces, key=lambda piece: piece.first_key), strict=True)
        node_of_row = np.repeat(np.tile(np.arange(stop - start), len(pieces)), np.ravel(sizes))
        in_order = np.argsort(node_of_row, kind="stable")
        codes, y, weights = (np.concatenate(each).take(in_order, axis=0) for each in columns)
        ranges = pairwise([0, *np.cumsum(np.sum(sizes, axis=0)).tolist()])
        request, pool = requests[request_index], ThreadPool(1)
        return TreeArrays.joining(
            [
                self._grow(request, node, pool, codes[i:j], y[i:j], weights[i:j])
                for node, (i, j) in zip(request.nodes[start:stop], ranges, strict=True)
            ]
        )

    def _grow(
        self, request: NodeRequest, node: Any, pool: ThreadPool, *columns: NDArray[Any]
    ) -> Tree:
        codes, y, weights = columns
        fraction = weights.sum() / request.weight if node["depth"] else 1
        rules = self.rules | {"max_depth": int(self.rules["max_depth"]) - int(node["depth"])}
        for name in "min_weight_fraction_leaf", "min_impurity_decrease":
            rules[name] /= max(float(fraction), 1e-300)
        padding_rows = self.codebook.padding_rows()
        matrix = self.codebook.as_values(np.concatenate((codes, padding_rows)))
        y, weights = (np.pad(each, (0, len(padding_rows))) for each in (y, weights))
        rows = Dataset(
            matrix,
            y.astype(np.int32) if self.n_classes else y[:, None],
            self.n_classes or 1,
            None if (weights == 1).all() else weights,
        )
        targets = rows.targets(self.criterion)
        table = encode(matrix, pool, "ranks" if self.max_features < matrix.n_columns else None)
        splitter = Splitter(
            table, targets, pool, self.max_features, None, shuffle_features=self.shuffle_features
        )
        return rows.tree(grow_cart(splitter, targets, rules, None, int(node["seed"]))[0])

    def _group_rows(
        self, requests: list[NodeRequest], part: CodedPartition
    ) -> Iterator[tuple[NodeRequest, Floats, NDArray[np.uint32], NDArray[np.int64]]]:
        """Yield each request, the rows' weights, the rows by node, and each node's offset."""
        matrix = self.codebook.as_codes(part.codes)
        for first in range(0, len(requests), _TREES_AT_ONCE):
            some = requests[first : first + _TREES_AT_ONCE]
            views = [TreeView(r.arrays, matrix.n_columns, self.n_classes or 1) for r in some]
            leaves_by_tree = predict_leaves(CompiledModel(views), matrix, 1).T
            for request, leaves in zip(some, leaves_by_tree, strict=True):
                weights, n_nodes = self._weights(request.seed, part), len(request.nodes)
                rows, starts = group_rows_by_node(leaves, request.node_indices, n_nodes, weights)
                yield request, weights, rows, starts

    def _weights(self, seed: int, part: CodedPartition) -> Floats:
        return part.weights if self.bootstrap is None else self.bootstrap.weights(seed, part)
