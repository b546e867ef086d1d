"""Documents to infer posteriors for. Unlike sessions to train on, each keeps its place, even if empty."""

import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from i2v.corpus import Sessions, as_sessions
from i2v.corpus.iterables import KeyTypeError, encode_sequences
from i2v.corpus.text import tokenise_files
from i2v.errors import InputError
from i2v.files import find_files
from i2v.filters import other_spellings
from i2v.items import Items

_CHECKED_KEYS = 1000  # the most frequent unknown ones


def as_documents(source: Any) -> Sessions:
    """Like `as_sessions`, with an empty session for each blank line, empty list and null."""
    if isinstance(source, str | os.PathLike):
        return with_blank_lines(as_sessions(source), source)
    if isinstance(source, Sessions | Mapping) or hasattr(source, "columns"):
        return as_sessions(source)
    for method in "to_pylist", "to_list":  # a column of Arrow, or of Polars or pandas
        if hasattr(source, method):
            source = getattr(source, method)()
    try:
        return encode_sequences((() if _is_null(keys) else keys for keys in source), keep_empty=True)
    except KeyTypeError as error:
        raise InputError(str(error)) from None


def _is_null(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def with_blank_lines(
    sessions: Sessions, source: Any, separator: str = " ", encoding: str = "utf-8"
) -> Sessions:
    """What `read_sessions` read from `source`, and checked, with the blank lines that it dropped."""
    if not sessions.summary["dropped"]:
        return sessions
    paths = find_files(source)
    if pipes := [path for path in paths if not path.is_file()]:
        raise InputError(f"the input has blank lines and must be read twice, so {pipes[0]} must be a file")
    return tokenise_files(paths, separator, encoding, keep_empty=True)


def known_rows(items: Items, documents: Sessions) -> np.ndarray:
    """int32, by token: the row of a word that has a learned vector, or -1."""
    rows = items.keys.find(documents.keys)
    if len(rows) and rows.max() < 0:  # or every document would get the prior, for no visible reason
        keys = documents.keys.tolist(np.argsort(-documents.counts)[:_CHECKED_KEYS])
        for key, twin in zip(keys, other_spellings(items, keys), strict=True):
            if twin is not None:
                raise InputError(
                    f"the documents have the key {key!r} where the model has {twin!r}: "
                    "give the ids the type that they had in training"
                )
    return np.where(items.learned[rows], rows, np.int32(-1))
