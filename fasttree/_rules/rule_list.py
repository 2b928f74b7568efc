"""An ordered list of rules that predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from .._data.schema import Schema
from ..metrics._scorers import accuracy_scorer
from .rule import Rule, RuleSequence

if TYPE_CHECKING:
    from .matching import Matcher


@dataclass(frozen=True, eq=False, repr=False)
class RuleList(Sequence[Rule]):
    """Rules in order: a row gets the class of the first that it meets, or else the default.

    A classifier's ``simplify_rules`` makes one. Each rule's support and confidence are those of
    the training rows that it decides, which are those that meet it and no earlier rule.

    Attributes
    ----------
    default : label
        The class of a row that meets no rule.
    classes_ : ndarray
        The model's classes.
    """

    classes_: NDArray[Any]
    _rules: RuleSequence
    _otherwise: Rule
    _answers: NDArray[np.intp]  # each rule's place in classes_, and then the default's
    _matcher: "Matcher"
    _schema: Schema
    _n_jobs: int | None

    @property
    def default(self) -> Any:
        """The class of a row that meets no rule."""
        return self._otherwise.prediction

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the rule that decides each row.

        Parameters
        ----------
        X : table, or one row as a dict

        Returns
        -------
        ndarray of shape (n_rows,)
            Places in the list; its length for a row that gets the default.
        """
        matcher = self._matcher
        matrix = self._schema.read(X, type(self).__name__, find_used=matcher.find_used_columns)
        return matcher.first_rules(matrix, self._n_jobs)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict each row's class.

        Parameters
        ----------
        X : table, or one row as a dict
            Whatever the model takes. A missing value fails a condition that does not allow it.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        labels: NDArray[Any] = self.classes_[self._predict_class_indices(X)]
        return labels

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure accuracy.

        Parameters
        ----------
        X : table
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        float
            The weighted share of rows whose class is predicted.
        """
        best = self._predict_class_indices(X)
        return accuracy_scorer(X, y, sample_weight, self.classes_, len(best))(best)

    def _predict_class_indices(self, X: Any) -> NDArray[np.intp]:
        return self._answers[self.apply(X)]

    def __len__(self) -> int:
        return len(self._rules)

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Rule]: ...
    def __getitem__(self, index: int | slice) -> Rule | Sequence[Rule]:
        return self._rules[index]

    def __repr__(self) -> str:
        if not self._rules:
            return str(self._otherwise)
        return f"{self._rules}\notherwise {self._otherwise._outcome}"
