"""`i2v add`."""

import argparse
import json
import os

from i2v.cli.catalog import add_catalog_options, catalog_from, describe_catalog
from i2v.cli.recommend import open_item2vec
from i2v.errors import InputError
from i2v.files import find_files, require_writable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    text = "the model file to write, which may be the same"
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help=text)
    add_catalog_options(parser)
    parser.add_argument("--encoding", default="utf-8", metavar="NAME", help="the catalog's (default: utf-8)")


def run(args: argparse.Namespace) -> None:
    if args.catalog is None:
        raise InputError("name the new items with --catalog")
    if os.path.realpath(args.output) in map(os.path.realpath, find_files(args.catalog)):
        raise InputError(f"{args.output} is also the catalog, and would be overwritten")
    require_writable(args.output)
    model = open_item2vec(args.model)
    model.add_items(catalog_from(args, None, model)).save(args.output)
    if args.json:
        print(json.dumps({"model": args.output, "items": len(model), "catalog": model.catalog_summary}))
    else:
        print(f"{args.output}: {len(model):,} items. {describe_catalog(model.catalog_summary)}")
