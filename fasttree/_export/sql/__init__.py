"""SQL export: a model as one SELECT statement."""
