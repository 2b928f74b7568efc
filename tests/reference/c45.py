"""C4.5 and ID3 in plain Python, slow and literal, as a reference for the core.

A case is a tuple of values, a class and a weight. A missing value is None, and a category is its
number. `sizes` gives each column's declared categories, or 0 for numbers.
"""

import itertools
import math
from dataclasses import dataclass, field
from fractions import Fraction
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest

TOLERANCE = 1e-6


@dataclass
class Node:
    probabilities: list
    weight: float
    column: int = -1
    bounds: list | None = None  # of every branch but the last
    groups: list | None = None  # each branch's categories
    presence: bool = False
    children: list = field(default_factory=list)

    def branch(self, values):
        value = values[self.column]
        if self.presence:
            return int(value is None)
        if value is None:
            return None
        if self.groups is None:
            return sum(value > bound for bound in self.bounds)
        return next((i for i, group in enumerate(self.groups) if value in group), None)

    @property
    def label(self):
        return next(
            i for i, p in enumerate(self.probabilities) if p > max(self.probabilities) - 1e-12
        )


def as_cases(X, y, w=None):
    rows = [tuple(None if value != value else value for value in row) for row in X.tolist()]
    weights = [1.0] * len(rows) if w is None else w.tolist()
    scale = max(sum(weight > 0 for weight in weights) / sum(weights), 1)
    return [(r, c, v * scale) for r, c, v in zip(rows, y.tolist(), weights, strict=True) if v > 0]


def total(cases):
    return sum(weight for _, _, weight in cases)


def by_class(cases):
    weights = {}
    for _, label, weight in cases:
        weights[label] = weights.get(label, 0) + weight
    return weights


def errors(cases):
    return total(cases) - max(by_class(cases).values(), default=0)


def bits(weights):
    total_weight = sum(weights)
    return -sum(w / total_weight * math.log2(w / total_weight) for w in weights if w > 1e-12)


def entropy(cases):
    return bits(by_class(cases).values())


def gain_of(parts, cases):
    known = list(itertools.chain(*parts))
    left = sum(total(part) * entropy(part) for part in parts)
    return (total(known) * entropy(known) - left) / total(cases)


def split_information(parts, cases):
    weights = [total(part) for part in parts]
    return bits([*weights, total(cases) - sum(weights)])


def values_of(cases, column):
    return sorted({values[column] for values, _, _ in cases} - {None})


def parts_of(cases, n_branches, **split):
    """The cases that take each branch, without those that take none."""
    node, parts = Node([], 0, **split), [[] for _ in range(n_branches)]
    for case in cases:
        if (branch := node.branch(case[0])) is not None:
            parts[branch].append(case)
    return parts


def parts_at(node, cases):
    split = {name: getattr(node, name) for name in ("column", "bounds", "groups", "presence")}
    return parts_of(cases, len(node.children), **split)


def with_missing(parts, cases, node, weights=None):
    missing = [case for case in cases if node.branch(case[0]) is None]
    weights = weights or [total(part) for part in parts]
    return [
        part + [(values, c, w * weight / sum(weights)) for values, c, w in missing if weight]
        for part, weight in zip(parts, weights, strict=True)
    ]


class Learner:
    def __init__(self, cases, sizes, n_classes, max_depth=None):
        self.cases, self.sizes, self.n_classes, self.max_depth = cases, sizes, n_classes, max_depth
        self.values = [values_of(cases, column) for column in range(len(sizes))]

    def leaf(self, cases, parent=None):
        if not cases:
            return Node(parent.probabilities, 0)
        weights, total_weight = by_class(cases), total(cases)
        return Node([weights.get(c, 0) / total_weight for c in range(self.n_classes)], total_weight)

    def grow(self, cases, parent=None, depth=0):
        node = self.leaf(cases, parent)
        if len(by_class(cases)) > 1 and depth != self.max_depth and (best := self.choose(cases)):
            split, parts = best
            vars(node).update(split)
            parts = self.distribute(parts, cases, node)
            node.children = [self.grow(part, node, depth + 1) for part in parts]
        return node

    def distribute(self, parts, cases, node):
        return parts

    def presence_split(self, cases, column):
        split = {"column": column, "presence": True}
        return split, parts_of(cases, 2, **split)


