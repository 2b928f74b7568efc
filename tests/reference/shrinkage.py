"""Hierarchical shrinkage, as its paper writes it: a sum along each node's path."""

import numpy as np


def shrunk_values(tree, strength):
    sizes = tree.weight * max(tree.n_samples[0] / tree.weight[0], 1)
    values = np.empty_like(tree.value)
    for node in range(tree.n_nodes):
        values[node], child = tree.value[0], node
        while child:
            parent = tree.parent[child]
            values[node] += (tree.value[child] - tree.value[parent]) / (
                1 + strength / sizes[parent]
            )
            child = parent
    return values
