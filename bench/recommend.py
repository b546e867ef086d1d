"""The quality of `recommend` and `update` with default settings, and the speed of a query.

Data: Diginetica (CIKM Cup 2016) and Tmall (IJCAI-15 contest) as split by Wang et al., SIGIR 2020; Amazon
Beauty (McAuley et al. 2015) as prepared by Zhou et al., CIKM 2020; UCI Online Retail (Chen 2015); and CI&T's
DeskDrop.
"""

import argparse
import copy
import runpy
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import i2v

K = 20
SESSION_SETS = ("diginetica", "tmall", "beauty")
METHODS = ("co-visitation", "vectors", "blend")
MARKS = {
    "diginetica": "recall@20: SR-GNN 0.5073, GCE-GNN 0.5422",
    "beauty": "recall@10: SASRec 0.0921, smoothed transition counts 0.0998",
}
DESKDROP_CUTS = np.arange("2016-05-03", "2017-02-25", 25, dtype="datetime64[D]")  # on every day of the week


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def session_sets(args: argparse.Namespace) -> None:
    """The next item, by the cases and the baseline of the independent scorer."""
    score = runpy.run_path(str(args.shared / "tools/score.py"))
    for name in SESSION_SETS:
        data = score["Data"](args.shared / "data" / name)
        model = i2v.Item2Vec(workers=args.workers).fit(data.train)
        for method in args.methods:
            if method == "co-visitation":
                figures = data.next(score["CoVisitation"](data).next)
            else:
                prefixes = [prefix for prefix, _ in data.test if not data.known.isdisjoint(prefix)]
                rankings = iter(model.recommend_many(prefixes, K, not data.repeats, blend=method == "blend"))
                figures = data.next(lambda _, rankings=rankings: [key for key, _ in next(rankings)])
            print(f"{name:<11}{method:<14}{figures}", flush=True)
        if name in MARKS:
            print(f"{name:<11}{'published':<14}{MARKS[name]}")


def online_retail(args: argparse.Namespace) -> None:
    """The rest of the basket in the newest tenth of the invoices, after a full fit and after an update."""
    path = args.shared / "data/online-retail/invoices.csv.gz"
    log = i2v.read_events(
        path, item="StockCode", session="InvoiceNo", time="InvoiceDate", where="Quantity > 0"
    )
    train, test = i2v.split(log)
    older, newest = i2v.split(train)
    stale = i2v.Item2Vec(workers=args.workers).fit(older)
    full, fit_seconds = timed(lambda: i2v.Item2Vec(workers=args.workers).fit(train))
    updated, update_seconds = timed(lambda: copy.copy(stale).update(newest))
    results = {}
    for name, model in {"full fit": full, "updated": updated, "not updated": stale}.items():
        results[name] = result = i2v.evaluate(model, test, K, train=train)
        for method, scores in result["basket"].methods.items():
            if model is full or method in ("i2v", "vectors alone"):
                share = scores.recall.value / results["full fit"]["basket"][method].recall.value
                print(f"Online Retail, {name:<12}{method:<14} recall@20 {scores.recall}  {share:.1%}")
        print(f"Online Retail, {name:<12}{'similar':<14} recall@20 {result['similar']['i2v'].recall}")
    print(results["full fit"]["basket"].verdict())
    bought_together(full, test)
    print(f"update {update_seconds:.2f} s, full fit {fit_seconds:.2f} s: {update_seconds / fit_seconds:.0%}")


def bought_together(model: i2v.Item2Vec, test: i2v.Sessions) -> None:
    """The rest of each basket, given one random item of it."""
    rng = np.random.default_rng(0)
    baskets = [rng.permutation(items).tolist() for basket in test if len(items := sorted(set(basket))) > 1]
    queries = {
        "similar": model.similar,
        "complements, vectors alone": partial(model.complements, blend=False),
        "complements": model.complements,
    }
    for name, ask in queries.items():
        recalls = [
            len(dict(ask(key, K)).keys() & rest) / len(rest) if key in model else 0 for key, *rest in baskets
        ]
        print(f"Online Retail, one item given, {name:<27} recall@20 {np.mean(recalls):.4f}")


def deskdrop(args: argparse.Namespace) -> None:
    """The next item in the three days after each of several cuts, all cases pooled."""
    path = args.shared / "data/deskdrop/events.csv.gz"
    log = i2v.read_events(path, item="contentId", user="personId", time="timestamp")
    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(3))
    cases = np.zeros(3)
    for cut in DESKDROP_CUTS:
        train, test = i2v.split(log, at=str(cut), horizon="3d")
        model = i2v.Item2Vec(workers=args.workers).fit(train)
        task = i2v.evaluate(model, test, K)["next"]
        model.recommend_many = partial(model.recommend_many, fallback=True)
        methods = {"fallback=True": i2v.evaluate(model, test, K)["next"]["i2v"], **task.methods}
        weights = task.cases * np.array([1, 1, 1 - task.repeats])
        cases += weights
        for method, scores in methods.items():
            sums[method] += weights * [
                float(figure or 0) for figure in (scores.recall, scores.mrr, scores.new)
            ]
    print(f"DeskDrop: {cases[0]:,.0f} cases after {len(DESKDROP_CUTS)} cuts")
    for method, total in sums.items():
        print(
            "DeskDrop, {:<14} recall@20 {:.4f}  mrr@20 {:.4f}  new@20 {:.4f}".format(method, *total / cases)
        )


def counting(args: argparse.Namespace) -> None:
    """What a fit spends outside its epochs: on counting and habits, but also vocabulary and smoothing."""
    for name in SESSION_SETS:
        sessions = i2v.read_sessions(args.shared / "data" / name / "train.txt.gz")
        model, seconds = timed(partial(i2v.Item2Vec(workers=args.workers).fit, sessions))
        epochs = sum(epoch["seconds"] for epoch in model.history)
        print(f"{name:<11}fit {seconds:.2f} s, {seconds / epochs - 1:.0%} more than its epochs")


def speed(args: argparse.Namespace) -> None:
    """Queries on 2M items. What the vectors hold does not matter, so they get one short epoch."""
    from i2v.keys import Keys

    items, rng = 2_000_000, np.random.default_rng(0)
    tokens = np.concatenate([rng.permutation(items) for _ in range(2)]).astype(np.int32)
    sessions = i2v.Sessions(Keys(range(items)), tokens, np.arange(0, len(tokens) + 1, 10))
    model = i2v.Item2Vec(epochs=1, workers=args.workers).fit(sessions)
    queries = [sessions[index] for index in range(128)]
    single = {
        "one product with the table": lambda query: model.vectors @ model[query[0]],
        "recommend": partial(model.recommend, k=K),
        "complements": lambda query: model.complements(query[0], K),
    }
    for name, ask in single.items():
        seconds = statistics.median(timed(partial(ask, query))[1] for query in queries[:9])
        print(f"{name:<28}{1000 * seconds:6.1f} ms")
    seconds = timed(lambda: model.recommend_many(queries, K))[1] / len(queries)
    print(f"{'recommend_many, a session':<28}{1000 * seconds:6.1f} ms")


PARTS = {
    "sessions": session_sets,
    "retail": online_retail,
    "deskdrop": deskdrop,
    "counting": counting,
    "speed": speed,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, required=True, help="the folder with data/ and tools/")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS, help="on the session sets")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part](arguments)
