"""Run the ``fasttree`` command in this process, on small files."""

import contextlib
import csv
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fasttree._cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.reader(io.StringIO(self.out)))


def run(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", newline=""), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
    out.flush()
    return Result(status, out.buffer.getvalue().decode(), err.getvalue())


def succeed(*arguments):
    result = run(*arguments)
    assert result.status == 0, result.err
    return result


def refusal(*arguments):
    status, _, err = run(*arguments)
    assert status != 0
    assert err.startswith("fasttree: error: ")
    assert err.count("\n") == 1
    return err


def loans(n_rows=60):
    """Columns of text. A loan is repaid if the income is over 1500, or the home is owned."""
    rng = np.random.default_rng(0)
    income = rng.integers(4, 24, n_rows) * 100 + 0.5
    home = rng.choice(["own", "rent", "café"], n_rows)
    days = np.datetime64("2024-01-01") + rng.integers(0, 12, n_rows).astype("m8[D]")
    return {
        "id": [f"{i:03}" for i in range(n_rows)],
        "name": [f"Lee, {chr(65 + i % 26)}. {chr(65 + i // 26)}." for i in range(n_rows)],
        "income": list(map(str, income)),
        "home": home.tolist(),
        "opened": list(map(str, days)),
        "repaid": np.where((income > 1500) | (home == "own"), "yes", "no").tolist(),
    }


def as_csv(columns, **dialect):
    text = io.StringIO()
    rows = [columns, *zip(*columns.values(), strict=True)]
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def write(contents, name="table.csv", encoding="utf-8"):
    text = contents if isinstance(contents, str) else as_csv(contents)
    Path(name).write_bytes(text.encode(encoding))
    return name
