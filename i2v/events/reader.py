"""`read_events`: DuckDB reads, filters and sorts the rows; NumPy cuts and cleans the sessions."""

from collections.abc import Iterable
from dataclasses import astuple
from datetime import date
from typing import Any, Literal

from i2v.corpus.sessions import Sessions
from i2v.errors import InputError
from i2v.events.collector import Collector
from i2v.events.database import open_database
from i2v.events.items import ItemEncoder, ItemMap, case_twins, commonest_categories, renumbered
from i2v.events.pipe import pipe
from i2v.events.rows import Log, Roles
from i2v.events.runs import Cutter
from i2v.events.settings import Duration, Rules, as_list, microseconds
from i2v.events.sources import open_table
from i2v.events.table import Request
from i2v.keys import Key
from i2v.machine import thread_count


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
    if session is None and user is None:
        raise InputError("name the session column, the user column or both")
    for column, given, options in (
        ("time", time, {"since": since, "until": until, "min_dwell": min_dwell, "max_span": max_span}),
        ("time", time, {"time_format": time_format, "gap": None if gap == "30m" else gap}),
        ("event", event, {"purchase": purchase, "keep_events": keep_events}),
        ("user", user, {"max_user_events": max_user_events, "gap": None if gap == "30m" else gap}),
    ):
        for option, value in options.items():
            if given is None and value is not None:
                raise InputError(f"{option} needs the {column} column")
    rules = Rules(
        gap=microseconds(gap, "gap"),
        baskets=None if baskets == "auto" else baskets,
        collapse_repeats=collapse_repeats,
        min_dwell=microseconds(min_dwell, "min_dwell"),
        min_length=min_length,
        max_length=max_length,
        max_rate=max_rate if drop_bots else None,
        max_steps=max_steps if drop_bots else None,
        max_repeats=max_repeats if drop_bots else None,
        max_user_events=max_user_events,
    )
    span = microseconds(max_span, "max_span")
    roles = Roles(item, session, user, time, event, category)
    names = [name for name in astuple(roles) if name is not None]
    ids = [name for name in (item, session, user) if name is not None]
    request = Request(names, ids, where, separator, encoding, quoted)
    threads = thread_count(workers)
    collector = Collector(rules)
    categories = None
    with open_database(threads) as database:
        table = open_table(database, source, request)
        if not table.aggregate("1"):
            raise InputError(f"{table.name} has no rows")
        encoder = ItemEncoder(as_list(exclude_items), item_map, table.columns[item].integers)
        log = Log(table, roles, time_format)
        log.keep_period(since, until)
        log.use_event_types(as_list(keep_events), as_list(purchase))
        log.keep_where(request)
        cutter = Cutter(encoder, rules.gap)
        pipe(cutter.runs(database.batches(log.sorted_rows())), collector.add, threads)
        read, dropped = log.account(cutter.rows)
        if category is not None:
            categories = commonest_categories(database.batches(log.category_counts()).read_all(), encoder)
    old_tokens, arrays = collector.finish(len(encoder.keys), threads)
    dropped = {**dropped, "excluded item": cutter.excluded, **dict(sorted(collector.dropped.items()))}
    dropped = {reason: count for reason, count in dropped.items() if count}
    if not len(old_tokens):
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in dropped.items())
        raise InputError(f"{table.name}: all {read:,} rows were dropped ({reasons})")
    keys = encoder.keys.take(old_tokens)
    notes = {
        "tied_events": arrays["tied"],
        "shared_sessions": collector.shared_sessions,
        **case_twins(keys),
    }
    summary = {"read": read, "kept": len(arrays["token"]), "dropped": dropped}
    return Sessions(
        keys,
        arrays["token"],
        arrays["offsets"],
        times=arrays.get("time"),
        baskets=arrays.get("basket"),
        purchased=arrays.get("purchased"),
        categories=None if categories is None else renumbered(categories[old_tokens]),
        max_span=span,
        summary=summary | {name: note for name, note in notes.items() if note},
    )
