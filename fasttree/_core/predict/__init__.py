"""Prediction: compiled models and their engines."""
