"""The models: short recipes over the core."""
