"""The state of a job in mid-training, in a model file of its own kind."""

import hashlib
import os
import warnings
from dataclasses import asdict
from typing import Any

import numpy as np

from i2v import model_file
from i2v.errors import InputError, ModelFileError
from i2v.files import PathLike, remove_leftovers, require_writable
from i2v.items import stored_array
from i2v.training.job import Job, Table
from i2v.training.layout import arithmetic
from i2v.training.trainer import Progress
from i2v.version import __version__

KIND = "Checkpoint"
_VERSION = "i2v version"


class Checkpoint:
    def __init__(
        self, path: PathLike, tables: list[Table], met: np.ndarray | None, identity: dict[str, Any]
    ) -> None:
        """`identity` is all that affects the result: the settings, and a description of the data."""
        self._path = os.path.expanduser(path)
        self._arrays = {} if met is None else {"met": met}
        for index, table in enumerate(tables):
            self._arrays[f"table_{index}"] = table.values
            if table.squares is not None:
                self._arrays[f"squares_{index}"] = table.squares
        self._identity = dict(identity)
        if identity["deterministic"]:  # other arithmetic would end on other bits
            self._identity |= {_VERSION: __version__, "instruction set": arithmetic()}
        remove_leftovers(self._path)
        require_writable(self._path, sum(array.nbytes for array in self._arrays.values()))

    def save(self, progress: Progress, history: list[dict[str, Any]]) -> None:
        meta = {"identity": self._identity, "progress": asdict(progress), "history": history}
        model_file.write(self._path, model_file.Stored(KIND, meta, self._arrays))

    def restore(self) -> tuple[Progress, list[dict[str, Any]]]:
        """Fill the job's arrays from the file, and say where it stood. Without a file, that is the start."""
        if not os.path.exists(self._path) or not os.path.getsize(self._path):
            return Progress(), []
        stored = model_file.read(self._path, mmap=True)
        if stored.kind != KIND:
            raise InputError(f"{self._path} is a model, not a checkpoint: give the checkpoint another path")
        try:
            self._refuse_other_runs(stored.meta["identity"])
            for name, array in self._arrays.items():
                np.copyto(array, stored_array(stored.arrays, name, array.dtype, *array.shape))
            progress, history = Progress(**stored.meta["progress"]), list(stored.meta["history"])
            self._require_possible(progress, history)
            return progress, history
        except InputError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise ModelFileError(f"{self._path} is damaged: {error}") from error

    def _require_possible(self, progress: Progress, history: list[dict[str, Any]]) -> None:
        counts = progress.epoch, progress.position, progress.events, *(epoch["epoch"] for epoch in history)
        if (
            not all(type(count) is int for count in counts)
            or not all(0 <= value < 2**63 for value in asdict(progress).values())
            or progress.epoch != len(history)
            or progress.position > self._identity.get("the number of events", progress.position)
        ):
            raise ValueError("its progress is not that of any run")

    def _refuse_other_runs(self, theirs: dict[str, Any]) -> None:
        differences = [
            f"its {name.removesuffix(' digest')} are different"
            if name.endswith(" digest")
            else f"{name} was {theirs.get(name)!r} and is {self._identity.get(name)!r}"
            for name in self._identity | theirs
            if theirs.get(name) != self._identity.get(name) and name != _VERSION
        ]
        if differences:
            raise InputError(
                f"{self._path} is the checkpoint of another run ({'; '.join(differences)}): "
                "delete it or choose another path"
            )
        if theirs.get(_VERSION) != self._identity.get(_VERSION):
            warnings.warn(
                f"{self._path} is from i2v {theirs.get(_VERSION)!s:.20}: training goes on from it, "
                "but may end on other bits than a run within one version",
                stacklevel=2,
            )


def describe_data(job: Job) -> dict[str, Any]:
    sessions = job.sessions
    parts = {
        "item keys": sessions.keys.buffers(),
        "sessions": (sessions.tokens, sessions.offsets),
        "baskets": (job.baskets,),
        "purchases": job.purchases or (),
        "categories": (job.categories,),
        "times": () if sessions.max_span is None else (sessions.times,),
    }
    if job.content is not None:
        parts["item features"] = (*job.content.features, job.content.weights)
    described: dict[str, Any] = {"the number of events": len(sessions.tokens), "max_span": sessions.max_span}
    for name, arrays in parts.items():
        digest = hashlib.sha256()
        for array in arrays:
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        described[f"{name} digest"] = digest.hexdigest()
    return described
