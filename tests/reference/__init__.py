"""Slow, plain implementations that share no code with fasttree."""
