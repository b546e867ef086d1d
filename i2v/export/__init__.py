"""Vectors and neighbours in the files that other programs read."""

import os
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from i2v import word2vec_format
from i2v.errors import InputError
from i2v.export import numpy_files, tables
from i2v.files import COMPRESSED_SUFFIXES, PathLike, require_writable
from i2v.filters import Filters
from i2v.keys import Keys
from i2v.model_file import HEADER_NAME
from i2v.neighbours import NeighbourTable
from i2v.store import VectorStore

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_TABLES = (".parquet", *_SEPARATORS)
_NUMPY = (".npy", ".npz")
_WORD2VEC = (".txt", ".vec", ".bin")
_VALUES_AT_ONCE = 1 << 22


def export(
    store: VectorStore,
    path: PathLike,
    neighbours: int | None,
    catalog: Any,
    exact: bool | None,
    items: Any,
    filters: Filters,
) -> dict[str, Any]:
    """See `ItemModel.export`."""
    files = planned_files(path, neighbours is not None, catalog is not None)
    titles = None if catalog is None else _titles(catalog, store.items.keys)
    agreement = None
    if neighbours is None:
        rows = _vector_rows(store, items, filters)
        _write_vectors(files, store, rows, titles)
        count = len(rows)
    else:
        table = NeighbourTable(store, neighbours, exact, items, filters, titles)
        if neighbours == 0:
            raise InputError("neighbours must be at least 1")
        count, agreement = _write_neighbours(files[0], table), table.agreement
    return {"files": [str(file) for file in files], "rows": count, "agreement": agreement}


def planned_files(path: PathLike, neighbours: bool, titles: bool) -> list[Path]:
    """The files that an export would write, if it can and may."""
    path = Path(os.path.expanduser(path))
    suffix = _format(path)
    files = [path, path.with_suffix(".keys.npy")] if suffix == ".npy" and not neighbours else [path]
    for file in files:
        if _is_model(file):
            raise InputError(f"{file} is a model, and would be overwritten")
    if suffix not in (*_TABLES, *_NUMPY, *_WORD2VEC):
        raise InputError(
            f"{path}: the name must end in one of {', '.join(_TABLES + _NUMPY + _WORD2VEC)}; "
            "CSV, TSV and word2vec files may add .gz or the like"
        )
    if neighbours and suffix in _WORD2VEC:
        raise InputError(f"{path}: a word2vec file holds no neighbours; use {', '.join(_TABLES + _NUMPY)}")
    if titles and suffix not in _TABLES:
        raise InputError(f"{path}: this format holds no titles; use {', '.join(_TABLES)}")
    for file in files:
        require_writable(file)
    return files


def _format(path: Path) -> str:
    inner = Path(path.stem).suffix.lower()
    is_compressed = path.suffix.lower() in COMPRESSED_SUFFIXES and inner in (*_SEPARATORS, *_WORD2VEC)
    return inner if is_compressed else path.suffix.lower()


def _is_model(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return HEADER_NAME in archive.namelist()
    except zipfile.BadZipFile:
        return False


def _titles(catalog: Any, keys: Keys) -> Any:
    """Ids are matched as text, since a CSV catalog has no other kind."""
    if not getattr(catalog, "text", None):
        raise InputError("titles need a catalog with a text column: read_catalog(..., text='title')")
    theirs, ours = (Keys(some.to_arrow().cast(pa.large_string())) for some in (catalog.keys, keys))
    return replace(catalog, keys=theirs).titles(ours)


def _vector_rows(store: VectorStore, items: Any, filters: Filters) -> np.ndarray:
    if filters.min_score is not None:
        raise InputError("min_score applies to neighbours, and vectors have no score")
    rows = store.rows(items)
    rows = rows[filters.allowed(store.items)[rows]]
    if not len(rows):
        raise InputError("nothing to export: no item with a learned vector passes the filters")
    return rows


def _write_vectors(files: list[Path], store: VectorStore, rows: np.ndarray, titles: Any) -> None:
    path, suffix = files[0], _format(files[0])
    if suffix in _WORD2VEC:
        word2vec_format.write(path, store.key_list, store.vectors, binary=suffix == ".bin", order=rows)
    elif suffix in _NUMPY:
        numpy_files.write_vectors(files, store, rows)
    else:
        _write_table(path, _vector_batches(store, rows, titles, flat=suffix in _SEPARATORS))


def _vector_batches(store: VectorStore, rows: np.ndarray, titles: Any, flat: bool) -> Iterator[Any]:
    keys, size = store.key_column, store.vectors.shape[1]
    for some in np.array_split(rows, min(len(rows), 1 + len(rows) * size // _VALUES_AT_ONCE)):
        columns = {"item": keys.take(some)} | ({} if titles is None else {"title": titles.take(some)})
        vectors = store.vectors_at(some)
        if flat:
            columns |= {f"v{at}": column for at, column in enumerate(np.ascontiguousarray(vectors.T))}
        else:
            columns["vector"] = pa.FixedSizeListArray.from_arrays(vectors.ravel(), size)
        yield pa.record_batch(columns)


def _write_neighbours(path: Path, table: NeighbourTable) -> int:
    if _format(path) in _NUMPY:
        return numpy_files.write_neighbours(path, _neighbour_batches(table), table.keys)
    return _write_table(path, _neighbour_batches(table))


def _neighbour_batches(table: NeighbourTable) -> Iterator[Any]:
    from tqdm import tqdm

    rows = 0
    with tqdm(total=len(table.queries), unit=" items", unit_scale=True, delay=2, disable=None) as bar:
        for batch in table.batches():
            rows += len(batch)
            yield batch
            bar.update(table.searched - bar.n)
    if not rows:  # an empty file in place of yesterday's would empty the shop's pages
        raise InputError("nothing to export: no item has a neighbour that passes the filters")


def _write_table(path: Path, batches: Iterator[Any]) -> int:
    separator = _SEPARATORS.get(_format(path))
    return tables.write_csv(path, batches, separator) if separator else tables.write_parquet(path, batches)
