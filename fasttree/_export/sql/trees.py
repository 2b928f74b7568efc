"""One tree's prediction as SQL."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

from ..._tree.tree import Tree
from ..common import NEAR_TIE, NEXT_DOUBLE, find_near_ties
from ..conditions import branch_conditions
from .features import SqlFeatures
from .query import OrderedSums, Query, select_by_index

SparseVector = tuple[tuple[int, float], ...]  # indices and values


@dataclass(slots=True)
class _Case:
    otherwise: str
    whens: list[str] = field(default_factory=list)  # in reverse order
    depth: int = 0  # of nested CASEs

    def close(self) -> str:
        if not self.whens:
            return self.otherwise
        body = "\n".join(["CASE", *reversed(self.whens), f"ELSE {self.otherwise}"])
        return body.replace("\n", "\n  ") + "\nEND"


def node_vectors(tree: Tree) -> list[SparseVector]:
    """What each node predicts."""
    entries = list(zip(tree.value_index.tolist(), tree.value_data.tolist(), strict=True))
    return [tuple(entries[start:stop]) for start, stop in pairwise(tree.value_start.tolist())]


def tree_to_case(
    tree: Tree, leaf_sql: Callable[[int], str], features: SqlFeatures, query: Query
) -> str:
    """The ``leaf_sql`` of the node at which a row ends, in a tree without fractional rows.

    A node's deepest child continues its CASE and only the others nest, so that the nesting is at
    most the logarithm of the number of leaves, however deep the tree is.
    """
    cases: dict[int, _Case] = {}
    for node in tree.kind.nonzero()[0][::-1].tolist():
        children = [cases.pop(i) if i in cases else _Case(leaf_sql(i)) for i in tree.children(node)]
        branches = branch_conditions(tree, node)
        case = cases[node] = max(reversed(children), key=lambda child: child.depth)
        for branch, child in zip(reversed(branches), reversed(children), strict=True):
            if child is not case:
                result, depth = child.close(), child.depth
                if depth >= query.dialect.max_nesting:
                    result, depth = query.let("subtree", result), 0
                case.whens.append(f"WHEN {features.to_sql(branch)} THEN {result}")
                case.depth = max(case.depth, depth + 1)
        if tree.missing_child[node] < 0:
            case.whens.append(f"WHEN {features.matches_no_branch(branches)} THEN {leaf_sql(node)}")
    return cases[0].close().replace("\n", "\n  ") if cases else leaf_sql(0)


def predict_tree(
    tree: Tree, vectors: list[SparseVector], features: SqlFeatures, query: Query
) -> dict[int, str]:
    """By index, the possibly non-zero predicted values of a tree without fractional rows."""
    double = query.dialect.double
    if len(indices := {i for vector in vectors for i, _ in vector}) == 1:
        case = tree_to_case(tree, lambda i: double(vectors[i][0][1]), features, query)
        return {indices.pop(): case}

    # The tree is traversed once, to the id of a distinct vector.
    ids: dict[SparseVector, int] = {}
    case = tree_to_case(tree, lambda i: str(ids.setdefault(vectors[i], len(ids))), features, query)
    options: dict[int, dict[int, str]] = defaultdict(dict)
    for vector, vector_id in ids.items():
        for i, value in vector:
            options[i][vector_id] = double(value)
    leaf = query.let("leaf", case)
    return {i: select_by_index(leaf, each, double(0.0)) for i, each in options.items()}


def predict_fractional(tree: Tree, features: SqlFeatures, query: Query) -> list[str]:
    """The names of the predicted values of a tree that can send a row down every branch.

    Each internal node has a column for its fraction of the row. The arithmetic is that of the
    core's predict/fractional, in the same order, since rounding decides between tied classes.
    """
    double, vectors = query.dialect.double, node_vectors(tree)
    sums = OrderedSums(query, tree.n_values)
    ties = {node: (winner, rivals) for node, winner, rivals in find_near_ties(tree)}
    tie_breakers: dict[tuple[int, int], list[str]] = defaultdict(list)
    zero, pending = double(0.0), [(0, double(1.0))]
    while pending:
        node, fraction = pending.pop()
        if tree.kind[node] != Tree.LEAF or len(vectors[node]) > 1:  # it has several uses
            fraction = query.let("share", fraction)
        if tree.kind[node] == Tree.LEAF:
            sums.add({i: f"{fraction} * {double(value)}" for i, value in vectors[node]})
            continue
        branches, route = branch_conditions(tree, node), tree.missing_child[node]
        has_no_branch = query.let("lost", features.matches_no_branch(branches)) if route < 0 else ""
        if route == Tree.NO_CHILD:
            kept = f"CASE WHEN {has_no_branch} THEN {fraction} ELSE {zero} END"
            sums.add({i: f"{kept} * {double(value)}" for i, value in vectors[node]})
        if node in ties:
            winner, rivals = ties[node]
            is_first_fractional = query.let("tie", f"{fraction} = 1 AND {has_no_branch}")
            for rival in rivals:
                tie_breakers[rival, winner].append(is_first_fractional)
        children = tree.children(node)
        total_weight = float(tree.weight[children].cumsum()[-1])  # unlike a sum, in order
        each = f"{fraction} / {double(total_weight)}"
        for child, branch in zip(children, branches, strict=True):
            cases = f"WHEN {features.to_sql(branch)} THEN {fraction}"
            if route == Tree.EVERY_CHILD:
                cases += f" WHEN {has_no_branch} THEN {each} * {double(float(tree.weight[child]))}"
            pending.append((child, f"CASE {cases} ELSE {zero} END"))

    values = sums.names()
    for (rival, winner), flags in sorted(tie_breakers.items()):
        own, other = values[winner], values[rival]
        is_tied = f"{other} * {double(NEAR_TIE)} < {own} AND {own} <= {other}"
        values[winner] = query.let(
            "sum",
            f"CASE WHEN ({' OR '.join(flags)}) AND {is_tied}"
            f" THEN {other} + {other} * {double(NEXT_DOUBLE)} ELSE {own} END",
        )
    return values
