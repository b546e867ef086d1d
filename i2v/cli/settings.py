"""Item2Vec's settings as options."""

import argparse
from dataclasses import fields

from i2v.item2vec import Item2Vec
from i2v.item2vec.settings import RECIPES, Settings

# --category is the log's column, so the catalog's has a longer name.
_OPTION_NAMES = {"category": "catalog_category"}


def add_setting_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("training")
    for setting in fields(Settings):
        kind, text, limits = (setting.metadata[key] for key in ("kind", "help", "limits"))
        if setting.name in RECIPES["sgd"]:
            text += (
                f" (default: {RECIPES['adagrad'][setting.name]}, or {RECIPES['sgd'][setting.name]} with sgd)"
            )
        elif setting.default is not None:
            text += f" (default: {setting.default})"
        option = "--" + _OPTION_NAMES.get(setting.name, setting.name).replace("_", "-")
        if kind is bool:
            group.add_argument(option, action=argparse.BooleanOptionalAction, help=text)
        elif kind is str and limits:
            group.add_argument(option, choices=limits, help=text)
        else:
            group.add_argument(option, type=kind, help=text, metavar={int: "N", float: "X", str: "COL"}[kind])


def model_from(args: argparse.Namespace) -> Item2Vec:
    """An untrained model with the settings that were given."""
    given = {
        setting.name: getattr(args, _OPTION_NAMES.get(setting.name, setting.name))
        for setting in fields(Settings)
    }
    return Item2Vec(**{name: value for name, value in given.items() if value is not None})
