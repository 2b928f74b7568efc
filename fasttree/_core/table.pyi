MOST_FEW_CATEGORIES: int

class Table:
    n_rows: int
    n_columns: int
    n_counted: int
