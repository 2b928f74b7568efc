"""From the trees' answers to a prediction, as an ONNX graph."""

from collections.abc import Collection, Hashable

import numpy as np
import onnx
from numpy.typing import NDArray

from ..._model.tree_model import TreeModel
from ..._tree.layout import LEAF, NO_CHILD, run_lengths
from ..._tree.tree_arrays import TreeArrays
from ..common import (
    MEDIAN_FRACTION,
    class_labels,
    is_voting,
    prepare_model,
    score_divisor,
    tree_weights,
)
from .features import Table, read_table
from .graph import DOUBLE, INT64, Graph
from .traversal import blend, walk
from .tree_ensemble import fits_operator, sum_leaves


def to_onnx(model: TreeModel, integers: Collection[Hashable]) -> onnx.ModelProto:
    """The whole model."""
    model, graph = prepare_model(model), Graph()
    trees = TreeArrays.of(model.trees)
    table = read_table(model, graph, integers)
    scores = (_of_binary if fits_operator(trees) else _of_any)(model, trees, table, graph)
    if model.aggregation == "median":
        scores = _median(model, graph, scores)
    elif (divisor := score_divisor(model)) != 1:
        scores = graph.Div(scores, divisor)
    if model.classes is None:
        _output_estimates(model, graph, scores)
    else:
        _output_classes(model, class_labels(model.classes), graph, scores)
    return graph.finish()


def _of_binary(model: TreeModel, trees: TreeArrays, table: Table, graph: Graph) -> str:
    """Each row's sums over the trees or, for a median, its estimates."""
    nodes = trees.arrays
    tree = np.repeat(np.arange(len(trees)), trees.sizes)
    if model.aggregation == "median":
        return sum_leaves(trees, table, graph, tree, nodes["value_data"], len(trees))
    has_scalar_leaves = (run_lengths(nodes["value_start"], trees.sizes) == 1).all()
    if has_scalar_leaves and (model.aggregation == "sum" or model.classes is None):
        targets, weights = nodes["value_index"], nodes["value_data"]
        return sum_leaves(trees, table, graph, targets, weights, trees.n_values)

    # The operator's leaves hold one value, and it adds them in any order, which would upset ties.
    answers, numbers = _tabulate(trees, nodes["kind"] == LEAF, graph)
    if is_voting(model):
        answers = np.eye(trees.n_values)[answers.argmax(axis=1)]
    leaves = sum_leaves(trees, table, graph, tree, numbers.astype(np.float64), len(trees))
    leaves = graph.Transpose(graph.Cast(leaves, to=INT64))

    def add_tree(turn: str, sums: str) -> list[str]:
        answer = graph.Gather(answers, graph.Gather(leaves, turn))
        return [graph.Add(sums, graph.Mul(answer, graph.Gather(tree_weights(model), turn)))]

    zeros = graph.zeros(table.matrix, trees.n_values)
    return graph.loop(len(trees), add_tree, [(zeros, DOUBLE)])[0]


def _of_any(model: TreeModel, trees: TreeArrays, table: Table, graph: Graph) -> str:
    """As `_of_binary`."""
    nodes = trees.arrays
    parts = walk(trees, table, graph)
    answers, numbers = _tabulate(
        trees, (nodes["kind"] == LEAF) | (nodes["missing_child"] == NO_CHILD), graph
    )
    at_ends = graph.Gather(answers, graph.Gather(numbers, parts.node))
    values = blend(trees, table, graph, parts, at_ends)
    if model.aggregation == "median":
        return graph.Squeeze(values, [2])
    if is_voting(model):
        is_best = graph.Equal(graph.ArgMax(values, axis=2), np.arange(trees.n_values))
        values = graph.Where(is_best, tree_weights(model)[:, None], 0.0)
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


def _median(model: TreeModel, graph: Graph, estimates: str) -> str:
    # The TopK of onnxruntime 1.23 and 1.24 crashes if there are no rows, so one is added.
    estimates = graph.Concat(estimates, np.zeros((1, len(model.trees))), axis=0)
    ascending, trees = graph.apply("TopK", [estimates, [len(model.trees)]], 2, largest=0)
    so_far = graph.CumSum(graph.Gather(tree_weights(model), trees), 1)
    is_past = graph.GreaterOrEqual(so_far, MEDIAN_FRACTION * score_divisor(model))
    return graph.Slice(graph.ReduceMin(graph.Where(is_past, ascending, np.inf), [1]), [0], [-1])


def _output_estimates(model: TreeModel, graph: Graph, scores: str) -> None:
    estimates = graph.Exp(scores) if model.link == "exp" else scores
    if model.n_scores == 1:
        graph.output("prediction", graph.Reshape(estimates, [-1]), DOUBLE)
    else:
        graph.output("prediction", estimates, DOUBLE, [model.n_scores])


def _output_classes(model: TreeModel, classes: list[object], graph: Graph, scores: str) -> None:
    if len(classes) > model.n_scores:  # the one score is the log-odds of the second class
        scores = graph.Concat(graph.zeros(scores, 1), scores, axis=1)
    labels = np.array(classes, object if isinstance(classes[0], str) else None)
    prediction = graph.Gather(labels, graph.ArgMax(scores, axis=1, keepdims=0))
    graph.output("prediction", prediction, onnx.helper.np_dtype_to_tensor_dtype(labels.dtype))
    if model.link == "softmax":
        scores = graph.Softmax(graph.Mul(scores, model.score_scale))
    graph.output("probabilities", scores, DOUBLE, [len(labels)])
