"""Telling the user what would otherwise go wrong in silence."""

import inspect
import os
import warnings
from collections.abc import Mapping
from typing import Any

from i2v.models.persistence import logger

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_RENAMED = {
    "size": "vector_size",
    "iter": "epochs",
    "steps": "epochs",
    "docvecs": "dv",
    "sentences": "corpus_iterable",
}
_GENSIM_HOOKS = (
    "_check_corpus_sanity",
    "_check_training_sanity",
    "_clear_post_train",
    "_do_train_epoch",
    "_do_train_job",
    "_get_next_alpha",
    "_get_offsets_and_start_doctags_for_corpusfile",
    "_get_thread_working_mem",
    "_job_producer",
    "_load_specials",
    "_log_epoch_end",
    "_log_epoch_progress",
    "_log_progress",
    "_log_train_end",
    "_raw_word_count",
    "_save_specials",
    "_scan_vocab",
    "_train_epoch",
    "_train_epoch_corpusfile",
    "_worker_loop",
    "_worker_loop_corpusfile",
)


def warn(message: str) -> None:
    """Log a warning, as gensim does, and also issue it at the line that called into i2v."""
    logger.warning("%s", message)
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def refuse_arguments(function: str, unknown: Mapping[str, Any]) -> None:
    """Raise Python's error for an unknown keyword, with the new name if gensim 3 had it."""
    for name in unknown:
        advice = f": since gensim 4 it is {_RENAMED[name]!r}" if name in _RENAMED else ""
        raise TypeError(f"{function}() got an unexpected keyword argument {name!r}{advice}")


def refuse_private_hooks(model: object) -> None:
    """A subclass that relies on one of gensim's private methods being called would train something else."""
    for name in _GENSIM_HOOKS:
        if hasattr(model, name):
            raise NotImplementedError(
                f"{type(model).__name__} overrides gensim's private {name}, which i2v never calls: "
                "do that work in the corpus's __iter__ or in a callback"
            )
