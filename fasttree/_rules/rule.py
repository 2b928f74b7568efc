"""One rule, and a sequence of them."""

from dataclasses import dataclass, field
from typing import Any

from .._pickling import pickled_by_name


@pickled_by_name
@dataclass(frozen=True, slots=True)
class Rule:
    """Conditions, and what is predicted for a row that meets them all.

    Attributes
    ----------
    conditions : tuple of str
        One for each column that the rule uses.
    prediction : label, float, or tuple of floats if there are several outputs
    support : float
        The number of training rows, or their total weight if rows are weighted or fractional.
    confidence : float or None
        The fraction of that weight in the predicted class; None in regression.
    impurity : float or None
        The leaf's impurity in regression; otherwise None.
    leaf : int
        The node of the model's ``tree_`` that the rule came from.
    """

    conditions: tuple[str, ...]
    prediction: Any
    support: float
    confidence: float | None
    impurity: float | None
    leaf: int
    _outcome: str = field(repr=False)  # the prediction and its statistics, as printed

    def __str__(self) -> str:
        if not self.conditions:
            return f"always {self._outcome}"
        clauses = map(_parenthesize, self.conditions) if self.conditions[1:] else self.conditions
        return f"if {' and '.join(clauses)} then {self._outcome}"


@pickled_by_name
class RuleSequence(tuple[Rule, ...]):
    """A tuple of rules that prints one to a line."""

    def __repr__(self) -> str:
        return "\n".join(map(str, self))


def _parenthesize(condition: str) -> str:
    return f"({condition})" if condition.endswith(" or missing") else condition
