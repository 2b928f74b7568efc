"""ONNX export: a model as a graph."""
