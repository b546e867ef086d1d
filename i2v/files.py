"""Finding, opening and safely replacing files."""

import errno
import glob
import hashlib
import importlib
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO

from i2v.errors import InputError

PathLike = str | os.PathLike[str]

_STANDARD_CODECS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_ARROW_CODECS = {".zst": "zstd", ".lz4": "lz4"}
COMPRESSED_SUFFIXES = frozenset(_STANDARD_CODECS | _ARROW_CODECS)


def find_files(source: PathLike | Iterable[PathLike]) -> list[Path]:
    """The files that paths, globs and folders name, each folder and glob in sorted order."""
    if not isinstance(source, str | os.PathLike):
        return [path for part in source for path in find_files(part)]
    name = os.path.expanduser(source)
    matches = [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True))
    found = dict.fromkeys(path for match in matches for path in _files_under(Path(match)))
    if not found:
        problem = "The folder holds no files" if matches else "No such file"
        raise FileNotFoundError(errno.ENOENT, problem, name)
    return list(found)


def _files_under(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        if not child.name.startswith((".", "_")):  # .DS_Store, and Spark's _SUCCESS and checksums
            yield from _files_under(child)


def compressed(stream: IO[bytes], path: PathLike, mode: str) -> Any:
    """Wrap a stream in the compression that the path's suffix names, if any. `mode` is "rb" or "wb"."""
    suffix = Path(path).suffix.lower()
    if suffix in _STANDARD_CODECS:
        return importlib.import_module(_STANDARD_CODECS[suffix]).open(stream, mode)
    if suffix in _ARROW_CODECS:
        import pyarrow as pa

        wrap = pa.CompressedInputStream if mode == "rb" else pa.CompressedOutputStream
        return wrap(stream, _ARROW_CODECS[suffix])
    return stream


@contextmanager
def open_input(path: PathLike) -> Iterator[BinaryIO]:
    """Read a file's bytes, decompressed according to its suffix."""
    import lzma
    import zlib

    with open(path, "rb") as raw, compressed(raw, path, "rb") as stream:
        try:
            yield stream
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            if stream is raw or getattr(error, "errno", None):
                raise
            raise InputError(f"{path} cannot be decompressed: {error}") from error


def _hidden_name(target: Path) -> str:
    name = os.fsencode(target.name)
    return "." + (target.name if len(name) < 200 else hashlib.sha256(name).hexdigest())  # 255 is the limit


def _open_beside(path: PathLike) -> tuple[Path, Path, BinaryIO]:
    """The file that `path` leads to, and a new one beside it, with its stream."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    temporary = target.with_name(f"{_hidden_name(target)}.{os.urandom(4).hex()}.tmp")
    try:
        if target.is_dir():
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        return target, temporary, open(temporary, "xb")
    except OSError as error:
        raise OSError(error.errno, f"Cannot write ({error.strerror})", os.fspath(path)) from None


def remove_leftovers(path: PathLike) -> None:
    """Delete the unfinished files of processes that were killed while writing `path`."""
    target = Path(os.path.realpath(path))
    for leftover in target.parent.glob(f"{glob.escape(_hidden_name(target))}.{'[0-9a-f]' * 8}.tmp"):
        leftover.unlink(missing_ok=True)


def _is_device(path: PathLike) -> bool:
    """Whether the path is /dev/null, a pipe or the like, which must be written to and never replaced."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def require_writable(path: PathLike, size: int = 0) -> None:
    """Fail now if writing `size` bytes to `path` would fail after a long job."""
    if _is_device(path):
        return
    target, temporary, stream = _open_beside(path)
    stream.close()
    temporary.unlink()
    if size > (free := shutil.disk_usage(target.parent).free):
        message = f"Cannot write ({size / 1e6:,.0f} MB is needed, and {free / 1e6:,.0f} MB is free)"
        raise OSError(errno.ENOSPC, message, os.fspath(path))


@contextmanager
def atomic_output(path: PathLike) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` only once it is whole and on disk."""
    if _is_device(path):
        with open(path, "wb") as device:
            yield device
        return
    target, temporary, stream = _open_beside(path)
    try:
        with suppress(FileNotFoundError):
            shutil.copymode(target, temporary)  # a private file stays private
        with open(os.dup(stream.fileno()), "wb") as kept_open:  # a wrapper may close the stream
            with stream:
                yield stream
            os.fsync(kept_open.fileno())
        os.replace(temporary, target)
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = os.fspath(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)
