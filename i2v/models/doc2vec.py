"""Doc2Vec: paragraph vectors (Le and Mikolov, 2014)."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from i2v import search, word2vec_format
from i2v.errors import InputError
from i2v.files import PathLike, require_writable
from i2v.models.encoding import Encoded, encode_sentences, encode_short
from i2v.models.keyedvectors import KeyedVectors, warn_deprecated
from i2v.models.network import fit_to_keys, locked_table, require_count, require_rates
from i2v.models.notices import refuse_arguments, warn
from i2v.models.readers import TaggedBrownCorpus, TaggedDocument, TaggedLineDocument
from i2v.models.tags import TagCounts, add_tags, tag_lists
from i2v.models.trimming import TrimRule
from i2v.models.vocabulary import NULL_WORD, clear
from i2v.models.weights import REAL
from i2v.models.word2vec import FAST_VERSION, Word2Vec
from i2v.training import Job, Schedule, infer_tags

__all__ = ["FAST_VERSION", "Doc2Vec", "TaggedBrownCorpus", "TaggedDocument", "TaggedLineDocument"]

_TAG_SEED_OFFSET = 7919  # as in gensim, so that tags and words start from different vectors


def __getattr__(name: str) -> Any:
    advice = ": since gensim 4 it is TaggedDocument" if name == "LabeledSentence" else ""
    raise (ImportError if advice else AttributeError)(
        f"module {__name__!r} has no attribute {name!r}{advice}"
    )


class Doc2Vec(Word2Vec):
    """A vector for each tag of a corpus of documents, in `dv`, with gensim's interface and defaults."""

    __slots__ = ("_scanned_tags",)  # between scan_vocab and prepare_vocab
    _scanned_tags: TagCounts | None

    _TAGGED = True
    _LEAST_WINDOW = 0

    def __init__(
        self,
        documents: Iterable[Any] | None = None,
        corpus_file: PathLike | None = None,
        vector_size: int = 100,
        dm_mean: int | None = None,
        dm: int = 1,
        dbow_words: int = 0,
        dm_concat: int = 0,
        dm_tag_count: int = 1,
        dv: KeyedVectors | None = None,
        dv_mapfile: str | None = None,
        comment: Any = None,
        trim_rule: TrimRule | None = None,
        callbacks: Iterable[Any] = (),
        window: int = 5,
        epochs: int = 10,
        shrink_windows: bool = True,
        **kwargs: Any,
    ) -> None:
        """With a corpus, build the vocabulary and train.

        Args:
            documents: Objects with `words` and `tags`, such as TaggedDocuments.
            corpus_file: Instead, a file with a document on each line, tagged with its number from 0.
            dm: 1 for PV-DM, where the tags and a window predict a word; 0 for PV-DBOW, where a tag does.
            dm_mean: PV-DM averages its inputs or, with 0, sums them.
            dm_concat: PV-DM sets its inputs side by side. Each document then needs `dm_tag_count` tags.
            dbow_words: PV-DBOW also trains word vectors, by skip-gram.
            dv: Tags and vectors to start from.
            kwargs: The settings of Word2Vec, including `deterministic` and `kernel`.
        """
        require_count("dm_tag_count", dm_tag_count, 1)
        self.dbow_words, self.dm_concat, self.dm_tag_count = (
            int(dbow_words),
            int(dm_concat),
            int(dm_tag_count),
        )
        if dm and dm_concat:
            self.layer1_size = (self.dm_tag_count + 2 * int(window)) * int(vector_size)
        require_count("vector_size", vector_size, 1)
        self.dv = KeyedVectors(int(vector_size), mapfile_path=dv_mapfile) if dv is None else dv
        self.dv.vectors_lockf = getattr(self.dv, "vectors_lockf", np.ones(1, REAL))
        if dm_mean is not None:
            kwargs["cbow_mean"] = dm_mean
        super().__init__(
            documents,
            corpus_file,
            vector_size,
            sg=int(not dm),
            null_word=self.dm_concat,
            comment=comment,
            trim_rule=trim_rule,
            callbacks=callbacks,
            window=window,
            epochs=epochs,
            shrink_windows=shrink_windows,
            **kwargs,
        )

    @property
    def dm(self) -> bool:
        """Whether the model is PV-DM."""
        return not self.sg

    @property
    def dbow(self) -> bool:
        """Whether the model is PV-DBOW."""
        return bool(self.sg)

    @property
    def docvecs(self) -> KeyedVectors:
        """Deprecated: `dv`."""
        warn_deprecated("docvecs", "dv")
        return self.dv

    @docvecs.setter
    def docvecs(self, store: KeyedVectors) -> None:
        warn_deprecated("docvecs", "dv")
        self.dv = store

    def __str__(self) -> str:
        mode = ("dbow+w" if self.dbow_words else "dbow") if self.sg else f"dm/{self._objective()['model'][0]}"
        parts = {
            f'"{self.comment}"': self.comment,
            mode: True,
            f"d{self.dv.vector_size}": True,
            f"n{self.negative}": self.negative,
            "hs": self.hs,
            f"w{self.window}": self.dm or self.dbow_words,
            f"mc{self.min_count}": self.min_count > 1,
            f"s{self.sample or 0:g}": self.sample,
            f"t{self.workers}": (self.workers or 0) > 1,
        }
        return f"{type(self).__name__}<{','.join(part for part, shown in parts.items() if shown)}>"

    def __getitem__(self, tag: Any) -> np.ndarray:
        """The vector of a word or else of a tag, or a row for each of several."""
        if not (self.wv._is_one_key(tag) or self.dv._is_one_key(tag)):
            return np.vstack([self[each] for each in tag])
        return self.wv[tag] if tag in self.wv.key_to_index else self.dv[tag]

    def _stores(self) -> list[KeyedVectors]:
        return [self.wv, self.dv]

    def _count(self, encoded: Encoded, trim_rule: TrimRule | None) -> None:
        super()._count(encoded, trim_rule)
        assert encoded.tags is not None
        self._scanned_tags = TagCounts.of(encoded.tags, encoded.sessions.offsets)

    def _take_words(self, words: list[Any], counts: np.ndarray, keep: np.ndarray, update: bool) -> None:
        if (tags := getattr(self, "_scanned_tags", None)) is not None:
            if len(self.wv) and not update:  # before the first vocabulary, any tags are the user's own
                clear(self.dv)
            add_tags(self.dv, tags)
            self._scanned_tags = None
        super()._take_words(words, counts, keep, update)

    def init_weights(self) -> None:
        super().init_weights()
        self._fit_tags()

    def update_weights(self) -> None:
        super().update_weights()
        self._fit_tags()

    def _fit_tags(self) -> None:
        fit_to_keys(self.dv, None if self.seed is None else self.seed + _TAG_SEED_OFFSET)

    def _objective(self) -> dict[str, Any]:
        if self.dbow:
            return {"model": "skip-gram" if self.dbow_words and self.window else "none", "tags_predict": True}
        if self.dm_concat:
            padding = self.wv.key_to_index.get(NULL_WORD, -1)
            return {"model": "concat", "tag_count": self.dm_tag_count, "padding_row": padding}
        return super()._objective()

    def _training_job(self, encoded: Encoded) -> Job:
        assert encoded.tags is not None
        job, tags = super()._training_job(encoded), tag_lists(self.dv, encoded.tags)
        if job.model == "concat" and (skipped := (np.diff(tags.offsets) != job.tag_count).sum()):
            warn(f"{skipped:,} documents are skipped: they need dm_tag_count={job.tag_count} known tags")
        return replace(job, tag_table=locked_table(self.dv), tags=tags)

    def infer_vector(
        self,
        doc_words: Iterable[Any],
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
        *,
        seed: int | None = None,
        **unknown: Any,
    ) -> np.ndarray:
        """The vector of a list of words: see `infer_vectors`."""
        refuse_arguments("infer_vector", unknown)
        encoded = encode_short(doc_words) or encode_sentences([_words_of(doc_words)])
        return self._infer(encoded, alpha, min_alpha, epochs, seed)[0]

    def infer_vectors(
        self,
        documents: Iterable[Any],
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
        *,
        seed: int | None = None,
    ) -> np.ndarray:
        """A row for each list of words or tagged document, learned on `workers` threads.

        The model does not change, and a row depends on nothing but the model, its words and the arguments,
        which default to the model's. A document with no known word gets zeros, and a warning.
        """
        return self._infer(encode_sentences(map(_words_of, documents)), alpha, min_alpha, epochs, seed)

    def _infer(
        self,
        encoded: Encoded,
        alpha: float | None,
        min_alpha: float | None,
        epochs: int | None,
        seed: int | None,
    ) -> np.ndarray:
        if not len(self.wv._table):
            raise RuntimeError("the model has no words: call build_vocab and train first")
        if self.dm and self.dm_concat and self.dm_tag_count != 1:
            raise InputError("one vector cannot be inferred by a model that concatenates several tags")
        alpha, min_alpha, epochs = alpha or self.alpha, min_alpha or self.min_alpha, epochs or self.epochs
        require_rates(alpha, min_alpha)
        require_count("epochs", epochs, 1)
        job = self._job(encoded)
        vectors = infer_tags(
            job, Schedule(int(epochs), alpha, min_alpha, (self.seed or 0) if seed is None else seed)
        )
        known = (job.rows >= 0)[job.sessions.tokens].nonzero()[0].searchsorted(job.sessions.offsets)
        if len(empty := (known[1:] == known[:-1]).nonzero()[0]):
            warn(
                f"{len(empty):,} of {len(vectors):,} documents have no known word, so their vectors are zero"
            )
            vectors[empty] = 0
        if not np.isfinite(vectors).all():
            raise InputError("the model's vectors hold NaN or huge values, so none can be inferred")
        return vectors

    def similarity_unseen_docs(
        self,
        doc_words1: Iterable[Any],
        doc_words2: Iterable[Any],
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
    ) -> np.floating:
        """The cosine of two documents' inferred vectors."""
        first, second = self.infer_vectors([doc_words1, doc_words2], alpha, min_alpha, epochs)
        return np.dot(search.unit(first), search.unit(second))

    def estimated_lookup_memory(self) -> int:
        """The bytes that the tags' keys take."""
        return 60 * len(self.dv) + 140 * len(self.dv.key_to_index)

    def estimate_memory(
        self, vocab_size: int | None = None, report: dict[str, int] | None = None
    ) -> dict[str, int]:
        tags = {
            "doctag_lookup": self.estimated_lookup_memory(),
            "doctag_syn0": len(self.dv) * self.vector_size * REAL().itemsize,
        }
        return super().estimate_memory(vocab_size, {**(report or {}), **tags})

    def save_word2vec_format(
        self,
        fname: PathLike,
        doctag_vec: bool = False,
        word_vec: bool = True,
        prefix: str = "*dt_",
        fvocab: PathLike | None = None,
        binary: bool = False,
    ) -> None:
        """Write the words' vectors, the tags' (each with `prefix` before it), or both, in one atomic step."""
        keys: list[Any] = []
        tables, counts = [np.zeros((0, self.vector_size), REAL)], [np.zeros(0, np.int64)]
        for wanted, store, start, name in (
            (word_vec, self.wv, "", "count"),
            (doctag_vec, self.dv, prefix, "doc_count"),
        ):
            if wanted:
                order = store._export_order(name)
                keys += [f"{start}{store.index_to_key[row]}" for row in order.tolist()]
                tables.append(store._table[order])
                counts.append(store.expandos.get(name, np.zeros(len(store), np.int64))[order])
        if fvocab is not None:
            require_writable(fvocab)
        word2vec_format.write(fname, keys, np.concatenate(tables), binary=binary)
        if fvocab is not None:
            word2vec_format.write_counts(fvocab, keys, np.concatenate(counts))


def _words_of(document: Any) -> Any:
    words = getattr(document, "words", document)
    if isinstance(words, str | bytes):
        raise TypeError(f"a document must be a list of words, not the string {words!r:.60}")
    return words
