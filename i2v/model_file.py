"""The model file: an uncompressed ZIP of a JSON header and NumPy arrays. See docs/model-file.md."""

import json
import math
import mmap as mmap_module
import struct
import zipfile
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from i2v.errors import ModelFileError
from i2v.files import PathLike, atomic_output
from i2v.machine import require_memory, thread_count
from i2v.tables import ALIGNMENT, aligned_zeros

FORMAT_VERSION = 1
HEADER_NAME = "i2v.json"
LONGEST_EMPTY = 1 << 24  # an array without values takes no room in the file, whatever its other sides

_LOCAL_HEADER = struct.Struct("<26xHH")  # of a ZIP member; ends with the lengths of its name and extra field
_ZIP64_EXTRA_SIZE = 20
_PADDING_FIELD = struct.Struct("<HH")  # an extra field that readers skip
_PADDING_ID = 0xD935
_BLOCK = 1 << 22
_WORTH_A_THREAD = 1 << 19  # bytes
_DAMAGE = (
    zipfile.BadZipFile,
    struct.error,
    EOFError,
    KeyError,
    NotImplementedError,
    OverflowError,
    RecursionError,
    TypeError,
    ValueError,
)


@dataclass
class Stored:
    """What a model file holds."""

    kind: str  # the class that it restores
    meta: dict[str, Any]  # anything that JSON can hold
    arrays: Mapping[str, np.ndarray]  # of numbers or booleans


def write(path: PathLike, stored: Stored) -> None:
    """Save atomically: an earlier file at `path` stays whole until the new one is."""
    with atomic_output(path) as stream:
        write_stream(stream, stored)


def write_stream(stream: IO[bytes], stored: Stored) -> None:
    header = {"version": FORMAT_VERSION, "kind": stored.kind, "meta": stored.meta, "arrays": [*stored.arrays]}
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER_NAME), json.dumps(header, default=np.generic.item))
        for name, array in stored.arrays.items():
            _write_array(archive, name, np.asarray(array, order="C"))


def _write_array(archive: zipfile.ZipFile, name: str, array: np.ndarray) -> None:
    if array.dtype.kind not in "biuf":
        raise TypeError(f"a model file holds numbers only, and {name} has the type {array.dtype}")
    info = zipfile.ZipInfo(f"{name}.npy")
    start = archive.start_dir + _LOCAL_HEADER.size + len(info.filename.encode())
    padding = -(start + _PADDING_FIELD.size + _ZIP64_EXTRA_SIZE) % ALIGNMENT
    info.extra = _PADDING_FIELD.pack(_PADDING_ID, padding) + bytes(padding)
    with archive.open(info, "w", force_zip64=True) as member:
        npy.write_array_header_1_0(member, npy.header_data_from_array_1_0(array))
        data = array.reshape(-1).view(np.uint8)
        for at in range(0, len(data), _BLOCK):
            member.write(data[at : at + _BLOCK].data)


def read(path: PathLike, mmap: bool = False) -> Stored:
    """Load a file and verify every checksum. With `mmap`, the arrays are read-only views of the file."""
    with open(path, "rb") as stream:
        return read_stream(stream, str(path), mmap)


def read_stream(stream: IO[bytes], name: str, mmap: bool = False) -> Stored:
    try:
        with zipfile.ZipFile(stream) as archive:
            header = json.load(archive.open(_stored_member(archive, HEADER_NAME)))
            if header["version"] > FORMAT_VERSION:
                raise ModelFileError(
                    f"{name} has format version {header['version']}, and this i2v reads up to "
                    f"{FORMAT_VERSION}: upgrade i2v"
                )
            members = {key: _stored_member(archive, f"{key}.npy") for key in header["arrays"]}
        return Stored(str(header["kind"]), dict(header["meta"]), _read_arrays(stream, members, mmap))
    except ModelFileError:
        raise
    except _DAMAGE as error:
        raise ModelFileError(f"{name} is damaged or is not an i2v model: {error}") from error


def _stored_member(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    info = archive.getinfo(name)
    if info.compress_type != zipfile.ZIP_STORED or info.flag_bits & 1:
        raise ValueError(f"{name} is compressed or encrypted")
    if not 0 <= info.header_offset <= archive.start_dir - max(info.file_size, info.compress_size):
        raise ValueError(f"{name} lies outside the file")
    return info


def _read_arrays(stream: IO[bytes], members: dict[str, zipfile.ZipInfo], mmap: bool) -> dict[str, np.ndarray]:
    if mmap:
        mapping = mmap_module.mmap(stream.fileno(), 0, access=mmap_module.ACCESS_READ)
    else:
        require_memory(sum(info.file_size for info in members.values()), "the model (without mmap=True)")
    arrays: dict[str, np.ndarray] = {}
    checksums: dict[str, Callable[[], int]] = {}
    with ThreadPoolExecutor(thread_count()) as pool:
        for name, info in members.items():
            shape, dtype, prefix = _read_array_header(stream, info)
            if mmap and stream.tell() % dtype.alignment == 0:  # another ZIP program leaves no padding
                data = np.frombuffer(mapping, np.uint8, info.file_size - len(prefix), stream.tell())
            else:
                data = aligned_zeros((info.file_size - len(prefix),), np.uint8)
                stream.readinto(data.data)  # type: ignore[attr-defined]
            find = partial(zlib.crc32, data.data, zlib.crc32(prefix))
            checksums[name] = pool.submit(find).result if len(data) > _WORTH_A_THREAD else find
            arrays[name] = data.view(dtype).reshape(shape)
            if dtype.kind == "b" and data.max(initial=0) > 1:
                raise ValueError(f"{name} has values that are neither true nor false")
    for name, checksum in checksums.items():
        if checksum() != members[name].CRC:
            raise ValueError(f"the checksum of {name} is wrong")
    return arrays


def _read_array_header(stream: IO[bytes], info: zipfile.ZipInfo) -> tuple[tuple[int, ...], np.dtype, bytes]:
    """An array's shape, type and header bytes. Leaves the stream at its first number."""
    stream.seek(info.header_offset)
    start = stream.seek(sum(_LOCAL_HEADER.unpack(stream.read(_LOCAL_HEADER.size))), 1)
    try:
        npy.read_magic(stream)
        shape, fortran_order, dtype = npy.read_array_header_1_0(stream)
    except Exception as error:  # NumPy passes on whatever Python's parser raises
        raise ValueError(f"the header of {info.filename} is unreadable") from error
    length = stream.tell() - start
    size = length + math.prod(shape) * dtype.itemsize
    if fortran_order or dtype.kind not in "biuf" or size != info.file_size:
        raise ValueError(f"{info.filename} does not hold the array that its header describes")
    if 0 in shape and math.prod(filter(None, shape)) > max(LONGEST_EMPTY, stream.seek(0, 2)):
        raise ValueError(f"{info.filename} has no values and claims the shape {shape}")
    stream.seek(start)
    return shape, dtype, stream.read(length)
