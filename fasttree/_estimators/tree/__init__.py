"""Estimators of a single tree."""
