"""What a boosting fit tells its callbacks after each round."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..._pickling import pickled_by_name


@pickled_by_name
@dataclass(frozen=True)
class RoundInfo:
    """The state of a boosting fit after a round.

    Attributes
    ----------
    round : int
        The number of rounds so far, with any that a warm start began with.
    train_loss : float
        The mean loss on the rows that are fitted.
    validation : list of dict
        For each validation set, its ``"loss"`` and the metric of ``scoring``, by name. Rows that
        are held out automatically are one set. Empty if there are none.
    """

    round: int
    train_loss: float
    validation: list[dict[str, float]]


Callback: TypeAlias = Callable[[RoundInfo], object]


def check_callbacks(callbacks: Any) -> Sequence[Callback]:
    """None is the same as an empty list."""
    if callbacks is None:
        return ()
    if not isinstance(callbacks, list | tuple) or not all(map(callable, callbacks)):
        raise ValueError(f"callbacks must be None or a list of functions; got {callbacks!r}")
    return tuple(callbacks)


def call_callbacks(callbacks: Sequence[Callback], info: RoundInfo) -> bool:
    """Whether to stop. Every callback sees the round, even if an earlier one ends the fit."""
    results = [bool(callback(info)) for callback in callbacks]
    return any(results)
