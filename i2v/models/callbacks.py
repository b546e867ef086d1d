"""Hooks into training."""

from typing import Any


class CallbackAny2Vec:
    """Override what you need. Each method runs on the caller's thread, while no worker is training."""

    def on_train_begin(self, model: Any) -> None:
        """Before the first epoch."""

    def on_epoch_begin(self, model: Any) -> None:
        """Before each epoch."""

    def on_epoch_end(self, model: Any) -> None:
        """After each epoch. The model can be queried and saved."""

    def on_train_end(self, model: Any) -> None:
        """After the last epoch."""
