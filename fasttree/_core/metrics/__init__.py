"""Metrics that need compiled loops."""
