"""Validation splits, and the detection of duplicate, grouped and ordered rows."""
