"""Scikit-learn's trees, forests and gradient boosting, read from their fitted attributes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.columns import is_missing
from .._data.features.feature_types import NUMBER
from .._data.multilabel import MultiLabel
from .._data.schema import Schema
from .._files.contents import Contents
from .._model.link import Link
from .._pickling import find_class
from .._tree.float32 import widen_bounds
from .._tree.layout import roots_of_nodes
from .boosted import BoostedModel
from .checks import unsupported
from .source_trees import Flags, Floats, Integers, OrderedTrees, SourceTrees

# These say how the source ran, or ask for attributes that are not imported.
_NOT_COPIED = {"n_jobs", "verbose", "warm_start", "oob_score"}
_LINKS: dict[str, tuple[Link, float]] = {
    "IdentityLink": ("identity", 1.0),
    "LogLink": ("exp", 1.0),
    "LogitLink": ("softmax", 1.0),
    "HalfLogitLink": ("softmax", 2.0),
    "MultinomialLogit": ("softmax", 1.0),
}


def read_tree_or_forest(model: Any, name: str) -> Contents:
    """The contents of fasttree's estimator of this name, with the same parameters."""
    is_forest = hasattr(model, "estimators_")
    members = [each.tree_ for each in (model.estimators_ if is_forest else [model])]
    trees, classes, multilabel = _join_trees(members), getattr(model, "classes_", None), None
    if classes is not None and model.n_outputs_ > 1:
        classes, multilabel = None, MultiLabel([np.array(each) for each in model.classes_])
        trees.values = _as_indicators(trees.values, multilabel)
    n_features = model.n_features_in_
    arrays = OrderedTrees.of(trees).finish(n_features, omits_zeros=classes is not None)
    copied = find_class(name)._defaults().keys() - _NOT_COPIED
    params = {key: value for key, value in model.get_params(False).items() if key in copied}
    schema = Schema(_read_names(model), (NUMBER,) * n_features)
    scalars = {} if is_forest else {"ccp_alpha_": float(model.ccp_alpha)}
    classes = None if classes is None else np.array(classes)
    return Contents(name, params, schema, classes, scalars, arrays, multilabel=multilabel)


def read_gradient_boosting(model: Any) -> BoostedModel:
    """A ``GradientBoostingClassifier`` or ``GradientBoostingRegressor``."""
    init = model.init_
    is_dummy = type(init).__name__ in ("DummyClassifier", "DummyRegressor")
    if not (isinstance(init, str) or (is_dummy and init.strategy != "stratified")):
        raise unsupported(f"an init whose predictions vary, such as {type(init).__name__}")
    trees = _join_trees([each.tree_ for each in model.estimators_.ravel()])
    trees.values *= model.learning_rate
    totals, roots = trees.impurity * trees.weight, roots_of_nodes(trees.sizes)
    gains = totals - totals[roots + trees.left] - totals[roots + trees.right]
    trees.impurity = np.where(trees.is_split, gains, 0)

    row = np.zeros((1, model.n_features_in_), np.float32)
    initial_scores = model._raw_predict_init(row)[0]
    if len(getattr(model, "classes_", ())) == 2:
        # A raw score of 0 is of the second class here, and of the first everywhere else.
        last = trees.values[-trees.sizes[-1] :]
        last[last == 0] = np.finfo(np.float64).tiny
    return _as_boosted(model, trees, initial_scores)


def read_histogram_boosting(model: Any) -> BoostedModel:
    """A ``HistGradientBoostingClassifier`` or ``HistGradientBoostingRegressor``."""
    members = [predictor for predictors in model._predictors for predictor in predictors]
    nodes = np.concatenate([each.nodes for each in members])
    is_leaf = nodes["is_leaf"] > 0
    columns, categories = np.arange(model.n_features_in_), {}
    if model.is_categorical_ is not None:  # its trees number the categorical columns first
        columns = np.argsort(~model.is_categorical_, kind="stable")
        encoder = model._preprocessor.named_transformers_["encoder"]
        for i, names in zip(columns.tolist(), encoder.categories_, strict=False):
            categories[i] = [name for name in names if not is_missing(name)]
    trees = SourceTrees(
        np.array([len(each.nodes) for each in members]),
        np.where(is_leaf, -1, nodes["left"].astype(np.int64)),
        nodes["right"].astype(np.int64),
        columns[nodes["feature_idx"]],
        nodes["num_threshold"],
        nodes["missing_go_to_left"] > 0,
        np.zeros(len(nodes), bool),
        nodes["count"].astype(np.int64),
        nodes["count"].astype(np.float64),
        np.where(is_leaf, 0, nodes["gain"]),
        nodes["value"][:, None],
    )
    bitsets = np.concatenate([each.raw_left_cat_bitsets for each in members])
    n_bitsets = np.array([len(each.raw_left_cat_bitsets) for each in members])
    bitset = (np.cumsum(n_bitsets) - n_bitsets).repeat(trees.sizes) + nodes["bitset_idx"]

    def goes_left(splits: Integers, codes: Integers) -> Flags:
        is_left: Flags = bitsets[bitset[splits], codes // 32] >> codes % 32 & 1 > 0
        return is_left

    splits = np.flatnonzero((nodes["is_categorical"] > 0) & ~is_leaf)
    counts = np.array([len(categories.get(i, ())) for i in range(len(columns))])
    trees.list_categories(splits, counts[trees.feature[splits]], goes_left)
    read = _as_boosted(model, trees, model._baseline_prediction.ravel())
    read.categories = categories
    return read


def _as_boosted(model: Any, trees: SourceTrees, initial_scores: Floats) -> BoostedModel:
    if (link := type(model._loss.link).__name__) not in _LINKS:
        raise unsupported(f"scikit-learn's link {link}")
    classes = np.array(model.classes_) if hasattr(model, "classes_") else None
    objective = model.loss if isinstance(model.loss, str) else type(model.loss).__name__
    outputs = np.arange(len(trees.sizes)) % len(initial_scores)
    columns = model.n_features_in_, _read_names(model)
    return BoostedModel(
        "scikit-learn", objective, trees, outputs, initial_scores, *columns, *_LINKS[link], classes
    )


def _read_names(model: Any) -> tuple[str, ...] | None:
    return tuple(map(str, getattr(model, "feature_names_in_", ()))) or None


def _join_trees(members: list[Any]) -> SourceTrees:
    """From ``tree_`` attributes, which round their input to float32."""

    def join(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(tree, name) for tree in members])

    left = join("children_left")
    return SourceTrees(
        np.array([tree.node_count for tree in members]),
        left,
        join("children_right"),
        join("feature"),
        widen_bounds(join("threshold")),
        join("missing_go_to_left") > 0,
        np.zeros(len(left), bool),
        join("n_node_samples"),
        join("weighted_n_node_samples"),
        join("impurity"),
        join("value").reshape(len(left), -1),
    )


def _as_indicators(values: Floats, multilabel: MultiLabel) -> Floats:
    """From the probabilities by label and class, padded to the most classes."""
    values = values.reshape(len(values), len(multilabel), -1)
    if multilabel.is_binary:
        return np.asarray(values[:, :, 1:].sum(axis=2))
    return values[:, np.arange(values.shape[2]) < multilabel.n_classes[:, None]]
