"""gensim's interface: each operation is written once, and run with both libraries."""

import copy
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from i2v.machine import thread_count
from width_rows.rows import ALL, LENGTHS, QUERIES, SIZES, STORED, TRAINING, Peer, Row, once_a_shop
from width_rows.shop import Shop

Operation = Callable[[Shop, str], Callable[[], Any]]  # of a shop and a library's name
DBOW, DM = 0, 1


def model_class(library: str, kind: str) -> Any:
    return getattr(import_module(f"{library}.models"), kind)


def new_model(shop: Shop, library: str, kind: str, **settings: Any) -> Any:
    usual = {"vector_size": shop.shape.size, "min_count": 1, "epochs": 1, "workers": thread_count()}
    return model_class(library, kind)(**usual | settings)


def training(kind: str, source: str, **settings: Any) -> Operation:
    """From a corpus to a model, with one epoch."""

    def prepare(shop: Shop, library: str) -> Callable[[], Any]:
        corpus: dict[str, Any] = {"corpus_file": shop.text} if source == "file" else {"sentences": shop.lists}
        if source == "list" and kind == "Doc2Vec":
            tagged = import_module(f"{library}.models.doc2vec").TaggedDocument
            corpus = {"documents": [tagged(words, [tag]) for tag, words in enumerate(shop.lists)]}
        return partial(new_model, shop, library, kind, **corpus, **settings)

    return prepare


def gensim(operation: Operation, slow: bool = False) -> Peer:
    return _gensim(operation, slow)


@cache
def _gensim(operation: Operation, slow: bool) -> Peer:
    """Rows that name one operation share one peer, which is then timed once."""
    return Peer("gensim", partial(operation, library="gensim"), slow)


def gensim_training(kind: str, **settings: Any) -> tuple[Peer, ...]:
    return tuple(gensim(training(kind, source, **settings), slow=True) for source in ("file", "list"))


@once_a_shop
def word2vec(shop: Shop, library: str) -> Any:
    """The shop's model as a Word2Vec. gensim's shares i2v's tables, to spare its training."""
    if library == "i2v":
        return new_model(shop, library, "Word2Vec", corpus_file=shop.text, sg=1)
    ours, theirs = word2vec(shop, "i2v"), new_model(shop, library, "Word2Vec", sg=1)
    for name in ("index_to_key", "key_to_index", "expandos", "vectors", "vectors_lockf"):
        setattr(theirs.wv, name, getattr(ours.wv, name))
    theirs.syn1neg, theirs.cum_table = ours.syn1neg, ours.cum_table.copy()
    theirs.wv.fill_norms()  # or its first query would
    return theirs


@once_a_shop
def doc2vec(shop: Shop, library: str, dm: int) -> Any:
    """With borrowed output weights, since training does not change the cost of inference."""
    model = new_model(shop, library, "Doc2Vec", dm=dm)
    model.build_vocab_from_freq(
        dict(zip(shop.model.keys, shop.model.items["count"].to_pylist(), strict=True))
    )
    model.syn1neg[:] = shop.model.context_vectors[: len(model.syn1neg)]
    model.wv.vectors_lockf = np.ones(1, np.float32)
    return model


def build_vocab(shop: Shop, library: str) -> Callable[[], Any]:
    return lambda: new_model(shop, library, "Word2Vec").build_vocab(corpus_file=shop.text)


def update(shop: Shop, library: str, **settings: Any) -> Callable[[], Any]:
    model = new_model(shop, library, "Word2Vec", sg=1, **settings)
    model.build_vocab(corpus_file=shop.text)

    def work() -> None:
        model.build_vocab(shop.new_lists, update=True)
        model.train(shop.new_lists, total_examples=len(shop.new_lists), epochs=1)

    return work


def infer_one(shop: Shop, library: str, dm: int) -> Callable[[], Any]:
    return partial(doc2vec(shop, library, dm).infer_vector, shop.session, epochs=10)


def infer_many(shop: Shop, library: str) -> Callable[[], Any]:
    model, documents = doc2vec(shop, library, DBOW), inferred_documents(shop)
    if library == "i2v":
        return partial(model.infer_vectors, documents, epochs=10)
    return lambda: [model.infer_vector(words, epochs=10) for words in documents]


