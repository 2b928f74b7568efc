"""Trees as rules, and the simplification of those into a list that predicts."""
