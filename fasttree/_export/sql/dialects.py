"""The engines, by the names that `to_sql` takes."""

from .dialect import Dialect
from .duckdb import DuckDB
from .postgresql import PostgreSQL
from .sqlite import SQLite

DIALECTS: dict[str, Dialect] = {
    "sqlite": SQLite(),
    "duckdb": DuckDB(),
    "postgresql": PostgreSQL(),
}
