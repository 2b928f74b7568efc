"""Exports of a `TreeModel`: text, DOT, HTML, SQL and ONNX."""
