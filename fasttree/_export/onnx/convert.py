"""Convert a `TreeModel` to ONNX: aggregate the trees, then apply the link."""

from collections.abc import Collection, Hashable
from itertools import pairwise

import numpy as np
import onnx
from numpy.typing import NDArray

from ..._data.multilabel import MultiLabel
from ..._model.link import rank_quantiles
from ..._model.tree_model import TreeModel
from ..._tree.layout import LEAF, NO_CHILD, run_lengths
from ..._tree.tree_arrays import TreeArrays
from ..common import MEDIAN_FRACTION, ExportModel, class_labels
from .features import FeatureMatrix, read_features
from .graph import DOUBLE, INT64, Graph
from .traversal import average_cursors, traverse
from .tree_ensemble import fits_operator, sum_leaves

_VALUES_PER_BLOCK = 1 << 16


def to_onnx(model: TreeModel, integers: Collection[Hashable]) -> onnx.ModelProto:
    """The ONNX model. The columns in ``integers`` are taken as int64."""
    model, graph = ExportModel.of(model), Graph()
    features = read_features(model, graph, integers)
    score = _score_binary if fits_operator(model.trees) else _score_general
    scores = score(model, features, graph)
    if model.aggregation == "median":
        scores = _median(model, graph, scores)
    elif model.divisor != 1:
        scores = graph.Div(scores, model.divisor)
    if features.offsets is not None:
        scores = graph.Add(scores, features.offsets)
    if model.multilabel is not None:
        _add_multilabel_outputs(model, model.multilabel, graph, scores)
    elif model.link == "isolation":
        _add_outlier_outputs(model, graph, graph.Reshape(scores, [-1]))
    elif model.classes is None:
        _add_regression_output(model, graph, scores)
    else:
        _add_class_outputs(model, class_labels(model.classes), graph, scores, model.n_scores)
    return graph.finish()


def _score_binary(model: ExportModel, features: FeatureMatrix, graph: Graph) -> str:
    """Each row's sums over the trees or, for a median, each tree's prediction."""
    trees, nodes = model.trees, model.trees.arrays
    tree = np.repeat(np.arange(len(trees)), trees.sizes)
    if model.aggregation == "median":
        return sum_leaves(trees, features, graph, tree, nodes["value_data"], len(trees))
    has_scalar_leaves = (run_lengths(nodes["value_start"], trees.sizes) == 1).all()
    if has_scalar_leaves and (model.aggregation == "sum" or model.classes is None):
        targets, weights = nodes["value_index"], nodes["value_data"]
        return sum_leaves(trees, features, graph, targets, weights, trees.n_values)

    # The operator's leaves hold one value, and it adds them in any order, which would change ties.
    table, table_rows = _tabulate_values(trees, nodes["kind"] == LEAF, graph)
    if model.is_voting:
        table = np.eye(trees.n_values)[table.argmax(axis=1)]
    leaves = sum_leaves(trees, features, graph, tree, table_rows.astype(np.float64), len(trees))
    leaves = graph.Transpose(graph.Cast(leaves, to=INT64))
    zeros = graph.zeros(features.matrix, trees.n_values)
    if model.aggregation == "sum" and model.tree_weights is None:  # a booster's scores seldom tie
        return _sum_in_blocks(graph, table, leaves, len(trees), zeros)

    def add_tree(index: str, sums: str) -> list[str]:
        values = graph.Gather(table, graph.Gather(leaves, index))
        return [graph.Add(sums, graph.Mul(values, graph.Gather(model.weights, index)))]

    return graph.loop(len(trees), add_tree, [(zeros, DOUBLE)])[0]


def _sum_in_blocks(
    graph: Graph, table: NDArray[np.float64], leaves: str, n_trees: int, zeros: str
) -> str:
    """Add up rows of a table, for as many trees at once as fit a cache. ``leaves`` is by tree."""
    size = graph.Add(graph.Div([_VALUES_PER_BLOCK], graph.Add(graph.Size(zeros), 1)), 1)

    def add_block(index: str, sums: str) -> list[str]:
        start = graph.Mul(index, size)
        values = graph.Gather(table, graph.Slice(leaves, start, graph.Add(start, size)))
        # A product with ones is several times as fast as a ReduceSum.
        ones = graph.Expand(1.0, graph.Shape(values, end=1))
        total = graph.MatMul(ones, graph.Flatten(values))
        return [graph.Add(sums, graph.Reshape(total, [-1, table.shape[1]]))]

    n_blocks = graph.Squeeze(graph.Div(graph.Add(size, n_trees - 1), size))
    return graph.loop(n_blocks, add_block, [(zeros, DOUBLE)])[0]


def _score_general(model: ExportModel, features: FeatureMatrix, graph: Graph) -> str:
    """As `_score_binary`, for trees that do not fit ONNX's operator."""
    trees = model.trees
    cursors = traverse(trees, features, graph)
    is_terminal = (trees.arrays["kind"] == LEAF) | (trees.arrays["missing_child"] == NO_CHILD)
    table, table_rows = _tabulate_values(trees, is_terminal, graph)
    node_values = graph.Gather(table, graph.Gather(table_rows, cursors.node))
    values = average_cursors(trees, features, graph, cursors, node_values)
    if model.aggregation == "median":
        return graph.Squeeze(values, [2])
    if model.is_voting:
        is_best = graph.Equal(graph.ArgMax(values, axis=2), np.arange(trees.n_values))
        values = graph.Where(is_best, model.weights[:, None], 0.0)
    return graph.Gather(graph.CumSum(values, 1), -1, axis=1)  # unlike a ReduceSum, in order


