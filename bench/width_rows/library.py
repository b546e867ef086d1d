"""i2v's own Python interface."""

import copy
import os
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from events import GAP_SECONDS

import i2v
from i2v import distributed
from i2v.distributed.local import local_client
from i2v.machine import thread_count
from i2v.report import write_report
from width_rows import compatible
from width_rows.compatible import gensim, gensim_training, one_key, query, word2vec
from width_rows.rows import (
    ALL,
    DIMENSIONS,
    INSTRUCTIONS,
    LENGTHS,
    QUERIES,
    READING,
    SIZES,
    STORED,
    TRAINING,
    Part,
    Peer,
    Prepare,
    Row,
    once_a_shop,
)
from width_rows.shop import Shop

Work = Callable[[], Any]
K = 10
PEER_QUERIES = 256  # of a table of neighbours
MANY = 100  # queries
CASES = 500  # of an evaluation
LOG_COLUMNS = {"item": "sku", "user": "user", "time": "ts", "max_steps": None}  # or len2000 is all bots
CATALOG_COLUMNS = {"item": "item", "text": "title", "categorical": "category", "numeric": "price"}


def scan_vocab(shop: Shop) -> Work:
    return lambda: compatible.new_model(shop, "gensim", "Word2Vec").scan_vocab(corpus_file=shop.text)


def pandas_sessions(log: pd.DataFrame) -> list[list[str]]:
    """The lists that gensim needs, cut from one list, which is several times faster than groupby."""
    log = log.sort_values(["user", "ts"], kind="stable")
    opens = (log["user"].diff() != 0) | (log["ts"].diff() > pd.Timedelta(seconds=GAP_SECONDS))
    keys = log["sku"].astype(object).tolist()
    return [keys[start:end] for start, end in pairwise([*np.flatnonzero(opens).tolist(), len(keys)])]


def events_row(name: str, form: str, read: Callable[[Any], pd.DataFrame], shapes: frozenset[str]) -> Row:
    def theirs(shop: Shop) -> Work:
        source = getattr(shop, form)
        return lambda: pandas_sessions(read(source))

    def ours(shop: Shop) -> Work:
        return partial(i2v.read_events, getattr(shop, form), **LOG_COLUMNS)

    return Row(f"read_events, {name}", ours, shapes, (Peer("pandas", theirs),))


def pandas_catalog(shop: Shop) -> Work:
    path = shop.products_csv
    return lambda: pd.read_csv(path, engine="pyarrow").set_index("item").index.is_unique


def item2vec(shop: Shop, **settings: Any) -> i2v.Item2Vec:
    return i2v.Item2Vec(vector_size=shop.shape.size, epochs=1, progress=False, **settings)


def fit(source: str = "text", **settings: Any) -> Prepare:
    return lambda shop: partial(item2vec(shop, **settings).fit, getattr(shop, source))


def fit_on_cluster(shop: Shop) -> Work:
    """A worker for each core. They start before the timing, and stop with it, not to disturb other rows."""
    cluster = ExitStack()
    client = cluster.enter_context(local_client(thread_count(), 1))
    distributed.fit(item2vec(shop), [["a", "b"]], client=client)  # so that the workers' imports are done
    work = partial(distributed.fit, item2vec(shop), shop.text, client=client)
    weakref.finalize(work, cluster.close)
    return work


@once_a_shop
def catalog(shop: Shop, with_new: bool) -> Any:
    return i2v.read_catalog(shop.products[: None if with_new else shop.shape.items], **CATALOG_COLUMNS)


def fit_with_catalog(shop: Shop) -> Work:
    return partial(item2vec(shop).fit, shop.text, catalog(shop, False))


def add_items(shop: Shop, tower: bool) -> Work:
    model, products = fit_with_catalog(shop)() if tower else shop.model, catalog(shop, True)
    return lambda: copy.copy(model).add_items(products)


def update(shop: Shop) -> Work:
    model, sessions = shop.model, shop.new_lists
    return lambda: copy.copy(model).update(sessions)


def align(shop: Shop) -> Work:
    model = shop.model
    return lambda: copy.copy(model).align_to(model)


def scipy_align(shop: Shop) -> Work:
    from scipy.linalg import orthogonal_procrustes

    model = shop.model
    index = {key: row for row, key in enumerate(model.keys)}

    def work() -> Any:
        rotation = orthogonal_procrustes(model.vectors, model.vectors[[index[key] for key in model.keys]])[0]
        return model.vectors @ rotation, model.context_vectors @ rotation

    return work


