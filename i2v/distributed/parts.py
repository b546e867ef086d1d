"""A corpus as the workers first read it: in parts, each with keys of its own."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from i2v.corpus import Sessions, as_sessions
from i2v.corpus.pieces import piece_of
from i2v.corpus.text import Span, has_spans, refuse_other_separators, tokenise_files
from i2v.distributed.cluster import Cluster, Future
from i2v.errors import InputError

PART_BYTES = 1 << 28  # of text. A part's keys are merged with the others', so parts should not be small.


class Extent(NamedTuple):
    """What the driver knows of a part."""

    events: int
    sessions: int
    baskets: int
    purchases: int
    summary: dict[str, Any]

    @classmethod
    def of(cls, part: Sessions) -> "Extent":
        baskets, purchases = (
            0 if flags is None else int(flags.sum()) for flags in (part.baskets, part.purchased)
        )
        return cls(len(part.tokens), len(part), baskets, purchases, part.summary)


@dataclass
class Parts:
    futures: list[Future]  # of Sessions
    homes: list[str]  # where each was asked to be
    extents: list[Extent]
    summary: dict[str, Any]
    in_order: bool = True  # one follows the other; else each spans the whole period, with some of the users
    categories: Future = None  # of Keys and an int32 category for each

    @classmethod
    def measured(cls, cluster: Cluster, futures: list[Future], homes: list[str]) -> "Parts":
        measures = [
            cluster.submit(Extent.of, part, near=home) for part, home in zip(futures, homes, strict=True)
        ]
        extents = [Extent(*extent) for extent in cluster.results(measures)]
        dropped: Counter[str] = Counter()
        for extent in extents:
            dropped.update(extent.summary.get("dropped", {}))
        totals = {name: sum(extent.summary.get(name, 0) for extent in extents) for name in ("read", "kept")}
        return cls(futures, homes, extents, totals | {"dropped": dict(dropped)})


def read_text(
    cluster: Cluster, shards: int, sizes: dict[Path, int], separator: str | None, encoding: str
) -> Parts:
    groups = cut_files(sizes, shards, encoding)
    homes = cluster.spread(len(groups))
    futures = [
        cluster.submit(_tokenise, _Text(spans, sizes, separator or " ", encoding), near=home)
        for spans, home in zip(groups, homes, strict=True)
    ]
    parts = Parts.measured(cluster, futures, homes)
    if separator is None:
        largest = int(np.argmax([extent.events for extent in parts.extents]))
        name = str(groups[largest][0].path)
        cluster.result(cluster.submit(refuse_other_separators, futures[largest], name, near=homes[largest]))
    return parts


def cut_files(sizes: dict[Path, int], shards: int, encoding: str) -> list[list[Span]]:
    """Groups of about as many bytes each, in the order of the files."""
    total = max(1, sum(sizes.values()))
    group_bytes = -(-total // (shards * -(-total // (shards * PART_BYTES))))
    groups: dict[int, list[Span]] = {}
    before = 0
    for path, size in sizes.items():
        if has_spans(path, encoding):
            starts = [0, *range(group_bytes - before % group_bytes, size, group_bytes)]
            spans = [Span(path, start, end) for start, end in zip(starts, [*starts[1:], size], strict=True)]
        else:
            spans = [Span(path)]
        for span in spans:
            groups.setdefault((before + span.start) // group_bytes, []).append(span)
        before += size
    return list(groups.values())


class _Text:
    """A plain object, so that Dask does not search a long list of files for futures."""

    def __init__(self, spans: list[Span], sizes: dict[Path, int], separator: str, encoding: str) -> None:
        self.spans, self.separator, self.encoding = spans, separator, encoding
        self.sizes = {span.path: sizes[span.path] for span in spans}


def _tokenise(text: _Text) -> Sessions:
    for path, size in text.sizes.items():
        require_same_file(path, size)
    return tokenise_files(text.spans, text.separator, text.encoding, workers=1)


def require_same_file(path: Path, size: int) -> None:
    """On a worker. A file is read again if the worker that held its sessions dies."""
    if not path.exists():
        raise InputError(f"a worker cannot find {path}: every machine must see the files at the same paths")
    if (found := path.stat().st_size) != size:
        raise InputError(f"{path} had {size:,} bytes when the run began, and a worker finds {found:,}")


def read_collection(cluster: Cluster, shards: int, collection: Any) -> Parts:
    """A Dask Bag or Series, whose elements are sessions."""
    partitions = cluster.client.compute(list(collection.to_delayed()))
    futures = [cluster.submit(as_sessions, partition) for partition in partitions]
    return Parts.measured(cluster, futures, cluster.spread(len(futures)))


def send(cluster: Cluster, shards: int, sessions: Sessions) -> Parts:
    """Sessions that the driver has already."""
    events, homes = len(sessions.tokens), cluster.spread(shards)
    futures = []
    for index, home in enumerate(homes):
        piece = piece_of(sessions, events * index // shards, events * (index + 1) // shards)
        futures.append(cluster.submit(as_sessions, Sessions(sessions.keys, **piece), near=home))
    parts = Parts.measured(cluster, futures, homes)
    parts.summary = sessions.summary
    if sessions.categories is not None:
        parts.categories = cluster.submit(tuple, [sessions.keys, sessions.categories])
    return parts