def _tabulate_values(
    trees: TreeArrays, is_terminal: NDArray[np.bool_], graph: Graph
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """A table of some nodes' values, and each node's row in it. Pure nodes share rows."""
    nodes, width = trees.arrays, trees.n_values
    lengths = run_lengths(nodes["value_start"], trees.sizes)
    firsts = np.cumsum(lengths) - lengths
    is_pure = (lengths == 1) & (nodes["value_data"][firsts] == 1)
    keys = np.where(is_pure, nodes["value_index"][firsts], width + np.arange(len(lengths)))
    table_rows = np.zeros(len(lengths), np.int64)
    distinct, table_rows[is_terminal] = np.unique(keys[is_terminal], return_inverse=True)
    graph.reserve(8 * len(distinct) * width)
    node_values, is_kept = np.zeros((len(distinct), width)), np.repeat(is_terminal, lengths)
    rows = np.repeat(table_rows, lengths)[is_kept]
    node_values[rows, nodes["value_index"][is_kept]] = nodes["value_data"][is_kept]
    return node_values, table_rows


def _sort_rows(graph: Graph, values: str, width: int) -> list[str]:
    """Each row's values in ascending order, and their columns. Both have one more row, at the end.

    The TopK of onnxruntime 1.23 and 1.24 crashes if there are no rows.
    """
    values = graph.Concat(values, np.zeros((1, width)), axis=0)
    return graph.apply("TopK", [values, [width]], 2, largest=0)


def _median(model: ExportModel, graph: Graph, predictions: str) -> str:
    ascending, trees = _sort_rows(graph, predictions, len(model.trees))
    cumulative = graph.CumSum(graph.Gather(model.weights, trees), 1)
    is_past = graph.GreaterOrEqual(cumulative, MEDIAN_FRACTION * model.divisor)
    return graph.Slice(graph.ReduceMin(graph.Where(is_past, ascending, np.inf), [1]), [0], [-1])


def _apply_link_to_each(model: ExportModel, graph: Graph, scores: str) -> str:
    """The links that take each score on its own. Any other leaves the scores as they are."""
    match model.link:
        case "exp":
            return graph.Exp(scores)
        case "logistic":  # onnxruntime's Sigmoid loses the digits of small probabilities
            odds_against = graph.Exp(graph.Mul(scores, -model.link_scale))
            return graph.Div(1.0, graph.Add(odds_against, 1.0))
        case "softplus":
            rest = graph.Log(graph.Add(graph.Exp(graph.Neg(graph.Abs(scores))), 1.0))
            return graph.Add(graph.Max(scores, 0.0), rest)
        case "signed_square":
            return graph.Mul(scores, graph.Abs(scores))
    return scores


def _add_regression_output(model: ExportModel, graph: Graph, scores: str) -> None:
    predictions = _apply_link_to_each(model, graph, scores)
    if model.link == "sort":
        ascending = graph.Slice(_sort_rows(graph, scores, model.n_scores)[0], [0], [-1])
        predictions = graph.Gather(ascending, rank_quantiles(model.quantiles), axis=1)
    if model.n_scores == 1 and not model.quantiles:
        graph.output("prediction", graph.Reshape(predictions, [-1]), DOUBLE)
    else:
        graph.output("prediction", predictions, DOUBLE, [model.n_scores])


def _add_outlier_outputs(model: ExportModel, graph: Graph, lengths: str) -> None:
    is_outlier = graph.Less(lengths, model.outlier_score)
    graph.output("prediction", graph.Where(is_outlier, -1, 1), INT64)
    graph.output("score", graph.Neg(graph.Pow(2.0, graph.Neg(lengths))), DOUBLE)


def _add_multilabel_outputs(
    model: ExportModel, multilabel: MultiLabel, graph: Graph, scores: str
) -> None:
    for i, (start, stop) in enumerate(pairwise(multilabel.starts)):
        labels, own = class_labels(multilabel.classes[i]), graph.Slice(scores, [start], [stop], [1])
        own = own if len(labels) > 1 else graph.Add(graph.zeros(own, 1), 1.0)
        _add_class_outputs(model, labels, graph, own, stop - start, f"_{i}")


def _add_class_outputs(
    model: ExportModel,
    labels: list[object],
    graph: Graph,
    scores: str,
    width: int,
    suffix: str = "",
) -> None:
    if len(labels) > width:  # the one score is the second class's log-odds, or its probability
        first = graph.Sub(1.0, scores) if model.link == "identity" else graph.zeros(scores, 1)
        scores = graph.Concat(first, scores, axis=1)
    classes = np.array(labels, object if isinstance(labels[0], str) else None)
    prediction = graph.Gather(classes, graph.ArgMax(scores, axis=1, keepdims=0))
    elem_type = onnx.helper.np_dtype_to_tensor_dtype(classes.dtype)
    graph.output(f"prediction{suffix}", prediction, elem_type)
    if model.is_one_vs_rest:
        scores = _apply_link_to_each(model, graph, scores)
    elif model.link != "identity":
        scores = graph.Softmax(graph.Mul(scores, model.score_scale))
    graph.output(f"probabilities{suffix}", scores, DOUBLE, [len(labels)])
