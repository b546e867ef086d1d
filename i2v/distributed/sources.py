"""What `fit` was given to train on, checked before a cluster is started or used."""

import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from i2v.corpus import Sessions, as_sessions, read_sessions
from i2v.corpus.text import separator_code
from i2v.distributed import logs, parts
from i2v.distributed.cluster import Cluster
from i2v.errors import InputError
from i2v.events import read_events
from i2v.events.formats import is_delimited, is_table
from i2v.events.reading import Reading
from i2v.events.table import find_column
from i2v.files import find_files
from i2v.keys import Keys


@dataclass(frozen=True)
class Source:
    reader: Callable[..., parts.Parts]
    arguments: tuple[Any, ...]
    has_purchases: bool = False
    has_categories: bool = False

    def read(self, cluster: Cluster, shards: int) -> parts.Parts:
        return self.reader(cluster, shards, *self.arguments)

    def example(self) -> Sessions:
        """One session with the columns that the real ones will have, to try the settings on."""
        return Sessions(
            Keys([0, 1]),
            np.array([0, 1], np.int32),
            np.array([0, 2], np.int64),
            purchased=np.ones(2, bool) if self.has_purchases else None,
            categories=np.zeros(2, np.int32) if self.has_categories else None,
        )


def source_of(sessions: Any, options: dict[str, Any]) -> Source:
    """`options` are those of `read_events` if they name an item column, and else those of `read_sessions`."""
    import dask

    listed = sessions if isinstance(sessions, list | tuple) and sessions else [sessions]
    is_files = all(isinstance(part, str | os.PathLike) for part in listed)
    is_lazy = dask.is_dask_collection(sessions)
    if options.get("item") is not None:
        reading = _reading(_arguments(read_events, options))
        marks = bool(reading.purchase), reading.roles.category is not None
        if is_files:
            return Source(logs.read_files, (_sizes(sessions), reading), *marks)
        if is_lazy:
            return Source(logs.read_frame, (_wanted_columns(sessions, reading), reading), *marks)
        return _in_memory(read_events(sessions, **options))
    if is_files:
        return _text(_sizes(sessions), _arguments(read_sessions, options))
    if options:
        raise InputError(f"{min(options)} is for files, or for a table whose item column is named")
    if is_lazy and hasattr(sessions, "columns"):
        raise InputError("name the data frame's columns with item=, and session= or user=")
    return Source(parts.read_collection, (sessions,)) if is_lazy else _in_memory(as_sessions(sessions))


def _arguments(reader: Callable[..., Sessions], options: dict[str, Any]) -> SimpleNamespace:
    """The options, with the reader's defaults."""
    signature = inspect.signature(reader)
    for name in sorted(options.keys() - signature.parameters.keys()):
        if name in inspect.signature(read_events).parameters:
            raise InputError(f"{name} is for an event log: name its item column too")
        raise InputError(f"{name} is not an option of training on a cluster")
    arguments = signature.bind(None, **options)
    arguments.apply_defaults()
    return SimpleNamespace(**arguments.arguments)


def _reading(given: SimpleNamespace) -> Reading:
    reading = Reading.of(given)
    reading.encoder()  # which checks the exclusions and the mapping
    if given.max_user_events is not None and given.session is not None:
        raise InputError("max_user_events is not supported across machines together with a session column")
    return reading


def _sizes(source: Any) -> dict[Path, int]:
    paths = [path.absolute() for path in find_files(source)]
    for path in paths:
        if not path.is_file():
            raise InputError(f"{path} is not a regular file, which the workers of a cluster need")
    if len(sizes := {path: path.stat().st_size for path in paths}) < len(paths):
        raise InputError(f"{next(path for path in paths if paths.count(path) > 1)} is named twice")
    return sizes


def _text(sizes: dict[Path, int], given: SimpleNamespace) -> Source:
    separator_code(given.separator or " ")
    for path in sizes:
        if is_table(path, given.separator):
            raise InputError(
                f"{path} is a table: name its item column, and its session or user column"
                + (". If it has a session on each line, give the separator" if is_delimited(path) else "")
            )
    return Source(parts.read_text, (sizes, given.separator, given.encoding))


def _wanted_columns(frame: Any, reading: Reading) -> Any:
    """So that Dask reads no others."""
    if not hasattr(frame, "columns"):
        raise InputError(f"a Dask {type(frame).__name__} is not a table of events")
    columns = list(frame.columns)
    header = [str(name) for name in (*columns, *({frame.index.name} - {None, *columns}))]
    found = {find_column(name, header, "the data frame") for name in reading.request.wanted(header)}
    return frame[[column for index, column in enumerate(columns) if index in found]]


def _in_memory(sessions: Sessions) -> Source:
    return Source(parts.send, (sessions,), sessions.purchased is not None, sessions.categories is not None)
