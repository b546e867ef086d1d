"""gensim's interface: replace `gensim` with `i2v` in an import. Each module is loaded on first use."""

import importlib
from typing import Any

_CLASSES = ("Doc2Vec", "KeyedVectors", "Word2Vec")  # each in the module of its name in lower case
_MODULES = ("callbacks", *(name.lower() for name in _CLASSES))

__all__ = [*_CLASSES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(f"{__name__}.{name.lower()}")
    return getattr(module, name) if name in _CLASSES else module
