"""A tree as rules, one for each leaf that has rows."""

from functools import cache

from .._export.conditions import Branch
from .._export.diagram import Diagram
from .rule import Rule, RuleSequence


def tree_to_rules(diagram: Diagram) -> RuleSequence:
    """The rules, in the order in which the tree prints its leaves."""
    summary, to_text = diagram.summary, cache(diagram.formatter.to_text)

    def rule(branch: Branch) -> Rule:
        leaf = branch.node
        prediction, probability = summary.predict(leaf)
        return Rule(
            conditions=tuple(map(to_text, branch.path.values())),
            prediction=prediction,
            support=summary.sizes[leaf].item(),
            confidence=probability,
            impurity=float(diagram.tree.impurity[leaf]) if diagram.classes is None else None,
            leaf=leaf,
            _outcome=summary.to_text(leaf),
        )

    leaves = (branch for branch in diagram.branches() if branch.is_terminal)
    return RuleSequence(rule(leaf) for leaf in leaves if summary.sizes[leaf.node])
