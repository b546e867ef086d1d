"""The options that name a catalog."""

import argparse
import sys
from typing import Any

from i2v.catalog import ROLES, Catalog, read_catalog
from i2v.errors import InputError

_KINDS = "free text", "labels, or lists of them", "numbers", "embeddings, as lists of numbers"


def add_catalog_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "catalog",
        "If no column is named, a saved model's are read, or else all, each as what it seems to hold.",
    )
    group.add_argument("--catalog", metavar="FILE", help="a table of items")
    group.add_argument(
        "--catalog-item", metavar="COL", help="its column of ids (default: as --item, or else item)"
    )
    for role, kind in zip(ROLES, _KINDS, strict=True):
        text = f"a column of {kind}; may be repeated"
        group.add_argument(f"--catalog-{role}", action="append", default=[], metavar="COL", help=text)


def catalog_from(args: argparse.Namespace, category: str | None, trained: Any = None) -> Catalog | None:
    """`category` is the column for category negatives, and `trained` a saved model that will use it."""
    columns = {role: list(getattr(args, f"catalog_{role}")) for role in ROLES}
    if args.catalog is None:
        if category is not None:
            raise InputError(f"training takes the categories {category!r} from a catalog: give --catalog")
        if args.catalog_item or any(columns.values()):
            raise InputError("a catalog's columns are named, but not its file: give --catalog")
        return None
    if not any(columns.values()) and trained is not None and trained.state.tower is not None:
        for role, name in trained.state.tower.features.columns:
            columns[role].append(name)
    if category is not None and category not in columns["categorical"]:
        columns["categorical"].append(category)
    if any(columns.values()):
        return read_columns(args, **columns)
    catalog = read_columns(args, guess_columns=True)
    guessed = ", ".join(f"{name!r} as {role}" for role, name in catalog.columns)
    print(f"{args.catalog}: {len(catalog):,} items; read {guessed or 'only their ids'}", file=sys.stderr)
    return catalog


def read_columns(args: argparse.Namespace, **columns: Any) -> Catalog:
    item = args.catalog_item or getattr(args, "item", None) or "item"
    try:
        catalog = read_catalog(args.catalog, item=item, encoding=args.encoding, **columns)
    except InputError as error:
        hints = {} if args.catalog_item else {item: "the ids: --catalog-item"}
        if title := getattr(args, "catalog_title", None):
            hints[title] = "the titles: --catalog-title"
        for column, hint in hints.items():
            if f"has no column {column!r}" in str(error):
                raise InputError(f"{error}. Name the one with {hint}") from None
        raise
    if dropped := ", ".join(f"{reason}: {count:,}" for reason, count in catalog.summary["dropped"].items()):
        print(f"{args.catalog}: dropped rows ({dropped})", file=sys.stderr)
    return catalog


def describe_catalog(summary: dict[str, Any]) -> str:
    """`summary` is a model's `catalog_summary`."""
    counts = [f"{count:,} {what}" for what, count in summary.items() if isinstance(count, int) and count]
    weights = ", ".join(f"{name} {weight:.2f}" for name, weight in summary.get("field weights", {}).items())
    return f"Catalog: {', '.join(counts)}" + f"; field weights: {weights}" * bool(weights)
