"""Rules in plain Python: a reader of the printed ones, and C4.5rules by brute force."""

import ast
import itertools
import math
import re
from statistics import NormalDist

import pandas as pd

Z = NormalDist().inv_cdf(0.75)
RULE = re.compile(r"(?:if (.*) then|always|otherwise) (.*) \((.*)\)")


def read_condition(text):
    """The column, and a predicate on its value."""
    text = text.strip("()")
    or_missing, text = text.endswith(" or missing"), text.removesuffix(" or missing")
    if match := re.fullmatch(r"(\w+) is (not )?missing", text):
        return match[1], lambda value: pd.isna(value) != bool(match[2])
    name = re.search(r"\b[a-z]\w*", text)[0]
    code = compile(text.replace(" = ", " == ").replace(" is ", " == "), "condition", "eval")

    def holds(value):
        if pd.isna(value):
            return or_missing
        return eval(code, {name: value, "true": True, "false": False})

    return name, holds


def read_rules(text):
    """For each line, its predicates by column, and its prediction."""
    rules = []
    for line in text.splitlines():
        conditions, prediction, _ = RULE.fullmatch(line).groups()
        clauses = conditions.split(" and ") if conditions else []
        predicates = dict(read_condition(clause) for clause in clauses)
        assert len(predicates) == len(clauses), "a column is named twice"
        rules.append((predicates, prediction))
    return rules


def rules_met(rules, row):
    return [
        index
        for index, (predicates, _) in enumerate(rules)
        if all(holds(row[name]) for name, holds in predicates.items())
    ]


def estimated_errors(n, e):
    if e < 1:
        with_none = n * (1 - 0.25 ** (1 / n))
        return with_none + e * (estimated_errors(n, 1) - with_none)
    if e + 0.5 >= n:
        return max(n, e)
    c = e + 0.5
    return n * (c + Z * Z / 2 + Z * math.sqrt(c * (1 - c / n) + Z * Z / 4)) / (n + Z * Z)


def entropy_bits(*weights):
    return sum(weight * math.log2(sum(weights) / weight) for weight in weights if weight)


class Simplifier:
    """For a tree with a branch per category. A rule is a list of (column, value)."""

    def __init__(self, paths, X, y, weights):
        self.y, self.weights, self.everything = y, weights, set(range(len(y)))
        self.rows = {
            (name, value): set(X.index[X[name] == value])
            for path, _ in paths
            for name, value in path
        }
        self.of_class = {c: {i for i in self.everything if y[i] == c} for c in sorted(set(y))}
        self.candidates = {c: [] for c in self.of_class}
        for path, label in paths:
            rule = sorted(self.generalize(path[::-1], label))
            guessing = 1 - (self.total_weight(self.of_class[label]) + 1) / (sum(weights) + 2)
            is_useful = rule and self.rates(rule, label)[0] < guessing
            if is_useful and rule not in self.candidates[label]:
                self.candidates[label].append(rule)

    @classmethod
    def of_rules(cls, rules, X, y, weights):
        pairs = [[condition.split(" = ") for condition in rule.conditions] for rule in rules]
        paths = [[(name, ast.literal_eval(value)) for name, value in path] for path in pairs]
        return cls([(p, r.prediction) for p, r in zip(paths, rules, strict=True)], X, y, weights)

    def total_weight(self, rows):
        return math.fsum(self.weights[i] for i in rows)

    def cover(self, rule):
        return self.everything.intersection(*map(self.rows.get, rule))

    def cover_of_any(self, rules):
        return set().union(*map(self.cover, rules))

    def rates(self, rule, label):
        n, e = (
            self.total_weight(self.cover(rule)),
            self.total_weight(self.cover(rule) - self.of_class[label]),
        )
        return (estimated_errors(n, e) / n, e / n) if n > e else (1, 1)

    def generalize(self, rule, label):
        while True:
            current = self.rates(rule, label)
            generalized = [[other for other in rule if other != dropped] for dropped in rule]
            generalized = [
                w
                for w in generalized
                if any(map(lambda a, b: a <= b, self.rates(w, label), current))
            ]
            if not generalized:
                return rule
            rule = min(generalized, key=lambda w: self.rates(w, label)[0])

    def bits(self, rules, label):
        columns = [name for name, _ in self.rows]
        theory = -math.log2(math.factorial(len(rules)))
        for rule in rules:
            theory += sum(math.log2(len(set(columns)) * columns.count(name)) for name, _ in rule)
            theory -= math.log2(math.factorial(len(rule)))
        covered, right = self.cover_of_any(rules), self.of_class[label]
        return theory / 2 + sum(
            entropy_bits(self.total_weight(side & right), self.total_weight(side - right))
            for side in (covered, self.everything - covered)
        )

    def choose(self, label):
        rules = sorted(self.candidates[label], key=lambda rule: self.rates(rule, label)[0])

        def pick(flags):
            return list(itertools.compress(rules, flags))

        def bits(flags):
            return self.bits(pick(flags), label)

        if len(rules) <= 10:
            return pick(min(itertools.product((False, True), repeat=len(rules)), key=bits))
        local_optima, state = [], 0
        for tenths in range(11):
            flags = []
            for _ in rules:
                state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
                flags.append((state >> 33) % 10 < tenths)
            while True:
                steps = [[f != (i == j) for j, f in enumerate(flags)] for i in range(len(flags))]
                if bits(best := min(steps, key=bits)) > bits(flags) - 1e-6:
                    break
                flags = best
            local_optima.append(flags)
        return pick(min(local_optima, key=bits))

    def default(self, ordered):
        rest = self.everything - self.cover_of_any(rule for rule, _ in ordered)
        weights = {
            c: (self.total_weight(rest & rows), self.total_weight(rows))
            for c, rows in self.of_class.items()
        }
        return max(weights, key=weights.get)

    def errors(self, ordered, default):
        rest, wrong = self.everything, set()
        for rule, label in [*ordered, ([], default)]:
            wrong |= (rest & self.cover(rule)) - self.of_class[label]
            rest = rest - self.cover(rule)
        return self.total_weight(wrong)

    def rule_list(self):
        waiting, ordered = {label: self.choose(label) for label in self.of_class}, []
        while waiting:
            covered = self.cover_of_any(rule for rule, _ in ordered)
            mistaken = {
                c: self.cover_of_any(r) - covered - self.of_class[c] for c, r in waiting.items()
            }
            label = min(waiting, key=lambda c: self.total_weight(mistaken[c]))
            ordered += [(rule, label) for rule in waiting.pop(label)]
        while True:
            default = self.default(ordered)
            shorter = [ordered[:i] + ordered[i + 1 :] for i in reversed(range(len(ordered)))]
            errors = [self.errors(rules, default) for rules in shorter]
            if not errors or min(errors) > self.errors(ordered, default):
                return ordered, default
            ordered = shorter[errors.index(min(errors))]
