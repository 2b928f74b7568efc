"""Models of LightGBM, XGBoost and scikit-learn, converted to the contents of a model file."""
