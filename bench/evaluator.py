"""Check i2v.evaluate against an independent scorer, or measure its cost on a large synthetic log.

    python bench/evaluator.py --shared ../shared [--cases 3000]
    python bench/evaluator.py --events 500000000

Data: Diginetica (CIKM Cup 2016) and Tmall (IJCAI-15), as split by Wang et al., SIGIR 2020; Amazon Beauty
(McAuley et al. 2015), as prepared by Zhou et al., CIKM 2020.
"""

import argparse
import random
import resource
import runpy
import time
from pathlib import Path

import numpy as np

import i2v
from i2v.evaluation import Evaluator
from i2v.keys import Keys

TOLERANCE = 0.002  # the two break exact ties differently


def agreement(shared: Path, name: str, cases: int, epochs: int | None) -> float:
    """Print both scorers' figures for one model on the same cases, and return the largest difference."""
    score = runpy.run_path(str(shared / "tools" / "score.py"))
    data = score["Data"](shared / "data" / name)
    data.test = random.Random(0).sample(data.test, min(cases, len(data.test)))
    model, counts = i2v.Item2Vec(epochs=epochs).fit(data.train), score["CoVisitation"](data)
    test = [[*prefix, target] for prefix, target in data.test]
    result = i2v.evaluate(model, test, train=data.train, last_only=True, cases="all")

    def recommend(prefix: list[str]) -> list[object]:
        return [key for key, _ in model.recommend(prefix, k=20, exclude_seen=not data.repeats)]

    theirs = {
        ("similar", "i2v"): data.similar(score["cosine_neighbours"](model.keys, model.vectors)),
        ("similar", "co-visitation"): data.similar(counts.similar),
        ("next", "i2v"): data.next(recommend),
        ("next", "co-visitation"): data.next(counts.next),
    }
    differences = []
    for (task, method), figures in theirs.items():
        scores = result[task][method]
        ours = {"recall@20": scores.recall, "mrr@20": scores.mrr, "new@20": scores.new}
        pairs = {key: (round(ours[key].value, 4), figures[key]) for key in ours if key in figures}
        differences += [abs(a - b) for a, b in pairs.values()]
        print(name, task, method, "(evaluate, score.py):", pairs, flush=True)
    return max(differences)


def cost(events: int, items: int) -> None:
    """All but the model's own searches. Independent draws give the most distinct pairs, the worst case."""
    rng = np.random.default_rng(0)
    mass = np.cumsum(1 / np.arange(10, items + 10) ** 0.9)
    urn = np.searchsorted(mass, np.linspace(0, mass[-1], 1 << 24, endpoint=False)).astype(np.int32)
    tokens = np.empty(events, np.int32)
    for part in np.array_split(tokens, 1 + events // 10**7):
        part[:] = urn[rng.integers(len(urn), size=len(part), dtype=np.int32)]
    sessions = i2v.Sessions(Keys(range(items)), tokens, np.append(np.arange(0, events, 10), events))
    started = time.process_time()
    _, test = i2v.split(sessions)
    _, notes = Evaluator(i2v.Item2Vec(), test)._baselines
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"split and baselines: {time.process_time() - started:.0f} s of CPU, {peak:.1f} GiB in all", *notes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--shared", type=Path)
    what.add_argument("--events", type=int)
    parser.add_argument("--items", type=int, default=2_000_000)
    parser.add_argument("--sets", nargs="+", default=["diginetica", "tmall", "beauty"])
    parser.add_argument("--cases", type=int, default=3000)
    parser.add_argument("--epochs", type=int)
    args = parser.parse_args()
    if args.events:
        cost(args.events, args.items)
    else:
        largest = max(agreement(args.shared, name, args.cases, args.epochs) for name in args.sets)
        print(f"largest difference: {largest:.4f}")
        raise SystemExit(largest > TOLERANCE)
