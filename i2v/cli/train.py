"""`i2v train`."""

import argparse
import json
import os
import sys
import time

import i2v
from i2v.cli.inputs import add_input_options, describe, read_input
from i2v.cli.settings import add_setting_options, model_from
from i2v.errors import InputError
from i2v.files import find_files, require_writable
from i2v.item2vec.fitting import model_bytes


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the model file to write")
    parser.add_argument(
        "--checkpoint", metavar="FILE", help="saved after each epoch and on Ctrl-C; resumed if there"
    )
    parser.add_argument("--catalog", metavar="FILE", help="a table of items, for --catalog-category")
    parser.add_argument(
        "--catalog-item", metavar="COL", help="its column of ids (default: the same as --item)"
    )
    add_input_options(parser)
    add_setting_options(parser)


def run(args: argparse.Namespace) -> None:
    started = time.perf_counter()
    model = model_from(args)
    _check_paths(args)
    catalog = _read_catalog(args)
    sessions = read_input(args)
    print(describe(sessions), file=sys.stderr)
    require_writable(
        args.output, model_bytes(int((sessions.counts >= model.min_count).sum()), model.vector_size)
    )
    model.fit(sessions, catalog=catalog, checkpoint=args.checkpoint).save(args.output)
    learned = int(model.store.items.learned.sum())
    seconds = time.perf_counter() - started
    if args.json:
        result = {"model": args.output, "items": len(model), "learned": learned, "seconds": seconds}
        print(json.dumps(result | {"history": model.history, "summary": sessions.summary}, default=str))
    else:
        print(
            f"{args.output}: vectors for {learned:,} of {len(model):,} items, "
            f"{len(model.history)} epochs, loss {model.history[-1]['loss']:.3f}, {seconds:.1f} s"
        )


def _check_paths(args: argparse.Namespace) -> None:
    """Before any work: the outputs can be written, and would destroy nothing that the run reads."""
    taken = {
        os.path.realpath(path)
        for path in find_files([*args.input, *filter(None, [args.catalog, args.item_map])])
    }
    for path in filter(None, [args.output, args.checkpoint]):
        if os.path.realpath(path) in taken:
            raise InputError(f"{path} is also one of this run's other files, and would be overwritten")
        require_writable(path)
        taken.add(os.path.realpath(path))


def _read_catalog(args: argparse.Namespace) -> "i2v.Catalog | None":
    if (args.catalog is None) != (args.catalog_category is None):
        raise InputError("--catalog and --catalog-category go together")
    if args.catalog is None:
        return None
    if (item := args.catalog_item or args.item) is None:
        raise InputError("name the catalog's column of ids with --catalog-item")
    return i2v.read_catalog(
        args.catalog, item=item, categorical=[args.catalog_category], encoding=args.encoding
    )
