"""Settings as dataclass fields with a kind, limits and a line of help, for models and the command line."""

import math
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from i2v.errors import InputError


def setting(default: Any, kind: type, text: str, *limits: Any) -> Any:
    """`limits` are a number's least and greatest values, or a string's choices."""
    return field(default=default, metadata={"kind": kind, "help": text, "limits": limits})


@dataclass(eq=False)
class CheckedSettings:
    """The base of a dataclass whose fields are made by `setting`. None is allowed where it is the default."""

    def __post_init__(self) -> None:
        self.settings()

    def settings(self) -> dict[str, Any]:
        """The settings as they were given, checked and as plain Python values."""
        values = {}
        for each in fields(self):
            value = getattr(self, each.name)
            if value is not None or each.default is not None:
                value = checked(each.name, value, each.metadata["kind"], each.metadata["limits"])
            values[each.name] = value
        return values


def checked(name: str, value: Any, kind: type, limits: tuple[Any, ...]) -> Any:
    """The value as a plain `kind`, if it is one within the limits."""
    if kind is bool:
        valid, expected = value in (True, False), "True or False"
    elif kind is str:
        valid = isinstance(value, str) and (value in limits or not limits)
        expected = f"one of {', '.join(map(repr, limits))}" if limits else "a string"
    else:
        least, most = limits
        is_number = isinstance(value, Integral if kind is int else Real) and not isinstance(value, bool)
        valid = is_number and least <= value <= most
        expected = "a whole number" if kind is int else "a number"
        if math.isfinite(least):
            expected += f" from {least:g} " + (f"to {most:,.0f}" if math.isfinite(most) else "up")
    if not valid:
        raise InputError(f"{name} must be {expected}, not {value!r}")
    return kind(value)
