"""`i2v train`."""

import argparse
import json
import sys
import time
from collections.abc import Callable
from typing import Any

from i2v.cli.catalog import add_catalog_options, catalog_from, describe_catalog
from i2v.cli.cluster import add_cluster_options, train_on_cluster
from i2v.cli.inputs import add_input_options, describe, read_input
from i2v.cli.outputs import require_outputs
from i2v.cli.queries import open_model
from i2v.cli.settings import add_model_options, model_from
from i2v.corpus import Sessions
from i2v.errors import InputError
from i2v.files import require_writable
from i2v.item2vec import Item2Vec
from i2v.item2vec.fitting import model_bytes

_ONLY_FOR = dict.fromkeys(["checkpoint", "align_to", "catalog", "dask"], "item2vec") | {
    "start": "bayesian-skip-gram"
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s INPUT... -o MODEL [options]"
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the model file to write")
    parser.add_argument(
        "--checkpoint", metavar="FILE", help="saved after each epoch and on Ctrl-C; resumed if there"
    )
    parser.add_argument("--align-to", metavar="MODEL", help="rotate the result onto this earlier model")
    parser.add_argument("--start", metavar="MODEL", help="start a Bayesian skip-gram from this Item2Vec")
    add_catalog_options(parser)
    add_input_options(parser)
    add_model_options(parser)
    add_cluster_options(parser)


def run(args: argparse.Namespace) -> None:
    started = time.perf_counter()
    model = model_from(args, args.model)
    for option, kind in _ONLY_FOR.items():
        if getattr(args, option) is not None and args.model != kind:
            raise InputError(f"--{option.replace('_', '-')} is for --model {kind}, not {args.model}")
    if args.threads is not None and args.dask is None:
        raise InputError("--threads is for --dask; on one machine, give --workers")
    require_outputs([args.output, args.checkpoint], [*args.input, args.catalog, args.item_map])
    summary = _fit_item2vec(model, args) if isinstance(model, Item2Vec) else _fit_bayesian(model, args)
    model.save(args.output)
    learned = int(model.store.items.learned.sum())
    seconds = time.perf_counter() - started
    if args.json:
        result = {"model": args.output, "items": len(model), "learned": learned, "seconds": seconds}
        print(json.dumps(result | {"history": model.history, "summary": summary}, default=str))
    else:
        print(
            f"{args.output}: vectors for {learned:,} of {len(model):,} items, "
            f"{len(model.history)} epochs, loss {model.history[-1]['loss']:.3f}, {seconds:.1f} s"
        )


def _fit_item2vec(model: Item2Vec, args: argparse.Namespace) -> dict[str, Any]:
    """Returns the account of the input's rows."""
    previous = None if args.align_to is None else open_model(args.align_to)
    if previous is not None and (size := previous.vectors.shape[1]) != model.vector_size:
        raise InputError(f"{args.align_to} has vector_size {size}, and this model {model.vector_size}")
    if args.dask is not None:
        summary = train_on_cluster(args, model)
    else:
        catalog = catalog_from(args, model.category)
        sessions = _read_sessions(args, model, model_bytes)
        model.fit(sessions, catalog=catalog, checkpoint=args.checkpoint)
        summary = sessions.summary
    if model.catalog_summary:
        print(describe_catalog(model.catalog_summary), file=sys.stderr)
    if previous is not None:
        try:
            model.align_to(previous)
        except InputError as error:
            model.save(kept := f"{args.output}.unaligned")  # lose neither the training nor the earlier model
            raise InputError(f"{error}; the new model is in {kept}") from None
    return summary


def _fit_bayesian(model: Any, args: argparse.Namespace) -> dict[str, Any]:
    options = {}
    if args.start is not None:
        options["start"] = open_model(args.start)
        model.check_start(options["start"])
    sessions = _read_sessions(args, model, model.model_bytes)
    model.fit(sessions, **options)
    return sessions.summary


def _read_sessions(args: argparse.Namespace, model: Any, size: Callable[[int, int], int]) -> Sessions:
    """And check that the disk has room for a model of them, whose bytes `size` gives."""
    sessions = read_input(args)
    print(describe(sessions), file=sys.stderr)
    require_writable(args.output, size(int((sessions.counts >= model.min_count).sum()), model.vector_size))
    return sessions
