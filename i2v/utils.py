"""The helpers of `gensim.utils` that go with Word2Vec, Doc2Vec and KeyedVectors."""

import heapq
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from itertools import chain, cycle, islice, repeat
from typing import Any

from i2v.errors import InputError
from i2v.files import PathLike, atomic_output, compressed
from i2v.models.persistence import SaveLoad as SaveLoad
from i2v.models.plain_data import call_on_class_only as call_on_class_only

RULE_DEFAULT, RULE_DISCARD, RULE_KEEP = 0, 1, 2
PAT_ALPHABETIC = re.compile(r"[^\W\d]+")

TrimRule = Callable[[Any, int, int], int | None]  # (word, count, min_count) to one of the RULE_ values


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


def keep_vocab_item(word: Any, count: int, min_count: int, trim_rule: TrimRule | None = None) -> bool:
    """Whether a word stays in the vocabulary: as the rule says, or else by its count."""
    verdict = RULE_DEFAULT if trim_rule is None else trim_rule(word, count, min_count)
    return verdict == RULE_KEEP or (verdict != RULE_DISCARD and count >= min_count)


def prune_vocab(vocab: MutableMapping[Any, int], min_reduce: int, trim_rule: TrimRule | None = None) -> int:
    """Remove the words that `keep_vocab_item` rejects, and return the sum of their counts."""
    rejected = [
        word for word, count in vocab.items() if not keep_vocab_item(word, count, min_reduce, trim_rule)
    ]
    return sum(vocab.pop(word) for word in rejected)


def trim_vocab_by_freq(vocab: MutableMapping[Any, int], topk: int, trim_rule: TrimRule | None = None) -> None:
    """Keep the `topk` most frequent words, and those that tie with the last."""
    if topk < len(vocab):
        prune_vocab(vocab, heapq.nlargest(topk, vocab.values())[-1], trim_rule)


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
