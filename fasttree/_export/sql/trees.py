"""One tree's answer, as SQL."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

from ..._tree.tree import Tree
from ..common import (
    NEAR_TIE,
    NEXT_DOUBLE,
    broken_ties,
    weight_of_children,
)
from ..conditions import branch_conditions
from .features import Columns
from .query import Query, Totals, pick

Vector = tuple[tuple[int, float], ...]  # indices and values


@dataclass(slots=True)
class _Case:
    otherwise: str
    whens: list[str] = field(default_factory=list)  # the last first
    depth: int = 0  # of the CASEs within each other

    def close(self) -> str:
        if not self.whens:
            return self.otherwise
        body = "\n".join(["CASE", *reversed(self.whens), f"ELSE {self.otherwise}"])
        return body.replace("\n", "\n  ") + "\nEND"


def vectors(tree: Tree) -> list[Vector]:
    """What each node predicts."""
    entries = list(zip(tree.value_index.tolist(), tree.value_data.tolist(), strict=True))
    return [tuple(entries[start:stop]) for start, stop in pairwise(tree.value_start.tolist())]


def case_of(tree: Tree, answer: Callable[[int], str], columns: Columns, query: Query) -> str:
    """The ``answer`` of the node at which a row ends, in a tree that divides no row.

    A test's deepest child continues its CASE and only the others nest, so that the nesting is at
    most the logarithm of the number of leaves, however deep the tree is.
    """
    cases: dict[int, _Case] = {}
    for node in tree.kind.nonzero()[0][::-1].tolist():
        children = [cases.pop(i) if i in cases else _Case(answer(i)) for i in tree.children(node)]
        branches = branch_conditions(tree, node)
        case = cases[node] = max(reversed(children), key=lambda child: child.depth)
        for branch, child in zip(reversed(branches), reversed(children), strict=True):
            if child is not case:
                result, depth = child.close(), child.depth
                if depth >= query.dialect.most_nested:
                    result, depth = query.let("subtree", result), 0
                case.whens.append(f"WHEN {columns.meets(branch)} THEN {result}")
                case.depth = max(case.depth, depth + 1)
        if tree.missing_child[node] < 0:
            case.whens.append(f"WHEN {columns.meets_none(branches)} THEN {answer(node)}")
    return cases[0].close().replace("\n", "\n  ") if cases else answer(0)


def vector_of(tree: Tree, answers: list[Vector], columns: Columns, query: Query) -> dict[int, str]:
    """By index, what may not be 0 in the answer of a tree that divides no row."""
    double = query.dialect.double
    if len(indices := {i for vector in answers for i, _ in vector}) == 1:
        return {indices.pop(): case_of(tree, lambda i: double(answers[i][0][1]), columns, query)}

    numbers: dict[Vector, int] = {}  # the tree is walked once, to the number of a distinct answer
    walk = case_of(
        tree, lambda i: str(numbers.setdefault(answers[i], len(numbers))), columns, query
    )
    options: dict[int, dict[int, str]] = defaultdict(dict)
    for vector, number in numbers.items():
        for i, value in vector:
            options[i][number] = double(value)
    leaf = query.let("leaf", walk)
    return {i: pick(leaf, each, double(0.0)) for i, each in options.items()}


def blend_of(tree: Tree, columns: Columns, query: Query) -> list[str]:
    """The names of the values of a tree that can send a row down every branch.

    Each test has a column for its share of the row. The arithmetic is that of blend.pxd, in the
    same order, since rounding decides between classes that are tied.
    """
    double, answers = query.dialect.double, vectors(tree)
    totals, ties = Totals(query, tree.n_values), {tie[0]: tie[1:] for tie in broken_ties(tree)}
    tie_breakers: dict[tuple[int, int], list[str]] = defaultdict(list)
    zero, pending = double(0.0), [(0, double(1.0))]
    while pending:
        node, share = pending.pop()
        if tree.kind[node] != Tree.LEAF or len(answers[node]) > 1:  # it has several uses
            share = query.let("share", share)
        if tree.kind[node] == Tree.LEAF:
            totals.add({i: f"{share} * {double(value)}" for i, value in answers[node]})
            continue
        branches, route = branch_conditions(tree, node), tree.missing_child[node]
        is_lost = query.let("lost", columns.meets_none(branches)) if route < 0 else ""
        if route == Tree.NO_CHILD:
            kept = f"CASE WHEN {is_lost} THEN {share} ELSE {zero} END"
            totals.add({i: f"{kept} * {double(value)}" for i, value in answers[node]})
        if node in ties:
            favourite, rivals = ties[node]
            is_divided_first = query.let("tie", f"{share} = 1 AND {is_lost}")
            for rival in rivals:
                tie_breakers[rival, favourite].append(is_divided_first)
        each = f"{share} / {double(weight_of_children(tree, node))}"
        for child, branch in zip(tree.children(node), branches, strict=True):
            cases = f"WHEN {columns.meets(branch)} THEN {share}"
            if route == Tree.EVERY_CHILD:
                cases += f" WHEN {is_lost} THEN {each} * {double(float(tree.weight[child]))}"
            pending.append((child, f"CASE {cases} ELSE {zero} END"))

    values = totals.names()
    for (rival, favourite), flags in sorted(tie_breakers.items()):
        own, other = values[favourite], values[rival]
        is_tied = f"{other} * {double(NEAR_TIE)} < {own} AND {own} <= {other}"
        values[favourite] = query.let(
            "sum",
            f"CASE WHEN ({' OR '.join(flags)}) AND {is_tied}"
            f" THEN {other} + {other} * {double(NEXT_DOUBLE)} ELSE {own} END",
        )
    return values
