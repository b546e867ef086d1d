"""Saving and loading KeyedVectors, Word2Vec and Doc2Vec."""

import copy
import logging
import os
import pickle
import platform
import shutil
import sys
import tempfile
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Any, TypeVar

from i2v import model_file, models
from i2v.errors import InputError, ModelFileError
from i2v.files import COMPRESSED_SUFFIXES, PathLike, atomic_output, compressed, open_input
from i2v.models import gensim_pickle
from i2v.models.plain_data import Decoder, Encoder
from i2v.version import __version__

KINDS = ("KeyedVectors", "Word2Vec", "Doc2Vec")

Model = TypeVar("Model", bound="SaveLoad")
logger = logging.getLogger("i2v.models")
logger.addHandler(logging.NullHandler())  # what the user must see is also issued as a warning

_DAMAGE = (
    pickle.UnpicklingError,
    zipfile.BadZipFile,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)


class WrongModelError(ModelFileError, AttributeError):
    """A file holds another kind of model than the class that loads it."""


class SaveLoad:
    """Saves an object's `__dict__` as data. A subclass may override `_state_to_save` and `_after_load`."""

    def _state_to_save(self) -> dict[str, Any]:
        """A new dict of the attributes to save. Leave out what `_after_load` can rebuild."""
        state = dict(vars(self))
        if state.get("hashfxn", hash) is not hash:
            warnings.warn("hashfxn is code, and is not saved: set it again after loading", stacklevel=2)
            state["hashfxn"] = hash
        return state

    def _after_load(self) -> None:
        """Runs once the attributes are set, from a file of i2v's or gensim's; for `wv` and `dv` first."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)  # without the caches in __slots__

    def add_lifecycle_event(
        self, event_name: str, log_level: int | None = logging.INFO, **event: Any
    ) -> None:
        """Log an event and append it to `lifecycle_events`, unless that has been set to None."""
        record = {
            **copy.deepcopy(event),
            "datetime": datetime.now().isoformat(),
            "i2v": __version__,
            "python": sys.version,
            "platform": f"{platform.system()}-{platform.release()}-{platform.machine()}",
            "event": event_name,
        }
        if log_level:
            logger.log(log_level, "%s lifecycle event %s", type(self).__name__, record)
        if (events := vars(self).setdefault("lifecycle_events", [])) is not None:
            events.append(record)

    def save(
        self,
        fname_or_handle: PathLike | IO[bytes],
        separately: object = None,
        sep_limit: int = 10 * 1024**2,
        ignore: Iterable[str] = frozenset(),
        pickle_protocol: int = 4,
    ) -> None:
        """Write one model file, to a path (atomically, and compressed by its suffix) or an open binary file.

        Attributes named in `ignore` are saved as None. Any other that is not plain data is refused by name.
        `separately`, `sep_limit` and `pickle_protocol` have no effect: every array can be mapped.
        """
        self.add_lifecycle_event("saving", fname_or_handle=str(fname_or_handle))
        ignored = {ignore} if isinstance(ignore, str) else set(ignore)

        def state_of(model: SaveLoad) -> dict[str, Any]:
            return {
                name: None if name in ignored else value for name, value in model._state_to_save().items()
            }

        encoder = Encoder(
            lambda value: (_kind_of(value), state_of(value)) if _kind_of(value) in KINDS else None
        )
        try:
            stored = model_file.Stored(_kind_of(self), encoder.attributes(state_of(self)), encoder.arrays)
        except RecursionError:
            raise InputError(
                "the model cannot be saved, because one of its attributes contains itself"
            ) from None
        _write(fname_or_handle, stored)

    @classmethod
    def load(cls: type[Model], fname: PathLike | IO[bytes], mmap: str | None = None) -> Model:
        """Read a model that i2v or gensim 4 saved. No code in the file is run.

        With `mmap="r"` the tables are read-only views of the file, which processes share.
        """
        if mmap not in (None, False, True, "r", "c"):
            raise InputError(
                f"mmap must be None, 'r' or 'c', not {mmap!r}: a saved model is never changed in place"
            )
        mapped = bool(mmap) and mmap != "c"  # a private copy does what copy-on-write would
        name = (
            os.path.expanduser(fname)
            if isinstance(fname, str | os.PathLike)
            else str(getattr(fname, "name", fname))
        )
        with _seekable(fname, mapped) as stream:
            try:
                model = _restore(*_read(stream, name, mapped), wanted=cls, name=name)
            except ModelFileError:
                raise
            except _DAMAGE as error:
                raise ModelFileError(
                    f"{name} is damaged or is not a saved model ({error}); "
                    "word2vec text and binary files are read by load_word2vec_format"
                ) from error
        model.add_lifecycle_event("loaded", fname=name)
        return model


def _kind_of(value: object) -> str:
    """The name of the nearest class that a file can restore, or else of the value's own."""
    own = (kind.__name__ for kind in type(value).__mro__ if kind.__module__.startswith("i2v.models."))
    return next((name for name in own if name in KINDS), f"{type(value).__module__}.{type(value).__name__}")


