"""Item2Vec: skip-gram with negative sampling on shopping sessions."""

from i2v.item2vec.model import Item2Vec

__all__ = ["Item2Vec"]
