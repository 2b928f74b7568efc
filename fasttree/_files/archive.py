"""The container of a model file: a ZIP archive of a JSON header and raw little-endian arrays."""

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
from .contents import VERSION, Contents, decode_contents, encode_contents
from .values import parse_json

FORMAT = "fasttree model"
_HEADER, _COMMAND = "model.json", "command.json"
_ZLIB_MEMORY_ERROR = "Error -4 "  # Z_MEM_ERROR, which Python reports only in the message


def write_model(path: str | os.PathLike[str], contents: Contents) -> None:
    """Write a model file. Equal contents give equal bytes."""
    header, members = encode_contents(contents)
    text = json.dumps({"format": FORMAT, "version": VERSION, **header}, allow_nan=False).encode()
    with atomic_write(path) as file:
        archive = zipfile.ZipFile(file, "w")
        try:
            _write_member(archive, _HEADER, text)
            for name, array in members.items():
                _write_member(archive, name, array.tobytes())
            if (markers := contents.schema.missing_markers) or contents.target is not None:
                command = {"target": contents.target, "missing": markers}
                _write_member(archive, _COMMAND, json.dumps(command).encode())
            archive.close()
        finally:
            # After a failed write, closing it would raise a second error that hides the first.
            archive.fp = None


def _write_member(archive: zipfile.ZipFile, name: str, data: bytes) -> None:
    member = zipfile.ZipInfo(name)
    member.create_system = 3  # Unix; the default depends on the platform
    archive.writestr(member, data, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_model(path: str | os.PathLike[str]) -> Contents:
    """Read and check a model file."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read_archive(archive, os.fstat(file.fileno()).st_size)
        except (MemoryError, ImportError):
            raise
        except Exception as error:  # damage surfaces as errors of almost any type
            if isinstance(error, zlib.error) and str(error).startswith(_ZLIB_MEMORY_ERROR):
                raise MemoryError(f"there is no memory to load {os.fspath(path)!r}") from error
            is_explained = type(error) is ValueError
            cause = error if is_explained else f"it is damaged, or not a model ({error!r})"
            file.seek(0)
            if file.read(4).startswith((b"tree", b"{")):
                cause = f"{cause}. For a file of LightGBM or XGBoost, use fasttree.from_model"
            raise ModelFileError(f"cannot load {os.fspath(path)!r}: {cause}") from error


def _read_archive(archive: zipfile.ZipFile, file_size: int) -> Contents:
    # Deflate expands data at most about a thousandfold; other methods have no such bound.
    if {m.compress_type for m in archive.infolist()} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ValueError("it uses an unknown kind of compression")
    if sum(member.compress_size for member in archive.infolist()) > file_size:
        raise ValueError("it is damaged: its members claim more bytes than it has")
    header = parse_json(_read_member(archive, _HEADER))
    if header["format"] != FORMAT:
        raise ValueError("it is not a fasttree model")
    if (version := header["version"]) not in range(1, VERSION + 1):
        remark = "needs a newer fasttree" if version > VERSION else "is not a known one"
        raise ValueError(f"its format version is {version}, which {remark}")
    _upgrade_header(header, version)

    def read_array(name: str, kind: str, length: int) -> NDArray[Any]:
        if kind not in (*DTYPES.values(), "f4"):
            raise ValueError(f"its array {name} is of an unknown type")
        dtype = np.dtype("<" + kind)
        if archive.getinfo(name).file_size != length * dtype.itemsize:
            raise ValueError(f"its array {name} does not have the length that its header gives")
        return np.frombuffer(_read_member(archive, name), dtype, length)

    contents = decode_contents(header, read_array)
    if _COMMAND in archive.namelist():
        command = parse_json(_read_member(archive, _COMMAND))
        markers = command["missing"]
        if not (isinstance(markers, list) and set(map(type, markers)) <= {str}):
            raise ValueError("its missing-value markers are not a list of strings")
        contents.schema = replace(contents.schema, missing_markers=tuple(markers))
        if isinstance(target := command["target"], list):
            contents.target = list(map(str, target))
        elif target is not None:
            contents.target = str(target)
    return contents


def _upgrade_header(header: dict[str, Any], version: int) -> None:
    """Convert an older header to the current format, in place."""
    if version < 2:
        header |= {"arrays": {}, "derived": {}}
    if version < 3:
        for feature in filter(None, header["features"]):
            if feature["kind"] == "category":
                feature["by_value"] = True


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Decompress a member, up to the size that the archive declares for it."""
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size + 1)


@contextlib.contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Open a temporary file that replaces ``path`` once it is complete and flushed to disk."""
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".fasttree-{secrets.token_hex(8)}")
    try:
        if os.path.exists(target) and not os.path.isfile(target):  # never replace a device
            raise OSError(errno.EEXIST, "Exists and is not an ordinary file")
        with open(temporary, "xb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            os.remove(temporary)
