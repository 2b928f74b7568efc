"""Choose the test that divides answered points without slicing through a box.

CART would slice boxes for a better gain, and distrusts large sets of categories. Boxes that came
from a tree can always be divided cleanly, so the copy needs no more leaves than that tree has.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._encoding import GAP, Axis, Codes
from ._path_finding import NO_BOX

_LAST = np.iinfo(np.int32).max


class Cut(NamedTuple):
    """The axis that is tested, and the points that take the first branch."""

    axis: int
    goes_first: NDArray[np.bool_]


class Cutter:
    """Puts the points in every order that a test can cut, and scores all the cuts at once."""

    def __init__(self, axes: list[Axis]) -> None:
        is_ordered = np.array([axis.is_ordered for axis in axes])
        self._ordered, self._unordered = np.flatnonzero(is_ordered), np.flatnonzero(~is_ordered)
        self._gapped = np.flatnonzero(is_ordered & [axis.has_gaps for axis in axes])
        self._axes = np.concatenate([self._ordered, self._gapped, self._unordered])
        sizes = np.array([len(axes[i].values) + 1 for i in self._unordered], np.intp)
        self._offsets = np.cumsum(sizes) - sizes - GAP  # which number all categories in one run

    def choose(
        self, points: Codes, identities: NDArray[np.intp], boxes: NDArray[np.intp]
    ) -> Cut | None:
        """The most informative of the cuts that slice fewest boxes; None if there is no cut."""
        columns = points.T
        gaps_last = np.where(columns[self._gapped] == GAP, _LAST, columns[self._gapped])
        categories = columns[self._unordered] + self._offsets[:, None]
        ranks = _rank_categories(categories.astype(np.intp, copy=False), identities, boxes)
        keys = np.concatenate([columns[self._ordered], gaps_last, ranks])
        orders = np.argsort(keys, axis=1)
        keys = np.take_along_axis(keys, orders, axis=1)
        # Gaps alone are cut off in the order that has them last.
        is_cut = (keys[:, :-1] < keys[:, 1:]) & (keys[:, :-1] != GAP)
        if not is_cut.any():
            return None
        n_sliced = _count_sliced(boxes, orders)
        is_cut &= n_sliced == n_sliced[is_cut].min()
        scores = np.where(is_cut, _information(identities, orders), -np.inf)
        order, place = np.unravel_index(scores.argmax(), scores.shape)
        goes_first = np.zeros(len(points), bool)
        goes_first[orders[order, : place + 1]] = True
        return Cut(int(self._axes[order]), goes_first)


def _rank_categories(
    categories: NDArray[np.intp], identities: NDArray[np.intp], boxes: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Each cell's place in an order of categories in which those that share a box are adjacent."""
    if not categories.size:
        return categories
    present, cells = np.unique(categories, return_inverse=True)
    is_boxed = boxes != NO_BOX
    members = cells[:, is_boxed].ravel()
    links = (boxes[is_boxed] * len(cells) + np.arange(len(cells))[:, None]).ravel()
    family = _find_families(len(present), members, np.unique(links, return_inverse=True)[1])

    # Beyond that they go by their share of the commonest answer, which is best for two answers.
    is_common = np.tile(identities == np.bincount(identities).argmax(), len(cells))
    n_common, n_cells = np.bincount(cells.ravel(), is_common), np.bincount(cells.ravel())
    family_share = np.bincount(family, n_common)[family] / np.bincount(family, n_cells)[family]
    return np.argsort(np.lexsort((n_common / n_cells, family, family_share)))[cells]


def _find_families(
    n_members: int, members: NDArray[np.intp], links: NDArray[np.intp]
) -> NDArray[np.intp]:
    """For each member, the least one that it is joined to by a chain of shared links."""
    family = np.arange(n_members)
    while True:
        least = np.full(len(links), n_members)
        np.minimum.at(least, links, family[members])
        if (least[links] == family[members]).all():
            return family
        np.minimum.at(family, members, least[links])


def _count_sliced(boxes: NDArray[np.intp], orders: NDArray[np.intp]) -> NDArray[np.float64]:
    """After each point of each order, the boxes that have begun and not ended."""
    labels, places, counts = _occurrences(boxes)
    steps = ((places == 0) * 1.0 - (places == counts - 1)) * (np.sort(boxes) != NO_BOX)
    return _accumulate(steps, labels, orders)


def _information(identities: NDArray[np.intp], orders: NDArray[np.intp]) -> NDArray[np.float64]:
    """After each point of each order, the gain of cutting there, up to a constant."""
    labels, places, counts = _occurrences(identities)
    sizes = np.arange(len(labels) + 1)
    x_log_x = sizes * np.log(np.maximum(sizes, 1))
    rises = np.diff(x_log_x)
    terms = _accumulate(rises[places] - rises[counts - places - 1], labels, orders)
    return terms - x_log_x[1:-1] - x_log_x[-2:0:-1]


def _occurrences(
    labels: NDArray[np.intp],
) -> tuple[NDArray[np.integer], NDArray[np.intp], NDArray[np.intp]]:
    """The labels renumbered; then, in sorted order, each one's place in its run and its length."""
    _, numbers, counts = np.unique(labels, return_inverse=True, return_counts=True)
    places = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    small = numbers.astype(np.min_scalar_type(len(counts)))  # NumPy sorts these by radix
    return small, places, np.repeat(counts, counts)


def _accumulate(
    steps: NDArray[np.float64], labels: NDArray[np.integer], orders: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Running totals along each order, given the step for each occurrence of each label."""
    placed = np.empty(orders.shape)
    np.put_along_axis(placed, np.argsort(labels[orders], axis=1, kind="stable"), steps, axis=1)
    return placed.cumsum(axis=1)[:, :-1]
