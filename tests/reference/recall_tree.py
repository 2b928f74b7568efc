"""A slow Recall Tree in plain NumPy and doubles, written from docs/recall-tree.md."""

from collections import Counter, defaultdict

import numpy as np


def bernstein_bound(recall, n, factor):
    spread = np.sqrt(factor * recall * (1 - recall) / n)
    return max(0.0, recall - spread - 15 * factor / (np.sqrt(18) * n))


class Linear:
    """A row is a vector, and a dict of the values of its sparse features."""

    def __init__(self):
        self.dense, self.dense_squares = 0.0, 0.0
        self.sparse, self.sparse_squares = Counter(), Counter()

    def score(self, row):
        return np.sum(self.dense * row[0]) + sum(self.sparse[k] * v for k, v in row[1].items())

    def learn(self, row, error, weight, rate):
        gradient = weight * error
        norm = row[0] @ row[0] + sum(value**2 for value in row[1].values())
        self.dense_squares += gradient**2 * norm
        self.dense = self.dense + rate * gradient / np.sqrt(self.dense_squares + norm) * row[0]
        for key, value in row[1].items() if abs(error) > 0.05 else ():
            self.sparse_squares[key] += gradient**2 * norm
            self.sparse[key] += rate * gradient / np.sqrt(self.sparse_squares[key] + norm) * value


class Node:
    def __init__(self, depth):
        self.depth, self.children, self.router = depth, None, Linear()
        self.counts, self.amounts, self.path = Counter(), [], {}
        self.candidates = []

    def bound(self, factor):
        if not self.amounts:
            return 0.0
        total = sum(self.amounts)
        recall = min(1, sum(self.counts[label] for label in self.candidates) / total)
        return bernstein_bound(recall, total**2 / np.sum(np.square(self.amounts)), factor)

    def count(self, label, amount, room):
        self.counts[label] += amount
        self.amounts.append(amount)
        if label not in self.candidates:
            self.candidates = sorted([*self.candidates, label], key=lambda c: -self.counts[c])[
                :room
            ]

    def share(self, label, amount):
        return (self.counts[label] + amount / np.e) / (sum(self.amounts) + amount / np.e)

    def path_weights(self):
        return np.array([self.path.get(label, (0, 0))[0] for label in self.candidates])


def softmax(scores):
    odds = np.exp(scores - scores.max())
    return odds / odds.sum()


class RecallTree:
    def __init__(self, max_candidates, max_depth, factor, rate):
        self.room, self.max_depth, self.factor, self.rate = max_candidates, max_depth, factor, rate
        self.root, self.scorers, self.n_rows, self.n_nodes = Node(0), defaultdict(Linear), 0, 1

    def halts(self, node, child):
        best = max(each.bound(self.factor) for each in node.children)
        return child.bound(self.factor) == 0 or node.bound(self.factor) >= best

    def walk(self, row, node):
        """The final node, and each router's node, score and choice."""
        turns = []
        while node.children:
            score = node.router.score(row)
            turns.append((node, score, node.children[int(score >= 0)]))
            if self.halts(node, turns[-1][2]):
                break
            node = turns[-1][2]
        return node, turns

    def learn(self, row, label, weight):
        self.n_rows += 1
        amount = weight * self.n_rows**2
        end, turns = self.walk(row, self.root)
        self.root.count(label, amount, self.room)
        for node, score, child in turns:
            left, right = (each.share(label, amount) for each in node.children)
            lean = np.tanh(np.log(right / left) / 2)
            error = lean / (1 + np.exp(np.sign(lean) * score))
            if abs(error) > 0.01:
                node.router.learn(row, error, weight, 0.4 * self.rate)
            child.count(label, amount, self.room)
        if not end.children and len(end.candidates) == self.room and end.depth < self.max_depth:
            end.children, self.n_nodes = (
                (Node(end.depth + 1), Node(end.depth + 1)),
                self.n_nodes + 2,
            )
        for node in (self.root, *(turn[2] for turn in turns)):
            node.path = {c: pair for c, pair in node.path.items() if c in node.candidates}
        if label in end.candidates:
            self.teach_scorers(end, row, label, weight)

    def teach_scorers(self, node, row, label, weight):
        scores = [self.scorers[c].score(row) for c in node.candidates] + node.path_weights()
        errors = np.equal(node.candidates, label) - softmax(scores)
        for c, error in zip(node.candidates, errors, strict=True):
            if abs(error) > 0.01:
                self.scorers[c].learn(row, error, weight, self.rate)
                value, squares = node.path.get(c, (0, 0))
                squares += (weight * error) ** 2
                value += 0.3 * self.rate * weight * error / np.sqrt(squares + 1)
                node.path[c] = value, squares

    def probabilities(self, row, n_classes, n_probes):
        forks, scores, ends = [(0.0, self.root)], {}, []
        while forks and len(ends) < n_probes:
            forks.sort(key=lambda fork: fork[0])
            cost, start = forks.pop(0)
            end, turns = self.walk(row, start)
            ends.append(end)
            for node, score, _ in turns:
                if not self.halts(node, other := node.children[int(score < 0)]):
                    forks.append((cost + abs(score), other))
            for label, weight in zip(end.candidates, end.path_weights(), strict=True):
                scores.setdefault(label, self.scorers[label].score(row) + weight - cost)
        first, total = ends[0], sum(ends[0].amounts)
        n = total**2 / np.sum(np.square(first.amounts))
        missed = 1 - sum(first.counts[label] for label in first.candidates) / total
        miss = (n * missed + 1) / (n + 2) / len(ends) * (len(scores) < n_classes)
        found = np.full(n_classes, miss / n_classes)
        found[list(scores)] += (1 - miss) * softmax(np.array(list(scores.values())))
        return found
