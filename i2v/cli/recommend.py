"""`i2v recommend`."""

import argparse
import warnings

from i2v.cli.queries import add_filter_options, filters_from, open_item2vec, print_ranking, typed_keys
from i2v.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file that `i2v train` wrote")
    parser.add_argument("keys", nargs="+", metavar="KEY", help="the session's items, oldest first")
    parser.add_argument("-k", type=int, default=10, metavar="N", help="how many (default: 10)")
    parser.add_argument("--complements", action="store_true", help="what is bought with the one KEY")
    switch = argparse.BooleanOptionalAction
    parser.add_argument("--exclude-seen", action=switch, help="leave out the session's items (default: yes)")
    parser.add_argument("--blend", action=switch, default=True, help="use more than vectors (default: yes)")
    parser.add_argument("--basket", action=switch, help="order means nothing (default: as in training)")
    parser.add_argument("--fallback", action="store_true", help="if no KEY is known, what is popular now")
    add_filter_options(parser)


def run(args: argparse.Namespace) -> None:
    if args.complements and (
        len(args.keys) > 1 or args.fallback or False in (args.exclude_seen, args.basket)
    ):
        raise InputError(
            "--complements takes one KEY, and none of --fallback, --no-exclude-seen, --no-basket"
        )
    model = open_item2vec(args.model)
    keys, filters = typed_keys(model, args.keys), filters_from(args, model)
    if args.complements:
        ranking = model.complements(keys[0], args.k, blend=args.blend, **filters)
    else:
        options = {name: getattr(args, name) for name in ("blend", "basket", "fallback")}
        ranking = model.recommend(keys, args.k, args.exclude_seen is not False, **options, **filters)
        rows = model.store.items.keys.find(keys)
        if unknown := [repr(key) for key, row in zip(keys, rows, strict=True) if row < 0]:
            warnings.warn(f"skipped what the model does not know: {', '.join(unknown)}", stacklevel=1)
    print_ranking(ranking, args.json)
