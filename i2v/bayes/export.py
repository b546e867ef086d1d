"""Posteriors in the files that other programs read."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from i2v.bayes.posterior import Posterior
from i2v.corpus import Sessions
from i2v.errors import InputError
from i2v.export import planned_files, tables
from i2v.files import COMPRESSED_SUFFIXES, atomic_output

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_VALUES_AT_ONCE = 1 << 21


def check_destination(path: Path) -> str:
    """The format of a file that can be written and is no model."""
    suffix, inner = path.suffix.lower(), Path(path.stem).suffix.lower()
    suffix = inner if suffix in COMPRESSED_SUFFIXES and inner in _SEPARATORS else suffix
    if suffix not in (".parquet", ".npz", *_SEPARATORS):
        raise InputError(f"{path}: the name must end in .parquet, .csv, .tsv or .npz")
    planned_files(path, neighbours=False, titles=False)
    return suffix


def write_posterior(path: Path, posterior: Posterior, documents: Sessions | None = None) -> None:
    """With `documents`, tables also show each one's items: the sessions of a log keep no ids."""
    suffix = check_destination(path)
    if suffix == ".npz":
        with atomic_output(path) as stream:
            np.savez(stream, **vars(posterior))
    elif suffix == ".parquet":
        tables.write_parquet(path, _batches(posterior, documents, flat=False))
    else:
        tables.write_csv(path, _batches(posterior, documents, flat=True), _SEPARATORS[suffix])


def _batches(posterior: Posterior, documents: Sessions | None, flat: bool) -> Iterator[Any]:
    n, size = posterior.mean.shape
    keys, step = None if documents is None else documents.keys.to_arrow(), 1 + _VALUES_AT_ONCE // size
    for first in range(0, max(n, 1), step):
        some = slice(first, min(first + step, n))
        columns: dict[str, Any] = {"document": np.arange(some.start, some.stop)}
        if documents is not None and keys is not None:
            offsets = documents.offsets[first : some.stop + 1]
            items = keys.take(documents.tokens[offsets[0] : offsets[-1]])
            lists = pa.LargeListArray.from_arrays(offsets - offsets[0], items)
            columns["items"] = pc.binary_join(lists.cast(pa.large_list(pa.string())), " ") if flat else lists
        columns |= {"known": posterior.known[some], "entropy": posterior.entropy[some]}
        for name, values in ("mean", posterior.mean[some]), ("variance", posterior.variance[some]):
            if flat:
                columns |= {f"{name}{at}": column for at, column in enumerate(np.ascontiguousarray(values.T))}
            else:
                columns[name] = pa.FixedSizeListArray.from_arrays(values.ravel(), size)
        yield pa.record_batch(columns)
