"""AdaBoost's weight updates, and out-of-bag permutation importance."""
