"""The decision path is written by `text`."""

from .text import decision_path_to_text

__all__ = ["decision_path_to_text"]
