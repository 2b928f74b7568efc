"""Infrequent-category grouping for text: common values are kept, and the rest are pooled."""

import numpy as np
from numpy.typing import NDArray

from ..columns import object_array
from ..parsing.text import FEW_VALUES
from .categories import CategoryFeature, unnamed_fraction

POOL = "(other)"


def seldom_repeats(counts: NDArray[np.intp]) -> bool:
    """Whether values with these counts are like names or ids: under two rows each, on average."""
    return len(counts) > FEW_VALUES and 2 * len(counts) > int(counts.sum())


def find_rare(counts: NDArray[np.intp]) -> NDArray[np.bool_]:
    """A mask of the values, given their counts, that belong to a long tail."""
    if seldom_repeats(counts):
        return counts < _min_common_rows(counts)
    occurs_once: NDArray[np.bool_] = counts == 1
    return occurs_once & (np.count_nonzero(occurs_once) > FEW_VALUES)


def pool_rare_categories(
    texts: list[str], counts: NDArray[np.intp], n_missing: int
) -> CategoryFeature | None:
    """The feature of texts with these counts, or None if they are all names or ids."""
    is_rare = find_rare(counts)
    if pooled := bool(is_rare.any()):
        is_rare |= object_array(texts) == POOL
        if is_rare.all() and n_missing < _min_common_rows(counts):
            return None
    common = sorted(np.flatnonzero(~is_rare).tolist(), key=texts.__getitem__)
    categories = list(map(texts.__getitem__, common))
    if not pooled:
        return CategoryFeature(categories, counts=counts[common])
    return CategoryFeature(
        [POOL, *categories],
        pooled=True,
        counts=np.append(counts[is_rare].sum(), counts[common]),
        unnamed_fraction=unnamed_fraction(counts, ~is_rare),
    )


def _min_common_rows(counts: NDArray[np.intp]) -> float:
    """The rows that make a name or id common. Two people may share a name, or a ticket."""
    return min(max(3, int(counts.sum()) / 100), 10)
