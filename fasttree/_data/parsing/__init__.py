"""Type inference for text and object columns: numbers, times or categories."""
