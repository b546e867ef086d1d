"""Word2Vec: skip-gram and CBOW, with negative sampling or hierarchical softmax."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import numpy as np

from i2v import search
from i2v.files import PathLike
from i2v.models.corpora import Corpus
from i2v.models.encoding import encode_sentences
from i2v.models.fitting import Fitting
from i2v.models.keyedvectors import KeyedVectors, removed, warn_deprecated
from i2v.models.notices import refuse_arguments, warn
from i2v.models.plain_data import call_on_class_only
from i2v.models.readers import MAX_WORDS_IN_BATCH, BrownCorpus, LineSentence, PathLineSentences, Text8Corpus
from i2v.models.scoring import log_probabilities
from i2v.models.trimming import TrimRule
from i2v.models.weights import REAL, pseudorandom_weak_vector

__all__ = [
    "FAST_VERSION",
    "MAX_WORDS_IN_BATCH",
    "BrownCorpus",
    "KeyedVectors",
    "LineSentence",
    "PathLineSentences",
    "Text8Corpus",
    "Word2Vec",
]

FAST_VERSION = 1  # packages warn of slow training unless this is at least 1


class Word2Vec(Fitting):
    """Word vectors, with gensim's interface and defaults. docs/gensim.md lists the differences.

    Attributes:
        wv: The words and their vectors.
        syn1neg, syn1: The output weights of negative sampling and of hierarchical softmax.
        history: For each epoch so far, its "loss" (or None), effective words ("events") and "seconds".
    """

    most_similar = removed("most_similar", "wv.most_similar")
    similarity = removed("similarity", "wv.similarity")
    doesnt_match = removed("doesnt_match", "wv.doesnt_match")
    iter = removed("iter", "epochs")

    def __init__(
        self,
        sentences: Iterable[Any] | None = None,
        corpus_file: PathLike | None = None,
        vector_size: int = 100,
        alpha: float = 0.025,
        window: int = 5,
        min_count: int = 5,
        max_vocab_size: int | None = None,
        sample: float = 1e-3,
        seed: int | None = 1,
        workers: int | None = 3,
        min_alpha: float = 0.0001,
        sg: int = 0,
        hs: int = 0,
        negative: int = 5,
        ns_exponent: float = 0.75,
        cbow_mean: int = 1,
        hashfxn: Callable[[Any], int] = hash,
        epochs: int = 5,
        null_word: int = 0,
        trim_rule: TrimRule | None = None,
        sorted_vocab: int = 1,
        batch_words: int = MAX_WORDS_IN_BATCH,
        compute_loss: bool = False,
        callbacks: Iterable[Any] = (),
        comment: Any = None,
        max_final_vocab: int | None = None,
        shrink_windows: bool = True,
        *,
        deterministic: bool = False,
        kernel: str = "tile",
        **unknown: Any,
    ) -> None:
        """With a corpus, build the vocabulary and train. Without one, call `build_vocab` and `train`.

        Args:
            sentences: Lists of words (any hashable values), which can be read more than once.
            corpus_file: Instead, a UTF-8 file with a sentence on each line.
            alpha, min_alpha: The learning rate at the start and at the end.
            window: How far a word's context reaches. With `shrink_windows`, a random part of that.
            min_count: Rarer words are left out, unless `trim_rule` says otherwise.
            max_vocab_size: Prune rare words during the count, whenever there are more than this.
            max_final_vocab: Raise `min_count` until at most this many words are left.
            sample: Words with more than about this share of the corpus are subsampled; 0 turns it off.
            workers: Threads; None, 0 or -1 for all cores.
            sg: 1 for skip-gram; 0 for CBOW, which averages the context or, with `cbow_mean=0`, sums it.
            hs: 1 for hierarchical softmax.
            negative, ns_exponent: Negatives for each prediction, drawn by count ** ns_exponent.
            sorted_vocab: 1 puts frequent words first; 0 keeps the order in which they were first seen.
            batch_words: The rate stops falling this many words short of each epoch's end, as in gensim.
            hashfxn: Is stored, and has no effect on training.
            deterministic: The same bits for any number of workers, at some cost in speed.
            kernel: "tile", or "classic" for one pair at a time with its own negatives.
        """
        refuse_arguments(type(self).__name__, unknown)
        self.vector_size, self.window, self.shrink_windows = (
            int(vector_size),
            int(window),
            bool(shrink_windows),
        )
        self.alpha, self.min_alpha, self.epochs = float(alpha), float(min_alpha), epochs
        self.sg, self.cbow_mean, self.hs = int(sg), int(cbow_mean), int(hs)
        self.negative, self.ns_exponent, self.sample = int(negative), ns_exponent, sample
        self.min_count = self.effective_min_count = min_count
        self.max_vocab_size, self.max_final_vocab = max_vocab_size, max_final_vocab
        self.sorted_vocab, self.null_word = sorted_vocab, null_word
        self.seed, self.random, self.workers = seed, np.random.RandomState(seed), workers
        self.deterministic, self.kernel, self.compute_loss = deterministic, kernel, bool(compute_loss)
        self.hashfxn, self.batch_words, self.comment = hashfxn, batch_words, comment
        self._check_settings()
        self.layer1_size = getattr(self, "layer1_size", self.vector_size)
        if not hasattr(self, "wv"):  # a subclass may have brought its own
            self.wv = KeyedVectors(self.vector_size)
        self.wv.vectors_lockf = np.ones(1, REAL)
        self.cum_table = self.raw_vocab = None
        self.corpus_count = self.corpus_total_words = self.train_count = 0
        self.running_training_loss = self.total_train_time = 0.0
        self.min_alpha_yet_reached = self.alpha
        self.history = []
        vars(self)["load"] = call_on_class_only
        if sentences is not None or corpus_file is not None:
            self._build_and_train(
                Corpus(sentences, corpus_file, self._TAGGED, passes=2), trim_rule, callbacks
            )
        elif trim_rule is not None or callbacks:
            warn("without a corpus, trim_rule and callbacks are not kept: give them to build_vocab and train")
        self.add_lifecycle_event("created", params=str(self))

    def _build_and_train(self, corpus: Corpus, trim_rule: TrimRule | None, callbacks: Iterable[Any]) -> None:
        self._constructor_corpus = corpus
        try:
            self.build_vocab(corpus_iterable=corpus.iterable, corpus_file=corpus.file, trim_rule=trim_rule)
            self.train(
                corpus_iterable=corpus.iterable,
                corpus_file=corpus.file,
                total_examples=self.corpus_count,
                total_words=self.corpus_total_words,
                epochs=self.epochs,
                start_alpha=self.alpha,
                end_alpha=self.min_alpha,
                compute_loss=self.compute_loss,
                callbacks=callbacks,
            )
        finally:
            self._constructor_corpus = None

    def __str__(self) -> str:
        settings = f"vocab={len(self.wv)}, vector_size={self.wv.vector_size}, alpha={self.alpha}"
        return f"{type(self).__name__}<{settings}>"

    def __getitem__(self, key: Any) -> np.ndarray:
        raise TypeError("model[word] and `word in model` were removed in gensim 4: use model.wv")

    def predict_output_word(
        self, context_words_list: Iterable[Any], topn: int = 10
    ) -> list[tuple[Any, Any]] | None:
        """The likeliest words amid these, with their probabilities; None if no context word is known."""
        if not self.negative:
            raise RuntimeError("predict_output_word needs a model that was trained with negative sampling")
        outputs = self._output_table("syn1neg")
        rows = [row for word in context_words_list if (row := self.wv.get_index(word, -1)) >= 0]
        if not rows:
            warn("no word of the context is in the vocabulary")
            return None
        context = self.wv._table.take(rows, 0).sum(0)
        scores = outputs @ (context / (len(rows) if self.cbow_mean else 1))
        best = search.top_rows(scores, topn)
        if not len(best):
            return []
        scores -= scores[best[0]]
        shares = np.exp(scores, out=scores)[best] / scores.sum()
        return list(zip(map(self.wv.index_to_key.__getitem__, best.tolist()), shares, strict=True))

    def score(
        self,
        sentences: Iterable[Any],
        total_sentences: int = 1_000_000,
        chunksize: int = 100,
        queue_factor: int = 2,
        report_delay: float = 1,
    ) -> np.ndarray:
        """The log-probability of each of the first `total_sentences`, under hierarchical softmax."""
        if not self.hs or self._TAGGED or not len(self.wv):
            raise RuntimeError("score needs a Word2Vec that was trained with hs=1")
        encoded = encode_sentences(islice(sentences, int(total_sentences) + 1))
        if len(encoded.sessions) > total_sentences:
            warn(f"only the first {total_sentences:,} sentences are scored: raise total_sentences")
        return log_probabilities(self._job(encoded))[: int(total_sentences)]

    def init_sims(self, replace: bool = False) -> None:
        """Deprecated: `wv.fill_norms`, or with `replace`, `wv.unit_normalize_all` (for Doc2Vec, on `dv`)."""
        warn_deprecated("init_sims", "fill_norms or unit_normalize_all")
        store = self._stores()[-1]
        if replace:
            store.unit_normalize_all()
        store.fill_norms()

    def seeded_vector(self, seed_string: str, vector_size: int) -> np.ndarray:
        """Deprecated: `keyedvectors.pseudorandom_weak_vector`."""
        warn_deprecated("seeded_vector", "keyedvectors.pseudorandom_weak_vector")
        return pseudorandom_weak_vector(vector_size, seed_string, self.hashfxn)
