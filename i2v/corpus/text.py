"""Text files with a session on each line."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from i2v.corpus.builder import SessionsBuilder
from i2v.corpus.sessions import Sessions
from i2v.errors import InputError
from i2v.files import COMPRESSED_SUFFIXES, PathLike, find_files, open_input
from i2v.machine import thread_count

BLOCK_BYTES = 1 << 22
LONGEST_KEY = 1 << 20  # bytes
_SAMPLED_EVENTS = 1000


class Span(NamedTuple):
    """The lines of a file that start from byte `start` to before `end`, or with no end all of the file."""

    path: Path
    start: int = 0
    end: int | None = None


def read_sessions(
    source: PathLike | Iterable[PathLike],
    *,
    separator: str | None = None,
    encoding: str = "utf-8",
    workers: int | None = None,
) -> Sessions:
    """Read text files that hold one session a line. Every key is a string: `007` stays `007`.

    Args:
        source: A path, glob or folder, or several. `.gz`, `.bz2`, `.xz`, `.zst` and `.lz4` are decompressed.
        separator: The character between keys. By default, and for `" "`, any white space.
        encoding: The files' encoding.
        workers: Threads; by default all available cores.
    """
    sessions = tokenise_files(find_files(source), separator or " ", encoding, workers)
    if separator is None:
        refuse_other_separators(sessions, source)
    return sessions


def tokenise_files(
    paths: Iterable[Path | Span],
    separator: str = " ",
    encoding: str = "utf-8",
    workers: int | None = None,
    keep_empty: bool = False,
) -> Sessions:
    """Each line as a session, split as `str.split` would, with no guess about what the user meant."""
    code = separator_code(separator)
    threads = thread_count(workers)
    builder = SessionsBuilder(keep_empty)
    for path in paths:
        _tokenise_file(builder, path if isinstance(path, Span) else Span(path), code, encoding, threads)
    return builder.finish()


def separator_code(separator: str) -> int:
    if len(separator) != 1 or not separator.isascii() or separator in "\r\n":
        raise InputError(f"separator must be one ASCII character, not {separator!r}")
    return ord(separator)


def has_spans(path: Path, encoding: str) -> bool:
    """Whether reading can begin in the middle of the file."""
    return path.suffix.lower() not in COMPRESSED_SUFFIXES and _is_utf8(path, encoding)


def _is_utf8(path: Path, encoding: str) -> bool:
    try:
        return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
    except LookupError as error:
        raise InputError(f"{path} cannot be read as {encoding}: {error}") from None


def _tokenise_file(builder: SessionsBuilder, span: Span, separator: int, encoding: str, threads: int) -> None:
    lines_before = builder.sessions_read

    def problem(text: bytes, position: int, cause: str) -> InputError:
        line = builder.sessions_read - lines_before + len(text[: position + 1].splitlines())
        if span.start:
            line += len(tokenise_files([Span(span.path, 0, span.start)], keep_empty=True))
        return InputError(f"{span.path}, line {line}: {cause}")

    def add(text: bytes, last_block: bool) -> bytes:
        """Tokenise a block, and return its unfinished end."""
        tokens, ends, consumed = builder.keys.table.tokenise(text, separator, last_block, threads)
        try:
            if not text.isascii():
                text[:consumed].decode()
        except UnicodeDecodeError as error:
            raise problem(text, error.start, "this is not UTF-8 text; give its encoding") from None
        if (position := text.find(b"\0")) >= 0:
            raise problem(text, position, "a NUL byte; if this is UTF-16 text, give its encoding")
        if len(text) - consumed > LONGEST_KEY:
            raise problem(text, consumed, f"a key is longer than {LONGEST_KEY:,} bytes")
        builder.add(tokens, ends)
        return text[consumed:]

    rest = b""
    for block in _utf8_blocks(span, encoding):
        rest = add(rest + block, last_block=False)
    if rest:  # it holds at least the file's last byte
        add(rest if rest.endswith((b"\n", b"\r")) else rest + b"\n", last_block=True)


def _utf8_blocks(span: Span, encoding: str) -> Iterator[bytes]:
    path = span.path
    with open_input(path) as stream:
        try:
            if span.end is not None:
                end, start = _line_start(stream, span.end), _line_start(stream, span.start)
                stream.seek(start)
                blocks = iter(lambda: stream.read(min(BLOCK_BYTES, end - stream.tell())), b"")
            elif _is_utf8(path, encoding):
                blocks = iter(lambda: stream.read(BLOCK_BYTES), b"")
            else:
                text = io.TextIOWrapper(stream, encoding)
                blocks = iter(lambda: text.read(BLOCK_BYTES).encode(), b"")
            yield next(blocks, b"").removeprefix(b"" if span.start else codecs.BOM_UTF8)
            yield from blocks
        except (UnicodeError, LookupError) as error:
            raise InputError(f"{path} cannot be read as {encoding}: {error}") from None


def _line_start(stream: BinaryIO, position: int) -> int:
    """The first place at or after `position` that follows a line feed, or is an end of the file."""
    if not position:
        return 0
    stream.seek(position - 1)
    while (line := stream.readline(BLOCK_BYTES)) and not line.endswith(b"\n"):
        pass
    return stream.tell()


def refuse_other_separators(sessions: Sessions, source: object) -> None:
    """A CSV file split at white space would train without complaint, on keys like `17,sku-4`."""
    sample = sessions.tokens[:: max(1, len(sessions.tokens) // _SAMPLED_EVENTS)]
    keys = [str(key) for key in sessions.keys.tolist(sample)]
    one_key_a_line = len(sessions.tokens) == len(sessions)
    for mark in filter("".join(keys).__contains__, ",;|"):
        # Inside an id, "|" is common; at its edge, or in the only key of each line, it separates.
        pattern = r"^\||\|$" if mark == "|" and not one_key_a_line else re.escape(mark)
        suspects = [key for key in keys if re.search(pattern, key)]
        if 3 * len(suspects) > len(keys):
            raise InputError(
                f"{source} has keys like {suspects[0]!r:.60}. If {mark!r} separates a session's items, give "
                f"the separator {mark!r}; if it is part of the keys, give the separator ' '; if this is a "
                "table with an event on each row, name its item and session columns"
            )
