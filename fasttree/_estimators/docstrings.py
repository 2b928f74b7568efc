"""The parts of their docstrings that estimators share."""

import re
from collections.abc import Callable
from typing import TypeVar

_Documented = TypeVar("_Documented", bound=Callable[..., object])

_PARTS = {
    "max_depth": """max_depth : int, optional
        The maximum number of splits on a path from the root to a leaf.""",
    "cart_limits": """min_samples_split : int or float, default=2
        The minimum number of rows in a node that is split; a float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The minimum number of rows in a leaf; a float is a fraction of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The minimum fraction of the total weight in a leaf.
    max_leaf_nodes : int, optional
        The maximum number of leaves. The tree then grows best-first, by decrease in impurity.
    min_impurity_decrease : float, default=0.0
        A split must decrease the impurity, times the node's fraction of the weight, this much.""",
    "sampling": """oob_score : bool or callable, default=False
        Whether to predict each training row from the trees that did not see it, and score that. A
        function ``(y_true, y_pred)`` of labels or values replaces accuracy or R².
    random_state : int or RandomState, optional
        Seeds the samples of rows and columns.
    warm_start : bool, default=False
        Whether ``fit`` keeps the fitted trees, and adds the rest of ``n_estimators``.
    {verbose}""",
    "monotonic_cst": """monotonic_cst : array-like or dict, optional
        1, -1 or 0 for each column, or by column name: the prediction (of the second class's
        probability) may only rise with it, only fall, or is free. For one output or two
        classes, and for columns of numbers, times or ordered categories.""",
    "shrinkage": """shrinkage : float or "cv", default=0.0
        The strength of hierarchical shrinkage, in rows; see ``shrink``. "cv" picks the one with the
        least log loss or squared error on rows that the trees did not see.""",
    "shrinkage_": """shrinkage_ : float
        The strength of hierarchical shrinkage that the model has.""",
    "table_parameters": """categorical_features : array-like, optional
        Names, positions or a mask of columns to take as categories whatever they hold, besides
        those that are categories by their dtype or as text.
    n_jobs : int, optional
        Threads for fitting and predicting. None and -1 use every core that the process may.
        Results never depend on it.""",
    "class_weight": """class_weight : dict or "balanced", optional
        A factor on the weights of each class's rows. "balanced" is inverse to their number. If
        there are several labels, give a list of dicts; a row's factors are multiplied.""",
    "class_attributes": """classes_ : ndarray of shape (n_classes_,)
        The labels that occur, sorted if they can be. With several labels, a list of such arrays.
    n_classes_ : int
        How many there are; with several labels, a list.""",
    "tree_attributes": """tree_ : Tree
        The fitted tree.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's fraction of the total decrease in impurity.
    shrinkage_ : float
        The strength of hierarchical shrinkage that the tree has.
    {table_attributes}""",
    "verbose": """verbose : bool or int, default=0
        Whether to show a progress bar. Needs tqdm.""",
    "ensemble_attributes": """trees_ : list of Tree
        The fitted trees. After Ctrl-C they are those that were finished, if any were.
    estimators_ : list of estimator
        Each of them as a model of its own. ``len``, indexing and iteration give the same.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's fraction of the decrease in impurity, averaged over the trees.
    {table_attributes}""",
    "estimators_samples_": """estimators_samples_ : list of ndarray
        The positions of the rows in each tree's sample, ascending and with repeats. They are drawn
        again on each access. A model file does not keep them.""",
    "table_attributes": """n_features_in_ : int
        The number of columns in the training table.
    feature_names_in_ : ndarray of str
        Their names, if all of them were strings.
    ignored_features_ : list
        The text columns that were left out because their values seldom repeat.""",
    "apply_ensemble": """Parameters
        ----------
        X : table, or one row as a dict

        Returns
        -------
        ndarray of shape (n_rows, n_trees)""",
    "staged": """Parameters
        ----------
        X : table, or one row as a dict

        Yields
        ------
        ndarray
            The prediction after the first round, then after the second, and so on.""",
    "fit_classes": """Parameters
        ----------
        X : array, data frame, sparse matrix, list of rows or dict of columns
            Numbers, booleans, text, categories and times, with or without missing values.
        y : array-like of shape (n_rows,)
            Labels of any type. CART trees, their forests and bagging also take a table or sparse
            matrix of shape (n_rows, n_labels).
        sample_weight : array-like of shape (n_rows,), optional
            A row of weight zero is ignored.

        Returns
        -------
        self""",
    "fit_values": """Parameters
        ----------
        X : array, data frame, sparse matrix, list of rows or dict of columns
            Numbers, booleans, text, categories and times, with or without missing values.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            Finite numbers; none negative under "poisson".
        sample_weight : array-like of shape (n_rows,), optional
            A row of weight zero is ignored.

        Returns
        -------
        self""",
}
_OFFSET = """
        offset : number, array-like, str or list of str, optional
            Added to the raw score, in place of any offset column that the model was fitted with. It
            is required if the fit had an array. With 0, a log link gives the rate per unit."""
_PARTS |= {
    "rows_with_offset": """Parameters
        ----------
        X : table, or one row as a dict
            Columns are matched by name, or by position if there are no names."""
    + _OFFSET,
    "score_with_offset": f"""Parameters
        ----------
        X : table
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional{_OFFSET}

        Returns
        -------
        float""",
    "raw_score": """raw_score : bool, default=False
            Whether to give the sum of the trees and any offset, before the link.""",
    "yields_by_round": _PARTS["staged"][_PARTS["staged"].index("Yields") :],
}
_GROUPS = """
        groups : array-like of shape (n_rows,), optional
            Rows with the same value, such as a patient's, are held out together by any pruning that
            holds rows out.

        Returns"""
_PARTS |= {
    f"{name}_in_groups": _PARTS[name].replace("\n\n        Returns", _GROUPS)
    for name in ("fit_classes", "fit_values")
}


def documented(**own_parts: str) -> Callable[[_Documented], _Documented]:
    """Fill in each ``{name}`` of a docstring."""

    def fill_in(subject: _Documented) -> _Documented:
        for name, text in (*own_parts.items(), *_PARTS.items()):
            if subject.__doc__:  # absent under -OO
                subject.__doc__ = subject.__doc__.replace(f"{{{name}}}", text)
        return subject

    return fill_in


def without_entries(section: str, *names: str) -> str:
    """A section of parameters or attributes, less some that are not its first."""
    return re.sub(rf"\n    ({'|'.join(names)}) : .*(\n        .*)*", "", section)


def documented_as(original: object) -> Callable[[_Documented], _Documented]:
    """Give a method the docstring of the one that it delegates to."""

    def copy_docstring(subject: _Documented) -> _Documented:
        subject.__doc__ = original.__doc__
        return subject

    return copy_docstring
