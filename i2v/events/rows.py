"""Which rows of a log count, and the queries that fetch them and account for the others."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from i2v.errors import InputError
from i2v.events.cells import id_sql, label_of, label_sql, number_sql, text_or_null
from i2v.events.database import cause, identifier, literal, literals
from i2v.events.table import POSITION, Column, Request, Table, fold, listing
from i2v.events.times import moment, time_sql

FILTERED = "where"


@dataclass(frozen=True)
class Roles:
    """The names of a log's columns."""

    item: str
    session: str | None
    user: str | None
    time: str | None
    event: str | None
    category: str | None


@dataclass
class EventTypes:
    """Those that a log holds, commonest first, and those that each option names. All in lower case."""

    column: str | None
    present: list[str] = field(default_factory=list)
    named: dict[str, list[str]] = field(default_factory=dict)

    def require(self) -> None:
        for option, names in self.named.items():
            if not set(names) & set(self.present):
                raise InputError(
                    f"{option}: column {self.column!r} never holds {listing(names)}, "
                    f"but {listing(self.present) or 'is empty'}"
                )


class Log:
    """A table's columns as SQL expressions, and the conditions that a row must meet."""

    def __init__(self, table: Table, roles: Roles, time_format: str | None) -> None:
        self.table, self.roles = table, roles
        self.relation = table.relation
        columns = table.columns
        self.item = id_sql(table, columns[roles.item], is_item=True)
        self.session, self.user = (
            None if name is None else id_sql(table, columns[name], is_item=False)
            for name in (roles.session, roles.user)
        )
        owners = {role: sql for role, sql in (("user", self.user), ("session", self.session)) if sql}
        self.conditions = {  # by the reason for which a row that fails is dropped
            "no item": f"{self.item} IS NOT NULL",
            f"no {' or '.join(owners)}": " OR ".join(f"{sql} IS NOT NULL" for sql in owners.values()),
        }
        self.time: str | None = None
        self.purchased: str | None = None
        self.event_types = EventTypes(roles.event)
        self.read_as_text: dict[str, bool] = {}  # for the columns in `where` whose cells decided it
        if roles.time is not None:
            self.time, self.conditions["no time"] = time_sql(
                table, columns[roles.time], time_format, self._kept()
            )

    def _kept(self) -> str:
        return " AND ".join(f"({condition})" for condition in self.conditions.values())

    def keep_period(self, since: object, until: object) -> None:
        limits = [
            f"{self.time} {comparison} {moment(self.table.database, value, name)}"
            for name, value, comparison in (("since", since, ">="), ("until", until, "<"))
            if value is not None
        ]
        if limits:
            self.conditions["outside the time range"] = " AND ".join(limits)

    def use_event_types(self, keep: Sequence[Any], purchase: Sequence[Any]) -> None:
        """Types match regardless of case. Purchases are always kept."""
        if self.roles.event is None or not (keep or purchase):
            return
        label = f"lower({label_sql(self.table.columns[self.roles.event])})"
        query = f"""SELECT {label} FROM {self.relation} WHERE {label} IS NOT NULL
            GROUP BY 1 ORDER BY count(*) DESC, 1"""
        self.event_types.present = [name for (name,) in self.table.database.rows(query)]

        def matches(option: str, types: Sequence[Any]) -> str:
            spelled = ", ".join(f"lower({label_of(literal(str(type_)), 'VARCHAR')})" for type_ in types)
            names = [name or "" for name in self.table.database.row(f"SELECT {spelled}")]
            self.event_types.named[option] = names
            return f"coalesce(list_contains({literals(names)}, {label}), false)"

        if purchase:
            self.purchased = matches("purchase", purchase)
        if keep:
            self.conditions["other event type"] = (
                f"{matches('keep_events', keep)} OR {self.purchased or 'false'}"
            )

    def keep_where(self, request: Request) -> None:
        """Add the caller's own condition, in which columns have their own names and their natural types."""
        import duckdb

        if request.where is None:
            return
        mentioned = [fold(name) for name in self.table.header if request.mentions(name)]
        if twins := [name for name in mentioned if mentioned.count(name) > 1]:
            raise InputError(f"where={request.where!r}: several columns are named {twins[0]!r}")
        notes: list[str] = []
        typed = {
            column: self._typed(column, column.name in request.ids, notes)
            for name, column in self.table.columns.items()
            if request.mentions(name)
        }
        self.read_as_text = {
            fold(column.name): column.type == "VARCHAR" and sql == column.sql
            for column, sql in typed.items()
            if sql != "NULL"
        }
        cells = [f"{sql} AS {identifier(column.name.strip())}" for column, sql in typed.items()]
        self.relation = f"(SELECT {', '.join(['*', *cells])} FROM {self.relation})"
        condition = f"({request.where}\n)"  # it may end in a comment
        try:
            if len(self.table.database.connection.extract_statements(f"SELECT {condition}")) != 1:
                raise InputError(f"where={request.where!r} must be one condition")
            self.table.database.row(f"SELECT count(*) FROM {self.relation} WHERE {condition}")
        except duckdb.Error as error:
            if "not found in FROM" in str(error) or isinstance(error, duckdb.ParserException):
                notes = [f"the columns are {listing(self.table.header)}, and text goes in single quotes"]
            raise InputError(f"where={request.where!r}: {'; '.join([*notes, cause(error)])}") from None
        self.conditions[FILTERED] = condition

    def _typed(self, column: Column, is_id: bool, notes: list[str]) -> str:
        cell = column.sql
        if column.type in ("FLOAT", "DOUBLE"):
            return f"nullif({cell}, 'NaN'::{column.type})"  # NaN > 0 in SQL
        if column.type != "VARCHAR":
            return cell
        if is_id:
            notes.append(f"the ids in {column.name!r} are text")
            return cell
        number, unreadable = number_sql(self.table, column)
        found = self.table.first(column, rf"({unreadable}) OR regexp_matches({cell}, '^0\d')")
        if found and column.name == self.roles.time:
            return f"make_timestamp({self.time})::TIMESTAMPTZ"
        if not (self.table.is_text or column.integers):
            return cell
        if found:
            notes.append(f"{found[0]} holds {found[1]!r:.60}, so that column is text")
            return cell
        if not self.table.first(column, f"{number} IS NOT NULL"):
            return cell if self.table.first(column, f"{cell} IS NOT NULL") else "NULL"
        whole = rf"regexp_full_match({cell}, '-?\d{{1,38}}')"
        if self.table.first(column, f"{text_or_null(cell)} IS NOT NULL AND NOT {whole}"):
            return number
        return f"TRY_CAST({cell} AS HUGEINT)"  # a double would round 64-bit ids

    def owned_rows(self, parts: int) -> str:
        """The kept rows, for `cut`. If there are several parts, all of an owner's rows have one `part`."""
        owners, columns = {"session": self.session, "user": self.user}, {}
        if self.session and self.user:
            owners["user"] = f"CASE WHEN {self.session} IS NULL THEN {self.user} END"
            someone = f"hash({self.user}) | 1::UBIGINT"  # 0 means nobody, and is the hash of the user 0
            columns["person"] = f"CASE WHEN {self.user} IS NULL THEN 0 ELSE {someone} END::UBIGINT"
        if parts > 1:
            columns["part"] = f"(hash({', '.join(filter(None, owners.values()))}) % {parts})::INTEGER"
        return self._kept_rows(owners | columns)

    def kept_rows(self) -> str:
        """The kept rows, with `owner`: a hash that the events of a session share, whatever their file."""
        owners = ", ".join(f"({sql})::VARCHAR" for sql in (self.session, self.user) if sql)
        return self._kept_rows({"owner": f"hash(coalesce({owners}))"})

    def _kept_rows(self, more: dict[str, str | None]) -> str:
        """In any order."""
        columns = {"item": self.item, "session": self.session, "user": self.user, "time": self.time}
        columns |= {"purchased": self.purchased, "position": POSITION, **more}
        cells = ", ".join(f'{sql} AS "i2v {name}"' for name, sql in columns.items() if sql)
        names = ", ".join(f'"i2v {name}" AS "{name}"' for name, sql in columns.items() if sql)
        return f"SELECT {names} FROM (SELECT {cells} FROM {self.relation} WHERE {self._kept()})"

    def category_counts(self) -> str:
        """The kept rows of each item and category."""
        label = label_sql(self.table.columns[str(self.roles.category)])
        return f"""SELECT {self.item}, {label}, count(*) FROM {self.relation}
            WHERE {self._kept()} AND {label} IS NOT NULL GROUP BY 1, 2 ORDER BY 2"""

    def account(self, kept: int) -> tuple[int, dict[str, int]]:
        """The rows read, and those that were not kept, each under the first reason that applies."""
        read = self.table.row_count
        dropped = {"repeated header": self.table.repeated_headers}
        if read > kept:
            tests = {reason: sql for reason, sql in self.conditions.items() if reason != FILTERED}
            cases = " ".join(f"WHEN ({sql}) IS NOT TRUE THEN {i}" for i, sql in enumerate(tests.values()))
            counts = dict(
                self.table.database.rows(
                    f"SELECT CASE {cases} END, count(*) FROM {self.table.relation} GROUP BY 1"
                )
            )
            dropped |= {reason: counts.get(i, 0) for i, reason in enumerate(tests)}
            dropped[FILTERED] = counts.get(None, 0) - kept  # not asked twice: it may call random()
        return read + self.table.repeated_headers, dropped
