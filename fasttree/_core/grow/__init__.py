"""Tree growers: the order in which nodes are split, and CART."""
