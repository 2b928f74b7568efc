"""A slow Recall Tree in plain NumPy and doubles, written from docs/guide/recall-tree.md."""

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
        if abs(error) <= 0.05:
            return
        for key, value in row[1].items():
            self.sparse_squares[key] += gradient**2 * norm
            self.sparse[key] += rate * gradient / np.sqrt(self.sparse_squares[key] + norm) * value


class Node:
    def __init__(self, depth):
        self.depth, self.children, self.router = depth, None, Linear()
        self.counts, self.increments, self.path = Counter(), [], {}
        self.candidates = []

    def bound(self, factor):
        if not self.increments:
            return 0.0
        total = sum(self.increments)
        recall = min(1, sum(self.counts[label] for label in self.candidates) / total)
        return bernstein_bound(recall, total**2 / np.sum(np.square(self.increments)), factor)

    def count(self, label, increment, capacity):
        self.counts[label] += increment
        self.increments.append(increment)
        if label not in self.candidates:
            by_count = sorted([*self.candidates, label], key=lambda c: -self.counts[c])
            self.candidates = by_count[:capacity]

    def fraction(self, label, increment):
        return (self.counts[label] + increment / np.e) / (sum(self.increments) + increment / np.e)

    def path_weights(self):
        return np.array([self.path.get(label, (0, 0))[0] for label in self.candidates])


def softmax(scores):
    odds = np.exp(scores - scores.max())
    return odds / odds.sum()


class RecallTree:
    def __init__(self, max_candidates, max_depth, factor, rate):
        self.capacity, self.max_depth = max_candidates, max_depth
        self.factor, self.rate = factor, rate
        self.root, self.scorers, self.n_rows, self.n_nodes = Node(0), defaultdict(Linear), 0, 1

    def stops(self, node, child):
        best = max(each.bound(self.factor) for each in node.children)
        return child.bound(self.factor) == 0 or node.bound(self.factor) >= best

    def descend(self, row, node):
        """The final node, and each router's node, score and choice."""
        choices = []
        while node.children:
            score = node.router.score(row)
            choices.append((node, score, node.children[int(score >= 0)]))
            if self.stops(node, choices[-1][2]):
                break
            node = choices[-1][2]
        return node, choices

    def learn(self, row, label, weight):
        self.n_rows += 1
        increment = weight * self.n_rows**2
        end, choices = self.descend(row, self.root)
        self.root.count(label, increment, self.capacity)
        for node, score, child in choices:
            left, right = (each.fraction(label, increment) for each in node.children)
            target = np.tanh(np.log(right / left) / 2)
            error = target / (1 + np.exp(np.sign(target) * score))
            if abs(error) > 0.01:
                node.router.learn(row, error, weight, 0.4 * self.rate)
            child.count(label, increment, self.capacity)
        if not end.children and len(end.candidates) == self.capacity and end.depth < self.max_depth:
            end.children = Node(end.depth + 1), Node(end.depth + 1)
            self.n_nodes += 2
        for node in (self.root, *(choice[2] for choice in choices)):
            node.path = {c: pair for c, pair in node.path.items() if c in node.candidates}
        if label in end.candidates:
            self.update_scorers(end, row, label, weight)

    def update_scorers(self, node, row, label, weight):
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
        probes, scores, ends = [(0.0, self.root)], {}, []
        while probes and len(ends) < n_probes:
            probes.sort(key=lambda probe: probe[0])
            cost, start = probes.pop(0)
            end, choices = self.descend(row, start)
            ends.append(end)
            for node, score, _ in choices:
                if not self.stops(node, other := node.children[int(score < 0)]):
                    probes.append((cost + abs(score), other))
            for label, weight in zip(end.candidates, end.path_weights(), strict=True):
                scores.setdefault(label, self.scorers[label].score(row) + weight - cost)
        first, total = ends[0], sum(ends[0].increments)
        n = total**2 / np.sum(np.square(first.increments))
        missed = 1 - sum(first.counts[label] for label in first.candidates) / total
        miss = (n * missed + 1) / (n + 2) / len(ends) * (len(scores) < n_classes)
        found = np.full(n_classes, miss / n_classes)
        found[list(scores)] += (1 - miss) * softmax(np.array(list(scores.values())))
        return found
