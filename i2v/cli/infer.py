"""`i2v infer`."""

import argparse
import json
import sys
from dataclasses import replace
from pathlib import Path

from i2v.bayes import BayesianParagraphVectors
from i2v.bayes.documents import with_blank_lines
from i2v.bayes.export import check_destination, write_posterior
from i2v.cli.inputs import add_input_options, describe, read_input, reading_options
from i2v.cli.outputs import require_outputs
from i2v.cli.queries import open_model, typed_keys
from i2v.errors import InputError
from i2v.keys import Keys


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL INPUT... -o FILE [options]"
    parser.epilog = (
        "The output has a row for each line of text, blank ones included, or for each session of a log."
    )
    parser.add_argument("model", metavar="MODEL", help="a file that `i2v train` wrote")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help=".parquet, .csv, .tsv or .npz")
    parser.add_argument("--iterations", type=int, metavar="N", help="updates of a document's covariance")
    parser.add_argument("--workers", type=int, metavar="N", help="threads; by default all available cores")
    parser.add_argument("--progress", action=argparse.BooleanOptionalAction, help="show a progress bar")
    add_input_options(parser)


def run(args: argparse.Namespace) -> None:
    output = Path(args.output).expanduser()
    require_outputs([output], [args.model, *args.input, args.item_map])
    check_destination(output)
    model = open_model(args.model)
    if not isinstance(model, BayesianParagraphVectors):
        raise InputError(
            f"{args.model} holds a {type(model).__name__}; "
            "this command takes what `i2v train --model bayesian-paragraph-vectors` writes"
        )
    model.workers, model.progress = args.workers, args.progress
    model.iterations = model.iterations if args.iterations is None else args.iterations
    model.settings()

    documents = read_input(args)
    if args.item is None:
        options = reading_options(args)
        documents = with_blank_lines(documents, args.input, options["separator"] or " ", args.encoding)
    print(describe(documents), file=sys.stderr)
    texts = [str(key) for key in documents.keys.tolist()]
    documents = replace(documents, keys=Keys(typed_keys(model, texts)))
    posterior = model.infer(documents)
    write_posterior(output, posterior, None if args.item is None else documents)
    unknown = int((posterior.known == 0).sum())
    if args.json:
        print(json.dumps({"files": [args.output], "rows": len(posterior), "unknown": unknown}))
    else:
        print(f"{args.output}: {len(posterior):,} posteriors; {unknown:,} with no known item are the prior")
