"""The objectives made for shops: their cost in speed, and their effect on real data.

Data: UCI Online Retail (Chen 2015), CI&T DeskDrop, and the Beauty set that workloads.py credits.
"""

import argparse
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.csv
from workloads import Workloads, similar_recall

import i2v
from i2v.keys import Keys

ROWS = ("speed", "purchases", "categories", "baskets")
SEEDS = (1, 2, 3)


def speed(data: Workloads) -> None:
    """Events a second on the large workload with 2 threads, and the share of the plain rate."""
    plain = i2v.read_sessions(data.path("large"))
    purchased = np.zeros(len(plain.tokens), bool)
    purchased[plain.offsets[1:] - 1] = True  # every session ends in one
    aisles = (np.array(plain.keys.tolist(), np.int64) // 1000).astype(np.int32)
    variants = {
        "plain": (plain, {}),
        "global context": (replace(plain, purchased=purchased), {}),
        "category negatives": (replace(plain, categories=aisles), {}),
        "baskets": (plain, {"context": "basket"}),
        "forward windows": (plain, {"context": "forward"}),
    }

    def rate(sessions: i2v.Sessions, settings: dict) -> float:
        (epoch,) = i2v.Item2Vec(epochs=1, workers=2, smoothing=0, **settings).fit(sessions).history
        return epoch["events"] / epoch["seconds"]

    rates = np.median([[rate(*variant) for variant in variants.values()] for _ in range(3)], axis=0)
    for name, value in zip(variants, rates, strict=True):
        print(f"  {name:<22}{value / 1e6:5.2f}M  {value / rates[0]:.0%}")


def mean_recall(sessions: i2v.Sessions, steps: list, **settings) -> float:
    models = (i2v.Item2Vec(seed=seed, **settings).fit(sessions) for seed in SEEDS)
    return float(np.mean([similar_recall(model.keys, model.vectors, steps) for model in models]))


def purchases(data: Workloads) -> None:
    """DeskDrop, with likes and bookmarks as purchases: recall@20 of a held-out session's other purchases."""
    columns = {"item": "contentId", "user": "personId", "time": "timestamp", "event": "eventType"}
    log = i2v.read_events(
        data.shared / "data/deskdrop/events.csv.gz", **columns, gap="1d", purchase=["LIKE", "BOOKMARK"]
    )
    held_out = np.arange(len(log)) % 5 == 0
    steps = [
        (seen, bought)
        for s in np.flatnonzero(held_out)
        for bought in dict.fromkeys(
            np.array(log[s])[log.purchased[log.offsets[s] : log.offsets[s + 1]]].tolist()
        )
        for seen in dict.fromkeys(log[s])
        if seen != bought
    ]
    kept = np.repeat(~held_out, np.diff(log.offsets))
    offsets = np.cumsum([0, *np.diff(log.offsets)[~held_out]])
    train = i2v.Sessions(log.keys, log.tokens[kept], offsets, purchased=log.purchased[kept])
    for settings in {"global_context": False}, {}, {"purchase_weight": 5}:
        print(f"  {settings!s:<28}{mean_recall(train, steps, **settings):.4f} of {len(steps):,}")


def categories(data: Workloads) -> None:
    """Beauty, by each item's commonest attribute: recall@20 of all next items, and within the category."""
    tags = json.loads((data.shared / "data/beauty/attributes.json").read_text())
    frequency = Counter(tag for held in tags.values() for tag in held)
    category = {item: max(held, key=frequency.__getitem__) for item, held in tags.items()}
    sessions = i2v.read_sessions(data.path("beauty"))
    sessions = replace(sessions, categories=Keys().add([category[key] for key in sessions.keys.tolist()]))
    steps = data.steps("beauty")
    within = [(a, b) for a, b in steps if category[a] == category[b]]
    for weight in 0, 1:
        recalls = (
            f"{mean_recall(sessions, cases, category_negative=weight):.4f}" for cases in (steps, within)
        )
        print(f"  category_negative={weight}", *recalls)


def baskets(data: Workloads) -> None:
    """Online Retail by invoice: the share of top-10 neighbours within 20 places in stock-code order."""
    table = pyarrow.csv.read_csv(data.shared / "data/online-retail/invoices.csv.gz")
    shuffled = table.take(np.random.default_rng(1).permutation(len(table)))
    for context in "auto", "window":
        for name, rows in ("as in the file", table), ("shuffled", shuffled):
            log = i2v.read_events(
                rows, item="StockCode", session="InvoiceNo", time="InvoiceDate", where="Quantity > 0"
            )
            model = i2v.Item2Vec(context=context).fit(log)
            place = {key: index for index, key in enumerate(sorted(model.keys))}
            pairs = model.similar_table(k=10).to_pylist()
            near = np.mean([abs(place[row["item"]] - place[row["neighbour"]]) <= 20 for row in pairs])
            print(f"  context={context!r}, lines {name:<16}{near:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="holds data/ and tools/")
    parser.add_argument("--folder", type=Path, default=Path("build/bench"), help="keeps generated workloads")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    options = parser.parse_args()
    for row in options.rows:
        print(globals()[row].__doc__, flush=True)
        globals()[row](Workloads(options.shared, options.folder))


if __name__ == "__main__":
    main()
