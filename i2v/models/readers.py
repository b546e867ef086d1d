"""Corpora that stream from files, and can be read any number of times."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO, Any, NamedTuple

from i2v.errors import InputError
from i2v.files import PathLike, open_input

MAX_WORDS_IN_BATCH = 10000
_BLOCK_CHARACTERS = 1 << 16

Source = PathLike | IO[Any]  # a path, decompressed by its suffix, or an open file that can be rewound


@contextmanager
def _open_text(source: Source, encoding: str = "utf-8") -> Iterator[IO[Any]]:
    try:
        if isinstance(source, str | os.PathLike):
            with open_input(os.path.expanduser(source)) as stream:
                yield io.TextIOWrapper(stream, encoding)
        else:
            source.seek(0)
            yield source
    except UnicodeDecodeError as error:
        error.reason += f" in {getattr(source, 'name', source) if hasattr(source, 'seek') else source}"
        raise


def text_lines(source: Source, encoding: str = "utf-8") -> Iterator[str]:
    """The lines of a source from its start, without a byte order mark."""
    with _open_text(source, encoding) as stream:
        lines = (line if isinstance(line, str) else line.decode(encoding) for line in stream)
        yield from (first.removeprefix("\ufeff") for first in islice(lines, 1))
        yield from lines


def _pieces(words: Iterable[str], length: int) -> Iterator[list[str]]:
    if length < 1:
        raise InputError(f"max_sentence_length must be at least 1, not {length}")
    remaining = iter(words)
    return iter(lambda: list(islice(remaining, length)), [])


def _files_in(folder: PathLike) -> list[str]:
    paths = (os.path.join(folder, name) for name in sorted(os.listdir(folder)))
    return [path for path in paths if os.path.isfile(path)]


class LineSentence:
    """A sentence on each line, split at white space. Blank lines are skipped, and long ones cut in pieces."""

    def __init__(
        self, source: Source, max_sentence_length: int = MAX_WORDS_IN_BATCH, limit: int | None = None
    ) -> None:
        """`source` is a path or an open file. `limit` counts lines."""
        self.source = source
        self.max_sentence_length = max_sentence_length
        self.limit = limit

    def __iter__(self) -> Iterator[list[str]]:
        for line in islice(text_lines(self.source), self.limit):
            if len(words := line.split()) > self.max_sentence_length:
                yield from _pieces(words, self.max_sentence_length)
            elif words:
                yield words


class PathLineSentences:
    """A LineSentence of one file, or of each file in a folder, by name. `limit` applies to each file."""

    def __init__(
        self, source: PathLike, max_sentence_length: int = MAX_WORDS_IN_BATCH, limit: int | None = None
    ) -> None:
        if not os.path.exists(source):
            raise InputError(f"{source} is neither a file nor a folder")
        self.source = source
        self.max_sentence_length = max_sentence_length
        self.limit = limit
        self.input_files = _files_in(source) if os.path.isdir(source) else [os.fspath(source)]

    def __iter__(self) -> Iterator[list[str]]:
        for path in self.input_files:
            yield from LineSentence(path, self.max_sentence_length, self.limit)


class Text8Corpus:
    """A file's words in sentences of equal length, whatever its lines."""

    def __init__(self, fname: PathLike, max_sentence_length: int = MAX_WORDS_IN_BATCH) -> None:
        self.fname = fname
        self.max_sentence_length = max_sentence_length

    def __iter__(self) -> Iterator[list[str]]:
        yield from _pieces(chain.from_iterable(self._blocks_of_words()), self.max_sentence_length)

    def _blocks_of_words(self) -> Iterator[list[str]]:
        unfinished = ""
        with _open_text(self.fname, "utf-8-sig") as stream:
            while block := stream.read(_BLOCK_CHARACTERS):
                words = (unfinished + block).split()
                unfinished = "" if block[-1].isspace() else words.pop()
                yield words
        yield unfinished.split()


class TaggedDocument(NamedTuple):
    """A document for Doc2Vec: its words, and a list of the tags whose vectors it trains."""

    words: Any
    tags: Any

    def __str__(self) -> str:
        return f"{type(self).__name__}<{self.words}, {self.tags}>"


class TaggedLineDocument:
    """A document on each line, blank or not, tagged with the line's number from 0."""

    def __init__(self, source: Source) -> None:
        self.source = source

    def __iter__(self) -> Iterator[TaggedDocument]:
        for number, line in enumerate(text_lines(self.source)):
            yield TaggedDocument(line.split(), [number])


class TaggedBrownCorpus:
    """The sentences of NLTK's Brown corpus as "word/part of speech", tagged with their file and line."""

    def __init__(self, dirname: PathLike) -> None:
        self.dirname = dirname

    def __iter__(self) -> Iterator[TaggedDocument]:
        for path in _files_in(self.dirname):
            for number, line in enumerate(text_lines(path)):
                pairs = (token.split("/") for token in line.split() if token.count("/") == 1)
                if words := [f"{word.lower()}/{part[:2]}" for word, part in pairs if part[:2].isalpha()]:
                    yield TaggedDocument(words, [f"{path}_SENT_{number}"])


class BrownCorpus:
    """The words of a TaggedBrownCorpus."""

    def __init__(self, dirname: PathLike) -> None:
        self.dirname = dirname

    def __iter__(self) -> Iterator[list[str]]:
        return (document.words for document in TaggedBrownCorpus(self.dirname))
