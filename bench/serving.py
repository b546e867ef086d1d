"""Serving a saved model: exact neighbours beside gensim, the approximate table, and `i2v similar`.

The documented figures are for a model of the synthetic 2M-item shop of shared/tools/make_sessions.py.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
import psutil

import i2v

K = 20
QUERIES = 10_000
GENSIM_QUERIES = 200


def sampled_rows(model: Any, count: int) -> np.ndarray:
    """Not the sample by which the approximate search sets its effort."""
    return np.random.default_rng(12345).permutation(model.store.rows())[:count]


def timed_exact(model: Any) -> tuple[Any, list[Any], float]:
    keys = model.store.items.keys.tolist(sampled_rows(model, QUERIES))
    start = time.perf_counter()
    table = model.similar_table(K, exact=True, items=keys)
    return table, keys, time.perf_counter() - start


def pairs(table: Any) -> set[tuple[str, str]]:
    item, neighbour = (map(str, table[name].to_pylist()) for name in ("item", "neighbour"))
    return set(zip(item, neighbour, strict=True))


def exact(args: argparse.Namespace) -> str:
    from gensim.models import KeyedVectors

    model = i2v.load(args.model)
    table, keys, ours = timed_exact(model)
    rows = model.store.rows()
    theirs = KeyedVectors(model.vectors.shape[1])
    theirs.vectors = model.vectors[rows]
    theirs.index_to_key = [str(key) for key in model.store.items.keys.tolist(rows)]
    theirs.key_to_index = {key: row for row, key in enumerate(theirs.index_to_key)}
    some = [str(key) for key in keys[:GENSIM_QUERIES]]
    theirs.most_similar(some[0])  # computes the norms, untimed
    start = time.perf_counter()
    found = {(key, other) for key in some for other, _ in theirs.most_similar(key, topn=K)}
    scaled = (time.perf_counter() - start) * len(keys) / len(some)
    return (
        f"top {K} of {len(keys):,} items among {len(rows):,}: {ours:.1f} s; gensim {scaled:.0f} s "
        f"(scaled from {len(some)} queries): {scaled / ours:.1f}x; "
        f"{len(found & pairs(table)) / len(found):.2%} of gensim's neighbours"
    )


def approximate(args: argparse.Namespace) -> str:
    import pyarrow.compute as pc

    model = i2v.load(args.model)
    loaded = psutil.Process().memory_info().rss
    truth, keys, exact_seconds = timed_exact(model)
    count = min(args.items or len(model), len(model.store.rows()))
    items = model.store.items.keys.take(sampled_rows(model, count)) if args.items else None
    start = time.perf_counter()
    table = model.similar_table(K, exact=False, items=items)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    expected = pairs(truth)
    found = pairs(table.filter(pc.is_in(table["item"], truth["item"].unique())))
    scaled = exact_seconds * count / len(keys)
    return (
        f"top {K} of {count:,} items: {seconds:.1f} s; exact {scaled:.0f} s (scaled from {len(keys):,} "
        f"queries): 1/{scaled / seconds:.1f} of it; agreement {len(found & expected) / len(expected):.2%}; "
        f"peak {(peak - loaded) / 1e9:.2f} GB beyond the model (the table is {table.nbytes / 1e9:.2f} GB)"
    )


def command(args: argparse.Namespace) -> str:
    model = i2v.load(args.model, mmap=True)
    seconds = []
    for key in model.store.items.keys.tolist(sampled_rows(model, 5)):
        start = time.perf_counter()
        line = [sys.executable, "-m", "i2v", "similar", args.model, "--", str(key)]
        subprocess.run(line, check=True, stdout=subprocess.DEVNULL)
        seconds.append(time.perf_counter() - start)
    return (
        f"{len(model):,} items, whole process, file cached: {statistics.median(seconds):.2f} s "
        f"(median of {len(seconds)}, at most {max(seconds):.2f} s)"
    )


ROWS = {"exact": exact, "approximate": approximate, "command": command}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, metavar="PATH")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--items", type=int, metavar="N", help="the approximate row for N items, not all")
    args = parser.parse_args()
    if args.items is not None and args.items < QUERIES:
        parser.error(f"--items must be at least {QUERIES}")
    for name in args.rows:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # no row inherits caches or peak memory
            print(f"{name:<12}", fresh.submit(ROWS[name], args).result(), flush=True)


if __name__ == "__main__":
    main()
