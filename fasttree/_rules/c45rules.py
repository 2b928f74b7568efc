"""C4.5rules: generalise each path, select rules by minimum description length, and order them."""

from dataclasses import dataclass
from functools import reduce
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.base.thread_pool import ThreadPool
from .._core.rules.coverage import RuleCoverage
from .._core.rules.generalize import generalize_paths
from .._core.rules.mdl_select import select_rules
from .._core.rules.order import order_rules
from .._core.tree.tree_ops import subtree_sums
from .._data.schema import Schema
from .._export.condition_text import ConditionFormatter
from .._export.conditions import Condition, add_condition, branch_conditions, without_missing
from .._export.node_summary import format_class, label_at, node_sizes
from .._fit_data import Dataset
from .._memory import check_memory
from .._model.seen_values import SeenValues
from .._threads import count_threads
from .._tree.branches import END, as_branches
from .._tree.class_probabilities import best_classes
from .._tree.pruning import confidence_limits
from .._tree.tree import Tree
from .rule import Rule, RuleSequence
from .rule_list import ROWS_PER_THREAD, Matcher, RuleList
from .short_list import ShortListSearch


@dataclass(frozen=True)
class _ConditionIndex:
    """The distinct conditions on the paths to some leaves, numbered in order of column."""

    leaves: NDArray[np.int32]
    conditions: list[Condition]
    nodes: NDArray[np.int32]  # one that each condition leads to
    of_node: NDArray[np.int32]  # the condition that leads to each node


@dataclass(frozen=True)
class _CandidateRules:
    """Rules, with their classes and the nodes that they came from."""

    rules: NDArray[np.int32]
    classes: NDArray[np.int32]
    leaves: NDArray[np.int32]

    def __getitem__(self, which: NDArray[Any]) -> "_CandidateRules":
        return _CandidateRules(self.rules[which], self.classes[which], self.leaves[which])

    def class_starts(self, n_classes: int) -> NDArray[np.int64]:
        return np.searchsorted(self.classes, np.arange(n_classes + 1)).astype(np.int64)


