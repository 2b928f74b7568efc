"""Decision rules: one for each leaf of a tree, or simplified into a rule list."""
