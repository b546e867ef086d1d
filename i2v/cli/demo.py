"""`i2v demo`."""

import argparse
import json
import time

from i2v.demo import generate_shop
from i2v.evaluation import evaluate, split
from i2v.files import require_writable
from i2v.item2vec import Item2Vec

EXAMPLES = ["Nordic moka pot, red", "Compact tent, green", "Retro turntable, black"]
TEST_SESSIONS = 400


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="MODEL", help="save the model, to try other commands on it")


def run(args: argparse.Namespace) -> None:
    if args.output:
        require_writable(args.output)
    train, test = split(generate_shop(), TEST_SESSIONS)
    started = time.perf_counter()
    model = Item2Vec().fit(train)
    seconds = time.perf_counter() - started
    if args.output:
        model.save(args.output)
    neighbours = {key: model.similar(key, 5) for key in EXAMPLES}
    result = evaluate(model, test)
    if args.json:
        print(json.dumps({"seconds": seconds, "neighbours": neighbours, "evaluation": result.to_dict()}))
        return
    print(f"Trained on {len(train):,} generated sessions of {len(model):,} products in {seconds:.1f} s.")
    for key, ranking in neighbours.items():
        print(f"\nSimilar to {key}:", *(f"  {score:.2f}  {other}" for other, score in ranking), sep="\n")
    print(f"\nRecall@{result.k} of the next click in {len(test):,} unseen sessions, with 95% intervals:")
    for name, scores in result["next"].methods.items():
        print(f"  {scores.recall}  {name}")
