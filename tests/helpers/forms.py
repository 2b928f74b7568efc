"""One small table in every form that a model takes."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse


def mixed_frame(n_rows=120):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(n_rows) < 0.2, np.nan, rng.normal(size=n_rows).round(2)),
            "rooms": rng.integers(0, 5, n_rows),
            "town": rng.choice(np.array(["Ayr", "Rye", "京都", None]), n_rows),
            "day": np.datetime64("2024-01-01", "us") + rng.integers(0, 50, n_rows).astype("m8[D]"),
            "flag": rng.random(n_rows) < 0.5,
        }
    )
    signal = frame["size"].fillna(1) + frame["rooms"] / 2 + (frame["town"] == "Rye")
    return frame, (signal + frame["day"].dt.day / 10 + frame["flag"]).to_numpy(float)


NAMED = {
    "pandas": lambda frame: frame.set_axis(frame.index[::-1] * 2),
    "pandas nullable": lambda frame: frame.convert_dtypes().astype({"town": "category"}),
    "pandas arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "polars categories": lambda frame: pl.from_pandas(frame).cast({"town": pl.Categorical}),
    "arrow": pa.Table.from_pandas,
    "arrow categories": lambda frame: pa.Table.from_pandas(frame.astype({"town": "category"})),
    "arrow batch": pa.RecordBatch.from_pandas,
    "dict of lists": lambda frame: frame.to_dict("list"),
    "dict of arrays": lambda frame: {name: column.to_numpy() for name, column in frame.items()},
    "dict of series": lambda frame: dict(frame.items()),
    "dict of polars": lambda frame: pl.from_pandas(frame).to_dict(),
    "dicts": lambda frame: frame.to_dict("records"),
    "structured": lambda frame: frame.to_records(index=False),
}
MIXED = NAMED | {
    "objects": lambda frame: frame.to_numpy(object),
    "lists": lambda frame: frame.to_numpy(object).tolist(),
    "tuples": lambda frame: list(frame.itertuples(index=False)),
}
NUMERIC = {
    "array": np.array,
    "fortran": np.asfortranarray,
    "float32": np.float32,
    "masked": np.ma.masked_invalid,
    "rows": list,
    "csr": scipy.sparse.csr_array,
    "csc matrix": scipy.sparse.csc_matrix,
    "coo": scipy.sparse.coo_array,
}
