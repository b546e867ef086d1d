"""`i2v update`."""

import argparse
import json
import sys
import time

from i2v.cli.catalog import add_catalog_options, catalog_from
from i2v.cli.inputs import add_input_options, describe, read_input
from i2v.cli.outputs import require_outputs
from i2v.cli.queries import open_item2vec
from i2v.files import require_writable
from i2v.item2vec.fitting import model_bytes


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL INPUT... -o MODEL [options]"
    parser.add_argument("model", metavar="MODEL", help="a file that `i2v train` wrote")
    text = "the model file to write, which may be the same"
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help=text)
    add_catalog_options(parser)
    add_input_options(parser)
    group = parser.add_argument_group("training, with the model's own settings but for these")
    group.add_argument("--epochs", type=int, metavar="N", help="passes over the new sessions")
    group.add_argument("--workers", type=int, metavar="N", help="threads")
    switch = argparse.BooleanOptionalAction
    group.add_argument("--deterministic", action=switch, help="give the same bits on any number of threads")
    group.add_argument("--progress", action=switch, help="show a progress bar")


def run(args: argparse.Namespace) -> None:
    started = time.perf_counter()
    require_outputs([args.output], [*args.input, args.catalog, args.item_map])
    model = open_item2vec(args.model)
    saved = model.settings()
    given = {name: getattr(args, name) for name in ("epochs", "workers", "deterministic", "progress")}
    vars(model).update({name: value for name, value in given.items() if value is not None})
    model.settings()
    catalog = catalog_from(args, model.category, model)
    sessions = read_input(args)
    print(describe(sessions), file=sys.stderr)
    before, epochs = len(model), len(model.history)
    require_writable(args.output, model_bytes(before, model.vector_size))
    model.update(sessions, catalog)
    vars(model).update(saved)  # the options were for this run alone
    model.save(args.output)
    added, seconds = len(model) - before, time.perf_counter() - started
    if args.json:
        result = {"model": args.output, "items": len(model), "added": added, "seconds": seconds}
        print(
            json.dumps(result | {"history": model.history[epochs:], "summary": sessions.summary}, default=str)
        )
    else:
        print(f"{args.output}: {len(model):,} items, of which {added:,} new, {seconds:.1f} s")
