"""Opening a model file of any kind."""

from typing import Any

from i2v import model_file
from i2v.errors import ModelFileError
from i2v.files import PathLike
from i2v.item2vec import Item2Vec


def load(path: PathLike, mmap: bool = False) -> Any:
    """Read a saved model. The file holds data only, and every checksum in it is verified.

    Args:
        path: What a model's `save` wrote.
        mmap: Map the tables read-only instead of copying them, so that processes share one copy.

    Raises:
        ModelFileError: The file is damaged, is no model, or comes from a newer i2v.
    """
    stored = model_file.read(path, mmap)
    if stored.kind == "Checkpoint":
        raise ModelFileError(f"{path} is a checkpoint, not a model: run the same training again to finish it")
    try:
        if stored.kind == "Item2Vec":
            return Item2Vec.from_stored(stored)
        if stored.kind in ("BayesianSkipGram", "BayesianParagraphVectors"):
            from i2v import bayes

            return getattr(bayes, stored.kind).from_stored(stored)
        if stored.kind in ("KeyedVectors", "Word2Vec", "Doc2Vec"):
            from i2v.models.persistence import from_stored

            return from_stored(stored)
    except (ValueError, KeyError, TypeError) as error:
        raise ModelFileError(f"{path} is damaged, or comes from a newer i2v: {error}") from error
    raise ModelFileError(f"{path} holds a {stored.kind!r:.60}, which this i2v does not know: upgrade i2v")