def numpy_neighbours(shop: Shop, queries: int | None) -> Part:
    vectors = shop.model.vectors
    unit = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    queries = min(queries or len(unit), len(unit))
    some = unit[: min(queries, PEER_QUERIES)]

    def work() -> np.ndarray:
        scores = some @ unit.T
        best = np.argpartition(scores, -K - 1, axis=1)[:, -K - 1 :]
        return np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1), axis=1), 1)

    return Part(work, queries / len(some))


def some_neighbours(shop: Shop) -> Work:
    return partial(shop.model.similar_table, K, items=shop.model.store.items.keys.tolist(range(MANY)))


def gensim_recommend_many(shop: Shop) -> Part:
    store, sessions = word2vec(shop, "gensim").wv, shop.lists[:MANY]
    return Part(
        lambda: [store.most_similar(keys) for keys in sessions[:5]], len(sessions) / len(sessions[:5])
    )


def gensim_complements(shop: Shop) -> Work:
    return partial(word2vec(shop, "gensim").predict_output_word, [shop.key])


@once_a_shop
def saved(shop: Shop) -> str:
    shop.model.save(path := shop.file("model.i2v"))
    return path


def saving(shop: Shop) -> tuple[str]:
    return (shop.file("saving.i2v"),)


def gensim_synced_save(shop: Shop) -> Work:
    """i2v's `save` returns only once the file is on disk."""
    model = copy.copy(word2vec(shop, "gensim"))

    def work() -> None:
        with open(shop.file("synced.model"), "wb") as file:
            model.save(file)
            file.flush()
            os.fsync(file.fileno())

    return work


def export(name: str, **options: Any) -> Prepare:
    return lambda shop: partial(shop.model.export, shop.file(name), **options)


def arrow_export(shop: Shop) -> Work:
    keys, vectors = shop.model.keys, shop.model.vectors

    def work() -> None:
        lists = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        pq.write_table(pa.table({"item": keys, "vector": lists}), shop.file("peer.parquet"))

    return work


def pandas_export(shop: Shop) -> Part:
    table = pd.DataFrame(shop.model.vectors[:1000], shop.model.keys[:1000])
    return Part(partial(table.to_csv, shop.file("peer.csv")), len(shop.model) / len(table))


def numpy_export(shop: Shop) -> Work:
    keys, vectors = shop.model.keys, shop.model.vectors
    return lambda: np.savez(shop.file("peer.npz"), keys=np.array(keys), vectors=vectors)


@once_a_shop
def timed_sessions(shop: Shop) -> i2v.Sessions:
    return i2v.read_events(shop.log, **LOG_COLUMNS)


def pandas_split(shop: Shop) -> Work:
    """At the time of the last tenth of the events, with no care for the sessions that span it."""
    log = shop.log

    def work() -> tuple[pd.DataFrame, pd.DataFrame]:
        early = log["ts"] < log["ts"].quantile(0.9)
        return log[early], log[~early]

    return work


def evaluate(shop: Shop) -> Work:
    train, test = i2v.split(shop.sessions)
    return partial(i2v.evaluate, item2vec(shop).fit(train), test, cases=CASES)


def bayesian(shop: Shop, kind: str) -> Any:
    return getattr(i2v, kind)(vector_size=shop.shape.size, epochs=1, min_count=1, progress=False)


@once_a_shop
def fitted_bayesian(shop: Shop, kind: str) -> Any:
    return bayesian(shop, kind).fit(shop.sessions)


def bayesian_fit(kind: str) -> Prepare:
    return lambda shop: partial(bayesian(shop, kind).fit, shop.text)


def bayesian_infer(shop: Shop) -> Work:
    return partial(fitted_bayesian(shop, PARAGRAPHS).infer, compatible.inferred_documents(shop))


def method(name: str, arguments: Callable[[Shop], tuple[Any, ...]] = one_key, **options: Any) -> Prepare:
    return lambda shop: partial(getattr(shop.model, name), *arguments(shop), **options)


SKIP_GRAM, PARAGRAPHS = "BayesianSkipGram", "BayesianParagraphVectors"
GENSIM_FIT = gensim_training("Word2Vec", sg=1, negative=10)
MOST_SIMILAR = gensim(query("most_similar", one_key))
FOR_SESSION = gensim(query("most_similar", lambda shop: (shop.session,)))
GENSIM_LOAD = gensim(compatible.load, slow=True)
ALL_NEIGHBOURS = Peer("NumPy", partial(numpy_neighbours, queries=None))

