"""Letting one thread at a time change a model."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from threading import Lock, RLock
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

Method = TypeVar("Method", bound=Callable[..., Any])

# By the id of the model, and only while a call holds or awaits them: a lock in a model could not be pickled.
_locks: WeakValueDictionary[int, Any]
_registry: Lock


def _forget_locks() -> None:
    global _locks, _registry
    _locks, _registry = WeakValueDictionary(), Lock()


_forget_locks()
os.register_at_fork(after_in_child=_forget_locks)  # the threads that held them are not in the child


def changing(model: object) -> AbstractContextManager[Any]:
    """Entering it waits while another thread is changing the same model."""
    with _registry:
        return _locks.setdefault(id(model), RLock())


def exclusive(method: Method) -> Method:
    """Runs a whole method within `changing`."""

    @wraps(method)
    def locked(self: object, *args: Any, **kwargs: Any) -> Any:
        with changing(self):
            return method(self, *args, **kwargs)

    return cast(Method, locked)
