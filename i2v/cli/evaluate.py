"""`i2v evaluate`."""

import argparse
import json

from i2v.cli.catalog import add_catalog_options
from i2v.cli.inputs import add_input_options
from i2v.cli.queries import open_model
from i2v.cli.scoring import add_evaluation_options, evaluation_from, training_catalog
from i2v.cli.settings import add_setting_options, model_from
from i2v.errors import InputError
from i2v.item2vec import Item2Vec


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s INPUT... [options]"
    parser.add_argument(
        "--model",
        metavar="MODEL",
        help="score this model or, if it has seen the test part of INPUT, one with its settings",
    )
    add_catalog_options(parser)
    add_evaluation_options(parser)
    add_input_options(parser)
    add_setting_options(parser)


def run(args: argparse.Namespace) -> None:
    model = model_from(args)
    if args.model is not None:
        if model.settings() != Item2Vec(workers=args.workers).settings():
            raise InputError("a saved model has its own training settings: leave them out, or --model")
        model = open_model(args.model)
    result = evaluation_from(args, model, training_catalog(args, model))
    print(json.dumps(result.to_dict()) if args.json else result)
