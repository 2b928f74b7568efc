"""Cost-complexity, reduced-error and error-based pruning."""