class C45(Learner):
    def __init__(
        self,
        cases,
        sizes,
        n_classes,
        held_out=(),
        pruning="error_based",
        subtree_raising=True,
        threshold_criterion="gain",
        min_samples_leaf=2,
        confidence=0.25,
        max_depth=None,
    ):
        super().__init__(cases, sizes, n_classes, max_depth)
        self.min_weight, self.confidence, self.raising = (
            min_samples_leaf,
            confidence,
            subtree_raising,
        )
        self.by_ratio, self.n_raised = threshold_criterion == "gain_ratio", 0
        high_cardinality = [size > 0.3 * total([*cases, *held_out]) - TOLERANCE for size in sizes]
        self.averaged = [all(high_cardinality) or not flag for flag in high_cardinality]
        self.root = self.grow(cases)
        if pruning == "reduced_error":
            self.prune_on(self.root, held_out)
            return
        self.collapse(self.root)
        if pruning:
            self.root = self.prune(self.root, cases, None)

    def distribute(self, parts, cases, node):
        return with_missing(parts, cases, node)

    def choose(self, cases):
        if total(cases) < 2 * self.min_weight - TOLERANCE or errors(cases) < TOLERANCE:
            return None
        candidates = [
            candidate for i in range(len(self.sizes)) if (candidate := self.candidate(cases, i))
        ]
        gains = [gain for gain, split, _ in candidates if self.averaged[split["column"]]]
        best, best_ratio = None, 0
        for gain, split, parts in candidates if gains else []:
            ratio = gain / split_information(parts, cases)
            if gain >= sum(gains) / len(gains) - 1e-3 and ratio > best_ratio + TOLERANCE:
                best, best_ratio = (split, parts), ratio
        return best

    def candidate(self, cases, column):
        if len(self.values[column]) == 1:
            split, parts = self.presence_split(cases, column)
        elif size := self.sizes[column]:
            split = {"column": column, "groups": [[value] for value in range(size)]}
            parts = parts_of(cases, size, **split)
        else:
            return self.threshold_candidate(cases, column)
        if sum(total(part) >= self.min_weight - TOLERANCE for part in parts) < 2:
            return None
        return gain_of(parts, cases), split, parts

    def threshold_candidate(self, cases, column):
        known = [case for case in cases if case[0][column] is not None]
        tenth = 0.1 * total(known) / self.n_classes
        min_weight = self.min_weight if tenth <= self.min_weight + TOLERANCE else min(tenth, 25)
        best, best_score, n_candidates = None, 0, 0
        for low, high in itertools.pairwise(values_of(cases, column)):
            parts = [[c for c in known if (c[0][column] > low) == side] for side in (False, True)]
            if min(map(total, parts)) < min_weight - TOLERANCE:
                continue
            n_candidates += 1
            gain = gain_of(parts, cases)
            score = gain / split_information(parts, cases) if self.by_ratio else gain
            if score > best_score + TOLERANCE:
                best, best_score = (gain, (low + high) / 2, parts), score
        if best is None:
            return None
        gain, middle, parts = best
        gain -= 0 if self.by_ratio else math.log2(n_candidates) / total(cases)
        bound = max(value for value in self.values[column] if value <= middle + 1e-12)
        return (gain, {"column": column, "bounds": [bound]}, parts) if gain > TOLERANCE else None

    def training_errors(self, node):
        if node.children:
            return sum(map(self.training_errors, node.children))
        return node.weight * (1 - max(node.probabilities))

    def collapse(self, node):
        if self.training_errors(node) >= node.weight * (1 - max(node.probabilities)) - 1e-3:
            node.children = []
        for child in node.children:
            self.collapse(child)

    def added_errors(self, n, e):
        if e < 1:
            at_zero = n * (1 - self.confidence ** (1 / n))
            return at_zero + e * (self.added_errors(n, 1) - at_zero)
        if e + 0.5 >= n:
            return max(n - e, 0)
        z, c = NormalDist().inv_cdf(1 - self.confidence), e + 0.5
        return n * (c + z * z / 2 + z * math.sqrt(c * (1 - c / n) + z * z / 4)) / (n + z * z) - e

    def estimate(self, node, cases):
        """The errors expected of a subtree, or of a leaf if it is None, on these cases."""
        if total(cases) < TOLERANCE:
            return 0
        if node is None or not node.children:
            return errors(cases) + self.added_errors(total(cases), errors(cases))
        parts = with_missing(parts_at(node, cases), cases, node)
        return sum(map(self.estimate, node.children, parts))

    def prune(self, old, cases, parent):
        leaf = self.leaf(cases, parent)
        if not old.children or not cases:
            return leaf
        node = Node(**{**vars(old), "probabilities": leaf.probabilities, "weight": leaf.weight})
        parts = with_missing(parts_at(old, cases), cases, old)
        node.children = [self.prune(*pair, node) for pair in zip(old.children, parts, strict=True)]
        max_weight = max(child.weight for child in node.children)
        heaviest = [child for child in node.children if child.weight > max_weight - TOLERANCE][-1]
        as_leaf, as_tree = self.estimate(None, cases), self.estimate(node, cases)
        as_branch = self.estimate(heaviest, cases) if self.raising else math.inf
        if as_leaf <= min(as_tree, as_branch) + 0.1 + TOLERANCE:
            return leaf
        if as_branch <= as_tree + 0.1 + TOLERANCE:
            self.n_raised += 1
            return self.prune(heaviest, cases, parent)
        return node

    def prune_on(self, node, cases):
        as_leaf = sum(weight for _, label, weight in cases if label != node.label)
        if not node.children:
            return as_leaf
        weights = [child.weight for child in node.children]
        parts = with_missing(parts_at(node, cases), cases, node, weights)
        as_tree = sum(map(self.prune_on, node.children, parts))
        if as_leaf <= as_tree + 1e-9:
            node.children = []
        return min(as_leaf, as_tree)


