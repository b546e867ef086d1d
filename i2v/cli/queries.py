"""What the commands that query a model share: the model, its keys, the filters and the output."""

import argparse
import json
from typing import Any

from i2v.corpus.text import tokenise_files
from i2v.errors import InputError
from i2v.files import find_files
from i2v.filters import other_spellings
from i2v.item2vec import Item2Vec
from i2v.item_model import ItemModel
from i2v.keys import Key
from i2v.loading import load
from i2v.store import Ranking


def open_model(path: str) -> Any:
    model = load(path, mmap=True)
    if not isinstance(model, ItemModel):
        raise InputError(f"{path} holds a {type(model).__name__}; this command takes what `i2v train` writes")
    return model


def open_item2vec(path: str) -> Item2Vec:
    model = open_model(path)
    if not isinstance(model, Item2Vec):
        raise InputError(f"{path} holds a {type(model).__name__}; this command takes an Item2Vec")
    return model


def typed_keys(model: ItemModel, texts: list[str]) -> list[Key]:
    """Arguments are text, and a model's keys may be integers."""
    items = model.store.items
    try:
        rows = items.keys.find(texts).tolist()
    except UnicodeEncodeError as error:
        raise InputError(f"the key {error.object!r} is not UTF-8 text") from None
    spellings = zip(texts, rows, other_spellings(items, [*texts]), strict=True)
    return [text if row >= 0 or twin is None else twin for text, row, twin in spellings]


def listed_keys(model: ItemModel, path: str) -> list[Key]:
    """The distinct keys in a file that has one on each line."""
    lines, known = tokenise_files(find_files(path), separator="\t"), model.store.items.keys
    if len(lines.tokens) > len(lines):  # a quantity could pass for an id
        raise InputError(f"{path} has several columns, and must have one item a line")
    texts = [str(key) for key in lines.keys.tolist()]
    # A spreadsheet may have put an id in quotes, or empty cells after it.
    texts = [
        text if row >= 0 else text.strip(" ,;").removeprefix('"').removesuffix('"').replace('""', '"')
        for text, row in zip(texts, known.find(texts).tolist(), strict=True)
    ]
    keys = typed_keys(model, list(dict.fromkeys(filter(None, texts))))
    if keys and known.find(keys).max() < 0:
        raise InputError(
            f"{path} names no item of the model; it must have one a line, and has {keys[0]!r:.60}"
        )
    return keys


def add_filter_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("filters, applied before the top k")
    group.add_argument("--among", metavar="FILE", help="only the items in this file, one a line")
    group.add_argument("--exclude", metavar="FILE", help="none of the items in this file, one a line")
    group.add_argument("--min-score", type=float, metavar="X", help="none that score lower")
    group.add_argument(
        "--min-support", type=int, metavar="N", help="only items that met another in N sessions"
    )
    group.add_argument(
        "--active-within", metavar="SPAN", help="only items seen this close to the log's end, like 30d"
    )


def filters_from(args: argparse.Namespace, model: ItemModel) -> dict[str, Any]:
    filters = {name: getattr(args, name) for name in ("min_score", "min_support", "active_within")}
    for name in ("among", "exclude"):
        if (path := getattr(args, name)) is not None:
            filters[name] = listed_keys(model, path)
    return filters


def print_ranking(ranking: Ranking, as_json: bool, **further: list[float]) -> None:
    """`further` are columns of numbers to follow the score."""
    columns = {"score": [score for _, score in ranking], **further}
    rows = [(key, {name: columns[name][at] for name in columns}) for at, (key, _) in enumerate(ranking)]
    if as_json:
        print(json.dumps([{"item": key, **numbers} for key, numbers in rows]))
        return
    for key, numbers in rows:
        print(key if str(key).isprintable() else repr(key), *(f"{x:.4f}" for x in numbers.values()), sep="\t")
