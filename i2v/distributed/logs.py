"""Event logs: workers filter the rows of their files, Dask shuffles them, and workers cut whole sessions."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from i2v.corpus import Sessions
from i2v.corpus.pieces import piece_where
from i2v.distributed.cluster import Cluster, Future
from i2v.distributed.parts import Parts, require_same_file
from i2v.errors import InputError
from i2v.events.bots import bot_users
from i2v.events.collector import BOT_USER, Collector
from i2v.events.database import open_database
from i2v.events.items import commonest_categories
from i2v.events.reader import collect, collected, summary_of
from i2v.events.reading import Reading
from i2v.events.rows import EventTypes, Log, Roles
from i2v.events.sources import open_table
from i2v.events.table import POSITION, ROW_BITS, Table, slot
from i2v.events.text_files import EmptyFileError
from i2v.keys import Keys

PART_ROWS = 1 << 24
_IDS = ("item", "session", "user")


@dataclass
class _Account:
    """What the driver knows of one file or partition."""

    name: str
    read: int
    kept: int
    dropped: dict[str, int]
    id_types: dict[str, Any]  # Arrow's, of the columns that hold any id
    event_types: EventTypes
    read_as_text: dict[str, bool]


class _Rows(NamedTuple):
    table: Any  # Arrow, with the columns of Log.kept_rows
    categories: Any  # Arrow: item, category, rows
    account: _Account


class _Cut(NamedTuple):
    sessions: Sessions
    people: np.ndarray | None  # by session, if users are still to be judged
    bots: tuple[np.ndarray, np.ndarray]


def read_files(cluster: Cluster, shards: int, sizes: dict[Path, int], reading: Reading) -> Parts:
    files = enumerate(sizes.items())
    return _read(
        cluster, shards, [cluster.submit(_read_file, *file, n, reading) for n, file in files], reading
    )


def read_frame(cluster: Cluster, shards: int, frame: Any, reading: Reading) -> Parts:
    partitions = enumerate(cluster.client.compute(frame.to_delayed()))
    rows = [cluster.submit(_read_rows, part, f"partition {n}", n, reading) for n, part in partitions]
    return _read(cluster, shards, rows, reading)


def _read(cluster: Cluster, shards: int, rows: list[Future], reading: Reading) -> Parts:
    accounts = cluster.results([cluster.submit(_account_of, part) for part in rows])
    rows = [part for part, account in zip(rows, accounts, strict=True) if account and account.kept]
    if not (accounts := [account for account in accounts if account]):
        raise InputError("the log has no rows")
    name = accounts[0].name + (f" (and {len(accounts) - 1} more)" if len(accounts) > 1 else "")
    _require_agreement(accounts)
    read, drops = sum(account.read for account in accounts), [account.dropped for account in accounts]
    kept = summary_of(name, read, drops, {}, sum(account.kept for account in accounts))["kept"]

    schema = _schema(accounts, reading)
    categories = None
    if reading.roles.category is not None:
        counts = [cluster.submit(_categories_of, part, schema) for part in rows]
        categories = cluster.submit(_commonest, cluster.reduce(_add_categories, counts), reading)
    shuffled = _shuffled(cluster, rows, schema, shards * -(-kept // (shards * PART_ROWS)))
    homes = cluster.spread(len(shuffled))
    cuts = [
        cluster.submit(_cut, part, reading, near=home) for part, home in zip(shuffled, homes, strict=True)
    ]
    del rows, shuffled  # so that Dask can free them
    unwanted = _bot_users(cluster, cuts) if reading.roles.session and reading.roles.user else np.zeros(0)
    parts = Parts.measured(cluster, [cluster.submit(_without, cut, unwanted) for cut in cuts], homes)

    summary = summary_of(name, read, drops, parts.summary["dropped"], sum(e.events for e in parts.extents))
    for note in ("tied_events", "shared_sessions"):
        if count := sum(extent.summary.get(note, 0) for extent in parts.extents):
            summary[note] = count
    return replace(parts, summary=summary, in_order=False, categories=categories)


def _read_file(path: Path, size: int, number: int, reading: Reading) -> _Rows | None:
    require_same_file(path, size)
    try:
        return _read_rows(path, str(path), number, reading)
    except EmptyFileError:
        return None


def _read_rows(source: Any, name: str, number: int, reading: Reading) -> _Rows | None:
    import pyarrow.compute as pc

    with open_database(1) as database:
        table = open_table(database, source, reading.request)
        table.parts = [name]
        if not table.aggregate("1"):
            return None
        if table.columns[reading.roles.item].integers:
            raise InputError(f"{name}: column {reading.roles.item!r} mixes integers and text")
        log = reading.log(table)
        rows = database.batches(log.kept_rows()).read_all()
        read, dropped = log.account(len(rows))
        categories = reading.roles.category and database.batches(log.category_counts()).read_all()
    position = pc.add(rows["position"], number << ROW_BITS)
    rows = rows.set_column(rows.column_names.index("position"), "position", position)
    types = {id_: rows[id_].type for id_ in _IDS if id_ in rows.column_names and pc.count(rows[id_]).as_py()}
    return _Rows(
        rows, categories, _Account(name, read, len(rows), dropped, types, log.event_types, log.read_as_text)
    )


def _account_of(rows: _Rows | None) -> _Account | None:
    return rows and rows.account


def _require_agreement(accounts: list[_Account]) -> None:
    """Each file was read by itself. Refuse what would not mean the same in all of them."""
    import pyarrow as pa

    present = dict.fromkeys(name for account in accounts for name in account.event_types.present)
    replace(accounts[0].event_types, present=list(present)).require()
    first: dict[tuple[str, bool], str] = {}  # where each column is text, and where it is not
    for account in accounts:
        kinds = {
            f"column {column!r}, which `where` names,": text for column, text in account.read_as_text.items()
        }
        if "item" in account.id_types:
            kinds["the item column"] = not pa.types.is_integer(account.id_types["item"])
        for column, is_text in kinds.items():
            first.setdefault((column, is_text), account.name)
            if (column, not is_text) in first:
                raise InputError(
                    f"{column} is text in {first[column, True]}, and not in {first[column, False]}"
                )


def _schema(accounts: list[_Account], reading: Reading) -> Any:
    """Types that hold the kept rows of every file."""
    import pyarrow as pa

    fields = {"position": pa.int64(), "owner": pa.uint64()}
    fields |= {"time": pa.timestamp("us")} if reading.roles.time is not None else {}
    fields |= {"purchased": pa.bool_()} if reading.purchase else {}
    for name in (name for name in _IDS if getattr(reading.roles, name) is not None):
        types = {account.id_types[name] for account in accounts if name in account.id_types}
        fields[name] = pa.large_string()
        if all(map(pa.types.is_integer, types)) and (name == "item" or len(types) == 1):
            fields[name] = pa.uint64() if pa.uint64() in types else pa.int64()
    return pa.schema(fields)


def _shuffled(cluster: Cluster, rows: list[Future], schema: Any, partitions: int) -> list[Future]:
    """Data frames, each with all the rows of its owners."""
    import dask.dataframe as dd

    frames = [cluster.submit(_frame_of, part, schema) for part in rows]
    whole = dd.from_delayed(frames, meta=_frame(schema.empty_table()), verify_meta=False)
    return cluster.client.compute(
        whole.shuffle("owner", npartitions=partitions, ignore_index=True).to_delayed()
    )


def _frame_of(rows: _Rows, schema: Any) -> Any:
    import pyarrow as pa

    try:
        return _frame(rows.table.select(schema.names).cast(schema))
    except pa.ArrowInvalid:
        raise InputError(f"{rows.account.name}: its item ids and the others do not fit 64 bits") from None


def _frame(table: Any) -> Any:
    import pandas as pd  # type: ignore[import-untyped]

    return table.to_pandas(types_mapper=pd.ArrowDtype).astype({"owner": np.uint64})


def _cut(frame: Any, reading: Reading) -> _Cut:
    import pyarrow as pa

    names = [name for name in frame.columns if name not in ("position", "owner")]
    rows = pa.Table.from_pandas(frame, columns=[*names, "position"], preserve_index=False)
    rows = rows.rename_columns([*map(slot, range(len(names))), POSITION])
    session, user, time = (name if name in names else None for name in ("session", "user", "time"))
    # Rows were shuffled by their session id if they have one, so then a user's sessions may lie anywhere.
    collector, encoder = Collector(reading.rules, whole_users=session is None), reading.encoder()
    with open_database(1) as database:
        database.connection.register("source", rows)
        table = Table(database, "source", names, names, ["the log"])
        log = Log(table, Roles("item", session, user, time, None, None), None)
        log.purchased = table.columns["purchased"].sql if reading.purchase else None
        collect(log, encoder, collector, 1)
    return _Cut(*collected(collector, encoder, None, reading.span, 1), collector.bots())


def _bot_users(cluster: Cluster, cuts: list[Future]) -> np.ndarray:
    """The users whom one machine would drop. The driver sees hashes of the suspects, and their totals."""

    def gathered(function: Any) -> list[np.ndarray]:
        found = cluster.results([cluster.submit(function, cut) for cut in cuts])
        return [np.concatenate(column) for column in zip(*found, strict=True)]

    bots, bot_events = gathered(_bots_of)
    people, events = gathered(partial(_kept_events, suspects=np.unique(bots)))
    return np.unique(people[bot_users(bots, bot_events, people, np.append(0, np.cumsum(events)))])


def _bots_of(cut: _Cut) -> tuple[np.ndarray, np.ndarray]:
    return cut.bots


def _kept_events(cut: _Cut, suspects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    people = np.zeros(0, np.uint64) if cut.people is None else cut.people
    own = np.isin(people, suspects)
    users, user = np.unique(people[own], return_inverse=True)
    return users, np.bincount(user, np.diff(cut.sessions.offsets)[own]).astype(np.int64)


def _without(cut: _Cut, users: np.ndarray) -> Sessions:
    sessions = cut.sessions
    if cut.people is None or not len(users):
        return sessions
    piece = piece_where(sessions, ~np.isin(cut.people, users))
    dropped = sessions.summary["dropped"] | {BOT_USER: len(sessions.tokens) - len(piece["tokens"])}
    return Sessions(sessions.keys, summary=sessions.summary | {"dropped": dropped}, **piece)


def _categories_of(rows: _Rows, schema: Any) -> Any:
    counts = rows.categories.rename_columns(["item", "category", "rows"])
    return counts.set_column(0, "item", counts["item"].cast(schema.field("item").type))


def _add_categories(counts: list[Any]) -> Any:
    import pyarrow as pa

    sums = pa.concat_tables(counts).group_by(["item", "category"]).aggregate([("rows", "sum")])
    return pa.table({"item": sums["item"], "category": sums["category"], "rows": sums["rows_sum"]})


def _commonest(counts: Any, reading: Reading) -> tuple[Keys, np.ndarray]:
    encoder = reading.encoder()
    return encoder.keys, commonest_categories(counts.sort_by("category"), encoder)
