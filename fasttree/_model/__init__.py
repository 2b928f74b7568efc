"""The fitted-model object, which predicts, and which every explanation and export takes."""