class ID3(Learner):
    def __init__(
        self, cases, sizes, n_classes, n_bins=10, min_weight_fraction_leaf=0, max_depth=None
    ):
        super().__init__(cases, sizes, n_classes, max_depth)
        self.min_weight = min_weight_fraction_leaf * total(cases)
        self.edges = [edges_of(values, n_bins) for values in self.values]
        self.root = self.grow(cases)

    def choose(self, cases):
        best, to_beat = None, TOLERANCE * entropy(cases)
        for column, size in enumerate(self.sizes):
            if len(self.values[column]) == 1:
                split, parts = self.presence_split(cases, column)
            elif size:
                split = {"column": column, "groups": [[v] for v in values_of(cases, column)]}
                parts = parts_of(cases, len(split["groups"]), **split)
            else:
                split = {"column": column, "bounds": self.edges[column]}
                parts = parts_of(cases, len(split["bounds"]) + 1, **split)
            gain = gain_of(parts, cases)
            if gain > to_beat and all(
                total(part) >= self.min_weight - TOLERANCE for part in parts if part
            ):
                best, to_beat = (split, parts), gain + 1e-12
        return best


def edges_of(values, n_bins):
    """Worked out exactly on the values as they are written, and rounded once."""
    low, high = (Fraction(str(value)) for value in (values[0], values[-1]))
    return [float(low + (high - low) * i / n_bins) for i in range(1, n_bins)]


class Grouping(Learner):
    def __init__(
        self,
        cases,
        sizes,
        n_classes,
        max_groups=4,
        good_gain=0.5,
        good_error=0.05,
        min_weight_fraction_leaf=0,
        max_depth=None,
    ):
        super().__init__(cases, sizes, n_classes, max_depth)
        self.max_groups, self.good_gain, self.good_error = max_groups, good_gain, good_error
        self.min_weight = max(min_weight_fraction_leaf * total(cases), 2) - TOLERANCE
        self.root = self.grow(cases)

    def choose(self, cases):
        best, best_score = None, 0
        columns = [self.candidates(cases, column) for column in range(len(self.sizes))]
        for _ in range(2, self.max_groups + 1):
            score, leader = -math.inf, None
            for candidate in filter(None, [next(candidates, None) for candidates in columns]):
                if candidate[0] > score + 1e-9:
                    score, leader = candidate[0], candidate[1:]
            if score > best_score + 1e-9:
                best, best_score = leader, score
            if leader is None or max(score, 0) >= self.good_gain * entropy(cases):
                break
            wrong = sum(map(errors, leader[1])) / sum(map(total, leader[1]))
            if score > 0 and wrong <= self.good_error + 1e-9:
                break
        return best

    def candidates(self, cases, column):
        """A column's score, split and parts with two groups, then three, and so on."""
        if len(self.values[column]) == 1:
            split, parts = self.presence_split(cases, column)
            if min(map(total, parts)) >= self.min_weight:
                yield from itertools.repeat((gain_of(parts, cases), split, parts))
            return
        values, label = values_of(cases, column), self.leaf(cases).label
        having = {v: [case for case in cases if case[0][column] == v] for v in values}
        if self.sizes[column]:
            values.sort(key=lambda v: by_class(having[v]).get(label, 0) / total(having[v]))

        def runs(starts):
            return [values[a:b] for a, b in itertools.pairwise([0, *sorted(starts), len(values)])]

        def divided(starts):
            return [[case for v in run for case in having[v]] for run in runs(starts)]

        starts, gain = [], 0
        while True:
            best = None
            for start in sorted(set(range(1, len(values))) - set(starts)):
                parts = divided([*starts, start])
                if (
                    min(map(total, parts)) >= self.min_weight
                    and gain_of(parts, cases) > gain + 1e-9
                ):
                    best, gain = start, gain_of(parts, cases)
            if best is None:
                return
            starts = sorted([*starts, best])
            if self.sizes[column]:
                split = {"groups": [sorted(run) for run in runs(starts)]}
                cost = len(values) * math.log2(len(starts) + 1)
            else:
                split = {
                    "bounds": [edges_of(values[start - 1 : start + 1], 2)[0] for start in starts]
                }
                cost = len(starts) * math.log2(len(values) - 1)
            yield gain - cost / total(cases), {"column": column, **split}, divided(starts)