def inferred_documents(shop: Shop) -> list[list[str]]:
    return shop.lists[: max(2, len(shop.lists) // 50)]


def score(shop: Shop, library: str) -> Callable[[], Any]:
    model = new_model(shop, library, "Word2Vec", sg=1, hs=1, negative=0)
    model.build_vocab(corpus_file=shop.text)
    sentences = shop.lists[: len(shop.lists) // 10 + 1]
    return partial(model.score, sentences, len(sentences))


def predict_output_word(shop: Shop, library: str) -> Callable[[], Any]:
    return partial(word2vec(shop, library).predict_output_word, shop.session)


def query(method: str, arguments: Callable[[Shop], tuple[Any, ...]]) -> Operation:
    return lambda shop, library: partial(getattr(word2vec(shop, library).wv, method), *arguments(shop))


def add_vectors(shop: Shop, library: str) -> Callable[[], Any]:
    store, kind = word2vec(shop, "i2v").wv, model_class(library, "KeyedVectors")
    keys, vectors = store.index_to_key, store.vectors
    return lambda: kind(shop.shape.size).add_vectors(keys, vectors)


def save(shop: Shop, library: str) -> Callable[[], Any]:
    return partial(copy.copy(word2vec(shop, library)).save, shop.file(f"{library}.saving"))


@once_a_shop
def saved(shop: Shop, library: str) -> str:
    word2vec(shop, library).save(path := shop.file(f"{library}.model"))
    return path


def load(shop: Shop, library: str, mmap: str | None = None, saved_by: str = "") -> Callable[[], Any]:
    return partial(model_class(library, "Word2Vec").load, saved(shop, saved_by or library), mmap=mmap)


def write_vectors(shop: Shop, library: str, binary: bool) -> Callable[[], Any]:
    return partial(word2vec(shop, library).wv.save_word2vec_format, shop.file("written"), binary=binary)


def read_vectors(shop: Shop, library: str, binary: bool) -> Callable[[], Any]:
    word2vec(shop, "i2v").wv.save_word2vec_format(path := shop.file("vectors"), binary=binary)
    return partial(model_class(library, "KeyedVectors").load_word2vec_format, path, binary=binary)


def both(name: str, operation: Operation, shapes: frozenset[str], slow: bool = False, work: int = 10) -> Row:
    return Row(name, partial(operation, library="i2v"), shapes, (gensim(operation, slow),), work)


def training_row(name: str, kind: str, source: str, shapes: frozenset[str], **settings: Any) -> Row:
    ours = partial(training(kind, source, **settings), library="i2v")
    return Row(name, ours, shapes, gensim_training(kind, **settings))


def one_key(shop: Shop) -> tuple[str]:
    return (shop.key,)


def two_keys(shop: Shop) -> tuple[str, str]:
    return shop.key, shop.session[0]


GENSIM_DBOW = gensim_training("Doc2Vec", dm=0)

ROWS = [
    training_row("Word2Vec, skip-gram", "Word2Vec", "list", ALL, sg=1),
    training_row("Word2Vec, CBOW", "Word2Vec", "file", TRAINING),
    training_row("Word2Vec, hs", "Word2Vec", "file", SIZES | LENGTHS, hs=1, negative=0),
    Row("Doc2Vec, PV-DBOW", partial(training("Doc2Vec", "list", dm=0), library="i2v"), TRAINING, GENSIM_DBOW),
    training_row("Doc2Vec, PV-DM", "Doc2Vec", "file", TRAINING),
    training_row("Doc2Vec, dm_concat", "Doc2Vec", "file", SIZES, dm_concat=1),
    both("build_vocab", build_vocab, SIZES | {"id40"}, slow=True),
    both("build_vocab(update), train", update, SIZES, slow=True),
    both("infer_vector, PV-DBOW", partial(infer_one, dm=DBOW), TRAINING, work=1),
    both("infer_vector, PV-DM", partial(infer_one, dm=DM), TRAINING, work=1),
    both("infer_vectors", infer_many, TRAINING, slow=True),
    both("score", score, SIZES, slow=True),
    both("predict_output_word", predict_output_word, QUERIES),
    both("wv[key]", query("__getitem__", one_key), SIZES, work=1),
    both("wv[keys]", query("__getitem__", lambda shop: (shop.session,)), SIZES | LENGTHS, work=1),
    both("key in wv", query("__contains__", one_key), SIZES, work=1),
    both("wv.get_vecattr", query("get_vecattr", lambda shop: (shop.key, "count")), SIZES, work=1),
    both("wv.similarity", query("similarity", two_keys), SIZES, work=1),
    both("wv.n_similarity", query("n_similarity", lambda shop: (shop.session, [shop.key])), SIZES, work=1),
    both("wv.get_mean_vector", query("get_mean_vector", lambda s: (s.session,)), SIZES | LENGTHS, work=1),
    both("wv.doesnt_match", query("doesnt_match", lambda shop: (shop.session,)), SIZES, work=1),
    both("wv.most_similar", query("most_similar", one_key), QUERIES),
    both("wv.most_similar_cosmul", query("most_similar_cosmul", two_keys), SIZES),
    both("wv.distances", query("distances", one_key), SIZES),
    both("wv.rank", query("rank", two_keys), SIZES),
    both("wv.get_normed_vectors", query("get_normed_vectors", lambda shop: ()), SIZES),
    both("wv.add_vectors", add_vectors, SIZES),
    both("Word2Vec.save", save, STORED),
    both("Word2Vec.load", load, STORED, slow=True),
    both("Word2Vec.load, gensim's file", partial(load, saved_by="gensim"), SIZES),
    both("save_word2vec_format, text", partial(write_vectors, binary=False), SIZES, slow=True),
    both("save_word2vec_format, binary", partial(write_vectors, binary=True), STORED - {"2M"}, slow=True),
    both("load_word2vec_format, text", partial(read_vectors, binary=False), SIZES, slow=True),
    both("load_word2vec_format, binary", partial(read_vectors, binary=True), STORED - {"2M"}, slow=True),
]
