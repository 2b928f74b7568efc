"""Exceptions and warnings."""

import os
import sys
import warnings
from collections.abc import Iterable
from functools import cache
from types import FrameType


class NotFittedError(ValueError, AttributeError):
    """A model was used before ``fit``.

    Where scikit-learn has been imported, its own ``NotFittedError`` catches this one too.
    """

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        return not_fitted_error, self.args


class ModelFileError(ValueError):
    """A file is not a whole, valid fasttree model."""


class IgnoredColumnsWarning(UserWarning):
    """Text columns whose values seldom repeat were left out of a model."""


class UnseenCategoriesWarning(UserWarning):
    """In a batch to predict, a column holds only categories that the model has not seen."""


def not_fitted_error(message: str) -> NotFittedError:
    """Make an error that scikit-learn recognises, without importing scikit-learn."""
    exceptions = sys.modules.get("sklearn.exceptions")
    kind = _with_base(exceptions.NotFittedError) if exceptions else NotFittedError
    return kind(message)


@cache
def _with_base(base: type) -> type[NotFittedError]:
    return type("NotFittedError", (NotFittedError, base), {})


def find_closest(wrong: object, names: Iterable[object]) -> object:
    """The name that ``wrong`` is most likely a misspelling of, to suggest in an error."""
    from difflib import get_close_matches

    known = {str(name).casefold(): name for name in names}
    close = get_close_matches(str(wrong).casefold(), known, n=1)
    return known[close[0]] if close else None


def data_conversion_warning() -> type[Warning]:
    """Scikit-learn's category for input that had to be reshaped, if it has been imported."""
    return getattr(sys.modules.get("sklearn.exceptions"), "DataConversionWarning", UserWarning)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into fasttree."""
    package = os.path.dirname(__file__) + os.sep
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
