"""C4.5rules: widen each path, keep the rules that pay for themselves, and put them in order."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.base.thread_pool import ThreadPool
from .._core.rules.coverage import RuleCoverage
from .._core.rules.generalize import generalize_paths
from .._core.rules.mdl_select import select_rules
from .._core.rules.order import order_rules
from .._core.tree.subtrees import subtree_sums
from .._data.schema import Schema
from .._export.conditions import Condition, branch_conditions, describe, narrowed
from .._export.node_summary import describe_class, label_at, sizes_of_nodes
from .._fit_data import Dataset
from .._memory import check_memory
from .._threads import count_threads
from .._tree.branches import END, as_branches
from .._tree.class_probabilities import best_classes
from .._tree.pruning import confidence_limits
from .._tree.tree import Tree
from .matching import ROWS_PER_THREAD, Matcher
from .rule import Rule, RuleSequence
from .rule_list import RuleList


@dataclass(frozen=True)
class _Vocabulary:
    """The distinct conditions on the way to some leaves, numbered in the order of their columns."""

    conditions: list[Condition]
    nodes: NDArray[np.int32]  # one that each condition leads to
    of_node: NDArray[np.int32]  # the condition that leads to each node


@dataclass(frozen=True)
class _Drafts:
    """Rules, sorted by class, with the leaves that they came from."""

    rules: NDArray[np.int32]
    classes: NDArray[np.int32]
    leaves: NDArray[np.int32]

    def __getitem__(self, some: NDArray[Any]) -> "_Drafts":
        return _Drafts(self.rules[some], self.classes[some], self.leaves[some])

    def class_starts(self, n_classes: int) -> NDArray[np.int64]:
        return np.searchsorted(self.classes, np.arange(n_classes + 1)).astype(np.int64)


def build_rule_list(
    tree: Tree,
    schema: Schema,
    classes: NDArray[Any],
    rows: Dataset,
    level: float,
    n_jobs: int | None,
) -> RuleList:
    """The rule list of a tree, judged on its training rows at a confidence level."""
    has_rule = (tree.kind == Tree.LEAF) & (sizes_of_nodes(tree) > 0)
    vocabulary = _read_vocabulary(tree, has_rule)
    n_rows, n_leaves = len(rows.y), int(has_rule.sum())
    check_memory(
        (len(vocabulary.conditions) + n_leaves) * n_rows / 8,
        f"The rules of {n_leaves:,} leaves, judged on {n_rows:,} rows,",
        "Prune the tree first",
    )
    with ThreadPool(count_threads(n_jobs, n_rows // ROWS_PER_THREAD)) as pool:
        branches = as_branches(tree, vocabulary.nodes)
        evidence = RuleCoverage(branches, rows.matrix, rows.y, rows.width, rows.weights, pool)
        drafts = _widen(evidence, tree, has_rule, vocabulary, level)
        bits = _bits_of_conditions(tree.feature[tree.parent[vocabulary.nodes]])
        drafts = drafts[select_rules(evidence, drafts.rules, drafts.class_starts(rows.width), bits)]
        order, default = order_rules(
            evidence, drafts.rules, drafts.classes, drafts.class_starts(rows.width)
        )
    drafts = drafts[order]
    matcher = Matcher(tree, vocabulary.nodes, drafts.rules).without_spare_nodes()
    answers = np.concatenate((drafts.classes, [default]), dtype=np.intp)
    supports, shares = _recount(matcher.first_rules(rows.matrix, n_jobs), answers, rows)
    is_weighted = rows.weights is not None and not np.isin(rows.weights, (0, 1)).all()

    def rule(place: int, numbers: NDArray[np.int32], leaf: int) -> Rule:
        conditions = (vocabulary.conditions[number] for number in numbers if number != END)
        merged: dict[int, Condition] = reduce(narrowed, conditions, {})
        label = label_at(classes, answers[place])
        support, share = supports[place].item(), shares[place].item()
        words = tuple(describe(condition, schema) for condition in merged.values())
        outcome = describe_class(label, share, support, is_weighted)
        return Rule(words, label, support, share, None, leaf, outcome)

    rules = RuleSequence(map(rule, range(len(order)), drafts.rules, drafts.leaves.tolist()))
    otherwise = rule(len(rules), np.empty(0, np.int32), 0)
    return RuleList(classes, rules, otherwise, answers, matcher, schema, n_jobs)


def _read_vocabulary(tree: Tree, has_rule: NDArray[np.bool_]) -> _Vocabulary:
    on_a_path = subtree_sums(has_rule.astype(np.float64), tree.parent) > 0
    tests = np.flatnonzero(on_a_path & ~has_rule)
    numbers: dict[Condition, int] = {}
    of_node = np.full(tree.n_nodes, END, np.int32)
    for test in tests[np.argsort(tree.feature[tests], kind="stable")].tolist():
        for child, condition in zip(
            tree.children(test), branch_conditions(tree, test), strict=True
        ):
            if on_a_path[child]:
                of_node[child] = numbers.setdefault(condition, len(numbers))
    nodes = np.unique(of_node, return_index=True)[1][1:]  # the root, at least, has END
    return _Vocabulary(list(numbers), nodes.astype(np.int32), of_node)


def _widen(
    evidence: RuleCoverage,
    tree: Tree,
    has_rule: NDArray[np.bool_],
    vocabulary: _Vocabulary,
    level: float,
) -> _Drafts:
    """The distinct rules that beat guessing, by class and then by pessimistic error."""
    leaves = np.flatnonzero(has_rule).astype(np.int32)
    classes = best_classes(tree)[leaves]
    rules, rates = generalize_paths(
        evidence,
        leaves,
        classes,
        tree.parent,
        vocabulary.of_node,
        tree.depth,
        confidence_limits(level),
    )
    rules = rules[:, : np.count_nonzero((rules != END).any(axis=0)) + 1].copy()
    rules.view(np.uint32).sort()  # as unsigned, END comes last
    distinct = np.unique(np.column_stack([classes, rules]), axis=0, return_index=True)[1]
    useful = distinct[np.isfinite(rates[distinct])]
    return _Drafts(rules, classes, leaves)[useful[np.lexsort((rates[useful], classes[useful]))]]


def _bits_of_conditions(columns: NDArray[np.int32]) -> NDArray[np.float64]:
    """To name one of the columns that the tree tests, and then one of its conditions on that."""
    _, column, n_conditions = np.unique(columns, return_inverse=True, return_counts=True)
    bits: NDArray[np.float64] = np.log2(len(n_conditions) * n_conditions[column])
    return bits


def _recount(
    deciders: NDArray[np.intp], answers: NDArray[np.intp], rows: Dataset
) -> tuple[NDArray[Any], NDArray[np.float64]]:
    """The weight of the rows that each rule decides, and the share of it that is right."""
    right = answers[deciders] == rows.y
    credit = right if rows.weights is None else right * rows.weights
    supports = np.bincount(deciders, rows.weights, len(answers))
    return supports, np.bincount(deciders, credit, len(answers)) / np.where(supports, supports, 1)
