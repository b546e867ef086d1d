"""A user's corpus: checking it, reading it the fastest way, and knowing when it must be read again."""

import os
from collections.abc import Iterable
from operator import attrgetter
from pathlib import Path
from types import GeneratorType
from typing import Any

import numpy as np

from i2v.corpus import Sessions
from i2v.corpus.text import tokenise_files
from i2v.files import COMPRESSED_SUFFIXES, PathLike
from i2v.models.encoding import Encoded, encode_documents, encode_sentences, numbered
from i2v.models.notices import warn
from i2v.models.readers import LineSentence, PathLineSentences, TaggedLineDocument, Text8Corpus

_LINE_READERS = (LineSentence, PathLineSentences)
_INERT = {list, tuple, np.ndarray, str, set, frozenset, range, int}  # reading one runs no code of the user's


class Corpus:
    """`iterable` or `file`, of tagged documents or of sentences, which will be read `passes` times."""

    def __init__(self, iterable: Any, file: PathLike | None, tagged: bool, passes: int = 1) -> None:
        if (iterable is None) == (file is None):
            raise TypeError("give either a corpus or corpus_file, and not both")
        if file is not None:
            if not isinstance(file, str | os.PathLike) or not os.path.isfile(os.path.expanduser(file)):
                raise TypeError(f"corpus_file must be the path of a file, not {file!r:.200}")
            if Path(file).suffix.lower() in COMPRESSED_SUFFIXES:
                reader = "TaggedLineDocument" if tagged else "LineSentence"
                raise TypeError(
                    f"corpus_file cannot be compressed: give {reader}({str(file)!r}) as the corpus"
                )
        elif isinstance(iterable, str | bytes) or not isinstance(iterable, Iterable):
            raise TypeError(f"the corpus must be an iterable, not {iterable!r:.200}; a path is a corpus_file")
        elif isinstance(iterable, GeneratorType) and passes > 1:
            raise TypeError("a generator can be read only once: give a list, or an object with __iter__")
        self.iterable, self.file, self.tagged = iterable, file, tagged
        self._latest: Encoded | None = None
        self._is_fixed = self._is_used_up = False

    def read(self, workers: int | None, may_have_changed: bool = False) -> Encoded:
        """The next pass. It is the last one again if nothing can have changed the corpus since.

        `may_have_changed` says that code of the user's, such as a callback, has run.
        """
        latest = self._latest
        if latest is not None and (self._is_used_up or (self._is_fixed and not may_have_changed)):
            return latest
        encoded, self._is_fixed = self._encode(workers)
        if (
            latest is not None
            and len(latest.sessions.tokens)
            and not (self._is_fixed or len(encoded.sessions.tokens))
        ):
            warn("the corpus was used up by one pass, so the remaining epochs repeat that pass")
            self._is_used_up = True
            return latest
        self._latest = encoded
        return encoded

    def _encode(self, workers: int | None) -> tuple[Encoded, bool]:
        """A pass, and whether the next would give the same."""
        source = self.iterable
        if paths := self._paths():
            sessions = tokenise_files(paths, workers=workers, keep_empty=self.tagged)
        elif type(source) is Sessions:
            sessions = Sessions(source.keys, source.tokens, source.offsets)
        else:
            return (encode_documents if self.tagged else encode_sentences)(source), self._is_plain_data()
        encoded = Encoded(sessions, sessions.keys)
        if self.tagged:
            return numbered(encoded), True
        if length := getattr(source, "max_sentence_length", None):
            offsets = sessions.offsets[[0, -1]] if type(source) is Text8Corpus else sessions.offsets
            encoded = encoded.cut_at(_at_most(offsets, min(length, len(sessions.tokens) + 1)))
        return encoded, True

    def _paths(self) -> list[Path]:
        """Files that the native tokeniser reads exactly as the corpus does. A subclass might differ."""
        source, kind = self.iterable, type(self.iterable)
        names: list[Any] = []
        if self.file is not None:
            names = [self.file]
        elif self.tagged:
            names = [source.source] if kind is TaggedLineDocument else []
        elif kind is Text8Corpus and source.max_sentence_length >= 1:
            names = [source.fname]
        elif kind in _LINE_READERS and source.limit is None and source.max_sentence_length >= 1:
            names = source.input_files if kind is PathLineSentences else [source.source]
        if not all(isinstance(name, str | os.PathLike) for name in names):
            return []
        return [Path(name).expanduser() for name in names]

    def _is_plain_data(self) -> bool:
        source, kind = self.iterable, type(self.iterable)
        is_column = kind.__name__ == "Series" and kind.__module__.partition(".")[0] == "pandas"
        if not (kind in (list, tuple, np.ndarray, type({}.values())) or is_column):
            return False
        kinds = set(map(type, source))
        if self.tagged:
            if not all(
                issubclass(k, tuple) and {"words", "tags"} <= {*getattr(k, "_fields", ())} for k in kinds
            ):
                return False
            kinds = {k for field in ("words", "tags") for k in set(map(type, map(attrgetter(field), source)))}
        return kinds <= _INERT


def _at_most(offsets: np.ndarray, length: int) -> np.ndarray:
    """Offsets that also cut each sentence after every `length` words."""
    long = np.flatnonzero(np.diff(offsets) > length)
    cuts = [np.arange(offsets[i] + length, offsets[i + 1], length) for i in long.tolist()]
    return np.sort(np.concatenate([offsets, *cuts]), kind="stable") if cuts else offsets
