"""`read_events`: DuckDB reads and filters the rows; NumPy sorts them, and cuts and cleans the sessions."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np

from i2v.corpus.sessions import Sessions
from i2v.errors import InputError
from i2v.events.collector import Collector
from i2v.events.database import open_database
from i2v.events.grouping import part_count, parts
from i2v.events.items import EXCLUDED, ItemEncoder, ItemMap, case_twins, commonest_categories, renumbered
from i2v.events.pipe import ahead
from i2v.events.reading import Reading
from i2v.events.rows import Log
from i2v.events.runs import cut
from i2v.events.settings import Duration
from i2v.events.sources import open_table
from i2v.keys import Key
from i2v.machine import thread_count

EXCLUDED_ITEM = "excluded item"


def read_events(
    source: Any,
    *,
    item: str,
    session: str | None = None,
    user: str | None = None,
    time: str | None = None,
    gap: Duration | None = "30m",
    event: str | None = None,
    purchase: Key | Iterable[Key] | None = None,
    keep_events: Key | Iterable[Key] | None = None,
    category: str | None = None,
    where: str | None = None,
    since: str | date | float | None = None,
    until: str | date | float | None = None,
    exclude_items: Key | Iterable[Key] | None = None,
    item_map: ItemMap | None = None,
    collapse_repeats: bool = False,
    min_dwell: Duration | None = None,
    min_length: int = 1,
    max_length: int | None = None,
    max_span: Duration | None = None,
    baskets: bool | Literal["auto"] = "auto",
    drop_bots: bool = True,
    max_rate: float | None = 60,
    max_steps: int | None = 1000,
    max_repeats: float | None = 50,
    max_user_events: int | None = None,
    time_format: str | None = None,
    separator: str | None = None,
    quoted: bool | None = None,
    encoding: str = "utf-8",
    workers: int | None = None,
) -> Sessions:
    """Read a table with an event on each row, and cut it into sessions, in order of their start.

    `summary` of the result accounts for every row. A length of time is `"30m"`, a timedelta or seconds.

    Args:
        source: CSV, TSV, Parquet or JSON Lines files (a path, glob or folder, or several); a pandas,
            Polars or Arrow table; or a dict of columns.
        item: The column of item ids. Ids in a text file are strings.
        session: The column of session ids.
        user: The column of user ids. Rows without a session id are grouped by it, and split at `gap`.
        time: The column of times. Without it, the order of the rows counts.
        gap: A longer pause starts a user's next session. None keeps each history whole.
        event: The column of event types, for `purchase` and `keep_events`.
        purchase: The event types that are purchases.
        keep_events: The event types to keep, beside purchases. By default all.
        category: The column of the item's category or market. Each item gets its commonest.
        where: An SQL condition that rows must meet. It is run as given, so never build it from outside input.
        since: Drop events before this time.
        until: Drop events from this time on.
        exclude_items: Ids to drop, as spelled before or after `item_map`.
        item_map: A dict or function from ids to the ids to use instead. None drops the item.
        collapse_repeats: Keep only the first of an item's consecutive events.
        min_dwell: Drop events that the next one follows sooner than this, unless they are purchases.
        min_length: Drop sessions that are left with fewer events.
        max_length: Drop sessions that are left with more events.
        max_span: Events further apart than this are not trained as a pair.
        baskets: Whether the order within sessions means nothing. "auto": where all events share one time.
        drop_bots: Apply the next three limits. They count steps: all that a session does at one time.
        max_rate: Steps a minute that a session may keep up.
        max_steps: Steps that a session may take without a pause of 30 minutes.
        max_repeats: Steps that a session may take for each distinct item.
        max_user_events: Drop users who are left with more events.
        time_format: A strptime format, or "s", "ms", "us", "ns" or "excel". Needed where times are ambiguous.
        separator: The character between cells. By default the comma, tab, semicolon or bar in the header.
        quoted: Whether double quotes enclose cells. By default yes, but TSV rows hidden in one are an error.
        encoding: The encoding of text files.
        workers: Threads; by default all available cores. The result does not depend on it.
    """
    reading = Reading.of(SimpleNamespace(**locals()))
    threads = thread_count(workers)
    collector = Collector(reading.rules)
    categories = None
    with open_database(threads) as database:
        table = open_table(database, source, reading.request)
        if not table.row_count:
            raise InputError(f"{table.name} has no rows")
        encoder = reading.encoder(table.columns[item].integers)
        log = reading.log(table)
        log.event_types.require()
        read, dropped = log.account(collect(log, encoder, collector, threads))
        if category is not None:
            categories = commonest_categories(database.batches(log.category_counts()).read_all(), encoder)
    sessions, _ = collected(collector, encoder, categories, reading.span, threads)
    summary = summary_of(table.name, read, [dropped], sessions.summary["dropped"], len(sessions.tokens))
    return replace(sessions, summary=sessions.summary | summary | case_twins(sessions.keys))


def collect(log: Log, encoder: ItemEncoder, collector: Collector, threads: int) -> int:
    """Give the collector the log's sessions. Returns the rows that met the log's conditions."""
    import pyarrow as pa

    count, rows = part_count(log.table.row_count), 0
    threads = threads if count > 1 else 1  # a single part has nothing to run beside

    def encoded(batches: Iterable[Any]) -> Iterator[Any]:
        nonlocal rows
        for batch in batches:
            tokens = encoder.encode(batch["item"])
            batch = batch.drop_columns("item").append_column("token", pa.array(tokens))
            kept = tokens != EXCLUDED
            rows += len(kept)
            collector.excluded += len(kept) - int(np.count_nonzero(kept))
            yield batch if kept.all() else batch.filter(kept)

    with (
        ahead(encoded(log.table.database.batches(log.owned_rows(count))), threads) as batches,
        ahead((cut(part, collector.rules.gap) for part in parts(batches, count)), threads) as runs,
    ):
        for run in runs:
            collector.add(run)
    pa.default_memory_pool().release_unused()  # laying the sessions out needs the room
    return rows


def collected(
    collector: Collector, encoder: ItemEncoder, categories: np.ndarray | None, span: int | None, threads: int
) -> tuple[Sessions, np.ndarray | None]:
    """The sessions, and each one's user if the collector was not to judge users."""
    old_tokens, arrays = collector.finish(len(encoder.keys), threads)
    dropped = {EXCLUDED_ITEM: collector.excluded, **collector.dropped}
    notes = {"tied_events": arrays["tied"], "shared_sessions": collector.shared_sessions}
    sessions = Sessions(
        encoder.keys.take(old_tokens),
        arrays.get("token", np.zeros(0, np.int32)),
        arrays["offsets"],
        times=arrays.get("time"),
        baskets=arrays.get("basket"),
        purchased=arrays.get("purchased"),
        categories=None if categories is None else renumbered(categories[old_tokens]),
        max_span=span,
        summary={"read": 0, "kept": 0, "dropped": dropped} | {name: n for name, n in notes.items() if n},
    )
    return sessions, arrays.get("person")


def summary_of(
    name: str, read: int, filtered: Iterable[dict[str, int]], cleaned: dict[str, int], kept: int
) -> dict[str, Any]:
    """The account of a log's rows: those that each file's conditions dropped, then the sessions' rules."""
    counts: Counter[str] = Counter()
    for dropped in (*filtered, {EXCLUDED_ITEM: 0}, dict(sorted(cleaned.items()))):
        counts.update(dropped)
    if not kept:
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in (+counts).items())
        raise InputError(f"{name}: all {read:,} rows were dropped ({reasons})")
    return {"read": read, "kept": kept, "dropped": dict(+counts)}
