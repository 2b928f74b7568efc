"""Read tables and columns from NumPy, SciPy, pandas, polars, Arrow and plain Python."""
