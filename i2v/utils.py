"""The helpers of `gensim.utils` that go with Word2Vec, Doc2Vec and KeyedVectors."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from itertools import chain, cycle, islice, repeat
from typing import Any

from i2v.errors import InputError
from i2v.files import PathLike, atomic_output, compressed
from i2v.models.persistence import SaveLoad as SaveLoad
from i2v.models.plain_data import call_on_class_only as call_on_class_only
from i2v.models.trimming import RULE_DEFAULT as RULE_DEFAULT
from i2v.models.trimming import RULE_DISCARD as RULE_DISCARD
from i2v.models.trimming import RULE_KEEP as RULE_KEEP
from i2v.models.trimming import keep_vocab_item as keep_vocab_item
from i2v.models.trimming import prune_vocab as prune_vocab
from i2v.models.trimming import trim_vocab_by_freq as trim_vocab_by_freq

PAT_ALPHABETIC = re.compile(r"[^\W\d]+")


def to_unicode(text: str | bytes, encoding: str = "utf8", errors: str = "strict") -> str:
    """Text as it is, and bytes decoded."""
    return text if isinstance(text, str) else str(text, encoding, errors)


def to_utf8(text: str | bytes, errors: str = "strict", encoding: str = "utf8") -> bytes:
    """Text, or bytes in `encoding`, as UTF-8."""
    return to_unicode(text, encoding, errors).encode()


any2unicode, any2utf8 = to_unicode, to_utf8


def deaccent(text: str | bytes) -> str:
    """The text without its combining marks."""
    letters = unicodedata.normalize("NFD", to_unicode(text))
    return unicodedata.normalize("NFC", "".join(c for c in letters if unicodedata.category(c) != "Mn"))


def simple_tokenize(text: str) -> Iterator[str]:
    """Each run of letters and underscores."""
    return iter(PAT_ALPHABETIC.findall(text))


def tokenize(
    text: str | bytes,
    lowercase: bool = False,
    deacc: bool = False,
    encoding: str = "utf8",
    errors: str = "strict",
    to_lower: bool = False,
    lower: bool = False,
) -> Iterator[str]:
    """`simple_tokenize`, after decoding and, if asked, lowering the case and removing accents."""
    text = to_unicode(text, encoding, errors)
    if lowercase or to_lower or lower:
        text = text.lower()
    return simple_tokenize(deaccent(text) if deacc else text)


def simple_preprocess(
    doc: str | bytes, deacc: bool = False, min_len: int = 2, max_len: int = 15
) -> list[str]:
    """The lower-case tokens of a fitting length that do not start with an underscore."""
    tokens = tokenize(doc, lower=True, deacc=deacc, errors="ignore")
    return [token for token in tokens if min_len <= len(token) <= max_len and token[0] != "_"]


def save_as_line_sentence(corpus: Iterable[Iterable[Any]], filename: PathLike) -> None:
    """Write a sentence on each line, atomically. A word that would not read back as one word is refused."""
    with atomic_output(filename) as raw, compressed(raw, filename, "wb") as stream:
        for number, sentence in enumerate(corpus, 1):
            if isinstance(sentence, str):
                raise InputError(f"sentence {number} is a string, not a list of words")
            words = [to_unicode(word) if isinstance(word, bytes) else str(word) for word in sentence]
            if (line := " ".join(words)).split() != words:
                word = next(word for word in words if word.split() != [word])
                raise InputError(f"sentence {number}: the word {word!r:.80} is empty or has white space")
            stream.write(f"{line}\n".encode())


def merge_counts(dict1: MutableMapping[Any, int], dict2: Mapping[Any, int]) -> MutableMapping[Any, int]:
    """Add the second counts to the first, and return the first."""
    for word, count in dict2.items():
        dict1[word] = dict1.get(word, 0) + count
    return dict1


class RepeatCorpus:
    """The first `reps` documents of a corpus repeated without end."""

    def __init__(self, corpus: Iterable[Any], reps: int) -> None:
        self.corpus = corpus
        self.reps = reps

    def __iter__(self) -> Iterator[Any]:
        return islice(cycle(self.corpus), self.reps)


class RepeatCorpusNTimes:
    """A corpus, `n` times over."""

    def __init__(self, corpus: Iterable[Any], n: int) -> None:
        self.corpus = corpus
        self.n = n

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(repeat(self.corpus, self.n))
