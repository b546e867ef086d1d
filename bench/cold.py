"""Cold start: recall beside TF-IDF and the fallback, and the speed of training and of `add_items`.

A tenth of the items, chosen as in the independent scorer, is removed from training. "cold" is recall@20 among
those for a trained item; the others are of trained items among themselves, and "rare" means the rarest third.

Data: Amazon Beauty (McAuley et al. 2015) as prepared by Zhou et al., CIKM 2020, and UCI Online Retail
(Chen 2015).
"""

import argparse
import runpy
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from workloads import Workloads

import i2v

K = 20
ITEMS, NEW_ITEMS = 2_000_000, 100_000


def hits(vectors: Any, pairs: np.ndarray, candidates: slice) -> np.ndarray:
    """Whether each target is among the K candidates nearest its query. Ties fall at random."""
    unit, found = normalize(vectors), []
    jitter = np.random.default_rng(0).random(unit.shape[0], np.float32)[candidates] * 1e-6
    for queries, targets in (part.T for part in np.array_split(pairs, 1 + len(pairs) // 1024)):
        scores = unit[queries] @ unit[candidates].T + jitter
        own = scores[np.arange(len(targets)), targets - candidates.start]
        found.append((scores > own[:, None]).sum(axis=1) < K + (queries >= candidates.start))
    return np.concatenate(found)


def compare(
    args: argparse.Namespace, train: Any, steps: Any, catalog: Any, tf_idf: Any, **settings: Any
) -> None:
    """`steps` are the test's pairs of keys, and `tf_idf` has the catalog's rows."""
    is_cold = runpy.run_path(str(args.shared / "tools/score.py"))["is_cold"]
    sessions = i2v.corpus.as_sessions([key for key in session if not is_cold(key)] for session in train)
    counts = dict(zip(sessions.keys.tolist(), sessions.counts, strict=True))
    listed = catalog.keys.tolist()
    warm = sorted(counts.keys() & listed, key=lambda key: (-counts[key], key))
    keys = warm + list(filter(is_cold, listed))
    row = {key: index for index, key in enumerate(keys)}
    pairs = np.array([(row[a], row[b]) for a, b in steps if a in row and b in row and not is_cold(a)])
    to_cold, to_warm = pairs[pairs[:, 1] >= len(warm)], pairs[pairs[:, 1] < len(warm)]
    is_rare = to_warm >= len(warm) * 2 // 3

    def figures(vectors: Any) -> list[float]:
        found = hits(vectors, to_warm, slice(0, len(warm)))
        cold = hits(vectors, to_cold, slice(len(warm), None)).mean()
        return [cold, found.mean(), found[is_rare[:, 0]].mean(), found[is_rare[:, 1]].mean()]

    def model_figures(seed: int, tower: bool) -> list[float]:
        model = i2v.Item2Vec(seed=seed, epochs=args.epochs, **settings)
        model = model.fit(sessions, catalog) if tower else model.fit(sessions).add_items(catalog)
        return figures(model.vectors[model.store.items.keys.find(keys)])

    print(f"{len(to_cold):,} cold cases, {len(to_warm):,} warm:  cold    warm  rare query  rare target")
    results = {"TF-IDF": [figures(tf_idf[catalog.keys.find(keys)].toarray().astype(np.float32))]}
    for name, tower in ("no catalog; fallback", False), ("tower", True):
        results[name] = [model_figures(seed, tower) for seed in args.seeds]
    for name, runs in results.items():
        cold = " ".join(f"{run[0]:.4f}" for run in runs)
        print(f"  {name:<22}", *(f"{mean:8.4f}" for mean in np.mean(runs, axis=0)), f" cold by seed: {cold}")


def beauty(args: argparse.Namespace) -> None:
    data = runpy.run_path(str(args.shared / "tools/score.py"))["Data"](args.shared / "data/beauty")
    table = {"item": list(data.attributes), "tags": list(data.attributes.values())}
    steps = [(prefix[-1], target) for prefix, target in data.test if prefix[-1] != target]
    tf_idf = TfidfVectorizer(analyzer=list).fit_transform(table["tags"])
    compare(args, data.train, steps, i2v.read_catalog(table, item="item", categorical="tags"), tf_idf)


def retail(args: argparse.Namespace) -> None:
    """Titles alone. The cases are twenty random pairs from each of the newest tenth of the invoices."""
    path = args.shared / "data/online-retail/invoices.csv.gz"
    log = i2v.read_events(
        path, item="StockCode", session="InvoiceNo", time="InvoiceDate", where="Quantity > 0"
    )
    train, test = i2v.split(log)
    rows = pd.read_csv(path, dtype={"StockCode": str}).query("Quantity > 0").dropna(subset="Description")
    titles = rows.groupby("StockCode").Description.agg(lambda spellings: spellings.mode()[0]).reset_index()
    rng = np.random.default_rng(0)
    baskets = [items for basket in test if len(items := sorted(set(basket))) > 1]
    steps = [rng.choice(items, 2, replace=False).tolist() for items in baskets for _ in range(20)]
    columns = {"text": "Description"}
    if args.embed:
        from sentence_transformers import SentenceTransformer

        titles["embedding"] = list(SentenceTransformer(args.embed).encode(titles.Description.tolist()))
        columns = {"vectors": "embedding"}
    catalog = i2v.read_catalog(titles, item="StockCode", **columns)
    compare(
        args, train, steps, catalog, TfidfVectorizer().fit_transform(titles.Description), context="basket"
    )


def synthetic_catalog(ids: np.ndarray, skewed: bool) -> Any:
    """Five labels an item, of which the first three follow its shelf. Ids from ITEMS on are new."""
    rng, places = np.random.default_rng(0), np.where(ids < ITEMS, ids, (ids - ITEMS) * (ITEMS // NEW_ITEMS))
    category = places // 20_000 * (places >= ITEMS // 2 if skewed else 1)
    labels = places // 40, places // 1000, category, *(rng.integers(n, size=len(ids)) for n in (5000, 10))
    columns = dict(zip("abcde", labels, strict=True))
    table = pa.table({"item": pa.array(ids).cast(pa.string())} | columns)
    return i2v.read_catalog(table, item="item", categorical=list(columns))


def speed(args: argparse.Namespace) -> None:
    def timed(work: Any, *arguments: Any) -> tuple[Any, float]:
        started = time.perf_counter()
        return work(*arguments), time.perf_counter() - started

    sessions = i2v.read_sessions(Workloads(args.shared, args.folder).path("large"))
    ids = np.arange(ITEMS + NEW_ITEMS)
    rates = []
    for name, skewed in ("plain", None), ("5 features", False), ("one category holds half", True):
        catalog = None if skewed is None else synthetic_catalog(ids[:ITEMS], skewed)
        model, seconds = timed(i2v.Item2Vec().fit, sessions, catalog)
        rates.append(sum(e["events"] for e in model.history) / sum(e["seconds"] for e in model.history))
        print(f"{name:<24}{rates[-1] / 1e6:5.2f}M events/s, {rates[-1] / rates[0]:.0%}; fit {seconds:.1f} s")
        if skewed is not False:
            added = synthetic_catalog(ids if catalog is None else ids[ITEMS:], True)  # the fallback needs all
            before, (_, seconds) = len(model), timed(model.add_items, added)
            print(
                f"  add_items: {len(model) - before:,} new items beside {before:,} in {seconds:.1f} s",
                flush=True,
            )
        del model


PARTS = {"beauty": beauty, "retail": retail, "speed": speed}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, required=True, help="the folder with data/ and tools/")
    parser.add_argument("--folder", type=Path, default=Path("build/bench"), help="keeps generated workloads")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--epochs", type=int, help="for recall; by default as for any fit")
    parser.add_argument(
        "--embed", metavar="MODEL", help="on Online Retail, use its embeddings and not the words"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # some items of the logs have no title
    for part in arguments.parts:
        print(part)
        PARTS[part](arguments)
