"""`i2v export`."""

import argparse
import json
from typing import Any

from i2v.cli.catalog import read_columns
from i2v.cli.outputs import require_outputs
from i2v.cli.queries import add_filter_options, filters_from, listed_keys, open_model
from i2v.export import planned_files


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file that `i2v train` wrote")
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help=".parquet, .csv, .tsv, .npy or .npz; for vectors also word2vec's .txt, .vec and .bin",
    )
    parser.add_argument(
        "--neighbours",
        "--neighbors",
        type=int,
        metavar="N",
        help="write N neighbours of each item, not vectors",
    )
    parser.add_argument("--items", metavar="FILE", help="write only for the items in this file, one a line")
    search = parser.add_mutually_exclusive_group()
    search.add_argument(
        "--exact", action="store_const", const=True, help="search exactly (the default for small tables)"
    )
    search.add_argument(
        "--approximate", dest="exact", action="store_const", const=False, help="search only near each item"
    )
    titles = parser.add_argument_group("titles, in Parquet and CSV")
    titles.add_argument("--catalog", metavar="FILE", help="a table of items")
    titles.add_argument("--catalog-item", metavar="COL", help="its ids (default: item)")
    titles.add_argument("--catalog-title", default="title", metavar="COL", help="its titles (default: title)")
    titles.add_argument("--encoding", default="utf-8", metavar="NAME", help="its encoding (default: utf-8)")
    add_filter_options(parser)


def run(args: argparse.Namespace) -> None:
    files = planned_files(args.output, args.neighbours is not None, args.catalog is not None)
    require_outputs(files, [args.catalog, args.items, args.among, args.exclude])
    model = open_model(args.model)
    result = model.export(
        args.output,
        args.neighbours,
        catalog=_read_catalog(args),
        exact=args.exact,
        items=None if args.items is None else listed_keys(model, args.items),
        **filters_from(args, model),
    )
    if args.json:
        print(json.dumps(result))
        return
    what = "vectors" if args.neighbours is None else "neighbours"
    note = (
        ""
        if result["agreement"] is None
        else f", approximate ({result['agreement']:.1%} agreement on a sample)"
    )
    print(f"{', '.join(result['files'])}: {result['rows']:,} {what}{note}")


def _read_catalog(args: argparse.Namespace) -> Any:
    if args.catalog is None:
        return None
    return read_columns(args, text=[args.catalog_title])