ROWS = [
    Row(
        "read_sessions", lambda s: partial(i2v.read_sessions, s.text), READING, (Peer("gensim", scan_vocab),)
    ),
    events_row("CSV", "log_csv", partial(pd.read_csv, engine="pyarrow"), READING),
    events_row("Parquet", "log_parquet", pd.read_parquet, READING - {"2M"}),
    events_row("DataFrame", "log", lambda log: log, SIZES),
    Row(
        "read_catalog",
        lambda shop: partial(i2v.read_catalog, shop.products_csv, **CATALOG_COLUMNS),
        READING - LENGTHS,
        (Peer("pandas", pandas_catalog),),
    ),
    Row("fit", fit(), ALL, GENSIM_FIT),
    Row("fit, lists", fit("lists"), SIZES | {"id40"}, GENSIM_FIT),
    Row("fit, SGD", fit(optimizer="sgd"), TRAINING, GENSIM_FIT),
    Row("fit, classic", fit(optimizer="sgd", kernel="classic"), TRAINING - INSTRUCTIONS, GENSIM_FIT),
    Row("fit, deterministic", fit(deterministic=True), TRAINING, GENSIM_FIT),
    Row("fit, catalog", fit_with_catalog, TRAINING, GENSIM_FIT),
    Row("distributed.fit", fit_on_cluster, SIZES, GENSIM_FIT),
    Row("add_items, tower", partial(add_items, tower=True), SIZES),
    Row("add_items, no tower", partial(add_items, tower=False), SIZES),
    Row("update", update, SIZES | LENGTHS, (gensim(partial(compatible.update, negative=10), slow=True),)),
    Row("align_to", align, SIZES | DIMENSIONS, (Peer("SciPy", scipy_align),)),
    Row("model[key]", method("__getitem__"), SIZES | {"id40"}, (gensim(query("__getitem__", one_key)),), 1),
    Row("key in model", method("__contains__"), SIZES, (gensim(query("__contains__", one_key)),), 1),
    Row("similar", method("similar"), STORED, (MOST_SIMILAR,)),
    Row("similar_table", method("similar_table", lambda s: (K,)), TRAINING - LENGTHS, (ALL_NEIGHBOURS,), 100),
    Row(
        f"similar_table, {MANY} items",
        some_neighbours,
        STORED | INSTRUCTIONS,
        (Peer("NumPy", partial(numpy_neighbours, queries=MANY)),),
    ),
    Row(
        "recommend",
        method("recommend", lambda shop: (shop.session,)),
        QUERIES | LENGTHS,
        (FOR_SESSION,),
    ),
    Row(
        "recommend, blend=False",
        method("recommend", lambda s: (s.session,), blend=False),
        SIZES,
        (FOR_SESSION,),
    ),
    Row(
        "recommend_many",
        method("recommend_many", lambda shop: (shop.lists[:MANY],)),
        SIZES | DIMENSIONS | LENGTHS,
        (Peer("gensim", gensim_recommend_many),),
    ),
    Row("complements", method("complements"), QUERIES, (Peer("gensim", gensim_complements),)),
    Row("save", method("save", saving), STORED, (gensim(compatible.save),)),
    Row("save, beside a synced file", method("save", saving), SIZES, (Peer("gensim", gensim_synced_save),)),
    Row("load", lambda shop: partial(i2v.load, saved(shop)), STORED, (GENSIM_LOAD,)),
    Row(
        "load, mmap",
        lambda shop: partial(i2v.load, saved(shop), mmap=True),
        STORED,
        (gensim(partial(compatible.load, mmap="r"), slow=True),),
    ),
    Row("export, Parquet", export("vectors.parquet"), STORED - {"2M"}, (Peer("Arrow", arrow_export, True),)),
    Row("export, CSV", export("vectors.csv"), SIZES, (Peer("pandas", pandas_export),)),
    Row("export, .npz", export("vectors.npz"), STORED - {"2M"}, (Peer("NumPy", numpy_export),)),
    Row("export, neighbours", export("near.parquet", neighbours=K), SIZES - {"10x"}, (ALL_NEIGHBOURS,)),
    Row(
        "split",
        lambda s: partial(i2v.split, timed_sessions(s)),
        SIZES | LENGTHS,
        (Peer("pandas", pandas_split),),
    ),
    Row("evaluate", evaluate, SIZES | LENGTHS),
    Row("write_report", lambda shop: partial(write_report, shop.model, shop.file("report.html")), SIZES),
    Row(f"{SKIP_GRAM}.fit", bayesian_fit(SKIP_GRAM), TRAINING, GENSIM_FIT),
    Row(
        f"{SKIP_GRAM}.similar",
        lambda shop: partial(fitted_bayesian(shop, SKIP_GRAM).similar, shop.key),
        SIZES,
        (MOST_SIMILAR,),
    ),
    Row(f"{PARAGRAPHS}.fit", bayesian_fit(PARAGRAPHS), SIZES | LENGTHS, compatible.GENSIM_DBOW),
    Row(f"{PARAGRAPHS}.infer", bayesian_infer, SIZES | LENGTHS, (gensim(compatible.infer_many, slow=True),)),
]
