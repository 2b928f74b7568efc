"""From the trees' answers to a prediction, as an ONNX graph."""

from collections.abc import Collection, Hashable

import numpy as np
import onnx
from numpy.typing import NDArray

from ..._tree.layout import LEAF, NO_CHILD, run_lengths
from ..._tree.tree_arrays import TreeArrays
from ..blueprint import MEDIAN_SHARE, Blueprint
from .features import Table, read_table
from .graph import DOUBLE, INT64, Graph
from .traversal import blend, walk
from .tree_ensemble import fits_operator, sum_leaves


def to_onnx(model: Blueprint, integers: Collection[Hashable]) -> onnx.ModelProto:
    """The whole model."""
    graph = Graph()
    table = read_table(model, graph, integers)
    scores = (_of_binary if fits_operator(model.trees) else _of_any)(model, table, graph)
    if model.pooling == "median":
        scores = _median(model, graph, scores)
    elif model.divisor != 1:
        scores = graph.Div(scores, model.divisor)
    (_output_estimates if model.classes is None else _output_classes)(model, graph, scores)
    return graph.finish()


def _of_binary(model: Blueprint, table: Table, graph: Graph) -> str:
    """Each row's sums over the trees or, for a median, its estimates."""
    trees, nodes = model.trees, model.trees.arrays
    tree = np.repeat(np.arange(len(trees)), trees.sizes)
    if model.pooling == "median":
        return sum_leaves(trees, table, graph, tree, nodes["value_data"], len(trees))
    if model.pooling == "sum" or (model.classes is None and trees.n_values == 1):
        targets, weights = nodes["value_index"], nodes["value_data"]
        return sum_leaves(trees, table, graph, targets, weights, trees.n_values)

    # The operator's leaves hold one value, and it adds them in any order, which would upset ties.
    answers, numbers = _tabulate(trees, nodes["kind"] == LEAF, graph)
    if model.pooling == "vote":
        answers = np.eye(trees.n_values)[answers.argmax(axis=1)]
    leaves = sum_leaves(trees, table, graph, tree, numbers.astype(np.float64), len(trees))
    leaves = graph.Transpose(graph.Cast(leaves, to=INT64))

    def add_tree(turn: str, sums: str) -> list[str]:
        answer = graph.Gather(answers, graph.Gather(leaves, turn))
        return [graph.Add(sums, graph.Mul(answer, graph.Gather(model.votes, turn)))]

    zeros = graph.zeros(table.matrix, trees.n_values)
    return graph.loop(len(trees), add_tree, [(zeros, DOUBLE)])[0]


def _of_any(model: Blueprint, table: Table, graph: Graph) -> str:
    """As `_of_binary`."""
    trees, nodes = model.trees, model.trees.arrays
    parts = walk(trees, table, graph)
    answers, numbers = _tabulate(
        trees, (nodes["kind"] == LEAF) | (nodes["missing_child"] == NO_CHILD), graph
    )
    at_ends = graph.Gather(answers, graph.Gather(numbers, parts.node))
    values = blend(trees, table, graph, parts, at_ends)
    if model.pooling == "median":
        return graph.Squeeze(values, [2])
    if model.pooling == "vote":
        is_best = graph.Equal(graph.ArgMax(values, axis=2), np.arange(trees.n_values))
        values = graph.Where(is_best, model.votes[:, None], 0.0)
    return graph.Gather(graph.CumSum(values, 1), -1, axis=1)  # unlike a ReduceSum, in order


def _tabulate(
    trees: TreeArrays, is_end: NDArray[np.bool_], graph: Graph
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The answers of some nodes, and each one's row among them. Pure nodes share theirs."""
    nodes, width = trees.arrays, trees.n_values
    lengths = run_lengths(nodes["value_start"], trees.sizes)
    firsts = np.cumsum(lengths) - lengths
    is_pure = (lengths == 1) & (nodes["value_data"][firsts] == 1)
    keys = np.where(is_pure, nodes["value_index"][firsts], width + np.arange(len(lengths)))
    numbers = np.zeros(len(lengths), np.int64)
    distinct, numbers[is_end] = np.unique(keys[is_end], return_inverse=True)
    graph.reserve(8 * len(distinct) * width)
    answers, is_kept = np.zeros((len(distinct), width)), np.repeat(is_end, lengths)
    rows = np.repeat(numbers, lengths)[is_kept]
    answers[rows, nodes["value_index"][is_kept]] = nodes["value_data"][is_kept]
    return answers, numbers


def _median(model: Blueprint, graph: Graph, estimates: str) -> str:
    # The TopK of onnxruntime 1.23 and 1.24 crashes if there are no rows, so one is added.
    estimates = graph.Concat(estimates, np.zeros((1, len(model.trees))), axis=0)
    ascending, trees = graph.apply("TopK", [estimates, [len(model.trees)]], 2, largest=0)
    so_far = graph.CumSum(graph.Gather(model.votes, trees), 1)
    is_past = graph.GreaterOrEqual(so_far, MEDIAN_SHARE * model.divisor)
    return graph.Slice(graph.ReduceMin(graph.Where(is_past, ascending, np.inf), [1]), [0], [-1])


def _output_estimates(model: Blueprint, graph: Graph, scores: str) -> None:
    estimates = graph.Exp(scores) if model.link == "exp" else scores
    if model.trees.n_values == 1:
        graph.output("prediction", graph.Reshape(estimates, [-1]), DOUBLE)
    else:
        graph.output("prediction", estimates, DOUBLE, [model.trees.n_values])


def _output_classes(model: Blueprint, graph: Graph, scores: str) -> None:
    if model.is_log_odds:
        scores = graph.Concat(graph.zeros(scores, 1), scores, axis=1)
    labels = np.array(model.labels, object if isinstance(model.labels[0], str) else None)
    prediction = graph.Gather(labels, graph.ArgMax(scores, axis=1, keepdims=0))
    graph.output("prediction", prediction, onnx.helper.np_dtype_to_tensor_dtype(labels.dtype))
    if model.link == "softmax":
        scores = graph.Softmax(graph.Mul(scores, model.sharpness))
    graph.output("probabilities", scores, DOUBLE, [len(labels)])
