MAX_LOW_CARDINALITY: int

class EncodedTable:
    n_rows: int
    n_columns: int
    n_byte_columns: int
