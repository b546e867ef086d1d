"""Similar items from shopping sessions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from i2v import objective
from i2v.corpus import Sessions, read_sessions
from i2v.errors import I2vError, InputError, ModelFileError, UnknownItemError
from i2v.item2vec import Item2Vec
from i2v.loading import load
from i2v.version import __version__ as __version__

if TYPE_CHECKING:
    from i2v import distributed, models, utils
    from i2v.bayes import BayesianParagraphVectors, BayesianSkipGram
    from i2v.catalog import Catalog, read_catalog
    from i2v.evaluation import evaluate, split
    from i2v.events import read_events
    from i2v.tuning import tune

__all__ = [
    "BayesianParagraphVectors",
    "BayesianSkipGram",
    "Catalog",
    "I2vError",
    "InputError",
    "Item2Vec",
    "ModelFileError",
    "Sessions",
    "UnknownItemError",
    "distributed",
    "evaluate",
    "load",
    "models",
    "objective",
    "read_catalog",
    "read_events",
    "read_sessions",
    "split",
    "tune",
    "utils",
]

# Imported on first use, so that `import i2v` stays quick.
_LAZY_MODULES = ("distributed", "models", "utils")
_LAZY_NAMES = {
    "BayesianParagraphVectors": "bayes",
    "BayesianSkipGram": "bayes",
    "Catalog": "catalog",
    "read_catalog": "catalog",
    "read_events": "events",
    "evaluate": "evaluation",
    "split": "evaluation",
    "tune": "tuning",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return import_module(f"i2v.{name}")
    if name in _LAZY_NAMES:
        return getattr(import_module(f"i2v.{_LAZY_NAMES[name]}"), name)
    raise AttributeError(f"module 'i2v' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
