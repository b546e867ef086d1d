"""The options that name a command's input, and the account of what was read."""

import argparse
import inspect
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from i2v.corpus import Sessions, read_sessions
from i2v.errors import InputError
from i2v.events import read_events
from i2v.events.cells import id_sql
from i2v.events.database import open_database
from i2v.events.formats import is_delimited, is_table
from i2v.events.reader import EXCLUDED_ITEM
from i2v.events.sources import is_parquet, open_table
from i2v.events.table import Request, listing
from i2v.events.text_files import peek_header
from i2v.files import find_files

_NOTABLE_SHARE = 0.05
_MINUTES_MEANT = 120  # a gap of so few seconds is more likely a slip
_COMMON = ("source", "separator", "encoding", "workers")
_DEFAULTS = {  # of the options that only a table has
    name: None if parameter.default is parameter.empty else parameter.default
    for name, parameter in inspect.signature(read_events).parameters.items()
    if name not in _COMMON
}


def _or_off(parse: Any) -> Any:
    def value(text: str) -> Any:
        return None if text.lower() in ("none", "off") else parse(text)

    value.__name__ = parse.__name__  # for argparse's message
    return value


def add_input_options(parser: argparse.ArgumentParser, required: bool = True) -> None:
    """The positional `input`, and every setting of `read_events` but `workers`."""
    source = parser.add_argument(
        "input",
        nargs="+",
        metavar="INPUT",
        help="files, globs or folders: text with a session on each line or, with --item, an event log "
        "(CSV, TSV, Parquet, JSON Lines)",
    )
    source.required = required  # with nargs="*", argparse would refuse an INPUT that follows an option
    group = parser.add_argument_group("input")
    group.add_argument("--separator", metavar="CHAR", help="what separates items or cells; \\t is a tab")
    group.add_argument("--encoding", default="utf-8", help="of text files (default: utf-8)")

    def add(name: str, metavar: str | None, text: str, **settings: Any) -> None:
        default = _DEFAULTS[name]
        if metavar:
            settings["metavar"] = metavar
            text += "" if default is None else f" (default: {default})"
        group.add_argument("--" + name.replace("_", "-"), default=default, help=text, **settings)

    group = parser.add_argument_group("columns of an event log")
    add("item", "COL", "item ids")
    add("session", "COL", "session ids")
    add("user", "COL", "user ids; rows without a session id are grouped by user and split at --gap")
    add("time", "COL", "times; without it, the order of the rows counts")
    add("event", "COL", "event types, for --purchase and --keep-events")
    add("category", "COL", "the item's category or market")
    add("time_format", "FORMAT", "such as '%%d/%%m/%%Y %%H:%%M', or s, ms, us, ns or excel")
    add("quoted", None, "whether double quotes enclose cells", action=argparse.BooleanOptionalAction)

    group = parser.add_argument_group("rows of an event log")
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("purchase", "TYPE", "the event types that are purchases", **several)
    add("keep_events", "TYPE", "the event types to keep, beside purchases", **several)
    add("where", "SQL", "a condition that rows must meet, such as 'quantity > 0'")
    add("since", "TIME", "drop events before this time, such as 2024-03-01")
    add("until", "TIME", "drop events from this time on")
    add("exclude_items", "ID", "items to drop", **several)
    add(
        "item_map",
        "FILE",
        "a table with the columns old and new: ids to replace; an empty new id drops the item",
    )

    group = parser.add_argument_group("sessions of an event log (a SPAN is like 90s, 30m, 2h or 7d)")
    add("gap", "SPAN", "a longer pause starts a user's next session; 'none' for never", type=_or_off(str))
    add(
        "baskets",
        None,
        "whether order means nothing (default: where a session has one time)",
        action=argparse.BooleanOptionalAction,
    )
    add("collapse_repeats", None, "keep the first of an item's consecutive events", action="store_true")
    add("min_dwell", "SPAN", "drop events that the next one follows sooner")
    add("min_length", "N", "drop sessions with fewer events", type=int)
    add("max_length", "N", "drop sessions with more events", type=int)
    add("max_span", "SPAN", "events further apart are not trained as a pair")

    group = parser.add_argument_group(
        "bots (a step is all that a session does at one time; 'none' lifts a limit)"
    )
    add(
        "drop_bots", None, "apply the next three limits (default: yes)", action=argparse.BooleanOptionalAction
    )
    add("max_rate", "N", "steps a minute that a session may keep up", type=_or_off(float))
    add("max_steps", "N", "steps without a pause of 30 minutes", type=_or_off(int))
    add("max_repeats", "N", "steps for each distinct item", type=_or_off(float))
    add("max_user_events", "N", "drop users with more events", type=_or_off(int))


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    """Keywords for `read_events` if --item is given, and otherwise for `read_sessions`."""
    given = {name: getattr(args, name) for name, usual in _DEFAULTS.items() if getattr(args, name) != usual}
    if given and args.item is None:
        option = next(iter(given)).replace("_", "-")
        raise InputError(f"--{option} is for an event log: name its item column with --item")
    if str(args.gap).isdecimal() and 0 < int(args.gap) <= _MINUTES_MEANT:
        warnings.warn(f"--gap {args.gap} means seconds; for minutes, write {args.gap}m", stacklevel=2)
    if args.item_map is not None:
        given["item_map"] = _read_item_map(args.item_map, args.encoding)
    return given | {
        "separator": "\t" if args.separator == r"\t" else args.separator,
        "encoding": args.encoding,
    }


