"""Output to standard output, or to a file that is replaced atomically."""

import gzip
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import IO, cast

from .._files.archive import atomic_write

PARQUET = (".parquet", ".pq", ".parq")

# Suffixes that imply a format. Any other, such as .bin or .v2, may hold whatever is written to it.
_FORMAT_SUFFIXES = frozenset(
    f".{suffix}"
    for family in (
        "csv tsv tab psv parquet pq parq feather arrow ipc orc avro json jsonl ndjson xml yaml yml",
        "xlsx xlsm xlsb xls ods numbers dta sav sas7bdat xpt rds rda rdata mat arff",
        "db sqlite sqlite3 duckdb h5 hdf hdf5 nc npy npz pkl pickle joblib",
        "onnx pmml ubj cbm pb pt pth safetensors mlmodel tflite sql py c js ipynb",
        "html htm md tex rtf doc docx odt pptx dot gv",
        "png svg svgz pdf jpg jpeg gif bmp tif tiff webp eps ps",
        "gz gzip bz2 xz lzma zst zstd lz4 br snappy zip 7z rar tar tgz",
    )
    for suffix in family.split()
)


def split_suffix(path: str | None) -> tuple[str, bool]:
    """The suffix that names a file's format, in lower case, and whether ``.gz`` follows it."""
    name = PurePath(path or "").name.lower()
    return PurePath(name.removesuffix(".gz")).suffix, name.endswith(".gz")


def check_suffix(path: str | None, contents: str, suffixes: Collection[str]) -> None:
    """Refuse a name whose suffix implies a format other than those of ``suffixes``."""
    suffix, _ = split_suffix(path)
    if suffix in _FORMAT_SUFFIXES and suffix not in suffixes:
        raise ValueError(
            f"cannot write {path!r}: the output is {contents}, not {suffix}. "
            f"End the name in {' or '.join(suffixes)}"
        )


def check_output(path: str | None, *inputs: str) -> None:
    """Refuse, before any work is done, a file that cannot or should not be written."""
    if path is None or path == "-":
        return
    folder = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path) or not os.path.basename(path):
        raise ValueError(f"cannot write {path!r}: it is a folder")
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise ValueError(f"cannot write {path!r}: its folder is missing or read-only")
    for source in inputs:
        if os.path.exists(path) and os.path.exists(source) and os.path.samefile(path, source):
            raise ValueError(f"cannot write {path!r}: that would replace the input {source!r}")
        if os.path.isdir(source) and PurePath(folder).is_relative_to(os.path.realpath(source)):
            raise ValueError(f"cannot write {path!r}: it would be part of the input {source!r}")


@contextmanager
def open_output(path: str | None) -> Iterator[IO[bytes]]:
    """The file to write; None and ``-`` are standard output, and ``.gz`` compresses it."""
    if path is None or path == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
    elif split_suffix(path)[1]:
        # With no name and no time in the header, equal results give equal bytes.
        with atomic_write(path) as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as compressed:
            yield cast(IO[bytes], compressed)
    else:
        with atomic_write(path) as file:
            yield file
