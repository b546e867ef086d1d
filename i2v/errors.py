"""The errors that a user's data or request can cause. The command line shows each as one line."""


class I2vError(Exception):
    """The base of i2v's own errors."""


class InputError(I2vError, ValueError):
    """Data or a setting cannot be used. The message names the cause and the place."""


class ModelFileError(I2vError, ValueError):
    """A file is not a model, is damaged, or comes from a newer i2v."""


class UnknownItemError(I2vError, KeyError):
    """The model has no learned vector for a key."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put it in quotes