def read_input(args: argparse.Namespace) -> Sessions:
    """An event log if --item is given, and otherwise text with a session on each line."""
    workers = getattr(args, "workers", None)
    if args.item is not None:
        sessions = read_events(args.input, workers=workers, **reading_options(args))
        if args.exclude_items and EXCLUDED_ITEM not in sessions.summary["dropped"]:
            problem = f"--exclude-items dropped no row: it names {listing(args.exclude_items)}"
            warnings.warn(f"{problem}; put spaces between ids", stacklevel=2)
        return sessions
    paths = find_files(args.input)
    for path in paths:
        if is_table(path, args.separator):
            raise InputError(
                f"{path} is a table: name its columns with --item, and --session or --user. "
                f"They are {listing(_header(path, args.encoding))}"
                + (". If it has a session on each line, give --separator" if is_delimited(path) else "")
            )
    return read_sessions(paths, workers=workers, **reading_options(args))


def _header(path: Path, encoding: str) -> list[str]:
    if not is_parquet(path):
        return peek_header(path, encoding)
    with open_database() as database:
        return list(open_table(database, path, Request(())).header)


def _read_item_map(path: str, encoding: str) -> dict[Any, Any]:
    names = ["old", "new"]
    with open_database() as database:
        table = open_table(database, path, Request(names, names, encoding=encoding))
        old, new = (id_sql(table, table.columns[name], is_item=True) for name in names)
        pairs = database.rows(f"SELECT {old}, {new} FROM {table.relation} WHERE {old} IS NOT NULL")
    mapping: dict[Any, Any] = {}
    for key, target in pairs:
        if mapping.setdefault(key, target) != target:
            raise InputError(f"{path} maps {key!r} to both {mapping[key]!r} and {target!r}")
    return mapping


def describe(sessions: Sessions) -> str:
    """The account of every row, on several lines, for standard error."""
    baskets, purchases = (0 if f is None else int(f.sum()) for f in (sessions.baskets, sessions.purchased))
    events, items = len(sessions.tokens), len(sessions.keys)
    return describe_counts(sessions.summary, len(sessions), baskets, events, purchases, items)


def describe_counts(
    summary: dict[str, Any], sessions: int, baskets: int, events: int, purchases: int, items: int
) -> str:
    """The same for a corpus that only a cluster's workers hold."""
    lines = []
    if "read" in summary:
        dropped = summary["dropped"]
        total = sum(dropped.values())
        lines.append(f"Read {_count(summary['read'], 'row')}: kept {summary['kept']:,}, dropped {total:,}")
        width = len(f"{max(dropped.values(), default=0):,}")
        lines += [f"  {count:>{width},}  {reason}" for reason, count in dropped.items()]

    def of_which(number: int, noun: str) -> str:
        return f" ({_count(number, noun)})" if number else ""

    lines.append(
        f"{_count(sessions, 'session')}{of_which(baskets, 'basket')}, "
        f"{_count(events, 'event')}{of_which(purchases, 'purchase')}, {_count(items, 'item')}"
    )
    return "\n".join([*lines, *(f"Note: {note}" for note in _notes(summary, sessions, events))])


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _notes(summary: dict[str, Any], sessions: int, events: int) -> Iterator[str]:
    if any(reason.startswith("bot") for reason in summary.get("dropped", ())):
        yield "--no-drop-bots keeps the rows that were taken for bots"
    if twins := summary.get("case_twins"):
        example = " and ".join(map(repr, summary["case_twin_examples"][0]))
        yield f"{_count(twins, 'id')} spelled in more than one case, like {example}; --item-map joins them"
    if (tied := summary.get("tied_events", 0)) > _NOTABLE_SHARE * events:
        yield (
            f"{_count(tied, 'event')} outside baskets tied in time and kept the order of the rows; "
            "if that order means nothing, give --baskets"
        )
    if (shared := summary.get("shared_sessions", 0)) > _NOTABLE_SHARE * sessions:
        yield (
            f"{_count(shared, 'session')} with several users; if session ids start afresh for each user, "
            "omit --session"
        )
