"""The BayesianParagraphVectors class."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from i2v._bayes import Paragraphs
from i2v.bayes.arrays import keep_chances, padded, stretches
from i2v.bayes.documents import as_documents, known_rows
from i2v.bayes.model import BayesianModel, require_pairs
from i2v.bayes.posterior import Posterior
from i2v.bayes.settings import ParagraphSettings
from i2v.bayes.words import fit_words
from i2v.corpus import as_sessions
from i2v.exclusive import exclusive
from i2v.items import Items
from i2v.machine import require_memory, thread_count
from i2v.objective import noise_distribution
from i2v.tables import aligned_zeros
from i2v.training.layout import instruction_set
from i2v.training.trainer import derive_seed

_PRODUCTS_AT_ONCE = 1 << 31  # for each thread: about a tenth of a second
_SHOWN_DOCUMENTS = 1000  # fewer are done before a bar could be set up


class BayesianParagraphVectors(ParagraphSettings, BayesianModel):
    """Learns word vectors, and then infers a posterior for any document. docs/bayes.md lists the settings.

    `keys`, `vectors` and `similar` are about the words.

    >>> model = BayesianParagraphVectors(vector_size=8).fit([["tea", "pot"], ["nail", "hammer"]] * 50)
    >>> posterior = model.infer([["tea", "pot"], []])
    >>> bool(posterior.entropy[0] < posterior.entropy[1])
    True
    """

    KIND = "BayesianParagraphVectors"
    TABLES = ("context",)
    _native: Paragraphs | None = None

    @exclusive
    def fit(self, documents: Any) -> "BayesianParagraphVectors":
        """Fit the word tables from scratch. If it fails or is interrupted, the model stays as it was.

        Args:
            documents: Anything that `Item2Vec.fit` takes.
        """
        self.settings()
        documents = as_sessions(documents)
        settings = self.resolved(len(documents.tokens))
        items, rows = Items.none().extended(documents, settings.min_count)
        require_pairs(items.support, documents)
        words, contexts, history = fit_words(settings, documents, items, rows)
        require_pairs(items.learned, documents)
        self._adopt(items, words, {"context": contexts}, vars(settings), history)
        self._native = None
        return self

    def infer(self, documents: Any) -> Posterior:
        """The posterior of each document, seen in training or not. It depends on no other document.

        Unknown words are skipped, and a document without a known word gets the prior.

        Args:
            documents: Anything that `fit` takes. Empty lists and blank lines keep their rows.
        """
        native, given = self._prepared(), self.settings()
        documents = as_documents(documents)
        rows = known_rows(self.store.items, documents)
        n, size, threads = len(documents), self.vectors.shape[1], thread_count(given["workers"])
        require_memory(8 * n * (size + 1), f"the posteriors of {n:,} documents")
        mean, variance = np.empty((2, n, size), np.float32)
        posterior = Posterior(mean, variance, np.empty(n), np.empty(n, np.int64))
        features = np.diff(documents.offsets) * (1 + self.trained_with["negative"])
        costs = (features + size) * (float(given["iterations"]) * max(size, 32) ** 2)
        for first, end in _shown(
            stretches(costs, _PRODUCTS_AT_ONCE * threads, threads), n, given["progress"]
        ):
            part = Posterior(*(array[first:end] for array in vars(posterior).values()))
            native.infer(
                documents, rows, first, part, given["iterations"], threads, instruction_set().encode()
            )
        return posterior

    def _prepared(self) -> Paragraphs:
        if self._native is None:
            items, settings = self.store.items, SimpleNamespace(**self.trained_with)
            size = settings.vector_size
            words, contexts = (aligned_zeros((len(items), padded(size))) for _ in range(2))
            words[:, :size], contexts[:, :size] = self.vectors, self.context_vectors
            self._native = Paragraphs(
                words,
                contexts,
                size,
                keep_chances(items.counts, settings),
                noise_distribution(items.counts * items.learned, settings.ns_exponent),
                settings.window,
                settings.negative,
                settings.prior_precision,
                derive_seed(settings.seed, "inference"),
            )
        return self._native

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_native": None}


def _shown(parts: Iterator[tuple[int, int]], total: int, wanted: bool | None) -> Iterator[tuple[int, int]]:
    """The parts, with a progress bar: by default in a terminal, once they have taken two seconds."""
    if wanted is False or (wanted is None and total < _SHOWN_DOCUMENTS):
        yield from parts
        return
    from tqdm import tqdm

    options = {} if wanted else {"delay": 2, "disable": None}
    with tqdm(total=total, unit=" documents", unit_scale=True, **options) as bar:
        for first, end in parts:
            yield first, end
            bar.update(end - first)
