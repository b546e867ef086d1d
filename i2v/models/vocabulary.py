"""Choosing a model's words."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import compress, repeat
from typing import Any

import numpy as np

from i2v.exclusive import exclusive
from i2v.files import PathLike
from i2v.models.corpora import Corpus
from i2v.models.counting import Counts, count_words, keep_probability
from i2v.models.encoding import Encoded, words_at
from i2v.models.keyedvectors import KeyedVectors
from i2v.models.network import KEEP_ALL, Network
from i2v.models.notices import refuse_arguments, refuse_private_hooks
from i2v.models.trimming import TrimRule
from i2v.models.weights import REAL, new_table

NULL_WORD = "\0"  # pads windows in Doc2Vec's concatenation


class Vocabulary(Network):
    """`build_vocab` and its steps, each of which a subclass may override."""

    __slots__ = ("_constructor_corpus",)  # while the constructor runs, so that it encodes only once
    _constructor_corpus: Corpus | None

    min_count: int
    effective_min_count: int
    max_vocab_size: int | None
    max_final_vocab: int | None
    sample: float
    sorted_vocab: int
    null_word: int
    corpus_count: int
    corpus_total_words: int
    carried_counts: dict[Any, int] | None = None

    _TAGGED = False

    @property
    def raw_vocab(self) -> Any:
        """The count of every word that the latest scan saw, as a dict. Only `keep_raw_vocab` keeps it."""
        if isinstance(counts := vars(self).get("raw_vocab"), Counts):
            self.raw_vocab = counts = counts.to_dict()
        return counts

    @raw_vocab.setter
    def raw_vocab(self, counts: Any) -> None:
        vars(self)["raw_vocab"] = counts

    def _state_to_save(self) -> dict[str, Any]:
        return {**super()._state_to_save(), "raw_vocab": self.raw_vocab}

    def _corpus(self, iterable: Any, file: PathLike | None, passes: int = 1) -> Corpus:
        refuse_private_hooks(self)
        shared = getattr(self, "_constructor_corpus", None)
        if shared is not None and shared.iterable is iterable and shared.file is file:
            return shared
        return Corpus(iterable, file, self._TAGGED, passes)

    @exclusive
    def build_vocab(
        self,
        corpus_iterable: Iterable[Any] | None = None,
        corpus_file: PathLike | None = None,
        update: bool = False,
        progress_per: int = 10000,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule | None = None,
        **kwargs: Any,
    ) -> None:
        """Count a corpus, choose its words and give them vectors.

        Args:
            corpus_iterable: Lists of words, or for Doc2Vec tagged documents. A generator will do.
            corpus_file: Instead, a UTF-8 file with a sentence or document on each line.
            update: Add to the vocabulary and keep what has been learned. Without it the model starts afresh.
            progress_per: Has no effect.
            keep_raw_vocab: Keep every word's count in `raw_vocab`.
            trim_rule: A function of (word, count, min_count) that returns one of `i2v.utils.RULE_*`.
            kwargs: For `prepare_vocab`.
        """
        refuse_arguments("build_vocab", {name: 0 for name in kwargs if name == "sentences"})
        self._require_words(update)
        totals = self.scan_vocab(
            corpus_iterable=corpus_iterable,
            corpus_file=corpus_file,
            progress_per=progress_per,
            trim_rule=trim_rule,
        )
        self.corpus_total_words, self.corpus_count = totals
        self.prepare_vocab(update=update, keep_raw_vocab=keep_raw_vocab, trim_rule=trim_rule, **kwargs)
        if not kwargs.get("dry_run"):
            self.prepare_weights(update=update)
            self.add_lifecycle_event("build_vocab", update=update, words=len(self.wv))

    @exclusive
    def build_vocab_from_freq(
        self,
        word_freq: Mapping[Any, int],
        keep_raw_vocab: bool = False,
        corpus_count: int | None = None,
        trim_rule: TrimRule | None = None,
        update: bool = False,
    ) -> None:
        """`build_vocab` from each word's count."""
        self._require_words(update)
        self.raw_vocab = counts = Counts.from_dict(word_freq)
        self.corpus_count, self.corpus_total_words = corpus_count or 0, int(counts.values.sum(dtype=float))
        self.prepare_vocab(keep_raw_vocab=keep_raw_vocab, trim_rule=trim_rule, update=update)
        self.prepare_weights(update=update)

    def _require_words(self, update: bool) -> None:
        if update and not len(self.wv):
            raise RuntimeError("there is no vocabulary to update: call build_vocab without update=True first")

    def scan_vocab(
        self,
        corpus_iterable: Iterable[Any] | None = None,
        corpus_file: PathLike | None = None,
        progress_per: int = 10000,
        workers: int | None = None,
        trim_rule: TrimRule | None = None,
    ) -> tuple[int, int]:
        """Count a corpus into `raw_vocab`, and return its numbers of words and of sentences."""
        encoded = self._corpus(corpus_iterable, corpus_file).read(self._threads)
        self._count(encoded, trim_rule)
        return len(encoded.sessions.tokens), len(encoded.sessions)

    def _count(self, encoded: Encoded, trim_rule: TrimRule | None) -> None:
        self.raw_vocab = count_words(encoded, self.max_vocab_size, trim_rule)

    def prepare_vocab(
        self,
        update: bool = False,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule | None = None,
        min_count: int | None = None,
        sample: float | None = None,
        dry_run: bool = False,
        carry_over: bool = False,
    ) -> dict[str, int]:
        """Choose words from `raw_vocab`, and set their subsampling, noise distribution and tree.

        Args:
            min_count, sample: Replace the model's.
            dry_run: Only report.
            carry_over: Remember the counts of the words left out, in `carried_counts`, so that a word joins
                once its counts over several updates reach `min_count`. It stays on for later updates.

        Returns:
            How many words and occurrences were dropped, retained and subsampled.
        """
        self._require_words(update)
        counts = self._raw_counts(self.carried_counts if update else None)
        min_count = self.min_count if min_count is None else min_count
        sample = self.sample if sample is None else sample
        self.effective_min_count = min_count
        if self.max_final_vocab is not None:
            self.effective_min_count = max(min_count, counts.threshold_for(self.max_final_vocab))
        passing = counts.passing(self.effective_min_count, trim_rule)
        known = np.full(len(passing), -1)  # each word's present row
        if update:
            known[:] = list(map(self.wv.key_to_index.get, words_at(counts.words), repeat(-1)))
        is_known, retained = known >= 0, passing | (known >= 0)
        added = np.flatnonzero(passing & ~is_known)
        if self.sorted_vocab and not update:  # of equal counts, the word seen later comes first
            added = added[np.argsort(counts.values[added], kind="stable")[::-1]]
        totals = np.concatenate([self._counts() if update else counts.values[:0], counts.values[added]])
        totals[known[is_known]] += counts.values[is_known]
        keep = keep_probability(totals, sample)
        if not dry_run:
            self.min_count, self.sample = min_count, sample
            self._take_words(words_at(counts.words, added), totals, keep, update)
            is_carrying = carry_over or (update and self.carried_counts is not None)
            self.carried_counts = dict(compress(counts.to_dict().items(), ~retained)) if is_carrying else None
            if not keep_raw_vocab:
                self.raw_vocab = defaultdict(int)
        kept_events = (counts.values[is_known] * keep[known[is_known]]).sum()
        kept_events += (counts.values[added] * keep[len(keep) - len(added) :]).sum()
        return {
            "drop_unique": int((~retained).sum()),
            "retain_total": int(counts.values[retained].sum(dtype=float)),
            "downsample_unique": int((keep < 1).sum()),
            "downsample_total": int(kept_events),
            "num_retained_words": int(retained.sum()),
        }

    def _raw_counts(self, carried: Mapping[Any, int] | None) -> Counts:
        counts = vars(self).get("raw_vocab")
        if counts is None:
            raise RuntimeError("there are no counts to choose words from: call scan_vocab first")
        if carried:
            counts = Counter(carried)
            counts.update(self.raw_vocab)
        return counts if isinstance(counts, Counts) else Counts.from_dict(counts)

    def _take_words(self, words: list[Any], counts: np.ndarray, keep: np.ndarray, update: bool) -> None:
        if not update:
            clear(self.wv)
        self.wv.set_keys(self.wv.index_to_key + words)
        self.wv.expandos.update(count=counts, sample_int=(keep * KEEP_ALL).astype(np.uint32))
        self.wv.allocate_vecattrs()
        if self.null_word and len(self.wv):
            self.add_null_word()
        if self.hs:
            self._paths()
        if self.negative:
            self.make_cum_table()

    def add_null_word(self) -> None:
        """Append the word that pads windows, unless it is there."""
        if NULL_WORD not in self.wv.key_to_index:
            self.wv.set_keys([*self.wv.index_to_key, NULL_WORD])
            self.wv.allocate_vecattrs()
            self.wv.set_vecattr(NULL_WORD, "count", 1)

    def estimate_memory(
        self, vocab_size: int | None = None, report: dict[str, int] | None = None
    ) -> dict[str, int]:
        """The bytes that the vocabulary and each table take, and their total."""
        words, report = vocab_size or len(self.wv), report or {}
        report["vocab"] = words * (700 if self.hs else 500)
        report["vectors"] = words * self.vector_size * REAL().itemsize
        report.update(dict.fromkeys(self._output_names(), words * self.layer1_size * REAL().itemsize))
        report["total"] = sum(size for name, size in report.items() if name != "total")
        return report

    @exclusive
    def reset_from(self, other_model: "Vocabulary") -> None:
        """Take a copy of another model's vocabulary, and start from fresh weights."""
        for own, other in zip(self._stores(), other_model._stores(), strict=False):
            keys, index, attributes = other.index_to_key, other.key_to_index, other.expandos
            clear(own)
            own.index_to_key, own.key_to_index, own.next_index = list(keys), dict(index), len(keys)
            own.expandos = {name: column.copy() for name, column in attributes.items()}
        self.cum_table = other_model.cum_table
        self.corpus_count, self.corpus_total_words = other_model.corpus_count, other_model.corpus_total_words
        if self.null_word:
            self.add_null_word()
        self.init_weights()


def clear(store: KeyedVectors) -> None:
    """Forget every key and all that belongs to it."""
    store.set_keys([])
    store.vectors, store.expandos = new_table((0, store.vector_size)), {}
    if np.size(getattr(store, "vectors_lockf", ())) != 1:
        store.vectors_lockf = np.ones(1, REAL)
