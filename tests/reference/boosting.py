"""Second-order boosting by brute force, from the regularised objective's definition."""

from dataclasses import dataclass

import numpy as np


def softmax(scores):
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def logistic(y, scores):
    p = 1 / (1 + np.exp(-scores))
    return p - y[:, None], p * (1 - p)


def many_classes(y, scores):
    p, k = softmax(scores), scores.shape[1]
    return p - np.eye(k)[y], k / (k - 1) * p * (1 - p)


def squared(y, scores):
    return scores - y[:, None], np.ones_like(scores)


def tweedie(power):
    def derivatives(y, scores):
        up, down = np.exp((2 - power) * scores), y[:, None] * np.exp((1 - power) * scores)
        return up - down, (2 - power) * up + (power - 1) * down

    return derivatives


@dataclass
class Reference:
    max_leaf_nodes: int
    min_samples_leaf: int = 1
    max_depth: int = 99
    l1_regularization: float = 0
    l2_regularization: float = 1
    min_split_gain: float = 0

    def step(self, g, h):
        size = max(abs(g.sum()) - self.l1_regularization, 0)
        return -np.sign(g.sum()) * size / (h.sum() + self.l2_regularization)

    def score(self, g, h):
        return self.step(g, h) ** 2 * (h.sum() + self.l2_regularization)

    def best_split(self, X, g, h, rows):
        best, minimum = (0, None, None), (self.min_samples_leaf - 0.5) * h[rows].mean()
        for x in X[rows].T:
            for value in np.unique(x[~np.isnan(x)]):
                for left in (x <= value, ~(x > value)):
                    sides = rows[left], rows[~left]
                    if all(
                        len(s) >= self.min_samples_leaf and h[s].sum() >= minimum for s in sides
                    ):
                        gain = sum(self.score(g[s], h[s]) for s in sides)
                        gain -= self.score(g[rows], h[rows])
                        best = max(best, (gain, *sides), key=lambda split: split[0])
        return best

    def tree(self, X, g, h):
        """Each row's step."""

        def leaf(rows, depth):
            split = self.best_split(X, g, h, rows) if depth < self.max_depth else (0,)
            return *split, rows, depth

        leaves, steps = [leaf(np.arange(len(g)), 0)], np.empty(len(g))
        while len(leaves) < self.max_leaf_nodes:
            leaves.sort(key=lambda leaf: leaf[0])
            if leaves[-1][0] <= max(self.min_split_gain, 1e-9):
                break
            _, left, right, _, depth = leaves.pop()
            leaves += [leaf(left, depth + 1), leaf(right, depth + 1)]
        for *_, rows, _ in leaves:
            steps[rows] = self.step(g[rows], h[rows])
        return steps

    def boost(
        self, X, y, weights, derivatives, init_scores, n_rounds, rate, refits_intercept=False
    ):
        """With ``refits_intercept``, rounds end with equal weighted sums of y and e**scores."""
        scores = np.tile(np.asarray(init_scores, float), (len(y), 1))
        for _ in range(n_rounds):
            g, h = (weights[:, None] / weights.mean() * part for part in derivatives(y, scores))
            scores += rate * np.array([self.tree(X, *one) for one in zip(g.T, h.T, strict=True)]).T
            if refits_intercept:
                scores += np.round(4096 * np.log(weights @ y / (weights @ np.exp(scores)))) / 4096
        return scores