def predict_row(node, values, is_fractional):
    """The class probabilities for one row."""
    if not node.children:
        return np.array(node.probabilities)
    if (branch := node.branch(values)) is not None:
        return predict_row(node.children[branch], values, is_fractional)
    if not is_fractional:
        return np.array(node.probabilities)
    return sum(
        predict_row(c, values, is_fractional) * c.weight / node.weight for c in node.children
    )


def assert_matches(tree, node, classes, index=0):
    """`classes` lists those that the fitted tree has probabilities for."""
    assert tree.weight[index] == pytest.approx(node.weight, abs=1e-7)
    assert np.abs(tree.value[index] - np.array(node.probabilities)[classes]).max() < 1e-7
    assert tree.n_children[index] == len(node.children)
    if not node.children:
        return
    children = tree.children(index)
    assert tree.feature[index] == node.column
    assert (tree.missing_child[index] == 1) == node.presence
    if node.bounds:
        for bound, expected in zip(tree.upper[children[:-1]], node.bounds, strict=True):
            single = np.float32(expected)
            forms = expected, max(expected, float(single), float(str(single)))  # of one decimal
            assert min(abs(bound - form) for form in forms) <= 1e-12
    elif node.groups:
        starts = tree.category_start
        categories = [tree.categories[starts[i] : starts[i + 1]].tolist() for i in children]
        assert categories == node.groups
    for child, expected in zip(children, node.children, strict=True):
        assert_matches(tree, expected, classes, child)


def random_table(seed, n_rows=90):
    """Numbers, their frame, classes, weights, the columns' sizes and the declared classes."""
    rng = np.random.default_rng(seed)
    n_classes, n_many = rng.choice([2, 2, 3, 5]), rng.choice([6, 12, 40])
    X = np.column_stack(
        [
            rng.normal(size=n_rows),
            rng.integers(0, 11, n_rows),
            rng.normal(size=n_rows).round(2) * (rng.random(n_rows) < 0.3),
            rng.integers(-2, 3, n_rows) * (rng.random(n_rows) < 0.25),
            rng.normal(size=n_rows).round(1),
            np.where(rng.random(n_rows) < 0.5, 7, np.nan),
            rng.integers(0, n_many, n_rows),
            rng.choice([0, 1, 3], n_rows),
            rng.choice(3, n_rows, p=[0.8, 0.1, 0.1]),
            rng.integers(0, 2, n_rows),
        ]
    )
    sizes = [0, 0, 0, 0, 0, 0, n_many, 5, 3, 2]
    signal = rng.normal(size=(n_rows, n_classes)) * rng.choice([0.2, 1])
    for column in np.nan_to_num(X).T:
        steps = rng.normal(size=(3, n_classes)) * rng.random()
        signal += steps[np.floor(column).astype(int) % 3]
    y = (signal - signal.mean(axis=0)).argmax(axis=1)
    X[rng.random(X.shape) < rng.choice([0, 0.1, 0.3], X.shape[1]) * (seed % 3 > 0)] = np.nan
    w = [
        None,
        rng.integers(0, 4, n_rows).astype(float),
        rng.lognormal(size=n_rows) * (rng.random(n_rows) < 0.9),
        rng.dirichlet(np.ones(n_rows)),
    ][seed % 4]
    for values in X.T[np.flatnonzero(sizes)] if w is not None else ():
        # A category of no weight gets no branch, unlike one that is only declared.
        for value in set(values[values >= 0]) - set(values[w > 0]):
            w[np.argmax(values == value)] = 1
    frame = pd.DataFrame(X).add_prefix("x")
    for column in np.flatnonzero(sizes):
        codes = np.nan_to_num(X[:, column], nan=-1).astype(int)
        frame[f"x{column}"] = pd.Categorical.from_codes(codes, range(sizes[column]))
    n_declared = n_classes + rng.choice([0, 2])
    return X, frame, pd.Series(pd.Categorical(y, range(n_declared))), w, sizes, n_declared