def build_rule_list(
    tree: Tree,
    schema: Schema,
    classes: NDArray[Any],
    rows: Dataset,
    confidence: float,
    n_jobs: int | None,
    max_rules: int | None = None,
    exact: bool = False,
) -> RuleList:
    """The rule list of a tree, evaluated on its training rows at a confidence level."""
    index = _index_conditions(tree)
    n_rows, n_leaves = len(rows.y), len(index.leaves)
    check_memory(
        (len(index.conditions) + n_leaves) * n_rows / 8,
        f"The rules of {n_leaves:,} leaves, evaluated on {n_rows:,} rows,",
        "Prune the tree first",
    )
    with ThreadPool(count_threads(n_jobs, n_rows // ROWS_PER_THREAD)) as pool:
        branches = as_branches(tree, index.nodes)
        coverage = RuleCoverage(branches, rows.matrix, rows.y, rows.width, rows.weights, pool)
        candidates = _generalize(coverage, tree, index.leaves, index, confidence)
        bits = _condition_code_lengths(tree.feature[tree.parent[index.nodes]])
        starts = candidates.class_starts(rows.width)
        candidates = candidates[select_rules(coverage, candidates.rules, starts, bits)]
        starts = candidates.class_starts(rows.width)
        order, default = order_rules(coverage, candidates.rules, candidates.classes, starts)
        candidates = candidates[order]
        if max_rules is not None and len(order) > max_rules:
            # A short list needs broader rules than the leaves give.
            nodes = np.flatnonzero(index.of_node != END).astype(np.int32)
            others = _generalize(coverage, tree, nodes, index, confidence)
            candidates, default = _shorten(coverage, rows, candidates, others, max_rules)
    matcher = Matcher(tree, index.nodes, candidates.rules).without_unused_nodes()
    rule_classes = np.concatenate((candidates.classes, [default]), dtype=np.intp)
    first_matches = matcher.first_rules(rows.matrix, n_jobs)
    supports, accuracies = _compute_support(first_matches, rule_classes, rows)
    is_weighted = rows.weights is not None and not np.isin(rows.weights, (0, 1)).all()
    formatter = ConditionFormatter.exact(schema)
    if not exact:
        columns = np.flatnonzero(matcher.find_used_columns())
        seen = SeenValues.scan(rows.matrix, columns, rows.has_weight)
        formatter = ConditionFormatter(schema, seen.integer_columns)

    def rule(position: int, condition_ids: NDArray[np.int32], leaf: int) -> Rule:
        conditions = (index.conditions[i] for i in condition_ids if i != END)
        merged: dict[int, Condition] = reduce(add_condition, conditions, {})
        label = label_at(classes, rule_classes[position])
        support, accuracy = supports[position].item(), accuracies[position].item()
        if not exact and any(condition.missing for condition in merged.values()):
            is_decided = (first_matches == position) & rows.has_weight
            own = SeenValues.scan(rows.matrix, np.fromiter(merged, np.intp), is_decided)
            merged |= {column: without_missing(merged[column]) for column in own.complete_columns}
        texts = tuple(map(formatter.to_text, merged.values()))
        outcome = format_class(label, accuracy, support, is_weighted)
        return Rule(texts, label, support, accuracy, None, leaf, outcome)

    rules = RuleSequence(map(rule, count(), candidates.rules, candidates.leaves.tolist()))
    otherwise = rule(len(rules), np.empty(0, np.int32), 0)
    return RuleList(classes, rules, otherwise, rule_classes, matcher, schema, n_jobs)


def _index_conditions(tree: Tree) -> _ConditionIndex:
    has_rule = (tree.kind == Tree.LEAF) & (node_sizes(tree) > 0)
    on_a_path = subtree_sums(has_rule.astype(np.float64), tree.parent) > 0
    splits = np.flatnonzero(on_a_path & ~has_rule)
    condition_ids: dict[Condition, int] = {}
    of_node = np.full(tree.n_nodes, END, np.int32)
    for split in splits[np.argsort(tree.feature[splits], kind="stable")].tolist():
        conditions = branch_conditions(tree, split)
        for child, condition in zip(tree.children(split), conditions, strict=True):
            if on_a_path[child]:
                of_node[child] = condition_ids.setdefault(condition, len(condition_ids))
    nodes = np.unique(of_node, return_index=True)[1][1:]  # the root, at least, has END
    leaves = np.flatnonzero(has_rule).astype(np.int32)
    return _ConditionIndex(leaves, list(condition_ids), nodes.astype(np.int32), of_node)


def _generalize(
    coverage: RuleCoverage,
    tree: Tree,
    nodes: NDArray[np.int32],
    index: _ConditionIndex,
    confidence: float,
) -> _CandidateRules:
    """The nodes' distinct rules that beat the class prior, by class and pessimistic error."""
    classes = best_classes(tree)[nodes]
    limits = confidence_limits(confidence)
    rules, error_rates = generalize_paths(
        coverage, nodes, classes, tree.parent, index.of_node, tree.depth, limits
    )
    rules = rules[:, : np.count_nonzero((rules != END).any(axis=0)) + 1].copy()
    rules.view(np.uint32).sort()  # as unsigned, END comes last
    distinct = np.unique(np.column_stack([classes, rules]), axis=0, return_index=True)[1]
    useful = distinct[np.isfinite(error_rates[distinct])]
    order = np.lexsort((error_rates[useful], classes[useful]))
    return _CandidateRules(rules, classes, nodes)[useful[order]]


def _shorten(
    coverage: RuleCoverage,
    rows: Dataset,
    listed: _CandidateRules,
    others: _CandidateRules,
    max_rules: int,
) -> tuple[_CandidateRules, int]:
    """The best few of a list's rules and of some others, and a default class."""
    padding = (0, 0), (0, others.rules.shape[1] - listed.rules.shape[1])
    both = _CandidateRules(
        np.concatenate((np.pad(listed.rules, padding, constant_values=END), others.rules)),
        np.concatenate((listed.classes, others.classes)),
        np.concatenate((listed.leaves, others.leaves)),
    )
    by_length = np.argsort((both.rules != END).sum(axis=1), kind="stable")  # the shorter wins a tie
    both, positions = both[by_length], np.argsort(by_length)[: len(listed.classes)]
    search = ShortListSearch(coverage, rows, both.rules, both.classes)
    order, default = search.run(max_rules, positions.tolist())
    return both[np.array(order, np.intp)], default


def _condition_code_lengths(columns: NDArray[np.int32]) -> NDArray[np.float64]:
    """The bits needed to name a column that the tree splits on, and then a condition on it."""
    _, column, n_conditions = np.unique(columns, return_inverse=True, return_counts=True)
    bits: NDArray[np.float64] = np.log2(len(n_conditions) * n_conditions[column])
    return bits


def _compute_support(
    first_matches: NDArray[np.intp], rule_classes: NDArray[np.intp], rows: Dataset
) -> tuple[NDArray[Any], NDArray[np.float64]]:
    """The weight of the rows that each rule decides, and its accuracy on them."""
    is_correct = rule_classes[first_matches] == rows.y
    correct_weights = is_correct if rows.weights is None else is_correct * rows.weights
    supports = np.bincount(first_matches, rows.weights, len(rule_classes))
    correct = np.bincount(first_matches, correct_weights, len(rule_classes))
    return supports, correct / np.where(supports, supports, 1)
