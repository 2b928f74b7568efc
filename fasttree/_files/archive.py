"""The container: a ZIP archive of a JSON header and raw little-endian arrays."""

import contextlib
import errno
import json
import os
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .._errors import ModelFileError
from .._tree.layout import DTYPES
from .contents import Contents, put_together, take_apart
from .values import parse

FORMAT = "fasttree model"
VERSION = 3
_HEADER, _COMMAND = "model.json", "command.json"
_NO_MEMORY_TO_INFLATE = "Error -4 "  # Z_MEM_ERROR, which Python tells apart only in the message


def write_model(path: str | os.PathLike[str], contents: Contents) -> None:
    """Write a model file. Equal contents give equal bytes."""
    header, members = take_apart(contents)
    text = json.dumps({"format": FORMAT, "version": VERSION, **header}, allow_nan=False).encode()
    with atomic_write(path) as file, _archiving(file) as archive:

        def add(name: str, data: bytes) -> None:
            member = zipfile.ZipInfo(name)
            member.create_system = 3  # Unix; left alone, it depends on who writes
            archive.writestr(member, data, zipfile.ZIP_DEFLATED, compresslevel=1)

        add(_HEADER, text)
        for name, array in members.items():
            add(name, array.tobytes())
        if (marks := contents.schema.missing_markers) or contents.target is not None:
            add(_COMMAND, json.dumps({"target": contents.target, "missing": marks}).encode())


@contextlib.contextmanager
def _archiving(file: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    archive = zipfile.ZipFile(file, "w")
    try:
        yield archive
        archive.close()
    finally:  # closing one that failed to start a member would raise an error that hides the cause
        archive.fp = None


def read_model(path: str | os.PathLike[str]) -> Contents:
    """Read and check a model file."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read_archive(archive, os.fstat(file.fileno()).st_size)
        except (MemoryError, ImportError):
            raise
        except Exception as error:  # damage surfaces as errors of almost any type
            if isinstance(error, zlib.error) and str(error).startswith(_NO_MEMORY_TO_INFLATE):
                raise MemoryError(f"there is no memory to load {os.fspath(path)!r}") from error
            cause = (
                error if type(error) is ValueError else f"it is damaged, or not a model ({error!r})"
            )
            raise ModelFileError(f"cannot load {os.fspath(path)!r}: {cause}") from error


def _read_archive(archive: zipfile.ZipFile, size: int) -> Contents:
    # Deflate expands data at most about a thousandfold; other methods have no such bound.
    if {m.compress_type for m in archive.infolist()} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ValueError("it uses an unknown kind of compression")
    if sum(member.compress_size for member in archive.infolist()) > size:
        raise ValueError("it is damaged: its members claim more bytes than it has")
    header = parse(_read_member(archive, _HEADER))
    if header["format"] != FORMAT:
        raise ValueError("it is not a fasttree model")
    if (version := header["version"]) not in range(1, VERSION + 1):
        remark = "needs a newer fasttree" if version > VERSION else "is not a known one"
        raise ValueError(f"its format version is {version}, which {remark}")
    _upgrade(header, version)

    def read_array(name: str, kind: str, length: int) -> NDArray[Any]:
        if kind not in (*DTYPES.values(), "f4"):
            raise ValueError(f"its array {name} is of an unknown type")
        dtype = np.dtype("<" + kind)
        if archive.getinfo(name).file_size != length * dtype.itemsize:
            raise ValueError(f"its array {name} does not have the length that its header gives")
        return np.frombuffer(_read_member(archive, name), dtype, length)

    contents = put_together(header, read_array)
    if _COMMAND in archive.namelist():
        told = parse(_read_member(archive, _COMMAND))
        if not (isinstance(told["missing"], list) and set(map(type, told["missing"])) <= {str}):
            raise ValueError("its marks for gaps are not a list of texts")
        contents.schema = replace(contents.schema, missing_markers=tuple(told["missing"]))
        contents.target = None if told["target"] is None else str(told["target"])
    return contents


def _upgrade(header: dict[str, Any], version: int) -> None:
    """Restate an older header in the current format."""
    if version < 2:
        header |= {"arrays": {}, "derived": {}}
    if version < 3:
        for feature in filter(None, header["features"]):
            if feature["kind"] == "category":
                feature["by_value"] = True


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Expanded no further than the size that the archive declares."""
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size + 1)


@contextlib.contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A new file that takes the place of ``path`` only once it is whole and on disk."""
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".fasttree-{secrets.token_hex(8)}")
    try:
        if os.path.exists(target) and not os.path.isfile(target):  # a device must stay a device
            raise OSError(errno.EEXIST, "Exists and is not an ordinary file")
        with open(draft, "xb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            os.remove(draft)
