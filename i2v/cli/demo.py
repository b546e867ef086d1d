"""`i2v demo`."""

import argparse
import json
import time

from i2v.corpus import as_sessions
from i2v.demo import generate_shop
from i2v.files import require_writable
from i2v.item2vec import Item2Vec

EXAMPLES = ["Nordic moka pot, red", "Compact tent, green", "Retro turntable, black"]
TEST_SESSIONS = 1000
K = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="MODEL", help="save the model, to try other commands on it")


def run(args: argparse.Namespace) -> None:
    if args.output:
        require_writable(args.output)
    shop = generate_shop()
    train, test = as_sessions(shop[:-TEST_SESSIONS]), shop[-TEST_SESSIONS:]
    started = time.perf_counter()
    model = Item2Vec().fit(train)
    seconds = time.perf_counter() - started
    if args.output:
        model.save(args.output)
    neighbours = {key: model.similar(key, 5) for key in EXAMPLES}
    steps = [(session[-2], session[-1]) for session in test if session[-2] != session[-1]]
    recall = {
        "similar": sum(a in model and b in dict(model.similar(a, K)) for a, b in steps) / len(steps),
        "popularity": sum(b in model.keys[:K] for _, b in steps) / len(steps),
    }
    if args.json:
        print(json.dumps({"seconds": seconds, "neighbours": neighbours, f"recall@{K}": recall}))
        return
    print(f"Trained on {len(train):,} generated sessions of {len(model):,} products in {seconds:.1f} s.")
    for key, ranking in neighbours.items():
        print(f"\nSimilar to {key}:", *(f"  {score:.2f}  {other}" for other, score in ranking), sep="\n")
    print(f"\nRecall@{K} of the next click in unseen sessions:")
    print(*(f"  {value:.3f}  {name}" for name, value in recall.items()), sep="\n")
