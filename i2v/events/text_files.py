"""CSV, TSV and JSON Lines files, loaded as text with every guess of DuckDB's switched off."""

import csv
import glob
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from i2v.errors import InputError
from i2v.events.database import Database, cause, identifier, literal
from i2v.events.outline import Outline
from i2v.events.stage import SPACES, Stage
from i2v.events.table import POSITION, ROW_BITS, Column, Request, Table, find_column, fold
from i2v.files import COMPRESSED_SUFFIXES, open_input

SEPARATORS = ",\t;|"
JSON_SUFFIXES = frozenset({".jsonl", ".ndjson", ".json"})
HEADER_LINES = 200  # the header is among this many first lines
LONGEST_LINE = 1 << 21
STAGED_BYTES = 1 << 27  # of cells that may stay in Arrow
_BLOCK = 1 << 17
_JSON_START = re.compile(r'\s*(\{\s*("|\}|$)|\[\s*(\{|$))')


def format_suffix(path: Path) -> str:
    """`.csv` for `LOG.CSV.gz`."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSED_SUFFIXES else path).suffix.lower()


def _is_json(path: Path, start: str) -> bool:
    return format_suffix(path) in JSON_SUFFIXES or bool(_JSON_START.match(start))


@contextmanager
def _open_text(path: Path, encoding: str) -> Iterator[tuple[list[str], TextIO]]:
    """The first lines of a file, and the rest as a stream. Every line end reads as a line feed."""
    with open_input(path) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding)
            head = list(islice(iter(lambda: text.readline(LONGEST_LINE), ""), HEADER_LINES))
            if head and "\0" in head[0]:
                raise UnicodeError("it holds NUL bytes, as UTF-16 does")
            yield [line.removeprefix("\ufeff") for line in head], text
        except LookupError:
            raise InputError(f"{encoding!r} is not an encoding") from None
        except UnicodeError as error:
            problem = getattr(error, "reason", error)
            raise InputError(
                f"{path} is not {encoding} text ({problem}); give its encoding, such as utf-16 or cp1252"
            ) from None


def _write_copy(copy: Path, head: Iterable[str], rest: TextIO) -> None:
    """Plain UTF-8, in which a line of spaces is empty and every line keeps its number."""
    with open(copy, "wb") as output:
        block = "".join(head) + rest.readline(LONGEST_LINE)
        while block:
            data = np.frombuffer(encoded := block.encode(), np.uint8)
            ends_in_space = block[-1] == " " or ((data[:-1] == ord(" ")) & (data[1:] == ord("\n"))).any()
            output.write(re.sub(rb"(?m)^ +$", b"", encoded) if ends_in_space else encoded)
            block = rest.read(_BLOCK) + rest.readline(LONGEST_LINE)


def _find_header(head: Sequence[str], request: Request) -> tuple[int, str, list[str]]:
    """The line, separator and cells of the first row with all the named columns, or of the nearest miss."""
    names = {fold(name) for name in request.names}
    separators = "\t" if request.separator == r"\t" else request.separator or SEPARATORS
    if request.separator and len(separators) != 1:
        raise InputError(f"separator must be one character, not {request.separator!r}; a tab is \\t")
    best, best_score = (0, ",", [""]), (-1, 0)
    for number, line in enumerate(head):
        for separator in separators:
            cells = next(
                csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
            )
            # pandas leaves the first column without a name
            score = len(names & {fold(cell) for cell in cells}), sum(map(bool, cells[1:]))
            if score > best_score:
                best, best_score = (number, separator, cells), score
        if names and best_score[0] == len(names):
            break
    return best


def peek_header(path: Path, encoding: str) -> list[str]:
    """The likely names of a file's columns, from its first lines alone."""
    with _open_text(path, encoding) as (head, _):
        if not _is_json(path, text := "".join(head)):
            return _find_header(head, Request(()))[2]
    try:
        return list(json.JSONDecoder().raw_decode(text, text.index("{"))[0])
    except ValueError as error:
        raise InputError(f"{path} does not start with a JSON object: {error}") from None


