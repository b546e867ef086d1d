"""Telling a table from a file with a session on each line."""

from pathlib import Path

from i2v.events.sources import is_parquet
from i2v.events.text_files import JSON_SUFFIXES, format_suffix


def is_table(path: Path, separator: str | None) -> bool:
    """Given a separator, a .csv file may well hold a basket on each line."""
    if is_delimited(path) and separator is None:
        return True
    return format_suffix(path) in JSON_SUFFIXES or is_parquet(path)


def is_delimited(path: Path) -> bool:
    return format_suffix(path) in (".csv", ".tsv")
