"""`i2v train --dask`."""

import argparse
import sys
from typing import TYPE_CHECKING, Any

from i2v.cli.inputs import describe_counts, reading_options
from i2v.errors import InputError
from i2v.files import require_writable
from i2v.item2vec import Item2Vec
from i2v.item2vec.fitting import model_bytes

if TYPE_CHECKING:
    from i2v.distributed.fitting import Corpus

LOCAL = "local"


def add_cluster_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("a Dask cluster")
    group.add_argument(
        "--dask",
        metavar="ADDRESS",
        help="train on the cluster of this scheduler, where --workers is the number of shards; "
        f"'{LOCAL}' starts --workers processes on this machine",
    )
    group.add_argument("--threads", type=int, metavar="N", help="on each worker (default: the worker's own)")


def train_on_cluster(args: argparse.Namespace, model: Item2Vec) -> dict[str, Any]:
    """In place of reading the input and `model.fit`. Returns the account of the rows."""
    from i2v import distributed

    summary: dict[str, Any] = {}

    def report(corpus: "Corpus") -> None:
        counts = corpus.sessions, corpus.baskets, corpus.events, corpus.purchases, corpus.keys
        print(describe_counts(corpus.summary, *counts), file=sys.stderr)
        require_writable(args.output, model_bytes(corpus.items, model.vector_size))
        summary.update(corpus.summary)

    if args.threads is not None and args.threads < 1:
        raise InputError(f"--threads must be at least 1, not {args.threads}")
    shards, model.workers = model.workers, args.threads
    distributed.fit(
        model,
        args.input,
        shards,
        None if args.dask == LOCAL else args.dask,
        catalog=args.catalog,
        checkpoint=args.checkpoint,
        on_read=report,
        **reading_options(args),
    )
    return summary
