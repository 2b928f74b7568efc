"""Forests, bagging and AdaBoost."""
