"""What ``fasttree fit`` prints about the outliers of its file."""

from typing import Any

import numpy as np

from .._evaluation.formatting import TextTable, format_count, format_name, format_score
from .normalize import Cells

_N_SHOWN = 10


def describe_outliers(model: Any, X: Any, is_used: Cells) -> str:
    """The most unusual rows, each with its most unusual column. ``is_used`` masks the file."""
    scores = model.score_samples(X)
    lowest = np.argsort(scores, kind="stable")[:_N_SHOWN]
    numbers, shown = np.flatnonzero(is_used)[lowest] + 1, X.take(lowest)
    rows = [["row", "score", "most unusual column", "value"]]
    for i, column in enumerate(model.shap_values(shown).argmin(axis=1).tolist()):
        value = shown[column][i].as_py()
        names = shown.column_names[column], "missing" if value is None else str(value)
        score = format_score(scores[lowest[i]])
        rows.append([f"{numbers[i]:,}", score, *(format_name(name, 60) for name in names)])
    flagged = format_count(int((scores < model.offset_).sum()), "row")
    title = f"Flagged {flagged}; --set contamination=0.01 would flag 1%. The most unusual:"
    return f"{title}\n\n{TextTable(rows, left=(2, 3)).text()}"