def _restore(
    kind: str, state: dict[str, Any], wanted: type[SaveLoad] = SaveLoad, name: str = "the file"
) -> Any:
    """An object of the class `wanted` if that is a subclass of the kind, and else of the kind's own class."""
    blank = object.__new__(wanted)
    if _kind_of(blank) != kind:
        # As in gensim, KeyedVectors.load returns any model, and Word2Vec.load returns a Doc2Vec.
        found = getattr(models, kind) if kind in KINDS else None
        if found is None or not (issubclass(found, wanted) or _kind_of(blank) == "KeyedVectors"):
            raise WrongModelError(
                f"{name} holds a model of the class {kind}, which {wanted.__name__} cannot load"
            )
        blank = object.__new__(found)
    vars(blank).update(state)
    blank._after_load()
    return blank


def _read(stream: IO[bytes], name: str, mapped: bool) -> tuple[str, dict[str, Any]]:
    is_zip = stream.read(2) == b"PK"
    stream.seek(0)
    if not is_zip:
        return gensim_pickle.Reader(name, mapped, _restore).read(stream)
    stored = model_file.read_stream(stream, name, mapped)
    is_ours = stored.kind in KINDS or "." in stored.kind
    return stored.kind, Decoder(stored.arrays, _restore).attributes(stored.meta) if is_ours else {}


def from_stored(stored: model_file.Stored) -> Any:
    """The model in a file that has been read already, and whose kind is one of KINDS."""
    try:
        return _restore(stored.kind, Decoder(stored.arrays, _restore).attributes(stored.meta))
    except _DAMAGE as error:
        raise ValueError(error) from error


def _is_plain_path(target: object) -> bool:
    return isinstance(target, str | os.PathLike) and Path(target).suffix.lower() not in COMPRESSED_SUFFIXES


def _write(target: Any, stored: model_file.Stored) -> None:
    if _is_plain_path(target):
        model_file.write(target, stored)
        return
    with ExitStack() as stack:
        spool = stack.enter_context(tempfile.TemporaryFile())  # writing a ZIP needs to seek
        model_file.write_stream(spool, stored)
        spool.seek(0)
        if isinstance(target, str | os.PathLike):
            target = stack.enter_context(compressed(stack.enter_context(atomic_output(target)), target, "wb"))
        shutil.copyfileobj(spool, target)


@contextmanager
def _seekable(source: Any, mapped: bool) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        if _is_plain_path(source):
            yield stack.enter_context(open(os.path.expanduser(source), "rb"))
            return
        if mapped:
            raise OSError(f"{source} is compressed or already open, and cannot be mapped: give mmap=None")
        if isinstance(source, str | os.PathLike):
            source = stack.enter_context(open_input(os.path.expanduser(source)))
        spool = stack.enter_context(tempfile.TemporaryFile())
        shutil.copyfileobj(source, spool)
        spool.seek(0)
        yield spool
