"""NumPy files that load without pickle, written a part at a time."""

import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib import format as npy

from i2v.errors import InputError
from i2v.files import atomic_output
from i2v.store import VectorStore

_BYTES_AT_ONCE = 1 << 24


@dataclass(frozen=True)
class _Array:
    dtype: np.dtype
    shape: tuple[int, ...]
    parts: Iterable[np.ndarray]

    def write(self, stream: IO[bytes]) -> None:
        header = {"descr": npy.dtype_to_descr(self.dtype), "fortran_order": False, "shape": self.shape}
        npy.write_array_header_1_0(stream, header)
        for part in self.parts:
            stream.write(np.ascontiguousarray(part, self.dtype).reshape(-1).view(np.uint8).data)


def write_vectors(files: list[Path], store: VectorStore, rows: np.ndarray) -> None:
    """One .npz of `keys` and `vectors`, or a .npy for the vectors and another for the keys."""
    keys, vectors = store.key_column.take(rows), store.vectors
    dtype = _key_type(keys)
    key_parts = (keys[part].to_numpy(False) for part in _parts(len(keys), dtype.itemsize))
    vector_parts = (store.vectors_at(rows[part]) for part in _parts(len(rows), vectors[0].nbytes))
    key_array = _Array(dtype, (len(keys),), key_parts)
    vector_array = _Array(vectors.dtype, (len(rows), vectors.shape[1]), vector_parts)
    if len(files) == 1:
        _write_archive(files[0], {"keys": key_array, "vectors": vector_array})
        return
    with atomic_output(files[0]) as vector_stream, atomic_output(files[1]) as key_stream:
        key_array.write(key_stream)
        vector_array.write(vector_stream)
        vector_stream.flush()  # a full disk must show before either file is replaced


def write_neighbours(path: Path, batches: Iterator[Any], keys: Any) -> int:
    """A .npy of records, or a .npz with an array for each column. Returns the number of rows."""
    key = _key_type(keys)
    record = np.dtype([("item", key), ("rank", "i4"), ("neighbour", key), ("score", "f4"), ("support", "i4")])
    names, count = list(record.names or ()), 0
    with tempfile.TemporaryFile(dir=path.resolve().parent) as spool:  # the header needs the length
        for batch in batches:
            for part in _parts(len(batch), record.itemsize):
                columns = [column.to_numpy(False) for column in batch[part].columns]
                spool.write(np.rec.fromarrays(columns, dtype=record).tobytes())
            count += len(batch)

        def spooled(name: str | None = None) -> Iterator[np.ndarray]:
            spool.seek(0)
            for part in _parts(count, record.itemsize):
                records = np.frombuffer(spool.read((part.stop - part.start) * record.itemsize), record)
                yield records if name is None else records[name]

        if path.suffix.lower() == ".npz":
            _write_archive(path, {name: _Array(record[name], (count,), spooled(name)) for name in names})
        else:
            with atomic_output(path) as stream:
                _Array(record, (count,), spooled()).write(stream)
    return count


def _write_archive(path: Path, arrays: Mapping[str, _Array]) -> None:
    with atomic_output(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                array.write(member)


def _parts(count: int, row_bytes: int) -> Iterator[slice]:
    step = 1 + _BYTES_AT_ONCE // row_bytes
    return (slice(at, at + step) for at in range(0, count, step))


def _key_type(keys: Any) -> np.dtype:
    if pa.types.is_integer(keys.type):
        return np.dtype(str(keys.type))
    if (is_cut := pc.ends_with(keys, "\0")).true_count:
        cut = keys.filter(is_cut)
        raise InputError(f"NumPy would drop the NUL that ends the key {cut[0].as_py()!r:.80}: use Parquet")
    return np.dtype(f"U{max(1, pc.max(pc.utf8_length(keys)).as_py())}")
