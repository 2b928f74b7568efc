"""Tuning of a default fit: short pilot fits choose its generated features and its settings."""
