"""`i2v similar`."""

import argparse

from i2v.bayes import BayesianSkipGram
from i2v.cli.queries import add_filter_options, filters_from, open_model, print_ranking, typed_keys
from i2v.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file that `i2v train` wrote")
    parser.add_argument("key", metavar="KEY", help="an item's id")
    parser.add_argument("-k", type=int, default=10, metavar="N", help="how many (default: 10)")
    parser.add_argument(
        "--caution",
        type=float,
        metavar="Z",
        help="with a Bayesian skip-gram: rank by the cosine less Z standard deviations",
    )
    add_filter_options(parser)


def run(args: argparse.Namespace) -> None:
    model = open_model(args.model)
    (key,) = typed_keys(model, [args.key])
    options = filters_from(args, model)
    if not isinstance(model, BayesianSkipGram):
        if args.caution is not None:
            raise InputError("--caution needs a model from `i2v train --model bayesian-skip-gram`")
        print_ranking(model.similar(key, args.k, **options), args.json)
        return
    ranking = model.similar(key, args.k, caution=args.caution or 0, **options)
    print_ranking(ranking, args.json, deviation=[model.similarity(key, other)[1] for other, _ in ranking])
