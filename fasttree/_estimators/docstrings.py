"""The parts of their docstrings that estimators share."""

from collections.abc import Callable
from typing import TypeVar

_Documented = TypeVar("_Documented", bound=Callable[..., object])

_PARTS = {
    "max_depth": """max_depth : int, optional
        The most tests on any path.""",
    "table_parameters": """categorical_features : array-like, optional
        Names, positions or a mask of columns to take as categories whatever they hold, besides
        those that are categories by their dtype or as text.
    n_jobs : int, optional
        Threads for fitting and predicting. None and -1 use every core that the process may.
        Results never depend on it.""",
    "class_weight": """class_weight : dict or "balanced", optional
        A factor on the weights of each class's rows. "balanced" is inverse to their number.""",
    "class_attributes": """classes_ : ndarray of shape (n_classes_,)
        The labels that occur, sorted if they can be.
    n_classes_ : int
        How many there are.""",
    "tree_attributes": """tree_ : Tree
        The fitted tree.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the impurity that the tree removes.
    n_features_in_ : int
        The number of columns in the training table.
    feature_names_in_ : ndarray of str
        Their names, if all of them were strings.
    ignored_features_ : list
        The text columns that were left out because their values seldom repeat.""",
}


def documented(**own_parts: str) -> Callable[[_Documented], _Documented]:
    """Fill in each ``{name}`` of a docstring."""

    def fill_in(subject: _Documented) -> _Documented:
        for name, text in (*own_parts.items(), *_PARTS.items()):
            if subject.__doc__:  # absent under -OO
                subject.__doc__ = subject.__doc__.replace(f"{{{name}}}", text)
        return subject

    return fill_in
