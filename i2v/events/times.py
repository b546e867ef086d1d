"""Deciding how a column spells its times. DuckDB parses them; nothing is guessed where two readings fit."""

import re
from itertools import product
from numbers import Real

from i2v.errors import InputError
from i2v.events.cells import NO_VALUE, is_integer, is_missing, is_number, may_be_missing
from i2v.events.database import Database, cause, literal, literals
from i2v.events.table import Column, Table

UNITS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}  # in microseconds
_EXCEL_1970, _EXCEL_2100 = 25_569, 73_051  # a spreadsheet counts days
_YEAR_1000, _YEAR_10000 = -30_610_224_000 * 10**6, 253_402_300_800 * 10**6
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # by their digits
_NO_TIME = (*NO_VALUE, "0000-00-00", "0000-00-00 00:00:00")
_MOST_SPELLINGS = 12

# %y comes before %Y, which would read 24 as the year 24.
_DAY_FIRST = [f"%d{mark}%m{mark}{year}" for mark in "/-." for year in ("%y", "%Y")]
_MONTH_FIRST = [f"%m{mark}%d{mark}{year}" for mark in "/-" for year in ("%y", "%Y")]
_YEAR_FIRST = [f"%y{mark}%m{mark}%d" for mark in "/-"]
_UNAMBIGUOUS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d-%b-%y", "%d %b %y", "%d-%b-%Y", "%d/%b/%Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%a, %d %b %Y"),
]
_CLOCKS = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%H:%M:%S,%f", "%I:%M %p", "%I:%M:%S %p", "%I:%M%p"]
_ENDINGS = [
    *("", "T%H%M%S", "T%H%M%SZ", ":%H:%M:%S %z"),
    *map("".join, product([" ", ", ", "T"], _CLOCKS, ["", "Z", "%z", " %z", " UTC", " GMT"])),
]


def time_sql(table: Table, column: Column, time_format: str | None, rows: str) -> tuple[str, str]:
    """Microseconds since 1970, and the condition that a cell has a time. Only `rows` must be readable."""
    cell = column.sql
    if column.type.startswith(("TIMESTAMP", "DATE")):
        return f"epoch_us({cell if 'ZONE' in column.type else cell + '::TIMESTAMP'})", f"isfinite({cell})"
    if column.iso_time and time_format is None:
        return column.iso_time, f"{column.iso_time} IS NOT NULL"
    if is_number(column):
        cell = cell if is_integer(column) else f"nullif({cell}::DOUBLE, 'NaN'::DOUBLE)"
        filled = f"{cell} IS NOT NULL"
    elif column.type == "VARCHAR":
        padded = column.outline.may_be_padded
        if padded and table.first(column, f"starts_with({cell}, ' ') OR ends_with({cell}, ' ')"):
            cell = f"trim({cell})"
        marked = padded or may_be_missing(column, _NO_TIME)
        filled = f"NOT {is_missing(cell, _NO_TIME)}" if marked else f"{cell} IS NOT NULL"
    else:
        raise InputError(f"column {column.name!r} holds {column.type}, not times")
    return _TimeColumn(table, column, cell, f"{rows} AND {filled}").sql(time_format), filled


def moment(database: Database, value: object, option: str) -> int:
    """The microseconds of a time given as an option: a date, a datetime, ISO text or an epoch number."""
    text = str(value)
    is_date = re.fullmatch(r"(19|20)\d{6}(\d{4}|\d{6})?", text)  # 20240201 is no epoch time
    if (
        re.fullmatch(r"\d+\.?\d*", text)
        and not is_date
        and (len(text) in (10, 13, 16) or isinstance(value, Real))
    ):
        return round(float(text) * UNITS[_unit(float(text))])
    (microseconds,) = database.row(f"SELECT {_iso(literal(text))}")
    if microseconds is None:
        raise InputError(f"{option} must be a time such as '2024-03-01 12:00:00', not {value!r}")
    return microseconds


def _unit(epoch: float) -> str:
    """The size of an epoch time gives its unit, for any date from 1974 to 5138."""
    return list(UNITS)[sum(epoch >= limit for limit in (1e11, 1e14, 1e17))]


def _plausible(microseconds: str) -> str:
    return f"coalesce({microseconds} BETWEEN {_YEAR_1000} AND {_YEAR_10000}, false)"


def _iso(text: str) -> str:
    """NULL unless the text starts with a year of four digits. Only the slower cast heeds offsets."""
    return f"""CASE WHEN {text} LIKE '____-__-_____:__:__'
        OR regexp_full_match({text}, '\\d{{4}}-[-\\d]{{5}}[ T][\\d:.]+Z?')
        THEN epoch_us(TRY_CAST({text} AS TIMESTAMP))
        WHEN regexp_matches({text}, '^\\d{{4}}[-/]') THEN epoch_us(TRY_CAST({text} AS TIMESTAMPTZ)) END"""


def _formatted(text: str, formats: list[str]) -> str:
    # One call each: in a list, a format with an offset would change how the others are read.
    # DuckDB reads these words in any format.
    text = f"CASE WHEN NOT list_contains(['epoch', 'infinity', '-infinity'], {text}) THEN {text} END"
    calls = [f"epoch_us(try_strptime({text}, {literal(spelling)}))" for spelling in formats]
    return f"coalesce({', '.join([*calls, 'NULL'])})"


