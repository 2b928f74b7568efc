"""Prediction: `compiled_model` chooses an engine, and `batch_predict` runs it on blocks of rows."""
