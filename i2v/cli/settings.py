"""The models' settings as options."""

import argparse
import re
from dataclasses import Field, fields
from typing import Any

from i2v.bayes import BayesianParagraphVectors, BayesianSkipGram
from i2v.errors import InputError
from i2v.item2vec import Item2Vec
from i2v.item2vec.settings import RECIPES

MODELS: dict[str, Any] = {
    "item2vec": Item2Vec,
    "bayesian-skip-gram": BayesianSkipGram,
    "bayesian-paragraph-vectors": BayesianParagraphVectors,
}

# --category is the log's column, so the catalog's has a longer name.
_OPTION_NAMES = {"category": "catalog_category"}


def add_setting_options(parser: argparse.ArgumentParser) -> None:
    """Item2Vec's."""
    group = parser.add_argument_group("training")
    for setting in fields(Item2Vec):
        _add_option(group, setting)


def add_model_options(parser: argparse.ArgumentParser) -> None:
    """--model, and the settings of every model."""
    parser.add_argument(
        "--model", type=_model_name, choices=MODELS, default="item2vec", help="default: item2vec"
    )
    add_setting_options(parser)
    bayesian = {name: fields(model) for name, model in MODELS.items() if model is not Item2Vec}
    defaults = [
        f"{name} takes "
        + ", ".join(_option(s.name) + ("" if s.default is None else f" ({s.default:g})") for s in settings)
        + "."
        for name, settings in bayesian.items()
    ]
    group = parser.add_argument_group("training a Bayesian model, with its own defaults", " ".join(defaults))
    own = {setting.name: setting for settings in bayesian.values() for setting in settings}
    for name in sorted(own.keys() - {setting.name for setting in fields(Item2Vec)}):
        _add_option(group, own[name], show_default=False)


def _model_name(text: str) -> str:
    """A class's name will do too."""
    spellings = {name.replace("-", ""): name for name in MODELS}
    return spellings.get(re.sub("[-_]", "", text.lower()), text)


def _option(name: str) -> str:
    return "--" + _OPTION_NAMES.get(name, name).replace("_", "-")


def _add_option(group: Any, setting: Field, show_default: bool = True) -> None:
    kind, text, limits = (setting.metadata[key] for key in ("kind", "help", "limits"))
    if setting.name in RECIPES["sgd"]:
        text += f" (default: {RECIPES['adagrad'][setting.name]}, or {RECIPES['sgd'][setting.name]} with sgd)"
    elif setting.default is not None and show_default:
        text += f" (default: {setting.default})"
    option = _option(setting.name)
    if kind is bool:
        group.add_argument(option, action=argparse.BooleanOptionalAction, help=text)
    elif kind is str and limits:
        group.add_argument(option, choices=limits, help=text)
    else:
        group.add_argument(option, type=kind, help=text, metavar={int: "N", float: "X", str: "COL"}[kind])


def model_from(args: argparse.Namespace, kind: str = "item2vec") -> Any:
    """An untrained model with the settings that were given."""
    names = dict.fromkeys(setting.name for model in MODELS.values() for setting in fields(model))
    given = {
        name: value for name in names if (value := vars(args).get(_OPTION_NAMES.get(name, name))) is not None
    }
    own = {setting.name for setting in fields(MODELS[kind])}
    if "deterministic" not in own:  # such a model always is
        given.pop("deterministic", None)
    if foreign := [name for name in given if name not in own]:
        raise InputError(f"{_option(foreign[0])} does not apply to --model {kind}")
    return MODELS[kind](**given)