class _TimeColumn:
    def __init__(self, table: Table, column: Column, cell: str, filled: str) -> None:
        self.table, self.column, self.cell, self.filled = table, column, cell, filled
        self.number = cell if is_number(column) else f"TRY_CAST({cell} AS DOUBLE)"

    def sql(self, time_format: str | None) -> str:
        if time_format is not None:
            problem = f"does not fit the time_format {time_format!r}"
            if time_format not in (*UNITS, "excel"):
                problem += "; a format covers the whole cell, like '%d/%m/%Y %H:%M'"
            return self._checked(self._given(time_format), problem)
        if not (first := self._first("true")):
            return "NULL::BIGINT"
        if is_number(self.column) or re.fullmatch(r"[-+]?[\d]+\.?\d*([eE][-+]?\d+)?", first[1].strip()):
            return self._checked(self._counted(), "is not a time like the others in its column")
        return self._spelled()

    def _first(self, condition: str) -> tuple[str, str] | None:
        return self.table.first(self.column, f"{self.filled} AND ({condition})")

    def _checked(self, sql: str, problem: str) -> str:
        self.table.refuse(self.column, f"{self.filled} AND NOT {_plausible(sql)}", problem)
        return sql

    def _given(self, time_format: str) -> str:
        import duckdb

        if time_format == "excel":  # to the millisecond, which is all that a spreadsheet keeps
            return f"TRY_CAST(({self.number} - {_EXCEL_1970}) * 864e5 AS BIGINT) * 1000"
        if time_format in UNITS:
            return f"TRY_CAST({self.number}::DOUBLE * {UNITS[time_format]}::DOUBLE AS BIGINT)"
        text = f"TRY_CAST({self.cell} AS BIGINT)::VARCHAR" if is_number(self.column) else self.cell
        try:
            self.table.database.row(f"SELECT try_strptime('', {literal(time_format)})")
        except duckdb.Error as error:
            raise InputError(f"time_format {time_format!r}: {cause(error)}") from None
        return _formatted(text, [time_format])

    def _counted(self) -> str:
        """Numbers: epoch times, or dates like 20240201."""
        size = f"nullif(abs({self.number}::DOUBLE), 0)"
        low, high = self.table.aggregate(f"min({size}), max({size})", f"{self.filled} AND isfinite({size})")
        low, high = low or 0, high or 0
        where = f"{self.table.name}, column {self.column.name!r}"
        if _EXCEL_1970 < low <= high < _EXCEL_2100:
            raise InputError(
                f"{where}: {low:g} may be a spreadsheet's date or seconds; "
                "give the time_format 'excel' or 's'"
            )
        for digits, compact in _COMPACT.items():
            if 1900 <= low / 10 ** (digits - 4) <= high / 10 ** (digits - 4) < 2100:
                sql = self._given(compact)
                if not self._first(f"{sql} IS NULL AND {self.number} <> 0"):
                    return sql
        small, large = _unit(low), _unit(high)
        if small != large:
            raise InputError(
                f"{where}: the times run from {low:.0f} to {high:.0f}, so their unit is unclear or mixed; "
                f"if they have one, give it as the time_format: {', '.join(UNITS)}"
            )
        return self._given(large)

    def _spelled(self) -> str:
        """Text: collect formats until every cell has one, for each order of day, month and year."""
        readings: dict[str, list[str]] = {"day": [], "month": [], "year": []}  # by what comes first
        dates = {"day": _DAY_FIRST, "month": _MONTH_FIRST, "year": _YEAR_FIRST}
        complete, failures = {}, []
        for order, formats in readings.items():
            while True:
                sql = f"coalesce({_iso(self.cell)}, {_formatted(self.cell, formats)})"
                if not (unread := self._first(f"NOT {_plausible(sql)}")):
                    complete[order] = sql
                    break
                found = self._format_of(unread[1].strip(), dates[order] + _UNAMBIGUOUS)
                if found is None or found in formats or len(formats) == _MOST_SPELLINGS:
                    failures.append(unread)
                    break
                formats.append(found)
                formats.sort(key=lambda spelling: "%Y" in spelling)
            if order in complete and not any(f.startswith(tuple(dates[order])) for f in formats):
                return sql  # no date depends on the order
        if not complete:
            raise self._unreadable(failures)
        (order, sql), *others = complete.items()
        for other_order, other in others:
            if differing := self._first(f"{sql} <> {other}"):
                raise InputError(
                    f"{differing[0]}: {differing[1]!r} may start with the {order} or the {other_order}; give "
                    f"the time_format {readings[order][0]!r} or {readings[other_order][0]!r}"
                )
        return sql

    def _unreadable(self, cells: list[tuple[str, str]]) -> InputError:
        for place, text in cells:
            if not self._format_of(text.strip(), _DAY_FIRST + _MONTH_FIRST + _YEAR_FIRST + _UNAMBIGUOUS):
                return InputError(
                    f"{place}: {text!r:.80} is not a time in a known spelling; correct it, or give a "
                    "time_format such as '%d/%m/%Y %H:%M'"
                )
        (place, text), (_, other) = cells[:2]
        return InputError(f"{place}: {text!r} and {other!r} do not agree on the order of day, month and year")

    def _format_of(self, text: str, dates: list[str]) -> str | None:
        """The first format that reads this text."""

        def punctuation(spelling: str) -> list[str]:
            return re.findall("[/:]", spelling)

        formats = [date + ending for date in dates for ending in _ENDINGS]
        marks = punctuation(text)  # to try few; an offset may add a colon
        formats = [f for f in formats if punctuation(f) in (marks, marks[:-1] if "%z" in f else marks)]
        for batch in ([f for f in formats if f.startswith(date)] for date in dates):
            if (
                batch
                and self.table.database.row(
                    f"SELECT try_strptime({literal(text)}, {literals(batch)}) IS NOT NULL"
                )[0]
            ):
                tests = ", ".join(_plausible(_formatted(literal(text), [f])) for f in batch)
                if any(fits := self.table.database.row(f"SELECT {tests}")):
                    return batch[fits.index(True)]
        return None
