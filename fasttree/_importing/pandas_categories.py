"""Find the columns of a LightGBM model's lists of categories.

The model has a list for each training column of a ``category`` dtype, in order, but does not say
which those were. An ordered one is split as numbers, and integers can be split as categories.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.features.categories import match_keys
from .checks import require

_MAX_PAIRS = 1 << 22  # of a list and a column
_ADVICE = "Pass categories={column: names, ...} for all the columns of a category dtype"


def match_category_lists(
    lists: list[list[Any]], infos: list[str], names: tuple[str, ...]
) -> dict[int, list[Any]]:
    """The lists by column, from each column's ``feature_infos``. It refuses to guess in a tie."""
    if not lists:
        return {}
    require(len(lists) <= len(infos), "it has more lists of categories than columns")
    is_categorical = np.array([info != "none" and not info.startswith("[") for info in infos])
    highest, lengths = np.array(list(map(_highest_code, infos))), np.array(list(map(len, lists)))
    columns = np.flatnonzero(is_categorical)
    if len(columns) == len(lists) and (highest[columns] < lengths).all():
        return dict(zip(columns.tolist(), lists, strict=True))
    if len(lists) * len(infos) > _MAX_PAIRS:
        raise ValueError(f"it has too many lists of categories to find their columns. {_ADVICE}")

    # Using a list's last code is weak evidence. It counts only for words, since prediction
    # refuses words in place of numbers, and so would reveal a mistake.
    are_words = np.array([set(map(type, match_keys(each))) == {str} for each in lists])
    uses_last = are_words[:, None] & (highest == lengths[:, None] - 1)
    evidence = is_categorical * (len(lists) + 1.0) + uses_last
    evidence[highest >= lengths[:, None]] = -np.inf
    totals = _best_before(evidence) + evidence + _best_before(evidence[::-1, ::-1])[::-1, ::-1]
    require(totals.max() > -np.inf, "its lists of categories do not fit its columns")

    found = {}
    for each, is_best in zip(lists, totals == totals.max(), strict=True):
        candidates = np.flatnonzero(is_best).tolist()
        if len(candidates) == 1:
            found[candidates[0]] = each
        elif any(infos[i] != "none" for i in candidates):  # no tree splits on the others
            raise ValueError(
                f"LightGBM does not record whether the categories {each[:3]} are those of column "
                f"{names[candidates[0]]!r} or {names[candidates[1]]!r}. {_ADVICE}"
            )
    return found


def _highest_code(info: str) -> float:
    """From "none", "[low:high]" or codes joined by colons. Infinity if they cannot be codes."""
    if info == "none":
        return -np.inf
    values = list(map(float, info.strip("[]").split(":")))
    are_codes = all(map(float.is_integer, values)) and (min(values) >= 0 or info[0] != "[")
    return max(values) if are_codes else np.inf


def _best_before(evidence: NDArray[np.float64]) -> NDArray[np.float64]:
    """By list and column, the most evidence with all the earlier lists in earlier columns."""
    best = np.full_like(evidence, -np.inf)
    best[0] = 0
    for i in range(1, len(best)):
        best[i, 1:] = np.maximum.accumulate(best[i - 1] + evidence[i - 1])[:-1]
    return best
