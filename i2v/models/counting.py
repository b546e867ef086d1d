"""How often each word occurs, kept in arrays so that rare words never become Python objects."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from i2v.errors import InputError
from i2v.models.encoding import Encoded, Words, words_at
from i2v.models.trimming import TrimRule, keep_vocab_item, prune_vocab
from i2v.objective import discard_probability


@dataclass(frozen=True)
class Counts:
    """Words in the order in which they were first seen."""

    words: Words
    values: np.ndarray  # int64 (words), or float64 if the user's counts are

    @classmethod
    def from_dict(cls, counts: Mapping[Any, Any]) -> "Counts":
        values = np.array([count for _, count in counts.items()] or np.zeros(0, np.int64))
        if (
            values.ndim != 1
            or values.dtype.kind not in "iuf"
            or not (np.isfinite(values) & (values >= 0)).all()
        ):
            raise InputError("each word's count must be a finite number from 0 to 2**63")
        is_integer = values.dtype.kind != "f" and values.max(initial=0) < 2**63
        return cls(list(counts.keys()), values.astype(np.int64 if is_integer else np.float64))

    def to_dict(self) -> defaultdict[Any, int]:
        return defaultdict(int, zip(words_at(self.words), self.values.tolist(), strict=True))

    def threshold_for(self, limit: int | None) -> int:
        """The least count that leaves at most `limit` words. Words that tie at the boundary all go."""
        if limit is None or limit >= len(self.values):
            return 1
        return int(-np.partition(-self.values, limit)[limit]) + 1

    def passing(self, min_count: int, trim_rule: TrimRule | None) -> np.ndarray:
        """bool (words): which ones the rule, or else the count, keeps."""
        if trim_rule is None:
            return self.values >= min_count
        pairs = zip(words_at(self.words), self.values.tolist(), strict=True)
        return np.array([keep_vocab_item(word, count, min_count, trim_rule) for word, count in pairs], bool)


def count_words(encoded: Encoded, limit: int | None, trim_rule: TrimRule | None) -> Counts:
    """Count a pass. After each sentence that leaves more than `limit` words, a rising floor prunes them."""
    sessions = encoded.sessions
    if not limit or len(encoded.words) <= limit:
        return Counts(encoded.words, sessions.counts)
    rule: TrimRule | None = None
    if trim_rule is not None:
        words = words_at(encoded.words)
        rule = lambda token, count, floor: trim_rule(words[token], count, floor)  # noqa: E731
    counter: Counter[int] = Counter()
    done, floor = 0, 1
    while done < len(sessions):
        start = sessions.offsets[done]  # only the last sentence of this run can pass the limit
        done = max(done + 1, int(np.searchsorted(sessions.offsets, start + limit - len(counter), "right")))
        done = min(done, len(sessions))
        counter.update(sessions.tokens[start : sessions.offsets[done]].tolist())
        if len(counter) > limit:
            prune_vocab(counter, floor, rule)
            floor += 1
    kept = words_at(encoded.words, np.array(list(counter), np.int32))
    return Counts(kept, np.array(list(counter.values()), np.int64))


def keep_probability(counts: np.ndarray, sample: float | None) -> np.ndarray:
    """The chance that subsampling keeps each word. A `sample` of 1 or more is the count where it starts."""
    total, sample = counts.sum(dtype=float) or 1, sample or 0
    share = sample if sample < 1 else int(sample * (3 + math.sqrt(5)) / 2) / total
    return 1 - discard_probability(counts / total, share, "word2vec")
