"""Checking the files that a command will write, before any work."""

import os
from collections.abc import Iterable

from i2v.errors import InputError
from i2v.files import PathLike, find_files, require_writable


def require_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Each output can be written, and would destroy no input and no other output. None is no file."""
    taken = set(map(_identity, find_files(filter(None, inputs))))
    for path in filter(None, outputs):
        if (identity := _identity(path)) in taken:
            raise InputError(f"{path} is also one of this run's other files, and would be overwritten")
        require_writable(path)
        taken.add(identity)


def _identity(path: PathLike) -> tuple[int, int] | str:
    """The same for every spelling of one file."""
    real = os.path.realpath(os.path.expanduser(path))
    return ((status := os.stat(real)).st_dev, status.st_ino) if os.path.exists(real) else real
