"""Each node's prediction and support, as text."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.multilabel import MultiLabel
from .._tree.tree import Tree
from .conditions import printable
from .style import group_digits

_MAX_FIXED_POINT = 1e15  # from here on, the last digits of a double are noise


class NodeLabels:
    """The predictions of a tree's nodes. ``classes`` is None in regression or with ``multilabel``.

    Whether rows were weighted is inferred from the tree, unless a ``class_weight`` is given.
    With the index of a ``positive`` class, its rate is written in place of the predicted class.
    """

    def __init__(
        self,
        tree: Tree,
        classes: NDArray[Any] | None,
        class_weight: Any = None,
        positive: int | None = None,
        is_shrunk: bool = False,
        multilabel: MultiLabel | None = None,
    ) -> None:
        self._tree, self._classes, self._positive = tree, classes, positive
        self._multilabel = multilabel
        self._is_shrunk = is_shrunk  # so that no probability is a fraction of a node's rows
        self._digits = _count_significant_digits(tree.value) if classes is None else []
        self.sizes = node_sizes(tree)
        self._is_weighted = class_weight is not None or _has_sample_weights(tree)
        self._sizes_are_weights = self._is_weighted and self.sizes is tree.weight

    def predict(self, node: int) -> tuple[Any, float | None]:
        """A class and its probability; in regression, a value or a tuple of them, and None.

        Of several labels, a tuple of classes and None.
        """
        start, stop = self._tree.value_start[node : node + 2]
        values = self._tree.value_data[start:stop]
        if self._multilabel is not None:
            codes = self._multilabel.best_classes(values[None])[0].tolist()
            return tuple(map(label_at, self._multilabel.classes, codes)), None
        if self._classes is None:
            return values.item() if len(values) == 1 else tuple(values.tolist()), None
        best = values.argmax()
        return label_at(self._classes, self._tree.value_index[start + best]), values[best].item()

    def to_text(self, node: int) -> str:
        """The prediction, followed by its support."""
        return "{} ({})".format(*self.format_parts(node))

    def format_parts(self, node: int) -> tuple[str, str]:
        """The prediction and its support, separately."""
        if self._positive is not None:
            return self.format_rate(self.rates[node]), self._format_rate_support(self.sizes[node])
        prediction, probability = self.predict(node)
        if probability is None:
            return self.format_values(self._tree.value[node]), self.format_size(self.sizes[node])
        return printable(prediction), self._format_probability(probability, self.sizes[node])

    @cached_property
    def rates(self) -> NDArray[np.float64]:
        """Each node's probability of the positive class."""
        tree = self._tree
        own = np.where(tree.value_index == self._positive, tree.value_data, 0.0)
        return np.add.reduceat(own, tree.value_start[:-1])

    def format_rate(self, rate: float) -> str:
        """A probability of the positive class, with its label."""
        assert self._classes is not None
        assert self._positive is not None
        return f"{format_percent(rate)} {printable(label_at(self._classes, self._positive))}"

    def format_size(self, size: float) -> str:
        """One of the ``sizes``, or a sum of them."""
        return _format_size(size, self._sizes_are_weights)

    def format_values(self, values: Any) -> str:
        """One predicted value, or a list of them. Indicators are written as their classes."""
        if self._multilabel is not None:
            return _format_labels(self._multilabel, values)
        pairs = zip(np.atleast_1d(values), self._digits, strict=True)
        text = ", ".join(format_number(value, n_digits) for value, n_digits in pairs)
        return text if len(self._digits) == 1 else f"[{text}]"

    def _format_probability(self, probability: float, size: float) -> str:
        """A probability is written as a percentage of the rows only if it is one."""
        if self._is_shrunk and size:
            return f"probability {format_percent(probability)}, {self.format_size(size)}"
        if self._sizes_are_weights or not size:
            return _format_support(probability, size, self._sizes_are_weights)
        if self._is_weighted and probability < 1:
            return f"{format_percent(probability)} by weight, {_format_size(size)}"
        if self._has_adjusted_probabilities:
            return f"probability {format_percent(probability)}, {_format_size(size)}"
        return _format_support(probability, size, False)

    def _format_rate_support(self, size: float) -> str:
        """The rows, after a word on the rate unless it is a fraction of them."""
        if not size:
            return "no rows"
        if self._is_shrunk or self._has_adjusted_probabilities:
            return f"adjusted rate, {self.format_size(size)}"
        if self._is_weighted and not self._sizes_are_weights:
            return f"by weight, {self.format_size(size)}"
        return self.format_size(size)

    @cached_property
    def _has_adjusted_probabilities(self) -> bool:
        """Whether some probability is not a ratio of row counts, as under monotonic constraints."""
        tree = self._tree
        if self._is_weighted or _has_fractional_rows(tree):
            return False
        counts = tree.value_data * np.repeat(self.sizes, np.diff(tree.value_start))
        return not np.allclose(counts, np.rint(counts), rtol=1e-9, atol=1e-6)