def _problem(error: Exception, copy: Path) -> str:
    text = cause(error).replace(f' in file "{copy}"', "").replace("CSV Error on Line:", "line")
    if "unterminated quote" in str(error) or "in quotes spans" in text:
        return f"{text.rstrip('.')}; if quotes are plain text here, give quoted=False (--no-quoted)"
    ragged = r" Original Line: (.{0,80}).*Expected Number of Columns: (\d+) Found: (\d+).*"
    return re.sub(ragged, r" has \3 cells, and the header has \2: \1", text).strip()


def _repeated_headers(columns: Sequence[Any], names: Sequence[str]) -> np.ndarray:
    """The rows whose cells are the names of their columns."""
    import pyarrow.compute as pc

    rows = pc.indices_nonzero(pc.ends_with(columns[0], names[0]))
    for cells, name in zip(columns, names, strict=True):
        if len(rows):
            rows = rows.filter(pc.equal(pc.utf8_ltrim(cells.take(rows), "\ufeff" + SPACES), name))
    return rows.to_numpy()


class _Loader:
    """Stages the wanted cells of one file after another."""

    stage: Stage  # from the first header on

    def __init__(self, database: Database, request: Request) -> None:
        self.database, self.request = database, request
        self.copy = database.folder / "decoded"
        self.file = literal(glob.escape(str(self.copy)))
        self.header: list[str] = []
        self.paths: list[Path] = []
        self.json_parts: list[int] = []
        self.repeated_headers = 0

    def load(self, path: Path) -> None:
        import duckdb

        with _open_text(path, self.request.encoding) as (head, rest):
            if not (first := next(filter(str.strip, head), "")) and len(head) < HEADER_LINES:
                return  # Spark writes empty parts
            if not (is_json := _is_json(path, first)):
                line, separator, header = _find_header(head, self.request)
                used = self._find_columns(header, path)  # before a long copy
                head[: line + 1] = ["-\n"] * (line + 1)
            _write_copy(self.copy, head, rest)
        try:
            if is_json:
                self.json_parts.append(len(self.paths))
                self._stage(
                    self._json_rows(path, "array" if first.lstrip().startswith("[") else "unstructured")
                )
            else:
                self._stage(self._csv_rows(line, separator, header, used), [header[i] for i in used])
        except (duckdb.InvalidInputException, duckdb.ConversionException, OSError) as error:
            if isinstance(error, OSError) and not str(error).startswith(("Invalid Input", "Conversion")):
                raise  # once a stream has begun, DuckDB's errors arrive as Arrow's OSError
            raise InputError(f"{path}: {_problem(error, self.copy)}") from None
        self.copy.unlink()
        self.paths.append(path)

    def _find_columns(self, header: list[str], path: Path) -> list[int]:
        if not self.header:
            self.header, names = header, self.request.wanted(header)
            self.stage = Stage(self.database, names, self.request.time)
        return [find_column(name, header, path) for name in self.stage.names]

    def _stage(self, query: str, csv_names: Sequence[str] = ()) -> None:
        """Cells of CSV lose their padding, and the rows that repeat its header are left out."""
        position = len(self.paths) << ROW_BITS
        with self.database.beside() as reader:
            for batch in reader.batches(query):
                columns, positions = batch.columns, np.arange(position, position := position + len(batch))
                if csv_names and len(headers := _repeated_headers(columns, csv_names)):
                    self.repeated_headers += len(headers)
                    others = np.delete(np.arange(len(batch)), headers)
                    columns, positions = batch.take(others).columns, positions[others]
                self.stage.add(columns, positions, trim=bool(csv_names))
                if self.stage.bytes > STAGED_BYTES:
                    self.stage.spill()

    def _csv_rows(self, line: int, separator: str, header: list[str], used: list[int]) -> str:
        quote = literal("" if self.request.quoted is False else '"')
        whole_rows = "true"
        if separator == "\t" and self.request.quoted is None:
            # Much TSV is written without quoting, and two stray quotes would hide the rows between them.
            row = f"len(split(c{{0}}, chr(9))) >= {len(header)}"
            hides = f"CASE WHEN contains(c{{0}}, chr(10)) THEN {row} END"
            problem = literal("a cell in quotes spans whole rows")
            tests = " OR ".join(hides.format(i) for i in range(len(header)))
            whole_rows = f"CASE WHEN {tests} THEN error({problem}) ELSE true END"
        columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(len(header)))
        return f"""
            SELECT {", ".join(f"c{i}" for i in used)} FROM read_csv(
                {self.file}, columns = {{{columns}}}, delim = {literal(separator)}, skip = {line + 1},
                header = false, auto_detect = false, strict_mode = true, comment = '', quote = {quote},
                escape = {quote}, new_line = '\\n', hive_partitioning = false,
                buffer_size = {4 * LONGEST_LINE}, max_line_size = {LONGEST_LINE})
            WHERE {whole_rows}"""

    def _json_rows(self, path: Path, layout: str) -> str:
        def read(function: str, layout: str, options: str = "") -> str:
            return f"{function}({self.file}, format = '{layout}', hive_partitioning = false{options})"

        if layout != "array":
            with open(self.copy, encoding="utf-8") as lines:  # one object a line can be read in parallel
                if next(filter(str.strip, lines), "").rstrip().endswith("}"):
                    layout = "newline_delimited"
        # A key may first appear on the last line.
        keys = f"SELECT DISTINCT unnest(json_keys(json)) FROM {read('read_json_objects', layout)} ORDER BY 1"
        header = [key for (key,) in self.database.rows(keys)]
        used = [header[i] for i in self._find_columns(header, path)]
        for key in header:
            if key not in used and fold(key) in map(fold, used):
                raise InputError(f"{path} spells the key {key!r} in more than one way")
        columns = ", ".join(f"{identifier(key)}: 'VARCHAR'" for key in dict.fromkeys(used))
        rows = read("read_json", layout, f", records = true, columns = {{{columns}}}")
        return f"SELECT {', '.join(map(identifier, used))} FROM {rows}"


