class Table:
    n_rows: int
    n_columns: int
    n_counted: int
