"""What a node predicts, and on how many rows, in words."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._tree.tree import Tree
from .conditions import printable


class Outcomes:
    """The predictions of a tree's nodes. ``classes`` is None in regression.

    Weights are told from the tree's own statistics, unless the caller knows of a ``class_weight``.
    """

    def __init__(self, tree: Tree, classes: NDArray[Any] | None, class_weight: Any = None) -> None:
        self._tree, self._classes = tree, classes
        self._digits = digits_to_tell_apart(tree.value) if classes is None else []
        self.sizes = sizes_of_nodes(tree)
        self._is_weighted = class_weight is not None or _shows_weights(tree)
        self._sizes_are_weights = self._is_weighted and _divides_rows(tree)

    def predict(self, node: int) -> tuple[Any, float | None]:
        """A class and its share; or an estimate, or a tuple of them, and None."""
        start, stop = self._tree.value_start[node : node + 2]
        values = self._tree.value_data[start:stop]
        if self._classes is None:
            return values.item() if len(values) == 1 else tuple(values.tolist()), None
        best = values.argmax()
        return label_at(self._classes, self._tree.value_index[start + best]), values[best].item()

    def describe(self, node: int) -> str:
        """The prediction, with the rows that it rests on."""
        return "{} ({})".format(*self.describe_in_parts(node))

    def describe_in_parts(self, node: int) -> tuple[str, str]:
        """The prediction, and the rows that it rests on."""
        prediction, share = self.predict(node)
        if share is None:
            return self.describe_estimates(prediction), self.describe_size(self.sizes[node])
        return printable(prediction), self._describe_share(share, self.sizes[node])

    def describe_size(self, size: float) -> str:
        """One of the ``sizes``, or a sum of them."""
        return _describe_size(size, self._sizes_are_weights)

    def describe_estimates(self, values: Any) -> str:
        """One estimate, or a list of them."""
        pairs = zip(np.atleast_1d(values), self._digits, strict=True)
        estimates = ", ".join(f"{value:.{n_digits}g}" for value, n_digits in pairs)
        return estimates if len(self._digits) == 1 else f"[{estimates}]"

    def _describe_share(self, share: float, size: float) -> str:
        """It is called a share of the rows only if it is one."""
        if self._sizes_are_weights or not size:
            return _describe_evidence(share, size, self._sizes_are_weights)
        if self._is_weighted and share < 1:
            return f"{percent(share)} by weight, {count_rows(size)}"
        if self._has_adjusted_shares:
            return f"probability {percent(share)}, {count_rows(size)}"
        return _describe_evidence(share, size, False)

    @cached_property
    def _has_adjusted_shares(self) -> bool:
        """Whether some share is of no whole number of rows, as under a monotonic constraint."""
        tree = self._tree
        if self._is_weighted or _divides_rows(tree):
            return False
        return not _are_whole(tree.value_data * np.repeat(self.sizes, np.diff(tree.value_start)))


def sizes_of_nodes(tree: Tree) -> NDArray[Any]:
    """The rows in each node, counted by weight if the tree divides them."""
    return tree.weight if _divides_rows(tree) else tree.n_samples


def _divides_rows(tree: Tree) -> bool:
    return bool(np.any(tree.missing_child == Tree.EVERY_CHILD))


def _shows_weights(tree: Tree) -> bool:
    """Whether the nodes' weights cannot be those of rows that each count once."""
    weights, n_rows = tree.weight, tree.n_samples
    if not _divides_rows(tree):
        return not np.allclose(weights, n_rows, rtol=1e-9)
    # A divided row adds 1 to a node's rows, and less than 1 to its weight.
    return not math.isclose(weights[0], n_rows[0]) or bool(np.any(weights > n_rows + 1e-6))


def _are_whole(counts: NDArray[np.float64]) -> bool:
    return np.allclose(counts, np.rint(counts), rtol=1e-9, atol=1e-6)


def label_at(classes: NDArray[Any], index: int) -> Any:
    """A class, as a Python value unless that would change its meaning or how it prints."""
    plain = classes.dtype.kind in "biuUS" or classes.dtype == np.float64
    return classes[index].item() if plain else classes[index]


def digits_to_tell_apart(estimates: NDArray[np.float64]) -> list[int]:
    """For each output, six significant digits, and more if its estimates share leading ones."""
    sizes, extents = np.abs(estimates).max(axis=0), np.ptp(estimates / 2, axis=0)
    return [
        min(6 + max(int(math.log10(size / 2 / extent)), 0), 17) if extent else 15
        for size, extent in zip(sizes, extents, strict=True)
    ]


def describe_class(label: Any, share: float, size: float, is_weight: bool) -> str:
    """A label with its share of a number of rows, or of their weight."""
    return f"{printable(label)} ({_describe_evidence(share, size, is_weight)})"


def percent(share: float) -> str:
    """A share to three digits. Rounding never claims the whole."""
    return f"{100 * (1 if share == 1 else min(share, 0.999)):.3g}%"


def count_rows(n_rows: float) -> str:
    """A number of rows, which need not be whole."""
    number = _format_size(n_rows)
    return f"{number} row{'' if number == '1' else 's'}"


def _format_size(size: float) -> str:
    return f"{size:.2g}" if size < 1 else f"{size:.1f}".removesuffix(".0")


def _describe_size(size: float, is_weight: bool) -> str:
    return f"weight {_format_size(size)}" if is_weight else count_rows(size)


def _describe_evidence(share: float, size: float, is_weight: bool) -> str:
    return f"{percent(share)} of {_describe_size(size, is_weight)}" if size else "no rows"
