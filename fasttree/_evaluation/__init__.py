"""Evaluation reports, table descriptions and data splitting."""
