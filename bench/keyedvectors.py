"""KeyedVectors side by side with gensim's, on random vectors: files, one query, and import."""

import argparse
import filecmp
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gensim.models
import numpy as np

import i2v.models

CLASSES = {"gensim": gensim.models.KeyedVectors, "i2v": i2v.models.KeyedVectors}


def compare(work: str, repeats: int, run: Callable[[str], object]) -> None:
    """Print each library's median seconds. They take turns, so that a busy moment hits both."""
    seconds: dict[str, list[float]] = {name: [] for name in CLASSES}
    for _ in range(repeats):
        for name in CLASSES:
            start = time.perf_counter()
            run(name)
            seconds[name].append(time.perf_counter() - start)
    theirs, ours = map(statistics.median, seconds.values())
    print(f"{work:<34} gensim {theirs:8.4f} s   i2v {ours:8.4f} s   {theirs / ours:5.1f}x", flush=True)


def stores(rows: int, size: int) -> dict[str, Any]:
    vectors = np.random.default_rng(0).standard_normal((rows, size), np.float32) * 0.3
    keys = [f"sku-{row}" for row in range(rows)]
    result = {name: cls(size) for name, cls in CLASSES.items()}
    for store in result.values():
        store.add_vectors(keys, vectors)
        store.expandos["count"] = np.arange(rows, 0, -1)
    return result


def files(rows: int, size: int, repeats: int, folder: Path) -> None:
    models = stores(rows, size)

    def write(name: str, binary: bool) -> None:
        models[name].save_word2vec_format(str(folder / name), binary=binary)

    def read(name: str, binary: bool) -> None:
        CLASSES[name].load_word2vec_format(str(folder / name), binary=binary)

    for layout, binary in (("text", False), ("binary", True)):
        compare(f"write {layout}, {rows:,} x {size}", repeats, partial(write, binary=binary))
        if not filecmp.cmp(folder / "gensim", folder / "i2v", shallow=False):
            sys.exit("the two files differ")
        compare(f"read {layout}, {rows:,} x {size}", repeats, partial(read, binary=binary))


def queries(keys: int, size: int) -> None:
    models = stores(keys, size)
    compare(f"first most_similar, {keys:,} keys", 1, lambda name: models[name].most_similar("sku-5"))
    compare(f"next most_similar, {keys:,} keys", 21, lambda name: models[name].most_similar("sku-7"))


def import_afresh(name: str) -> None:
    subprocess.run([sys.executable, "-c", f"from {name}.models import KeyedVectors"], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="in the files")
    parser.add_argument("--keys", type=int, default=1_000_000, help="for the query")
    parser.add_argument("--vector-size", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--shared", help="accepted like the other benchmarks'; no data is needed")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        files(options.rows, options.vector_size, options.repeats, Path(scratch))
    queries(options.keys, options.vector_size)
    compare("start Python and import", 3, import_afresh)
