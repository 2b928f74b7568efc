"""What a model knows about each column, and how it converts the column for the core."""
