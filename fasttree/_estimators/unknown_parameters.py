"""Errors for an unknown parameter, which say what to write instead."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from .._errors import find_closest
from .._pickling import is_fasttree_class

_MAX_EXPLAINED = 30
_MIN_ALIAS_SIMILARITY = 0.85  # there are so many aliases that most words resemble one a little


def explaining_unknown_keywords(method: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap ``__init__`` or ``fit``, keeping its signature. Names are checked only if it fails."""

    @wraps(method)
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(self, *args, **kwargs)
        except TypeError:
            accepted = inspect.signature(method).parameters
            takes_any = any(p.kind is p.VAR_KEYWORD for p in accepted.values())
            if takes_any or not (unknown := [name for name in kwargs if name not in accepted]):
                raise
        is_fit = method.__name__ == "fit"
        subject = type(self).__name__ + (".fit" if is_fit else "")
        problem = f"{subject}() got an unexpected keyword argument {{}}"
        raise TypeError(explain_unknown(type(self), unknown, problem, is_fit=is_fit))

    return wrapper


def explain_unknown(cls: Any, names: Iterable[str], problem: str, *, is_fit: bool = False) -> str:
    """A line for each name, which replaces ``{}`` in ``problem``, with advice if there is any."""
    lines = (
        f"{problem.replace('{}', repr(name))}. {advice(cls, name, is_fit=is_fit)}".rstrip()
        for name in list(names)[:_MAX_EXPLAINED]
    )
    return "\n".join(lines)


def advice(cls: Any, name: str, *, is_fit: bool = False) -> str:
    """What to give an estimator's constructor, or its ``fit``, in place of a name; or nothing."""
    from difflib import get_close_matches

    from .parameter_aliases import ALIASES

    # A user's subclass may hide its parent's parameters behind **kwargs.
    own: Any = next(c for c in cls.__mro__ if is_fasttree_class(c))
    of_constructor = cls._defaults().keys() | own._defaults().keys()
    of_fit = list(inspect.signature(own.fit).parameters)[1:]
    here, elsewhere = (of_fit, of_constructor) if is_fit else (of_constructor, of_fit)
    other_place = "the constructor" if is_fit else "fit"
    if name in elsewhere:
        return f"Pass it to {other_place}."

    close = get_close_matches(name.casefold(), [*here, *ALIASES], 1, _MIN_ALIAS_SIMILARITY)
    meant = name if name in ALIASES or not close else close[0]
    if meant in ALIASES and meant not in here:
        ours, note = ALIASES[meant]
        place = "" if ours in here else f" in {other_place}"
        is_known = ours in here or ours in elsewhere
        # The notes, and the absence of an equivalent, are facts about gradient boosting.
        if not own.__name__.startswith("GradientBoosting"):
            if is_known:
                return f"The nearest is {ours!r}{place}."
        elif is_known:
            guess = "" if meant == name else f"If you meant {meant!r}: "
            return f"{guess}Use {ours!r}{place}. {note}".rstrip()
        elif meant == name:
            return f"It has no equivalent. {'' if ours else note}".rstrip()
    closest = find_closest(name, here)
    return "" if closest is None else f"Did you mean {closest!r}?"
