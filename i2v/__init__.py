"""Similar items from shopping sessions."""

from i2v.corpus import Sessions, read_sessions
from i2v.errors import I2vError, InputError, ModelFileError, UnknownItemError

__version__ = "0.1.0"

__all__ = [
    "I2vError",
    "InputError",
    "ModelFileError",
    "Sessions",
    "UnknownItemError",
    "read_sessions",
]