class EmptyFileError(InputError):
    """There is not even a header."""


def open_text_files(database: Database, paths: Sequence[Path], request: Request) -> Table:
    loader = _Loader(database, request)
    for path in paths:
        loader.load(path)
    if not loader.paths:
        raise EmptyFileError(f"{paths[0]} is empty")
    stage = loader.stage
    columns = stage.finish()
    for name in dict.fromkeys(request.ids):
        columns[name] = _without_float_tail(database, columns[name])
    table = Table(
        database,
        "staged",
        stage.names,
        loader.header,
        loader.paths,
        True,
        loader.repeated_headers,
        columns,
        stage.rows,
    )
    for column in (table.columns[name] for name in request.ids if loader.json_parts):
        nested = rf"""regexp_matches({column.sql}, '^(\[.*\]|\{{".*\}})$')"""
        in_json = f"list_contains({loader.json_parts}, {POSITION} >> {ROW_BITS})"
        table.refuse(column, f"{column.sql} >= '[' AND {nested} AND {in_json}", "is not a single id")
    return table


def _without_float_tail(database: Database, column: Column) -> Column:
    """pandas writes `17.0` for 17 throughout a column with gaps. Where a whole file does that, undo it."""
    cell, part = column.sql, f"({POSITION} >> {ROW_BITS})"
    is_whole = rf"ends_with({cell}, '.0') AND regexp_full_match({cell}, '-?(0|[1-9]\d{{0,15}})\.0')"
    may_have_tails = column.outline.may_hold(".") and column.outline.may_end("0")
    if not (may_have_tails and database.row(f"SELECT 1 FROM staged WHERE ends_with({cell}, '.0')")):
        return column
    parts = database.rows(f"""
        SELECT {part} FROM staged WHERE {cell} NOT IN ('', 'nan', 'NaN', 'NA', 'NULL') GROUP BY 1
        HAVING bool_and(CASE WHEN {is_whole} THEN abs({cell}::DOUBLE) < {2**53} ELSE false END)""")
    if not parts:
        return column
    has_tail = f"list_contains({[number for (number,) in parts]}, {part}) AND ends_with({cell}, '.0')"
    return replace(column, sql=f"(CASE WHEN {has_tail} THEN {cell}[:-3] ELSE {cell} END)", outline=Outline())
