"""`i2v report`."""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from i2v.cli.catalog import add_catalog_options, read_columns
from i2v.cli.inputs import add_input_options
from i2v.cli.outputs import require_outputs
from i2v.cli.queries import open_model
from i2v.cli.scoring import add_evaluation_options, evaluation_from, training_catalog
from i2v.errors import InputError
from i2v.evaluation import Evaluation
from i2v.report import write_report
from i2v.report.panels import details_panel, recall_panel


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL [INPUT...] -o FILE [options]"
    parser.epilog = "The recall panel needs INPUT, the sessions that the model was trained on, or --results."
    parser.add_argument("model", metavar="MODEL", help="a file that `i2v train` wrote")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the HTML file to write")
    parser.add_argument("--results", metavar="FILE", help="what `i2v evaluate --json` printed")
    add_catalog_options(parser)
    parser.add_argument(
        "--catalog-title", default="title", metavar="COL", help="its column of titles (default: title)"
    )
    add_evaluation_options(parser)
    add_input_options(parser, required=False)


def run(args: argparse.Namespace) -> None:
    if args.input and args.results:
        raise InputError("give INPUT to measure recall or --results to show it, not both")
    if args.held_out and not args.input:
        raise InputError("--held-out also needs INPUT, the training sessions, for the baselines")
    logs = [*(args.input or ()), *(args.held_out or ())]
    require_outputs([args.output], [args.model, args.results, args.catalog, args.item_map, *logs])
    model = open_model(args.model)
    catalog = None if args.catalog is None else read_columns(args, text=[args.catalog_title])
    evaluation = None
    if args.input:
        evaluation = evaluation_from(args, model, training_catalog(args, model))
    elif args.results:
        evaluation = _read_results(args.results)
    write_report(model, args.output, catalog=catalog, evaluation=evaluation, title=Path(args.model).name)
    print(json.dumps({"report": args.output}) if args.json else args.output)


def _read_results(path: str) -> Evaluation:
    try:
        result = Evaluation.from_dict(json.loads(Path(path).read_bytes()))
        recall_panel(result), details_panel(result, {})  # which use every value
    except (ValueError, KeyError, TypeError, AttributeError, StopIteration) as error:
        raise InputError(f"{path} is not what `i2v evaluate --json` prints: {error!r:.120}") from None
    source = f"These figures are from {Path(path).name}, and were not measured again on this model."
    return replace(result, notes=[source, *result.notes])
