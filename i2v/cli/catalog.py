"""The options that name a catalog."""

import argparse

from i2v.catalog import Catalog, read_catalog
from i2v.errors import InputError


def add_catalog_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--catalog", metavar="FILE", help="a table of items")
    parser.add_argument(
        "--catalog-item", metavar="COL", help="its column of ids (default: as --item, or else item)"
    )


def catalog_from(args: argparse.Namespace, category: str | None, title: str | None = None) -> Catalog | None:
    if args.catalog is None:
        if category is not None:
            raise InputError(f"training takes the categories {category!r} from a catalog: give --catalog")
        return None
    if category is None and title is None:
        raise InputError("--catalog and --catalog-category go together")
    item = args.catalog_item or args.item or "item"
    return read_catalog(args.catalog, item=item, text=title, categorical=category, encoding=args.encoding)
