"""Plots of models and of their scores. They need ``pip install "fasttree[plot]"``.

Each function draws on ``ax``, or else on a new figure, and returns the matplotlib axes. A single
tree draws itself, with ``plot()``.
"""

from typing import TYPE_CHECKING, Any

from ._parameters import check_integer

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ._estimators.tree.display import TreeDisplay

__all__ = [
    "confusion_matrix",
    "history",
    "importances",
    "member",
    "partial_dependence",
    "pruning_path",
    "roc",
    "survival",
]


def member(model: Any, index: int) -> "TreeDisplay":
    """Select one tree of an ensemble, to print or plot it.

    Parameters
    ----------
    model : fitted ensemble
    index : int
        An index into ``model.trees_``; negative counts from the end.

    Returns
    -------
    TreeDisplay
        It has a single tree's ``plot``, ``to_text``, ``to_dot``, ``to_html`` and
        ``describe_path``, and a notebook shows it.

    Examples
    --------
    >>> import fasttree as ft
    >>> forest = ft.RandomForestRegressor(bootstrap=False).fit({"age": [10, 20]}, [1.0, 3.0])
    >>> print(member(forest, 0).describe_path({"age": 18}))
    all rows: 2 (2 rows)
    age > 15: 3 (1 row)
    Prediction: 3
    """
    from ._estimators.tree.display import TreeDisplay
    from ._export.diagram import build_diagram

    if not (hasattr(type(model), "trees_") and hasattr(model, "_get_model")):
        raise TypeError(f"model must be a fasttree ensemble; got {type(model).__name__}")
    fitted = model._get_model()
    n_trees = len(fitted.trees)
    index = check_integer("index", index, -n_trees, n_trees - 1) % n_trees
    title = f"Tree {index} of {model!r}"
    class_weight = getattr(getattr(model, "estimator", model), "class_weight", None)
    diagram = build_diagram(
        fitted, index, title, class_weight, model._seen_values, model._shrinkage is not None
    )
    return TreeDisplay(diagram, lambda X: fitted.schema.read(X, title))


def roc(result: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw ROC curves, each with its area.

    Parameters
    ----------
    result : report, RocCurve, or dict of them
        From `fasttree.evaluate` or `fasttree.metrics.roc_curve`. A report of more than two
        classes has a one-vs-rest curve for each of the 10 largest. A dict compares models, named
        by its keys.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    from ._plots.classification import draw_roc

    return draw_roc(result, ax)


def confusion_matrix(result: Any, *, max_classes: int = 20, ax: "Axes | None" = None) -> "Axes":
    """Draw a confusion matrix, shaded by each cell's fraction of its true class.

    Parameters
    ----------
    result : report or ConfusionMatrix
        From `fasttree.evaluate` or `fasttree.metrics.confusion_matrix`.
    max_classes : int, default=20
        Up to 50. If there are more, the smallest classes share the last row and column.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    from ._plots.classification import draw_confusion_matrix

    return draw_confusion_matrix(result, check_integer("max_classes", max_classes, 2, 50), ax)


def importances(source: Any, *, max_features: int = 20, ax: "Axes | None" = None) -> "Axes":
    """Draw a bar for each column, the most important first.

    Parameters
    ----------
    source : fitted model, result of `fasttree.permutation_importance`, or dict
        A model gives its ``feature_importances_``. Permutation importances get error bars of one
        standard deviation. A dict maps names to numbers.
    max_features : int, default=20
        The maximum number of bars, up to 200.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    from ._plots.inspection import draw_importances

    return draw_importances(source, check_integer("max_features", max_features, 1, 200), ax)


def partial_dependence(result: Any, *, output: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Draw how the mean prediction varies with one column, or with two as a heatmap.

    Parameters
    ----------
    result : result of `fasttree.partial_dependence`
        If it kept individual rows, up to 100 of their curves are drawn behind a single mean curve.
    output : class, or number of an output, optional
        By default the second of two classes; otherwise the 6 that vary most, or 1 on a heatmap.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    from ._plots.inspection import draw_partial_dependence

    return draw_partial_dependence(result, output, ax)


def pruning_path(
    model: Any, X: Any = None, y: Any = None, sample_weight: Any = None, *, ax: "Axes | None" = None
) -> "Axes":
    """Draw a tree's cost-complexity pruning path, with the number of leaves on the top axis.

    Parameters
    ----------
    model : fitted single tree
    X, y, sample_weight : optional
        Held-out rows. With them the curve is the ``score`` of up to 60 pruned
        trees, and the best is marked. Without, it is the training impurity.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    from ._plots.training import draw_pruning_path

    return draw_pruning_path(model, X, y, sample_weight, ax)


def history(model: Any, *, metric: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """Draw boosting round by round: gradient boosting's losses or metric, or AdaBoost's errors.

    Parameters
    ----------
    model : fitted gradient boosting or AdaBoost model
    metric : str, optional
        A key of ``validation_history_``, to draw for each validation set. By default it is the
        metric of ``scoring``, if there is one. "loss" also draws the training loss.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    from ._plots.training import draw_history

    return draw_history(model, metric, ax)


def survival(
    model: Any, X: Any, *, by: Any = None, offset: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw the survival curves that a model predicts for some rows.

    Parameters
    ----------
    model : fitted GradientBoostingSurvival
    X : table, or one row as a dict
        Up to 10 rows get a curve each. More get their mean curve, in front of up to 100 of their
        own, which run from the lowest risk to the highest.
    by : array-like of shape (n_rows,), optional
        Labels, with up to 10 values. Each value gets the mean curve of its rows.
    offset : number, array-like or str, optional
        As in the model's ``predict``.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    from ._plots.survival import draw_survival

    return draw_survival(model, X, by, offset, ax)
