"""`i2v similar`."""

import argparse

from i2v.cli.queries import add_filter_options, filters_from, open_model, print_ranking, typed_keys


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("key", metavar="KEY")
    parser.add_argument("-k", type=int, default=10, metavar="N", help="how many (default: 10)")
    add_filter_options(parser)


def run(args: argparse.Namespace) -> None:
    model = open_model(args.model)
    (key,) = typed_keys(model, [args.key])
    print_ranking(model.similar(key, args.k, **filters_from(args, model)), args.json)
