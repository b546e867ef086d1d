"""Neighbours, similarities and distances."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import reduce
from operator import imul
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from i2v import search
from i2v.errors import InputError
from i2v.models.persistence import logger
from i2v.models.store import Key, VectorStore
from i2v.models.weights import REAL

Neighbours = Any  # [(key, score)], best first; with topn=None, an array of every row's score

_ONE, _HALF = np.array(1, REAL), np.array(0.5, REAL)  # NumPy would convert a Python number on each use


def multiplied_cosines(positive: Iterable[np.ndarray], negative: Iterable[np.ndarray]) -> np.ndarray:
    """The 3CosMul score of Levy and Goldberg (2014), from the cosines with each term, which it overwrites."""
    above, below = list(positive), list(negative)
    for cosines in above + below:
        cosines += _ONE
        cosines *= _HALF
    scores = reduce(imul, above)
    scores /= reduce(imul, below or [_ONE]) + 1e-6
    return scores


def _cosine(one: np.ndarray, other: np.ndarray) -> np.floating:
    first, second = one.astype(np.float64), other.astype(np.float64)
    exact = first.dot(second) / (math.sqrt(first.dot(first)) * math.sqrt(second.dot(second)) or 1)
    return np.promote_types(one.dtype, REAL).type(exact)


class VectorQueries(VectorStore):
    """The questions that a KeyedVectors answers. A vector of zeros has the cosine 0 with everything."""

    def get_mean_vector(
        self,
        keys: Collection[Any],
        weights: ArrayLike | None = None,
        pre_normalize: bool = True,
        post_normalize: bool = False,
        ignore_missing: bool = True,
    ) -> np.ndarray:
        """The weighted sum of keys and raw vectors, over the sum of the weights' sizes.

        `pre_normalize` takes each key (but no raw vector) at length 1, and `post_normalize` the result.
        """
        if not len(keys):
            raise InputError("cannot compute mean with no input")
        dtype = np.promote_types(self._table.dtype, REAL)
        factors = [1.0] * len(keys)
        if weights is not None:
            if (given := np.asarray(weights, dtype)).shape != (len(keys),):
                raise InputError(f"{len(keys)} keys came with {given.size} weights")
            factors = given.tolist()
        rows, row_factors, raw_terms, total = [], [], [], 0.0
        for key, factor in zip(keys, factors, strict=True):
            if isinstance(key, np.ndarray):
                raw_terms.append(dtype.type(factor) * self._vector_of(key))
            elif (row := self.get_index(key, -1 if ignore_missing else None)) >= 0:
                rows.append(row)
                row_factors.append(factor)
            else:
                continue
            total += abs(factor)
        mean = np.array(row_factors, dtype).dot(self._rows(rows, pre_normalize))
        for term in raw_terms:
            mean += term
        mean /= total or 1
        return search.unit(mean) if post_normalize else mean

    def _rows(self, rows: list[int], norm: bool) -> np.ndarray:
        vectors = self._table.take(np.array(rows, np.intp), 0)
        return search.unit_table(vectors) if norm else vectors

    def _vector_of(self, term: Any) -> np.ndarray:
        if not isinstance(term, np.ndarray):
            return self.get_vector(term)
        if term.shape != (self.vector_size,) or not np.isfinite(term).all():
            raise InputError(f"a query is {self.vector_size} finite values; its shape is {term.shape}")
        return term

    def _terms(self, terms: Any) -> list[Any]:
        """One key or vector, or several, as a list."""
        if terms is None:
            return []
        is_vector = isinstance(terms, np.ndarray) and terms.ndim == 1 and terms.dtype.kind in "fiu"
        return [terms] if is_vector or self._is_one_key(terms) else list(terms)

    def most_similar(
        self,
        positive: Any = None,
        negative: Any = None,
        topn: int | None = 10,
        clip_start: int = 0,
        clip_end: int | None = None,
        restrict_vocab: int | None = None,
        indexer: Any = None,
    ) -> Neighbours:
        """The keys nearest by cosine to the mean of `positive` less `negative`, without the query's own keys.

        Args:
            positive, negative: A key or a vector, or a list of keys, vectors and (either, weight) pairs.
                A weight is used as given, in place of the 1 or -1.
            topn: How many (key, cosine) pairs; None gives an array of every cosine.
            clip_start, clip_end: Search only these rows.
            restrict_vocab: Search only the first so many rows, whatever the clip.
            indexer: An object whose `most_similar(vector, topn)` searches instead.
        """
        if topn is not None and topn < 1:
            return []
        weighted = [
            (term, sign) if isinstance(term, np.ndarray) or self._is_one_key(term) else term
            for side, sign in ((positive, 1), (negative, -1))
            for term in self._terms(side)
        ]
        terms, weights = [term for term, _ in weighted], [weight for _, weight in weighted]
        if len(terms) == 1 and type(weights[0]) is int and weights[0] == 1:  # the usual query needs no mean
            mean = self._vector_of(terms[0]).astype(np.promote_types(self._table.dtype, REAL))
        else:
            mean = self.get_mean_vector(terms, weights, ignore_missing=False)
        if indexer is not None and topn is not None:
            return indexer.most_similar(search.unit(mean), topn)
        rows = slice(restrict_vocab) if restrict_vocab else slice(clip_start, clip_end or None)
        return self._best(lambda table, norms: search.cosines(table, norms, mean), rows, terms, topn)

    def most_similar_cosmul(
        self,
        positive: Any = None,
        negative: Any = None,
        topn: int | None = 10,
        restrict_vocab: int | None = None,
    ) -> Neighbours:
        """Like `most_similar`, but multiplying and dividing the similarities, so that no term dominates."""
        if topn is not None and topn < 1:
            return []
        positive, negative = self._terms(positive), self._terms(negative)
        if not positive:
            raise InputError("cannot compute similarity with no input")
        sides = [[self._vector_of(term) for term in side] for side in (positive, negative)]

        def score(table: np.ndarray, norms: np.ndarray) -> np.ndarray:
            return multiplied_cosines(*([search.cosines(table, norms, v) for v in side] for side in sides))

        found = self._best(score, slice(restrict_vocab or None), positive + negative, topn)
        return (
            found * np.float64(1) if topn is None and not negative else found
        )  # the dtype that gensim gives

    def _best(
        self,
        score: Callable[[np.ndarray, np.ndarray], np.ndarray],
        rows: slice,
        terms: list[Any],
        topn: int | None,
    ) -> Neighbours:
        keys = self.index_to_key
        table, start = self._table[rows], rows.indices(len(keys))[0]
        own = [self.get_index(term) - start for term in terms if not isinstance(term, np.ndarray)]
        if self.next_index < len(keys) and keys[self.next_index] is None:  # rows still free
            own += [row for row, key in enumerate(keys[rows]) if key is None]
        for measure_again in (False, True):
            norms = self._norms(measure_again)[rows]
            scores = score(table, norms)
            if topn is None:
                return scores
            for row in own:
                if 0 <= row < len(scores):
                    scores[row] = -np.inf
            best = search.top_rows(scores, int(topn))
            # The table may have been changed through a reference taken before the last query.
            now, before = search.row_norms(table.take(best, 0)), norms[best]
            if now.tobytes() == before.tobytes() or (abs(now - before) <= 1e-5 * before).all():
                break
        return [(keys[start + row], s) for row, s in zip(best.tolist(), scores[best].tolist(), strict=True)]

    def similar_by_key(
        self, key: Key, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Neighbours:
        """`most_similar` for one key."""
        return self.most_similar([key], topn=topn, restrict_vocab=restrict_vocab)

    def similar_by_word(
        self, word: Key, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Neighbours:
        """Another name for `similar_by_key`."""
        return self.similar_by_key(word, topn, restrict_vocab)

    def similar_by_vector(
        self, vector: ArrayLike, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Neighbours:
        """`most_similar` for one vector."""
        return self.similar_by_key(np.asarray(vector), topn, restrict_vocab)

    def most_similar_to_given(self, key1: Key, keys_list: Sequence[Key]) -> Key:
        """The key of `keys_list` that is nearest to `key1`."""
        return max(keys_list, key=lambda key: float(self.similarity(key1, key)))

    def closer_than(self, key1: Key, key2: Key) -> list[Key]:
        """The keys that are nearer to `key1` than `key2` is, in the order of their rows."""
        distances = self.distances(key1)
        closer = distances < distances[self.get_index(key2)]
        closer[self.get_index(key1)] = False
        keys = map(self.index_to_key.__getitem__, closer.nonzero()[0].tolist())
        return [key for key in keys if key is not None]

    def rank(self, key1: Key, key2: Key) -> int:
        """The place of `key2` among the neighbours of `key1`, from 1."""
        return len(self.closer_than(key1, key2)) + 1

    def rank_by_centrality(self, words: Iterable[Key], use_norm: bool = True) -> list[tuple[float, Key]]:
        """(score, key) for the known keys, from the nearest to their mean to the furthest."""
        if not (known := self._known(words)):
            raise InputError("cannot select a word from an empty list")
        vectors = self._rows([self.get_index(key) for key in known], use_norm).astype(REAL, copy=False)
        scores = vectors @ search.unit(vectors.mean(0))
        return sorted(zip(scores, known, strict=True), key=lambda pair: (pair[0], str(pair[1])), reverse=True)

    def doesnt_match(self, words: Iterable[Key]) -> Key:
        """The key furthest from the mean of them all."""
        return self.rank_by_centrality(words)[-1][1]

    def _known(self, keys: Iterable[Key]) -> list[Key]:
        keys = list(keys)
        if unknown := [key for key in keys if key not in self]:
            logger.warning("ignoring keys that have no vector: %s", unknown)
        return [key for key in keys if key in self]

    @staticmethod
    def cosine_similarities(vector_1: ArrayLike, vectors_all: ArrayLike) -> np.ndarray:
        """The cosine of a vector with each row of a table."""
        table = np.asarray(vectors_all)
        return search.cosines(table, search.row_norms(table), np.asarray(vector_1))

    def distances(self, word_or_vector: Any, other_words: Iterable[Key] | None = ()) -> np.ndarray:
        """One less the cosine of a key or vector with each of `other_words`, or by default with every row."""
        query = word_or_vector if self._is_one_key(word_or_vector) else np.asarray(word_or_vector)
        vector = self._vector_of(query)
        if others := [] if other_words is None else list(other_words):
            return 1 - self.cosine_similarities(vector, self[others])
        return 1 - search.cosines(self._table, self._norms(), vector)

    def similarity(self, w1: Key, w2: Key) -> np.floating:
        """The cosine of two keys."""
        return _cosine(self.get_vector(w1), self.get_vector(w2))

    def distance(self, w1: Key, w2: Key) -> np.floating:
        """One less the cosine of two keys."""
        return 1 - self.similarity(w1, w2)

    def n_similarity(self, ws1: Collection[Key], ws2: Collection[Key]) -> np.floating:
        """The cosine of the means of two sets of keys."""
        if not len(ws1) or not len(ws2):
            raise ZeroDivisionError("n_similarity needs at least one key on each side")
        return _cosine(*(self.get_mean_vector(keys, pre_normalize=False) for keys in (ws1, ws2)))

    def relative_cosine_similarity(self, wa: Key, wb: Key, topn: int = 10) -> float:
        """The cosine of two keys, over the sum of those of the first with its `topn` neighbours."""
        if not (neighbours := self.similar_by_key(wa, topn)):
            raise InputError(f"{wa!r} has no neighbours to compare with")
        return float(self.similarity(wa, wb)) / sum(score for _, score in neighbours)

    def wmdistance(self, document1: Iterable[Key], document2: Iterable[Key], norm: bool = True) -> float:
        """The Word Mover's Distance of two lists of keys; infinite if one has no known key. Needs POT."""
        try:
            from ot import emd2  # type: ignore[import-untyped, import-not-found, unused-ignore]
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError("wmdistance needs POT: pip install POT", name="ot") from error
        from scipy.spatial.distance import cdist

        bags = [Counter(self._known(document)) for document in (document1, document2)]
        if not all(bags):
            return float("inf")
        costs = cdist(*([self.get_vector(key, norm) for key in bag] for bag in bags))
        masses = (np.array(list(bag.values())) / bag.total() for bag in bags)
        return float(emd2(*masses, costs))
