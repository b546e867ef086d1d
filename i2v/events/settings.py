"""The rules that turn rows into sessions, checked before any file is read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from typing import Any

from i2v.errors import InputError

Duration = str | float | timedelta

_SECONDS = {
    **dict.fromkeys(["ms", "millisecond", "milliseconds"], 1e-3),
    **dict.fromkeys(["", "s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86_400),
    **dict.fromkeys(["w", "week", "weeks"], 604_800),
}
_PART = r"(\d+(?:\.\d*)?|\.\d+) *([a-z]+|$) *"


def microseconds(duration: Duration | None, name: str) -> int | None:
    """A length of time given as `"30m"`, `"1h 30m"`, a timedelta or seconds."""
    if duration is None:
        return None
    seconds = -1.0
    if isinstance(duration, timedelta):
        seconds = duration.total_seconds()
    elif isinstance(duration, str):
        parts = re.findall(_PART, text := duration.strip().lower())
        if re.fullmatch(f"(?:{_PART})+", text) and all(unit in _SECONDS for _, unit in parts):
            seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    elif getattr(getattr(duration, "dtype", None), "kind", "") == "m":  # NumPy's timedelta
        seconds = duration.astype("m8[us]").astype(float) / 1e6  # type: ignore[attr-defined]
    elif isinstance(duration, Real) and not isinstance(duration, bool):
        seconds = float(duration)
    if not 0 <= seconds < 1e12:
        raise InputError(
            f"{name} must be a length of time such as '90s', '30m', '2h' or '7d', not {duration!r}"
        )
    return round(seconds * 1e6)


def as_list(value: Any) -> list[Any]:
    """None, one value or several."""
    if value is None:
        return []
    if hasattr(value, "to_pylist"):
        return value.to_pylist()
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


@dataclass(frozen=True)
class Rules:
    """Times are in microseconds. None switches a rule off."""

    gap: int | None
    baskets: bool | None  # None: a session whose events share one time
    collapse_repeats: bool
    min_dwell: int | None
    min_length: int
    max_length: int | None
    max_rate: float | None
    max_steps: int | None
    max_repeats: float | None
    max_user_events: int | None

    def __post_init__(self) -> None:
        for name in ("min_length", "max_length", "max_rate", "max_steps", "max_repeats", "max_user_events"):
            value = getattr(self, name)
            if (value is not None or name == "min_length") and not (
                isinstance(value, Real) and float(value) > 0
            ):
                raise InputError(f"{name} must be a number above 0, not {value!r}")
        if self.baskets not in (None, True, False):
            raise InputError(f"baskets must be True, False or 'auto', not {self.baskets!r}")