def _format_labels(multilabel: MultiLabel, indicators: NDArray[np.float64]) -> str:
    """Each label's most probable class, and its probability."""
    parts = []
    for i, (probabilities,) in enumerate(multilabel.probabilities(indicators[None])):
        name = "" if multilabel.names is None else f"{printable(multilabel.names[i])}="
        label = printable(label_at(multilabel.classes[i], int(probabilities.argmax())))
        parts.append(f"{name}{label} {format_percent(round(probabilities.max(), 12))}")
    return f"[{', '.join(parts)}]"


def node_sizes(tree: Tree) -> NDArray[Any]:
    """The number of rows in each node; their weight with C4.5's fractional rows.

    Also their weight if they were not counted, as in a tree from XGBoost.
    """
    return tree.weight if _has_fractional_rows(tree) or not tree.n_samples[0] else tree.n_samples


def _has_fractional_rows(tree: Tree) -> bool:
    return bool(np.any(tree.missing_child == Tree.EVERY_CHILD))


def _has_sample_weights(tree: Tree) -> bool:
    """Whether the nodes' weights cannot be those of rows that each count once."""
    weights, n_rows = tree.weight, tree.n_samples
    if not _has_fractional_rows(tree):
        return not np.allclose(weights, n_rows, rtol=1e-9)
    # A fractional row adds 1 to a node's rows, and less than 1 to its weight.
    return not math.isclose(weights[0], n_rows[0]) or bool(np.any(weights > n_rows + 1e-6))


def label_at(classes: NDArray[Any], index: int) -> Any:
    """A class, as a Python value unless that would change its meaning or how it prints."""
    is_builtin = classes.dtype.kind in "biuUS" or classes.dtype == np.float64
    return classes[index].item() if is_builtin else classes[index]


def _count_significant_digits(values: NDArray[np.float64]) -> list[int]:
    """For each output, six digits, and more if its values share their leading ones."""
    sizes, ranges = np.abs(values).max(axis=0), np.ptp(values / 2, axis=0)
    return [
        min(6 + max(int(math.log10(size / 2 / value_range)), 0), 17) if value_range else 15
        for size, value_range in zip(sizes, ranges, strict=True)
    ]


def format_class(label: Any, probability: float, size: float, is_weight: bool) -> str:
    """A label with its fraction of a number of rows, or of their weight."""
    return f"{printable(label)} ({_format_support(probability, size, is_weight)})"


def format_number(value: float, n_digits: int = 6) -> str:
    """So many significant digits, or all those before the point if they are more."""
    text = f"{value:.{n_digits}g}"
    return group_digits(f"{value:.0f}" if "e+" in text and abs(value) < _MAX_FIXED_POINT else text)


def format_percent(fraction: float) -> str:
    """A percentage to three digits, which is never rounded up to 100%."""
    return f"{100 * (1 if fraction == 1 else min(fraction, 0.999)):.3g}%"


def _format_size(size: float, is_weight: bool = False) -> str:
    """A weight, or a number of rows, which need not be whole."""
    number = f"{size:.2g}" if size < 1 else f"{size:,.1f}".removesuffix(".0")
    return f"weight {number}" if is_weight else f"{number} row{'' if number == '1' else 's'}"


def _format_support(fraction: float, size: float, is_weight: bool) -> str:
    return f"{format_percent(fraction)} of {_format_size(size, is_weight)}" if size else "no rows"
