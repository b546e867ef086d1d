"""`i2v add`."""

import argparse
import json

from i2v.cli.catalog import add_catalog_options, catalog_from, describe_catalog
from i2v.cli.outputs import require_outputs
from i2v.cli.queries import open_item2vec
from i2v.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file that `i2v train` wrote")
    text = "the model file to write, which may be the same"
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help=text)
    add_catalog_options(parser)
    parser.add_argument("--encoding", default="utf-8", metavar="NAME", help="the catalog's (default: utf-8)")


def run(args: argparse.Namespace) -> None:
    if args.catalog is None:
        raise InputError("name the new items with --catalog")
    require_outputs([args.output], [args.catalog])
    model = open_item2vec(args.model)
    model.add_items(catalog_from(args, None, model)).save(args.output)
    if args.json:
        print(json.dumps({"model": args.output, "items": len(model), "catalog": model.catalog_summary}))
    else:
        print(f"{args.output}: {len(model):,} items. {describe_catalog(model.catalog_summary)}")
