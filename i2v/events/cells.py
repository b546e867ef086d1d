"""SQL that reads a column as ids, numbers or labels, after a check that no cell would be misread."""

import re
from collections.abc import Sequence

from i2v.errors import InputError
from i2v.events.database import literal, literals
from i2v.events.outline import Outline
from i2v.events.table import Column, Table
from i2v.keys import Key

# How programs write "no value". An item may be called NA; a user called NULL is everybody.
NO_VALUE = (
    *("", r"\N", "NULL", "null", "Null", "None", "none", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan"),
    *("NaT", "undefined", "(not set)", "(null)"),
)
_NO_ITEM = ("", r"\N")
_ROUNDED_ID = r"-?([1-9]\.\d+[eE]\+?[1-9]\d|[1-9],\d+E\+[1-9]\d|[1-9]\d{15,}\.0)"
_INEXACT = "is a float too large to be exact, so the id has lost digits: export the ids as text or integers"


def is_integer(column: Column) -> bool:
    return bool(re.fullmatch(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT)", column.type))


def is_number(column: Column) -> bool:
    return is_integer(column) or bool(re.fullmatch(r"FLOAT|DOUBLE|U?HUGEINT|DECIMAL\([\d,]+\)", column.type))


def is_list(column: Column) -> bool:
    return column.type.endswith("]")


def is_missing(cell: str, markers: Sequence[str] = NO_VALUE) -> str:
    # list_contains, because DuckDB turns a long IN into a join, which does not keep the order of rows
    longest = max(len(marker) for marker in markers if not marker.startswith("0000"))
    return f"""(CASE WHEN starts_with({cell}, ' ') THEN trim({cell}) = ''
        WHEN strlen({cell}) <= {longest} OR starts_with({cell}, '0000')
            THEN list_contains({literals(markers)}, {cell})
        ELSE {cell} IS NULL END)"""


def may_be_missing(column: Column, markers: Sequence[str] = NO_VALUE) -> bool:
    return column.outline.may_start(" ") or any(map(column.outline.may_be, markers))


def text_or_null(cell: str, markers: Sequence[str] = NO_VALUE) -> str:
    return f"(CASE WHEN NOT {is_missing(cell, markers)} THEN {cell} END)"


def id_sql(table: Table, column: Column, is_item: bool) -> str:
    """The column as integers or strings, NULL where there is no id."""
    cell = column.sql
    if is_integer(column):
        return cell
    if is_number(column):
        if column.type in ("FLOAT", "DOUBLE"):
            cell = f"nullif({cell}, 'NaN'::{column.type})"
            table.refuse(column, f"abs({cell}) >= {2**24 if column.type == 'FLOAT' else 2**53}", _INEXACT)
        table.refuse(column, f"{cell} <> trunc({cell})", "is not an id: ids are strings or whole numbers")
        if not table.first(column, f"{cell} IS NOT NULL AND TRY_CAST({cell} AS BIGINT) IS NULL"):
            return f"{cell}::BIGINT"
        if is_item:
            table.refuse(column, f"{cell} < 0 OR {cell} >= {2**64}", "and the other ids do not fit 64 bits")
        return f"{cell}::UBIGINT" if is_item else f"{cell}::VARCHAR"
    if column.type == "VARCHAR":
        markers = _NO_ITEM if is_item else NO_VALUE
        if not (column.outline.may_hold(".+") or may_be_missing(column, markers)):
            return cell
        marked = f"contains({cell}, '.') OR contains({cell}, '+')"
        rounded = f"CASE WHEN {marked} THEN regexp_full_match({cell}, '{_ROUNDED_ID}') END"
        if not table.first(column, f"{cell} IS NOT NULL AND ({rounded} OR {is_missing(cell, markers)})"):
            return cell  # the usual case costs later queries nothing
        table.refuse(column, rounded, _INEXACT)
        return text_or_null(cell, markers)
    if is_list(column) or (is_item and not re.match(r"UUID|ENUM|BLOB", column.type)):
        raise InputError(
            f"column {column.name!r} holds {column.type}, not one string or integer id in each row"
        )
    return f"decode({cell})" if is_item and column.type == "BLOB" else f"nullif({cell}::VARCHAR, '')"


def like_ids(key: Key, integers: bool) -> Key:
    """A key from an option, in the type of the column's ids: the command line has only strings."""
    if not integers:
        return str(key)
    return int(key) if re.fullmatch(r"0|-?[1-9][0-9]*", str(key)) else key


def number_sql(table: Table, column: Column) -> tuple[str, str]:
    """A column as doubles, and the condition under which a cell is neither a number nor missing."""
    if is_number(column) or column.type == "BOOLEAN":
        return f"nullif({column.sql}::DOUBLE, 'NaN'::DOUBLE)", "false"
    plain = f"TRY_CAST({column.sql}::VARCHAR AS DOUBLE)"
    if not table.first(column, f"{column.sql} IS NOT NULL AND isfinite({plain}) IS NOT TRUE"):
        return plain, "false"  # the usual case needs no slow trim
    cell = text_or_null(f"trim({column.sql}::VARCHAR)")
    # 2,55 has a decimal comma; 1,234 alone may be a thousand.
    decimal_comma = rf"regexp_full_match({cell}, '-?(\d+,(\d\d?|\d{{4,}})|0,\d+)')"
    if table.first(column, f"contains({cell}, ',') AND {decimal_comma}") and not table.first(
        column, f"contains({cell}, '.')"
    ):
        cell = f"replace({cell}, ',', '.')"
    number = f"TRY_CAST({cell} AS DOUBLE)"
    return number, f"{cell} IS NOT NULL AND NOT coalesce(isfinite({number}), false)"


def label_sql(column: Column) -> str:
    """A column of event types or categories as text: 3.0 is `3`, and an empty cell is NULL."""
    if is_list(column):
        raise InputError(f"column {column.name!r} holds lists, not one value in each row")
    return label_of(column.sql, column.type, column.outline)


def label_of(cell: str, type_: str, outline: Outline | None = None) -> str:
    text = f"{cell}::VARCHAR"
    if (
        outline
        and outline.has_ascii_ends
        and not (outline.may_be_padded or outline.may_hold(".,") or any(map(outline.may_be, _NO_ITEM)))
    ):
        return text
    shortened = rf"regexp_replace(trim({text}), '^(-?\d+)[.,]0$', '\1')"
    # trim is slow, and few cells need it: it removes every kind of space, and all but one are not ASCII
    tests = [f"{text} LIKE '{pattern}'" for pattern in (" %", "% ", "%.0", "%,0")]
    whole = (
        f"CASE WHEN {' OR '.join(tests)} OR strlen({text}) > length({text}) THEN {shortened} ELSE {text} END"
    )
    return f"nullif(nullif({whole}, ''), {literal('nan' if type_ in ('FLOAT', 'DOUBLE') else _NO_ITEM[1])})"
