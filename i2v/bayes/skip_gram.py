"""The BayesianSkipGram class."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np

from i2v.bayes.arrays import padded
from i2v.bayes.model import BayesianModel
from i2v.bayes.sample import draw_sample
from i2v.bayes.settings import SkipGramSettings
from i2v.bayes.sweeps import MEAN, VARIANCE, first_tables, run_sweeps
from i2v.corpus import as_sessions
from i2v.errors import InputError
from i2v.exclusive import exclusive
from i2v.files import PathLike
from i2v.filters import Filters
from i2v.item2vec import Item2Vec
from i2v.items import Items
from i2v.keys import Key
from i2v.machine import require_memory
from i2v.search import cosines
from i2v.settings import checked
from i2v.store import Ranking, VectorStore
from i2v.tables import aligned_zeros

_VALUES_AT_ONCE = 1 << 20
_MOST_CAUTION = 1000
_HOPELESS = 10  # an uncertainty


class BayesianSkipGram(SkipGramSettings, BayesianModel):
    """Learns a Gaussian posterior for each item's vector. docs/bayes.md lists the settings.

    >>> model = BayesianSkipGram(vector_size=8).fit([["tea", "pot", "cup"], ["nail", "saw", "axe"]] * 50)
    >>> model.similar("tea", k=1, caution=2)[0][0] in ("pot", "cup")
    True
    """

    KIND = "BayesianSkipGram"
    TABLES = ("variances", "context", "context_variances")

    @exclusive
    def fit(self, sessions: Any, start: Item2Vec | None = None) -> "BayesianSkipGram":
        """Train from scratch. If it fails or is interrupted, the model stays as it was.

        Args:
            sessions: Anything that `Item2Vec.fit` takes.
            start: A trained Item2Vec of this vector_size. The items that it knows start from its vectors.
        """
        self.check_start(start)
        sessions = as_sessions(sessions)
        settings = self.resolved(len(sessions.tokens))
        items, rows = Items.none().extended(sessions, settings.min_count)
        size = settings.vector_size
        need = self.model_bytes(len(items), padded(size)) + 8 * len(items) * size
        require_memory(need, f"a model of {len(items):,} items with vector_size {size}")
        posteriors = list(first_tables(settings, len(items)))
        if start is not None:
            _copy_means(start, items, *posteriors)
        sample = draw_sample(settings, sessions, rows, items.counts)
        items.learned[:] = sample.positives > 0
        history = run_sweeps(settings, sample, *posteriors)
        del sample
        vectors, variances = _unpadded(posteriors.pop(0), size, items.learned)
        context, context_variances = _unpadded(posteriors.pop(), size, items.learned)
        tables = dict(zip(self.TABLES, (variances, context, context_variances), strict=True))
        self._adopt(items, vectors, tables, vars(settings), history)
        vars(self).pop("uncertainty", None)
        if self.uncertainty.min() > _HOPELESS:
            warnings.warn(
                "the prior outweighs the data for every item, so the vectors mean nothing: "
                "give more sessions, or lower vector_size or prior_precision",
                stacklevel=3,
            )
        return self

    def check_start(self, start: Any) -> None:
        """Raise InputError unless `fit` could take these settings and this `start`."""
        self.settings()
        if start is None:
            return
        if not isinstance(start, Item2Vec):
            raise InputError(f"the start must be a trained Item2Vec, not a {type(start).__name__}")
        if (size := start.vectors.shape[1]) != self.vector_size:
            raise InputError(f"the start has vector_size {size}, and this model {self.vector_size}")

    @property
    def variances(self) -> np.ndarray:
        """Read-only float32 (items, vector_size), of `vectors`. Without a learned vector, the prior's."""
        return self._table("variances")

    @property
    def context_variances(self) -> np.ndarray:
        """The same for `context_vectors`."""
        return self._table("context_variances")

    @cached_property
    def uncertainty(self) -> np.ndarray:
        """Read-only float32 (items): how far a vector may be from its mean, as a share of the mean's length.

        That is sqrt(sum of variances) / |mean|, and infinite for a mean of zeros.
        """
        with np.errstate(divide="ignore"):
            values = np.sqrt(self.variances.sum(axis=1)) / self.store.norms
        values.flags.writeable = False
        return values

    @property
    def items(self) -> Any:
        """An Arrow table with a row for each key: Item2Vec's columns, and the item's `uncertainty`."""
        return self.store.items.to_arrow().append_column("uncertainty", [self.uncertainty])

    def similarity(self, key: Key, other: Key) -> tuple[float, float]:
        """The mean and the standard deviation of two items' dot product, over the lengths of their means.

        The mean is the cosine that `similar` gives.

        Raises:
            UnknownItemError: An item is unknown, or never met another item.
        """
        store = self.store
        row, others = store.row(key), np.array([store.row(other)])
        if row == others[0]:
            return 1.0, 0.0
        (cosine,) = cosines(store.vectors[others], store.norms[others], store.vectors[row])
        return float(cosine), float(self._deviations(np.array([row]), others)[0])

    def similar(
        self, key: Key, k: int = 10, among: Any = None, *, caution: float = 0.0, **filters: Any
    ) -> Ranking:
        """The k other items with the highest score, as (key, score). Takes the filters of Item2Vec's.

        Args:
            caution: The score is the mean of `similarity` less this many standard deviations, so that poorly
                founded neighbours sink. `min_score` applies to it.

        Raises:
            UnknownItemError: The item is unknown, or never met another item.
        """
        if not checked("caution", caution, float, (0, _MOST_CAUTION)):
            return super().similar(key, k, among, **filters)
        store, chosen = self.store, Filters(among=among, **filters)
        row = store.row(key)
        scores = cosines(store.vectors, store.norms, store.vectors[row])
        # No cautious score exceeds its cosine. So k cautious scores are a floor that rules out most items.
        allowed = chosen.allowed(store.items)
        allowed[row] = False
        best = chosen.best(scores, allowed, k)

        def cautious(rows: np.ndarray) -> np.ndarray:
            return scores[rows] - np.float32(caution) * self._deviations(np.full(len(rows), row), rows)

        rivals = np.flatnonzero(allowed & (scores >= cautious(best).min(initial=np.inf)))
        scores[rivals] = cautious(rivals)
        allowed[:] = False
        allowed[rivals] = True
        rows = chosen.best(scores, allowed, k)
        return list(zip(store.items.keys.tolist(rows), scores[rows].tolist(), strict=True))

    def similar_table(
        self, k: int = 10, exact: bool | None = None, among: Any = None, items: Any = None, **filters: Any
    ) -> Any:
        """As Item2Vec's, ranked by cosine, with a column for the standard `deviation` of each score."""
        import pyarrow.compute as pc

        table, keys = (
            super().similar_table(k, exact, among, items, **filters),
            self.store.items.keys.to_arrow(),
        )
        rows, others = (pc.index_in(table[name], keys).to_numpy() for name in ("item", "neighbour"))
        return table.append_column("deviation", [self._deviations(rows, others)])

    def export_variances(self, path: PathLike, *, items: Any = None, **filters: Any) -> dict[str, Any]:
        """Write `variances` as `export` writes the vectors: the same formats, and the same rows."""
        from i2v.export import export

        store = VectorStore(self.store.items, self.variances)
        return export(store, path, None, None, None, items, Filters(**filters))

    def _deviations(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Of the similarity of each row with the other in its place."""
        means, variances, norms = self.vectors, self.variances, self.store.norms
        spread, step = np.empty(len(rows), np.float32), max(1, _VALUES_AT_ONCE // means.shape[1])
        for at in range(0, len(rows), step):
            a, b = rows[at : at + step], others[at : at + step]
            terms = variances[a] * (variances[b] + means[b] ** 2) + variances[b] * means[a] ** 2
            spread[at : at + step] = terms.sum(axis=1)
        with np.errstate(divide="ignore"):
            return np.sqrt(spread) / norms[rows] / norms[others]


def _copy_means(start: Item2Vec, items: Items, inputs: np.ndarray, contexts: np.ndarray) -> None:
    known = start.store.items
    theirs = known.keys.find(items.keys)
    ours = np.flatnonzero((theirs >= 0) & known.learned[theirs])
    if not len(ours):
        raise InputError(
            "the start knows no item of the sessions: it has keys like "
            f"{known.keys.tolist([0])[0]!r:.60}, and they have keys like {items.keys.tolist([0])[0]!r:.60}"
        )
    size = start.vectors.shape[1]
    inputs[ours, MEAN, :size] = start.state.inputs(theirs[ours])
    contexts[ours, MEAN, :size] = start.context_vectors[theirs[ours]]


def _unpadded(posteriors: np.ndarray, size: int, learned: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means, variances = (aligned_zeros((len(posteriors), size)) for _ in range(2))
    np.copyto(means, posteriors[:, MEAN, :size], where=learned[:, None])
    variances[:] = posteriors[:, VARIANCE, :size]
    return means, variances
