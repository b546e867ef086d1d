"""One pass over sentences or tagged documents, as arrays of numbers."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, repeat
from typing import Any

import numpy as np

from i2v._core import KeyBuffer
from i2v.corpus import Sessions
from i2v.corpus.builder import SessionsBuilder
from i2v.corpus.iterables import BATCH_KEYS
from i2v.keys import Keys
from i2v.models.notices import warn

Words = Keys | list[Any]  # the word of each token: a list if any is neither a string nor an integer
_SHORT = 128  # words


def words_at(words: Words, tokens: np.ndarray | None = None) -> list[Any]:
    """The words of these tokens, or of all."""
    if isinstance(words, Keys):
        return words.tolist(tokens)
    return words if tokens is None else [words[token] for token in tokens.tolist()]


@dataclass(frozen=True)
class Encoded:
    sessions: Sessions
    words: Words
    tags: "Encoded | None" = None  # a session of tags for each document

    def rows_in(self, index: Mapping[Any, int]) -> np.ndarray:
        """int32 (tokens): each word's value in the index, or -1. It walks the smaller of the two."""
        if isinstance(self.words, Keys) and len(index) < len(self.words):
            try:
                tokens = self.words.find(index)
            except (TypeError, UnicodeEncodeError):
                pass  # the index has keys that only a dict can compare
            else:
                rows = np.full(len(self.words) + 1, -1, np.int32)  # absent words land in the spare last place
                rows[tokens] = np.fromiter(index.values(), np.int32, len(index))
                return rows[:-1]
        return np.fromiter(map(index.get, words_at(self.words), repeat(-1)), np.int32, len(self.words))

    def cut_at(self, offsets: np.ndarray) -> "Encoded":
        """The same words in other sentences."""
        return replace(self, sessions=Sessions(self.sessions.keys, self.sessions.tokens, offsets))


class _Sentences:
    """Gives each sentence in a form that has an order, and remembers the latest."""

    def __init__(self, sentences: Iterable[Any], name: str) -> None:
        self.sentences = sentences
        self.name = name
        self.latest: Any = None
        self.warned = False

    def __iter__(self) -> Iterator[Any]:
        for sentence in self.sentences:
            self.latest = sentence if type(sentence) is list else self._ordered(sentence)
            yield self.latest

    def _ordered(self, sentence: Any) -> Any:
        if isinstance(sentence, set | frozenset):  # its own order changes with PYTHONHASHSEED
            return sorted(sentence, key=lambda word: (zlib.crc32(ascii(word).encode()), ascii(word)))
        if not isinstance(sentence, str | bytes):
            return sentence
        if not self.warned:
            warn(
                f"Each {self.name} should be a list of words (usually unicode strings). "
                f"{sentence!r:.60} is a string, so each of its letters counts as a word"
            )
            self.warned = True
        return list(sentence)


def encode_sentences(sentences: Iterable[Any], name: str = "'sentences' item") -> Encoded:
    """Read an iterable once, keeping empty sentences. A word may be anything hashable."""
    builder, source = SessionsBuilder(keep_empty=True), _Sentences(sentences, name)
    remaining, more = iter(source), True
    while more:
        buffer = KeyBuffer()
        ends: list[int] = []
        more, problem = buffer.fill(remaining, ends, BATCH_KEYS)
        data, offsets = buffer.buffers()
        offsets = offsets[: ends[-1] + 1 if ends else 1]  # without the start of a sentence that failed
        builder.add(builder.keys.table.look_up(data[: offsets[-1]], offsets, True), np.array(ends, np.int64))
        if problem:
            return _finish_with_dict(builder, chain([source.latest], remaining))
    return Encoded(builder.finish(), builder.keys)


def encode_short(words: Any) -> Encoded | None:
    """One short list, with a token for each place: finding its repeats would take longer than inference."""
    return Encoded(_places(len(words)), words) if type(words) is list and len(words) <= _SHORT else None


@cache
def _places(length: int) -> Sessions:
    return Sessions(Keys(range(length)), np.arange(length, dtype=np.int32), np.array([0, length], np.int64))


def _finish_with_dict(builder: SessionsBuilder, sentences: Iterator[Any]) -> Encoded:
    numbers: defaultdict[Any, int] = defaultdict(lambda: len(numbers))
    numbers.update(zip(builder.keys.tolist(), range(len(builder.keys)), strict=True))
    tokens: list[int] = []
    ends: list[int] = []
    for sentence in sentences:
        try:
            if not isinstance(sentence, Sized):
                raise TypeError(f"expected a list of words, not {type(sentence).__name__}")
            words: Any = sentence.tolist() if hasattr(sentence, "tolist") else sentence
            tokens += map(numbers.__getitem__, words)
        except TypeError as error:
            raise TypeError(
                f"sentence {builder.sessions_read + len(ends)} (counting from 0): {error}"
            ) from None
        ends.append(len(tokens))
        if len(tokens) + len(ends) >= BATCH_KEYS:
            builder.add(np.array(tokens, np.int32), np.array(ends, np.int64))
            tokens, ends = [], []
    builder.add(np.array(tokens, np.int32), np.array(ends, np.int64))
    builder.keys = Keys(range(len(numbers)))
    return Encoded(builder.finish(), list(numbers))


def encode_documents(documents: Iterable[Any]) -> Encoded:
    """Read objects with `words` and `tags` once. A bare string or number in place of the tags is one tag."""
    all_tags: list[Any] = []
    offsets = [0]

    def sentences() -> Iterator[Any]:
        for document in documents:
            try:
                words, tags = document.words, document.tags
            except AttributeError as error:
                error.args = (f"document {len(offsets) - 1} (counting from 0) is no TaggedDocument: {error}",)
                raise
            if type(tags) is not list:
                is_one = isinstance(tags, str | bytes | int | np.integer)
                tags = (
                    [tags]
                    if is_one
                    else sorted(tags, key=repr)
                    if isinstance(tags, set | frozenset)
                    else tags
                )
            all_tags.extend(tags)
            offsets.append(len(all_tags))
            yield words

    encoded = encode_sentences(sentences(), "'words'")
    try:
        tags = encode_sentences([all_tags])
    except TypeError as error:
        raise TypeError(f"a tag must be hashable: {str(error).partition(': ')[2]}") from None
    return replace(encoded, tags=tags.cut_at(np.array(offsets, np.int64)))


def numbered(encoded: Encoded) -> Encoded:
    """Each sentence as a document, tagged with its number."""
    n = len(encoded.sessions)
    tags = Sessions(Keys(range(n)), np.arange(n, dtype=np.int32), np.arange(n + 1, dtype=np.int64))
    return replace(encoded, tags=Encoded(tags, tags.keys))
